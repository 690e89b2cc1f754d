"""Tests of `compare_groups`."""

import numpy as np
import pandas as pd
import pytest
from Orange.data import DiscreteVariable, Domain, Table

from benchmarks.groups import generate_interaction_data
from orangecontrib.patterns import DataError, Slim, compare_groups, read_baskets, synthetic
from orangecontrib.patterns.core.monitor import Monitor, OperationCancelled
from orangecontrib.patterns.preprocessing import as_table
from orangecontrib.patterns.preprocessing.conversion import BasketConverter, ConversionOptions

from ...support import PACKAGE_DIRECTORY, require_shared_file

SHOP_FILE = PACKAGE_DIRECTORY / "datasets" / "synthetic-shop.csv"
SHOP = read_baskets(SHOP_FILE)
TITANIC = Table("titanic")
BARBECUE_ITEMS = ("buns", "charcoal", "ketchup", "sausages")
COMMUTE_ITEMS = {"newspaper", "sandwich"}


def get_difference_items(comparison):
    return [difference.items for difference in comparison.differences]


def create_staff_dataframe(n_rows=1500, seed=0):
    """Return `n_rows` synthetic rows in which the column `left` depends only on `overtime`."""
    rng = np.random.default_rng(seed)
    overtime = rng.random(n_rows) < 0.3
    return pd.DataFrame(
        {
            "overtime": np.where(overtime, "yes", "no"),
            "team": rng.choice(["red", "green", "blue"], n_rows),
            "age": rng.integers(20, 65, n_rows),
            "left": np.where(rng.random(n_rows) < 0.1 + 0.3 * overtime, "yes", "no"),
        }
    )


def test_planted_differences_and_shared_patterns_are_recovered():
    data = synthetic.groups(share=0.25)
    comparison = compare_groups(data)
    planted = data.attributes["planted"]
    assert {entry.items: entry.group for entry in comparison.differences} == dict(
        zip(planted, "AAAAABBBBB", strict=True)
    )
    assert len({entry.items for entry in comparison.shared} & set(data.attributes["shared"])) >= 9
    assert not get_difference_items(
        compare_groups(data, np.random.default_rng(0).permutation(data.Y))
    )


def test_basket_size_alone_yields_no_differences():
    comparison = compare_groups(synthetic.groups(8000, n_planted=0, mean_sizes=(4, 8)))
    assert not comparison.differences and "Only the size" in comparison.sentence()
    assert comparison.mean_sizes["B"] > 1.5 * comparison.mean_sizes["A"]


def test_interaction_of_two_columns_is_detected():
    (items,) = get_difference_items(compare_groups(*generate_interaction_data(0)))
    assert [item.split("=")[0] for item in items] == ["column 1", "column 2"]


def test_interaction_is_detected_beside_many_commoner_values():
    rng = np.random.default_rng(0)
    values = rng.integers(3, size=(1500, 520))
    values[:, :2] = rng.integers(4, size=(1500, 2))
    labels = rng.random(1500) < np.where(values[:, 0] == values[:, 1], 0.7, 0.1)
    variables = [DiscreteVariable(f"c{index}", tuple("abcd")) for index in range(520)]
    comparison = compare_groups(Table.from_numpy(Domain(variables), values), labels)
    assert set(get_difference_items(comparison)) == {(f"c0={v}", f"c1={v}") for v in "abcd"}


def test_reported_statistics_match_unadjusted_counts():
    frame = create_staff_dataframe()
    comparison = compare_groups(frame, "left")
    (difference,) = comparison.differences
    has_overtime = frame.overtime == "yes"
    has_left = frame.left == "yes"
    assert (difference.items, difference.group, difference.outcome) == (("overtime",), "yes", "yes")
    assert difference.shares == {
        "yes": has_overtime[has_left].mean(),
        "no": has_overtime[~has_left].mean(),
    }
    assert (difference.rate, difference.overall_rate) == (
        has_left[has_overtime].mean(),
        has_left.mean(),
    )
    assert (
        difference.interval[0]
        < has_overtime[has_left].mean() / has_overtime[~has_left].mean()
        < difference.interval[1]
    )
    assert difference.rows.tolist() == np.flatnonzero(has_overtime).tolist()
    assert comparison.about(difference) == (
        f"{has_left[has_overtime].mean():.0%} of the {has_overtime.sum()} rows with overtime "
        f"have left=yes, against {has_left.mean():.0%} of all."
    )
    (row,) = comparison.to_table()
    assert (
        row["% of yes"] == pytest.approx(100 * has_overtime[has_left].mean())
        and row["p-value"] < 1e-20
    )
    assert get_difference_items(compare_groups(frame, "LEFT", outcome="No")) == [("overtime=no",)]
    assert get_difference_items(compare_groups(frame, frame.left)) == get_difference_items(
        comparison
    )


