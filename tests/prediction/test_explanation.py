"""Explanations of anomalous rows."""

import numpy as np
from Orange.data import Table

from orangecontrib.patterns import Slim, apply_summary, synthetic
from orangecontrib.patterns.data.dataset import Dataset

from .support import mine_shop_summary


def test_basket_explanations_name_absent_conflicting_and_unseen_items():
    rows = [["pasta", "parmesan"], ["Fizzo cola", "Bubbly cola"], ["milk", "unicorn"], ["milk"]]
    assert list(apply_summary(mine_shop_summary(), rows).table.get_column("Reason")) == [
        "has parmesan and pasta, but no tomato sauce",
        "has Bubbly cola with Fizzo cola, which is rare",
        "has 1 item never seen before",
        "nothing stands out",
    ]


def test_most_anomalous_baskets_have_an_explanation():
    result = apply_summary(mine_shop_summary())
    texts = result.table.get_column("Reason")[np.argsort(-result.anomaly_scores)[:5]]
    assert all(text.startswith("has ") for text in texts)


def test_explanation_names_the_corrupted_column():
    data = synthetic.columns(2000, 6)
    cells = data.X.copy()
    value_count = len(data.domain[1].values)
    cells[:, 1] = (cells[:, 0] + (np.arange(2000) < 40)) % value_count
    table = apply_summary(Slim()(Table.from_numpy(data.domain, cells))).table
    texts = table.get_column("Reason")
    assert np.mean(["column 2=" in text for text in texts[:40]]) >= 0.9
    assert np.mean(texts[40:] == "nothing stands out") > 0.9
    assert (
        Dataset.from_data(table).vocabulary.encoder.labels
        == Dataset.from_data(data).vocabulary.encoder.labels
    )
