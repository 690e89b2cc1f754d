"""Tests for bin edges, and for the agreement of bin labels with the values in the bins."""

import re
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from Orange.data import ContinuousVariable, Table, TimeVariable

from orangecontrib.patterns.preprocessing import EncoderOptions, as_table, fit_encoder
from orangecontrib.patterns.preprocessing.discretization import compute_bin_edges

from ..support import require_shared_file
from .support import create_single_column_table, create_table, decode_rows, encode_to_item_labels

LABEL_PATTERN = re.compile(r"(?:(.+)≤)?v(?:<(.+)|≥(.+)|=(.+?)(?:(?:–| to )(.+))?)")
NUMBER_STRATEGIES = st.sampled_from(
    [st.integers(-3, 7), st.integers(0, 10**6), st.floats(), st.floats(0, 9)]
)


def satisfies_label(value, label, parse_bound):
    """Return whether `value` is in the range that `label` states, read with `parse_bound`."""
    if label == "v=missing":
        return np.isnan(value)
    lower_edge, upper_edge, last_edge, range_min, range_max = (
        text and parse_bound(text) for text in LABEL_PATTERN.fullmatch(label).groups()
    )
    if range_min is not None:
        range_max = range_min if range_max is None else range_max
        return range_min <= value <= range_max or np.isclose(value, range_min, 1e-14)
    if upper_edge is None:
        return value >= last_edge
    return value < upper_edge and (lower_edge is None or value >= lower_edge)


def assert_labels_match_values(variable, training_values, new_values, n_bins, parse_bound):
    """Fit bins to `training_values`, and assert that each value satisfies its label or is unseen.

    The check covers `training_values`, `new_values` and the bin medians.
    """
    training_table = create_single_column_table(variable, training_values)
    new_table = create_single_column_table(variable, new_values)
    options = EncoderOptions(n_bins=n_bins, measurement_columns=frozenset("v"))
    encoder, encoded = fit_encoder(training_table, options)
    assert not encoded.unseen_counts.any()
    for table in (training_table, new_table):
        encoded = encoder.encode_table(table)
        for value, labels, unseen_count in zip(
            table.X[:, 0], decode_rows(encoder, encoded), encoded.unseen_counts, strict=True
        ):
            assert len(labels) + unseen_count == 1
            for label in labels:
                assert satisfies_label(value, label, parse_bound), (label, value)
    for label, median in encoder.get_bin_medians().items():
        assert satisfies_label(median, label, parse_bound)


@given(
    NUMBER_STRATEGIES.flatmap(st.lists), st.lists(st.floats(-9, 9), min_size=1), st.integers(2, 5)
)
def test_numeric_values_satisfy_bin_labels(training_values, new_values, n_bins):
    assert_labels_match_values(
        ContinuousVariable("v"), [1, 2, *training_values], new_values, n_bins, float
    )


@given(
    st.lists(st.integers(-40, 400), min_size=4, unique=True),
    st.sampled_from([1, 60, 3600, 86400, 86400 * 30]),
    st.sampled_from([0, -5, 5.5]),
)
def test_timestamps_satisfy_bin_labels(steps, step_seconds, utc_offset_hours):
    variable = TimeVariable("v", have_date=1, have_time=int(step_seconds < 86400))
    variable.timezone = time_zone = timezone(timedelta(hours=utc_offset_hours))

    def parse_timestamp(text):
        return pd.Timestamp(text, tz=time_zone).timestamp()

    timestamps = parse_timestamp("2024-01-01") + step_seconds * np.array(steps, float)
    assert_labels_match_values(variable, timestamps, timestamps + 0.5, 3, parse_timestamp)


def test_date_edges_are_rounded_to_month_starts():
    encoder, _ = fit_encoder(create_table(day=pd.date_range("2024-01-01", periods=93)))
    assert encoder.binned_columns["day"][1] == (
        "day<2024-02-01",
        "2024-02-01≤day<2024-03-01",
        "day≥2024-03-01",
    )


def test_numeric_edges_are_rounded():
    encoder, encoded = fit_encoder(Table("iris"))
    assert {"petal length<3", "3≤petal length<5", "petal length≥5"} <= set(encoder.labels)
    assert "“petal length”" in encoded.notes[0]


def test_infinity_is_assigned_to_last_bin():
    values = [0.5, 1.5, 2.5, 3.5] + [np.inf] * 9
    table = create_single_column_table(ContinuousVariable("v"), values)
    assert encode_to_item_labels(table)[-1] == ["v≥2"]


def test_columns_on_same_rating_scale_share_edges():
    table = create_table(
        a=[1, 1, 1, 2, 2, 3, 4, 5, 1],
        b=[2, 3, 4, 4, 5, 5, 5, 5, 3],
        age=[20, 31, 45, 52, 38, 61, 27, 70, 44],
    )
    encoder, _ = fit_encoder(table)
    assert encoder.get_column_items() == {
        "a": ("a=1–2", "a=3", "a=4–5"),
        "b": ("b=2", "b=3", "b=4–5"),
        "age": ("age<38", "age=38–49", "age≥50"),
    }
    assert encoder.get_bin_medians()["age=38–49"] == 44


@given(st.lists(st.tuples(st.integers(2, 6), st.integers(1, 8)), min_size=4))
def test_rating_labels_name_only_values_that_occur(rows):
    values = dict(zip("ab", zip(*rows, strict=True), strict=True))
    encoder, _ = fit_encoder(
        create_table(**values),
        EncoderOptions(measurement_columns=frozenset(values), has_basket_rows=True),
    )
    for name, (_, labels) in encoder.binned_columns.items():
        assert set(map(int, re.findall("[0-9]+", " ".join(labels)))) <= set(values[name])


def test_bfi_rating_columns_share_equal_width_bins():
    encoder, _ = fit_encoder(as_table(pd.read_csv(require_shared_file("data/bfi.csv"))))
    label_suffixes = {
        tuple(label[2:] for label in labels) for _, labels in encoder.binned_columns.values()
    }
    assert len(encoder.binned_columns) == 25
    assert label_suffixes == {("=1–2", "=3–4", "=5–6")}


@given(st.lists(st.floats(-1e6, 1e6) | st.integers(0, 3), min_size=2), st.integers(2, 6))
def test_no_bin_is_empty(numbers, n_bins):
    values = np.array(numbers, float)
    edges = compute_bin_edges(sorted(values.tolist()), n_bins)
    assert len(edges) < n_bins
    assert bool(edges) == (len(set(values)) > 1)
    assert set(np.searchsorted(edges, values, side="right")) == set(range(len(edges) + 1))


@given(st.lists(st.integers(0, 12), min_size=2, max_size=19).map(sorted))
def test_two_bins_minimize_size_difference(values):
    split_indices = [index for index in range(1, len(values)) if values[index - 1] < values[index]]
    expected = sorted(split_indices, key=lambda index: abs(index - len(values) / 2))[:1]
    edges = compute_bin_edges(values, 2)
    assert [sum(value < edge for value in values) for edge in edges] == expected