def test_noisy_copy_of_column_is_not_reported():
    frame = create_staff_dataframe()
    is_flipped = np.random.default_rng(1).random(len(frame)) < 0.1
    frame["late"] = np.where((frame.overtime == "yes") ^ is_flipped, "yes", "no")
    assert get_difference_items(compare_groups(frame, "left")) == [("overtime",)]


def test_leaking_column_is_reported_and_excluded():
    frame = create_staff_dataframe()
    frame["reason"] = np.where(frame.left == "yes", frame.team, None)
    for by in ("left", list(frame.left)):
        comparison = compare_groups(frame, by)
        assert (
            get_difference_items(comparison) == [("overtime",)] and "reason" in comparison.restating
        )
    leakage_only = compare_groups(frame[["left", "reason", "age"]], "left")
    assert (
        get_difference_items(leakage_only) == [("reason=missing",)]
        and "read from “reason”" in leakage_only.notes[0]
    )
    with pytest.raises(DataError, match="nothing to compare"):
        compare_groups(frame[["left"]], "left")


def test_grouping_by_numeric_date_and_item_encoded_columns():
    frame = create_staff_dataframe()
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(frame)) % 70, "D")
    frame["day"] = days
    frame["shift"] = np.where((days.day_of_week > 4) & (frame.team == "red"), "short", "long")
    frame["senior"] = np.where((frame.age > 55) & (frame.team != "red"), "yes", "no")
    assert ("shift=short",) in get_difference_items(compare_groups(frame, "Weekend"))
    by_age = compare_groups(frame, "age")
    assert len(by_age.sizes) == 3 and by_age.differences[0].items == ("senior",)
    assert not any("age" in item for items in get_difference_items(by_age) for item in items)
    baskets = (
        BasketConverter(ConversionOptions(class_role="items"))
        .convert_table(TITANIC, Monitor())
        .table
    )
    assert get_difference_items(compare_groups(baskets, "survived")) == get_difference_items(
        compare_groups(TITANIC)
    )


def test_long_format_input_yields_complete_planted_patterns():
    comparison = compare_groups(pd.read_csv(SHOP_FILE), "shop")
    items_by_outcome = {entry.outcome: set(entry.items) for entry in comparison.differences}
    assert (
        items_by_outcome["Station"] == COMMUTE_ITEMS
        and len(items_by_outcome["Lakeside"] & set(BARBECUE_ITEMS)) >= 3
    )
    assert (
        set(get_difference_items(compare_groups(SHOP, "shop", outcome="Station"))[0])
        == COMMUTE_ITEMS
    )
    lakeside = compare_groups(SHOP, "shop", outcome="Lakeside")
    assert get_difference_items(lakeside)[0] == BARBECUE_ITEMS


def test_rows_without_group_are_excluded_and_weights_are_counted():
    frame = create_staff_dataframe()
    frame.loc[:99, "left"] = None
    comparison, complete_cases = compare_groups(frame, "left"), compare_groups(frame[100:], "left")
    assert "100 rows with no group" in comparison.notes[0]
    assert comparison.differences[0].shares == complete_cases.differences[0].shares
    assert (comparison.differences[0].rows == complete_cases.differences[0].rows + 100).all()
    distinct_rows, weights = np.unique(np.c_[TITANIC.X, TITANIC.Y], axis=0, return_counts=True)
    weighted = Table.from_numpy(
        TITANIC.domain, distinct_rows[:, :3], distinct_rows[:, 3], W=weights * 1.0
    )
    np.testing.assert_allclose(
        *(compare_groups(table).to_table().X for table in (weighted, TITANIC))
    )


