"""Tests that displayed and saved labels resolve in every input that takes items."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from Orange.data import Table

from orangecontrib.patterns import MTV, DataError, Krimp
from orangecontrib.patterns.analysis.scoring.refit import MinerRefitter
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.data.item_filter import exclude_items
from orangecontrib.patterns.data.pattern_table import PatternTable, parse_pattern, resolve_itemsets
from orangecontrib.patterns.preprocessing import as_table

from ..support import require_shared_file
from ..viewmodels.support import create_final_step_view
from .support import convert_to_baskets, create_table


def create_synthetic_survey():
    rng = np.random.default_rng(0)
    has_left = rng.random(200) < 0.4
    return create_table(
        Left=np.where(has_left, "Yes", "No"),
        Status=np.where(has_left, "former", rng.choice(["active", "on leave"], 200)),
        Pension=has_left,
        Level=rng.integers(1, 6, 200),
        Courses=rng.integers(0, 7, 200),
        Age=rng.integers(20, 60, 200),
        Income=rng.choice(["$10,000 to $24,999", "none, or unknown"], 200),
    )


SURVEY = create_synthetic_survey()
LABELS_BY_TEXT = {
    "Left ≡ Status=former": {"Left", "Status=former"},
    "Left ≡ 2 more": {"Left", "Pension", "Status=former"},
    "Left=Yes": {"Left"},
    "pension = TRUE, status=On Leave": {"Pension", "Status=on leave"},
    "Income=$10,000 to $24,999, Left": {"Income=$10,000 to $24,999", "Left"},
    "Left → Income=none, or unknown": {"Left", "Income=none, or unknown"},
    "Level=0–1": {"Level=1"},
    "level=2-4, Left": {"Level=2–4", "Left"},
    "Level=5–6": {"Level=5"},
}


@pytest.mark.parametrize("table", [SURVEY, convert_to_baskets(SURVEY)])
@pytest.mark.parametrize(("text", "expected"), LABELS_BY_TEXT.items())
def test_text_resolves_as_pattern_and_as_ignored_items(table, text, expected):
    dataset = Dataset.from_data(table)
    vocabulary = dataset.vocabulary
    [itemset], notes = resolve_itemsets(vocabulary, [text], "candidate")
    assert (set(vocabulary.get_labels(itemset)), notes) == (expected, ())
    kept_labels = exclude_items(dataset, parse_pattern(text)).vocabulary.labels
    assert set(vocabulary.labels) - set(kept_labels) == expected


@pytest.mark.parametrize("text", ["Level=0–2", "Level=2–3", "Left=maybe", "Left ≡ cake", "2 more"])
def test_text_that_denotes_no_single_item_is_rejected(text):
    with pytest.raises(DataError, match="No row"):
        Dataset.from_data(SURVEY).vocabulary.to_itemset([text])


def test_negated_boolean_item_is_explained():
    with pytest.raises(DataError, match="only “Left”"):
        Dataset.from_data(SURVEY).vocabulary.to_itemset(["Left=No"])


def test_ambiguous_letter_case_is_rejected():
    vocabulary = Dataset.from_data([["tea", "Tea"], ["tea"]]).vocabulary
    assert vocabulary.get_labels(vocabulary.to_itemset(["Tea"])) == ("Tea",)
    with pytest.raises(DataError, match="could be"):
        vocabulary.to_itemset(["TEA"])


def test_miner_parameters_and_queries_take_displayed_labels():
    zoo, text, expected = Table("zoo"), "milk ≡ type=mammal", ("milk", "type=mammal")
    summary = MTV(background=[text], must_contain="Hair=Yes", max_patterns=1)(zoo)
    assert (summary.background, summary.required_items) == ((expected,), ("hair",))
    assert create_final_step_view(summary).estimate_support(text).items == expected
    assert summary.suggest(text) == summary.suggest(expected) != summary.suggest([])
    assert [pattern.items for pattern in Krimp(candidates=[text])(zoo).patterns] == [expected]
    refitted_miner = MinerRefitter.from_summary(summary).miner
    assert (refitted_miner.background, refitted_miner.must_contain) == ([[*expected]], ["hair"])


@given(
    st.lists(st.from_regex(r"[a-c]+((,|, |\n| )[0-9]+)*", fullmatch=True), max_size=5), st.data()
)
def test_displayed_pattern_resolves_to_its_items(suffixes, data):
    labels = [f"x{index}{suffix}" for index, suffix in enumerate(["", *suffixes])]
    classes = {label: data.draw(st.sampled_from("abc")) for label in labels}
    rows = [[label for label in labels if classes[label] == name] for name in "abc"]
    vocabulary = Dataset.from_data(rows).vocabulary
    text = PatternTable("", [labels], [], equivalent_items=classes).format_label(0)
    assert set(vocabulary.get_labels(vocabulary.to_itemset(parse_pattern(text)))) == set(labels)


def test_label_that_starts_with_quoted_word_is_parsed():
    assert parse_pattern('"Big" mug, tea') == ('"Big" mug', "tea")


def test_basket_range_matches_enclosing_mined_range():
    vocabulary = Dataset.from_data([["fig"]]).vocabulary
    assert vocabulary.encode_data([["v=1"]]).unseen_counts.tolist() == [1]
    mined = convert_to_baskets(create_table(v=[1, 2, 3, 4, 5], w=[1, 2, 3, 4, 5]))
    new = convert_to_baskets(create_table(v=[2, 2, 3, 4, 5], w=[1, 2, 3, 4, 5]))
    assert "v=2" in new.domain
    assert not Dataset.from_data(mined).vocabulary.encode_data(new).unseen_counts.any()


def test_attrition_labels_name_existing_values_and_former_labels_resolve():
    table = as_table(pd.read_csv(require_shared_file("data/attrition.csv")))
    vocabulary = Dataset.from_data(table).vocabulary
    expected = ("JobLevel=1", "JobLevel=2", "JobLevel=3–5")
    assert vocabulary.encoder.get_column_items()["JobLevel"] == expected
    itemset = vocabulary.to_itemset(["Attrition=Yes", "JobLevel=0–1", "JobLevel=3–6"])
    assert vocabulary.get_labels(itemset) == ("Attrition", "JobLevel=1", "JobLevel=3–5")
