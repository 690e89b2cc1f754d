"""Detection of headers in the wide layout."""

import pandas as pd
import pytest

from orangecontrib.patterns.data.dataset import Dataset

from ..support import PRODUCTS, RANDOM_BASKETS, WIDE_HEADER, WIDE_LINES, get_baskets, read_lines


@pytest.mark.parametrize(
    "header", [[WIDE_HEADER, "," + "pcs," * 7 + "kg"], ["Who,What" + "," * 7, WIDE_HEADER]]
)
def test_two_row_header_is_detected(tmp_path, header):
    assert get_baskets(read_lines(tmp_path, *header, *WIDE_LINES)) == RANDOM_BASKETS


def test_cell_equal_to_column_name_means_present(tmp_path):
    lines = [
        f"{n}," + ",".join(product if product in basket else "" for product in PRODUCTS)
        for n, basket in enumerate(RANDOM_BASKETS)
    ]
    assert get_baskets(read_lines(tmp_path, WIDE_HEADER, *lines)) == RANDOM_BASKETS
    answers = pd.read_csv(tmp_path / "data.csv").assign(sex=["f", "m"] * 30)
    for frame in (answers, answers[PRODUCTS]):
        assert get_baskets(read_lines(tmp_path, frame.to_csv(index=False))) == RANDOM_BASKETS
    labels = Dataset.from_data(answers).vocabulary.labels
    assert sorted(labels) == sorted([*PRODUCTS, "sex=f", "sex=m"])