def test_many_groups_are_compared_and_small_groups_are_noted():
    frame = create_staff_dataframe(6000)
    frame["branch"] = [f"b{row % 200}" for row in range(len(frame) - 3)] + ["new"] * 3
    frame.loc[frame.branch == "b7", "team"] = "gold"
    comparison = compare_groups(frame, "branch")
    assert [(entry.items, entry.group) for entry in comparison.differences] == [
        (("team=gold",), "b7")
    ]
    assert len(comparison.differences[0].shares) == 201 and "“new”" in " ".join(comparison.notes)


def test_columns_of_two_tables_are_matched_by_name():
    frame = create_staff_dataframe()
    first, second = frame[frame.left == "yes"], frame[frame.left == "no"].iloc[:, 2::-1]
    comparison = compare_groups(first, other=second)
    assert get_difference_items(comparison) == [("overtime",)] and "“left”" in comparison.notes[0]
    assert comparison.sentence() == "1 difference between Data and Other data."
    matching = comparison.matching(comparison.differences)
    assert list(map(len, matching)) == [
        (table.overtime == "yes").sum() for table in (first, second)
    ]
    old_baskets, new_baskets = (
        [["tea"], ["jam"], ["tea", "jam"]] * 30,
        [["tea"], ["jam"], ["rum", "jam"]] * 30,
    )
    assert ("rum",) in get_difference_items(compare_groups(old_baskets, other=new_baskets))


def test_subset_is_compared_with_its_complement():
    weekend = SHOP[SHOP.get_column("Weekend") == 1]
    comparison = compare_groups(weekend, other=SHOP)
    assert list(comparison.sizes.values()) == [len(weekend), len(SHOP) - len(weekend)]
    assert get_difference_items(comparison) == get_difference_items(compare_groups(SHOP, "Weekend"))


def test_summary_findings_are_compared_without_group_items():
    summary = Slim()(SHOP)
    comparison = compare_groups(SHOP, "Weekend", summary=summary)
    assert (
        any(set(items) >= set(BARBECUE_ITEMS) for items in get_difference_items(comparison))
        and len(comparison.shared) >= 7
    )
    assert set(get_difference_items(comparison)) <= {finding.items for finding in summary.findings}
    reported = get_difference_items(compare_groups(TITANIC, summary=Slim()(TITANIC)))
    assert reported and not any("survived" in item for items in reported for item in items)


def test_sentence_reports_truncation():
    comparison = compare_groups(TITANIC, max_differences=1)
    assert (
        get_difference_items(comparison) == [("sex=female",)]
        and "strongest" in comparison.sentence()
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"by": "colour"}, "no column “colour”"),
        ({"by": [1, 2]}, "one label for each of the 2,201"),
        ({"by": ["a"] * 2201}, "only the value “a”"),
        ({"by": [None] * 2201}, "no values"),
        ({"by": ["a"] * 2198 + ["b"] * 3}, "“b” has 3"),
        ({"by": range(2201)}, "2,201 different values"),
        ({"outcome": "perhaps"}, "“no” and “yes”"),
        ({"other": TITANIC}, "same rows"),
        ({"other": TITANIC[:0]}, "second table has no rows"),
        ({"other": Table("iris")}, "no column of the same name"),
        ({"by": "sex", "other": TITANIC}, "not both"),
    ],
)
def test_invalid_input_raises_data_error(arguments, message):
    with pytest.raises(DataError, match=message):
        compare_groups(TITANIC, **arguments)


def test_comparison_reports_progress_and_can_be_canceled():
    fractions = []
    compare_groups(SHOP, "shop", progress_callback=fractions.append)
    assert fractions[-1] == 1 and any(0.1 < fraction < 0.9 for fraction in fractions)
    with pytest.raises(OperationCancelled):
        compare_groups(SHOP, "shop", should_stop=lambda: len(fractions) > 0)


def test_missing_target_raises_data_error():
    with pytest.raises(DataError, match="Choose the column"):
        compare_groups(TITANIC.transform(Domain(TITANIC.domain.attributes)))


def test_contract_is_strongest_difference_in_telco_churn():
    comparison = compare_groups(
        as_table(pd.read_csv(require_shared_file("data/telco.csv"))), "Churn"
    )
    assert comparison.about(comparison.differences[0]) == (
        "43% of the 3,875 rows with Contract=Month-to-month have Churn=Yes, against 27% of all."
    )
    assert len(comparison.differences) <= 12 and "gender" not in str(
        get_difference_items(comparison)
    )
