"""Binning of columns that share a rating scale."""

import numpy as np
import pandas as pd

from orangecontrib.patterns.data.dataset import Dataset


def test_nonresponse_codes_are_excluded_from_scale_bins():
    answers = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (90, 2)), columns=["A", "B"])
    answers.iloc[:3] = [[-99, 99], [99, 2], [-9, 5]]
    dataset = Dataset.from_data(answers)
    rows = [dataset.vocabulary.get_labels(row) for row in dataset.matrix.tolil().rows]
    assert rows[:3] == [("A=-99", "B=99"), ("A=99", "B=1–2"), ("A=-9", "B=4–5")]
    scale = {f"{name}={part}" for name in "AB" for part in ("1–2", "3", "4–5")}
    assert {label for row in rows[3:] for label in row} == scale
