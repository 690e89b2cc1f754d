"""Tests of `compare_groups` with subjects, strata, sampling weights and missing values."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.groups import generate_weighted_data, get_difference_columns, split_subjects
from orangecontrib.patterns import DataError, compare_groups, read_baskets
from orangecontrib.patterns.preprocessing import as_table, ensure_basket_rows

from ...support import require_shared_file
from .test_compare_groups import create_staff_dataframe, get_difference_items


def generate_visits(seed, effect=0.0, n_patients=200):
    """Return synthetic visits of patients, who each have a group and their own answer rates.

    The rate of “answer 0” is higher by `effect` in the group “yes”.
    """
    rng = np.random.default_rng(seed)
    patients = np.repeat(np.arange(n_patients), rng.integers(5, 40, n_patients))
    labels = rng.random(n_patients) < 0.4
    rates = rng.beta(0.5, 0.5, (n_patients, 8)) / 2
    rates[:, 0] += effect * labels
    answers = np.where(rng.random((len(patients), 8)) < rates[patients], "yes", "no")
    frame = pd.DataFrame(answers).add_prefix("answer ")
    return frame.assign(patient_id=patients + 1, group=np.where(labels[patients], "yes", "no"))


def generate_customer_baskets(seed, n_customers=60):
    """Return synthetic baskets of customers, who each have favorite items and a basket size."""
    rng = np.random.default_rng(seed)
    customers = np.repeat(np.arange(n_customers), 40)
    rates = rng.beta(0.3, 2, (n_customers, 30)) * rng.uniform(0.2, 1, (n_customers, 1))
    has_item = rng.random((len(customers), 30)) < rates[customers]
    has_item[:, :2] = (rng.random(n_customers)[customers] > rng.random(len(customers)))[:, None]
    baskets, items = np.nonzero(has_item)
    frame = pd.DataFrame(
        {
            "basket_id": baskets,
            "product": [f"item {item}" for item in items],
            "customer_id": customers[baskets] + 1,
        }
    )
    return ensure_basket_rows(as_table(frame))[0]


@pytest.mark.parametrize("seed", range(3))
def test_differences_hold_across_subjects(seed):
    frame = generate_visits(seed)
    assert compare_groups(frame.drop(columns="patient_id"), "group").differences
    comparison = compare_groups(frame, "group")
    assert not comparison.differences and comparison.subject_column == "patient_id"
    assert "200 subjects of “patient_id”" in " ".join(comparison.notes)

    frame = generate_visits(seed, effect=0.3)
    comparison = compare_groups(frame, "group")
    (difference,) = comparison.differences
    subject_count = frame.patient_id[frame["answer 0"] == "yes"].nunique()
    assert (difference.items, difference.subject_count) == (("answer 0",), subject_count)
    assert comparison.to_table().get_column("Subjects").tolist() == [subject_count]


def test_interval_matches_bootstrap_of_subjects():
    frame = generate_visits(0, effect=0.3)
    (difference,) = compare_groups(frame, "group").differences
    has_answer, is_in_group = frame["answer 0"] == "yes", frame.group == "yes"
    cells = [has_answer & is_in_group, is_in_group, has_answer & ~is_in_group, ~is_in_group]
    counts = pd.concat(cells, axis=1).groupby(frame.patient_id).sum().to_numpy()
    sums = counts[np.random.default_rng(0).integers(200, size=(4000, 200))].sum(axis=1).T
    expected = np.quantile(sums[0] / sums[1] / (sums[2] / sums[3]), [0.025, 0.975])
    assert difference.interval == pytest.approx(expected, rel=0.03)


def test_basket_sizes_and_shared_patterns_allow_for_subjects():
    baskets = generate_customer_baskets(0)
    _, labels = split_subjects(baskets, "customer_id", np.random.default_rng(0))
    naive = compare_groups(baskets, labels, subject_column=None)
    assert naive.differences and naive.mean_sizes and naive.differences[0].subject_count is None
    comparison = compare_groups(baskets, labels)
    assert not comparison.differences and not comparison.mean_sizes
    assert ("item 0", "item 1") in [entry.items for entry in comparison.shared]


def test_subject_column_survives_concatenation():
    baskets = generate_customer_baskets(0)
    _, labels = split_subjects(baskets, "customer_id", np.random.default_rng(0))
    frame = generate_visits(0).rename(columns={"patient_id": "code"})
    is_in_group = frame.pop("group") == "yes"
    for comparison, expected in (
        (compare_groups(baskets[labels], other=baskets[~labels]), "customer_id"),
        (
            compare_groups(frame[is_in_group], other=frame[~is_in_group], subject_column="code"),
            "code",
        ),
    ):
        assert comparison.subject_column == expected and not comparison.differences


def test_group_of_one_subject_is_not_tested():
    frame = generate_visits(0)
    frame.loc[frame.patient_id == frame.patient_id.mode()[0], ["group", "answer 0"]] = "solo", "yes"
    comparison = compare_groups(frame, "group")
    assert not comparison.differences
    assert "only one “patient_id”: “solo”" in " ".join(comparison.notes)


def test_rows_are_independent_if_groups_are_subjects():
    frame = generate_visits(0, n_patients=12).drop(columns="group")
    frame.loc[frame.patient_id == 1, "answer 0"] = "yes"
    for by in ("patient_id", [f"name {patient}" for patient in frame.patient_id]):
        comparison = compare_groups(frame, by)
        assert comparison.subject_column is None and comparison.differences
        assert "rows count as independent" in " ".join(comparison.notes)


@pytest.mark.parametrize("stratum_size", [2, 400])
def test_strata_remove_confounded_difference(stratum_size):
    rng = np.random.default_rng(0)
    sites = np.arange(8000) // stratum_size
    rates = rng.beta(1, 1, 8000)[sites]
    labels = rng.random(8000) < rates
    columns = {"confounded": rates, "real": 0.3 + 0.2 * labels, "noise": 0.5}
    frame = pd.DataFrame(
        {name: np.where(rng.random(8000) < rate, "yes", "no") for name, rate in columns.items()}
    ).assign(site_id=sites)
    assert ["confounded"] in get_difference_columns(compare_groups(frame.iloc[:, :3], labels))
    comparison = compare_groups(frame, labels, strata_column="site_id")
    assert get_difference_columns(comparison) == [["real"]]


def test_strata_without_two_groups_give_no_difference():
    comparison = compare_groups(create_staff_dataframe(), "left", strata_column="left")
    assert not comparison.differences and "none were compared" in " ".join(comparison.notes)


def test_unknown_design_column_raises_data_error():
    with pytest.raises(DataError, match="subject_column='nurse'"):
        compare_groups(create_staff_dataframe(), "left", subject_column="nurse")


@pytest.mark.parametrize("seed", range(3))
def test_sampling_weights_give_weighted_shares_and_no_false_difference(seed):
    assert not compare_groups(*generate_weighted_data(seed)).differences
    data, labels = generate_weighted_data(seed, effect=0.25)
    comparison = compare_groups(data, labels)
    (difference,) = comparison.differences
    has_item = np.isin(np.arange(len(data)), difference.rows)
    share, elsewhere = (np.average(has_item, weights=data.W * mask) for mask in (labels, ~labels))
    assert (difference.shares[difference.outcome], difference.ratio) == pytest.approx(
        (share, share / elsewhere)
    )
    assert difference.rate == pytest.approx(np.average(labels, weights=data.W * has_item))
    effective_size = data.W.sum() ** 2 / (data.W @ data.W)
    assert f"effective sample size is {effective_size:,.0f}" in " ".join(comparison.notes)


def test_items_are_compared_among_known_rows():
    frame = create_staff_dataframe(4000)
    has_left, rng = frame.left == "yes", np.random.default_rng(1)
    frame.loc[rng.random(4000) < np.where(has_left, 0.5, 0.05), ["overtime", "team"]] = None
    comparison = compare_groups(frame, "left")
    differences = {entry.items: entry for entry in comparison.differences}
    assert set(differences) == {("overtime",), ("team=missing",)}
    difference, is_known = differences["overtime",], frame.overtime.notna()
    assert difference.shares["yes"] == (frame.overtime == "yes")[has_left & is_known].mean()
    assert difference.overall_rate == has_left[is_known].mean()
    assert f"of the {is_known.sum():,} in which that is known" in comparison.about(difference)


def test_blank_cells_of_single_valued_column_are_known():
    frame = create_staff_dataframe()
    frame["overtime"] = np.where(frame.overtime == "yes", "Evenings", None)
    (difference,) = compare_groups(frame, "left").differences
    assert (difference.support, difference.known_row_count) == (frame.overtime.count(), len(frame))


def test_random_halves_of_real_customers_do_not_differ():
    data = read_baskets(require_shared_file("data/online-retail-customers.csv.gz"))[:3000]
    _, labels = split_subjects(data, "CustomerID", np.random.default_rng(0))
    assert not get_difference_items(compare_groups(data, labels))
