"""Tests of MTV on the paper's data sets, against exact reference runs and published scores."""

import csv
from functools import cache, partial
from typing import NamedTuple

import pytest

from orangecontrib.patterns import read_baskets
from orangecontrib.patterns.miners import mtv

from ..support import require_shared_file

MTV = partial(mtv.MTV, chance="items")


class PublishedResult(NamedTuple):
    """The parameters and BIC scores, in bits, of MTV's paper and of DESC on one data set."""

    min_support: int
    pattern_count: int
    """The paper's k."""
    paper_bic: int
    desc_bic: int
    """With `pattern_count` patterns."""
    first_tied_step: int | None
    """The first step, counted from 1, at which the best itemset is not unique."""
    desc_final_bic: int
    sufficient_pattern_count: int
    """A number of patterns with which MTV scores below `desc_final_bic`."""


PUBLISHED_RESULTS = {
    "mushroom": PublishedResult(407, 15, 343_367, 375_020, 9, 358_799, 8),
    "chess-krk": PublishedResult(29, 15, 774_899, 772_962, None, 769_945, 18),
    "dna": PublishedResult(23, 132, 91_125, 93_147, 112, 80_460, 210),
    "paleo": PublishedResult(3, 13, 7_787, 8_274, None, 7_093, 40),
}


@cache
def load_dataset(name):
    return read_baskets(require_shared_file(f"data/{name}.dat.gz"))


@pytest.mark.parametrize("name", PUBLISHED_RESULTS)
def test_greedy_steps_match_reference_run(name):
    published = PUBLISHED_RESULTS[name]
    miner = MTV(
        published.min_support, max_patterns=published.pattern_count, penalty="bic", shortlist=1
    )
    summary = miner(load_dataset(name))
    with require_shared_file(f"reference/mtv-{name}.tsv").open() as file:
        baseline, *steps = csv.DictReader(file, delimiter="\t")
    assert summary.baseline_bits == pytest.approx(float(baseline["bic_bits"]), abs=0.1)
    constant_items = {"85"} if name == "mushroom" else set()
    end = None if published.first_tied_step is None else published.first_tied_step - 1
    for pattern, step in zip(summary.patterns[:end], steps[:end], strict=True):
        assert set(pattern.items) == set(step["items"].split()) - constant_items
        expected_support = float(step["expected_frequency"]) * summary.vocabulary.n_rows
        assert pattern.expected == pytest.approx(expected_support, rel=1e-4)
        assert pattern.score == pytest.approx(float(step["bic_bits"]), abs=0.11)
    assert summary.bits == pytest.approx(float(steps[-1]["bic_bits"]), abs=0.11)
    assert summary.bits == pytest.approx(published.paper_bic, rel=0.0025)
    assert summary.notes == ()


@pytest.mark.parametrize("name", PUBLISHED_RESULTS)
def test_default_shortlist_has_lower_bic_than_paper_and_desc(name):
    published = PUBLISHED_RESULTS[name]
    max_patterns = max(published.pattern_count, published.sufficient_pattern_count)
    miner = MTV(published.min_support, max_patterns=max_patterns, penalty="bic")
    summary = miner(load_dataset(name))
    best_published_bic = min(published.paper_bic, published.desc_bic)
    assert summary.at_step(published.pattern_count).bits < best_published_bic
    assert summary.at_step(published.sufficient_pattern_count).bits < published.desc_final_bic
