"""Tests of the maximum entropy model, against the paper's algorithms and brute force."""

import pickle
from functools import partial
from math import exp, log2

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from orangecontrib.patterns.core.maxent.model.base import ESCAPE_BITS
from orangecontrib.patterns.core.maxent.model.decision_diagram import build_diagram
from orangecontrib.patterns.core.transactions import build_boolean_csr
from orangecontrib.patterns.miners import mtv

from ...reference.maxent import (
    BruteForceModel,
    IterativeScalingModel,
    SupportCounter,
    compute_block_sizes,
    enumerate_itemsets,
)
from ...support import baskets

MTV = partial(mtv.MTV, chance="items")

EXAMPLE_FREQUENCIES = {frozenset("abc"): 0.5, frozenset("cd"): 0.4, frozenset("def"): 0.8}
"""The running example of the paper."""
EXAMPLE_ROWS = ["abcdef"] * 3 + ["abcd", "abcg"] + ["def"] * 4 + ["defh"]
EXAMPLE_BLOCK_SIZES = {
    (1, 1, 1): (4, 4),
    (1, 1, 0): (16, 12),
    (1, 0, 0): (32, 16),
    (0, 1, 1): (16, 12),
    (0, 1, 0): (64, 36),
    (0, 0, 1): (32, 16),
    (0, 0, 0): (256, 160),
}
"""Table 1 of the paper: the cumulative and the exact size of each block."""


def fit_background_only(rows, itemsets, singletons=True):
    """Return the summary of `rows` with `itemsets` as its background, and no patterns."""
    background = [list(itemset) for itemset in itemsets]
    miner = MTV(max_patterns=0, background=background, singletons=singletons)
    return miner([list(row) for row in rows])


@st.composite
def rows_and_itemsets(draw):
    """Generate rows over at most 6 items, and up to 6 distinct itemsets of those items."""
    rows = draw(baskets(max_items=6))
    items = sorted({item for row in rows for item in row})
    itemset_strategy = st.frozensets(st.sampled_from(items), min_size=2)
    itemsets = draw(st.lists(itemset_strategy, max_size=6, unique=True))
    return rows, [sorted(itemset) for itemset in itemsets]


def test_reference_reproduces_the_paper_example():
    sizes = compute_block_sizes(EXAMPLE_FREQUENCIES, lambda items: 2 ** (8 - len(items)))
    assert {
        tuple(itemset in block for itemset in EXAMPLE_FREQUENCIES): size
        for block, size in sizes.items()
    } == EXAMPLE_BLOCK_SIZES
    model = IterativeScalingModel("abcdefgh", EXAMPLE_FREQUENCIES)
    assert [*model.itemset_factors.values(), model.compute_normalization_factor()] == pytest.approx(
        [28.5338, 0.118528, 85.4773, 3.02392e-4], rel=1e-5
    )
    assert model.compute_entropy() == pytest.approx(5.370695)


def test_model_reproduces_the_paper_example():
    summary = fit_background_only(EXAMPLE_ROWS, EXAMPLE_FREQUENCIES, singletons=False)
    (group,) = summary.model.groups
    assert np.exp(group.weights) == pytest.approx([28.5338, 0.118528, 85.4773], rel=1e-5)
    assert 2 ** -summary.row_bits([["g"]])[0] == pytest.approx(3.02392e-4, rel=1e-5)
    assert summary.frequency("a, g, h") == pytest.approx(0.185310, abs=1e-6)
    assert summary.bits == pytest.approx(10 * 5.370695 + 3 * log2(10) / 2)

    blocks = np.array([*EXAMPLE_BLOCK_SIZES, (1, 0, 1)])  # the last block is empty
    indptr = np.r_[0, blocks.sum(axis=1).cumsum()]
    matrix = build_boolean_csr(indptr, np.nonzero(blocks)[1].astype(np.int32), 3)
    block_probabilities = summary.model.compute_block_probabilities(group.itemsets, matrix)
    transaction_probabilities = np.exp(blocks @ group.weights) * exp(-group.log_normaliser) / 256
    expected_sizes = [size for _, size in EXAMPLE_BLOCK_SIZES.values()] + [0]
    assert block_probabilities / transaction_probabilities == pytest.approx(expected_sizes)


@given(rows_and_itemsets(), st.booleans())
@example((["ab", "ab", "c", "ac"], ["bc"]), True)  # a frequency of 0
@example((["abc", "ab", "abd"], ["ab", "abc"]), True)  # a frequency of 1
@example((["abc", "ab", "abd"], ["ab", "abc", "cd"]), False)
@example((["abc", "abd", "c", "d", "cd"], ["ab", "ac", "bd"]), True)  # duplicate columns
@example((["abcd", "a", "b", "c", "d", "cd"], ["ab", "abc", "abcd"]), True)  # nested, equal support
@example((["abcd", "a", "b", "c", "d", "cd"], ["abcd", "abc", "ab"]), False)
@example((["ab", "bc", "ac"], ["ab", "bc", "ac"]), True)  # implied probabilities of 0
def test_model_matches_brute_force(case, singletons):
    rows, itemsets = case
    summary = fit_background_only(rows, itemsets, singletons)
    items = sorted(summary.vocabulary.labels)
    constraints = itemsets + ([[item] for item in items] if singletons else [])
    reference = BruteForceModel(rows, constraints)
    for itemset in enumerate_itemsets(items):
        assert summary.frequency(itemset) == pytest.approx(
            reference.estimate_frequency(itemset), abs=1e-6
        )
    penalty = len(constraints) * log2(len(rows)) / 2
    expected_bits = len(rows) * reference.compute_entropy() + penalty
    assert summary.bits == pytest.approx(expected_bits, abs=1e-4)
    assert summary.row_bits() == pytest.approx(
        [reference.compute_row_bits(row) for row in rows], abs=1e-5
    )
    code_lengths = summary.row_bits([list(itemset) for itemset in enumerate_itemsets(items)])
    assert np.isfinite(code_lengths).all() and (code_lengths >= 0).all()


@given(rows_and_itemsets(), st.booleans())
def test_model_matches_iterative_scaling(case, singletons):
    rows, itemsets = case
    itemsets = itemsets[:3]
    items = sorted({item for row in rows for item in row})
    # Iterative scaling converges slowly unless every transaction has a nonzero probability.
    rows = rows + enumerate_itemsets(items, min_length=0)
    count_support = SupportCounter(rows)
    frequencies = {frozenset(itemset): count_support(itemset) / len(rows) for itemset in itemsets}
    item_frequencies = {item: count_support([item]) / len(rows) for item in items}
    reference = IterativeScalingModel(items, frequencies, item_frequencies if singletons else None)
    summary = fit_background_only(rows, itemsets, singletons)
    for itemset in enumerate_itemsets(items):
        expected = reference.estimate_frequency(frozenset(itemset))
        assert summary.frequency(itemset) == pytest.approx(expected, abs=1e-6)


@given(rows_and_itemsets())
def test_block_counts_match_brute_force(case):
    rows, itemsets = case
    summary = MTV(penalty="bic", background=itemsets[:1], max_patterns=4)(rows)
    patterns = [pattern.items for pattern in summary.patterns]
    singletons = [[item] for item in summary.vocabulary.labels]
    reference = BruteForceModel(rows, patterns + itemsets[:1] + singletons)
    block_by_row = [
        tuple(index for index, pattern in enumerate(patterns) if set(pattern) <= set(row))
        for row in rows
    ]
    blocks = summary.blocks()
    assert {block.patterns: block.observed for block in blocks} == {
        block: block_by_row.count(block) for block in block_by_row
    }
    observed_counts = [block.observed for block in blocks]
    assert observed_counts == sorted(observed_counts, reverse=True)
    for block in blocks:
        is_in_block = np.ones(len(reference.probabilities), bool)
        for index, pattern in enumerate(patterns):
            is_in_block &= reference.compute_containment_mask(pattern) == (index in block.patterns)
        assert block.expected == pytest.approx(
            len(rows) * reference.probabilities[is_in_block].sum(), abs=1e-4
        )


def test_zero_probability_rows_cost_escape_bits():
    summary = fit_background_only(["xa", "xb", "xa", "xb", "x"], ["ab"])
    valid_row_bits, unseen_item_bits, missing_constant_bits, forbidden_pair_bits = summary.row_bits(
        [[*"xa"], [*"xaz"], ["a"], [*"xab"]]
    )
    assert unseen_item_bits == missing_constant_bits == pytest.approx(valid_row_bits + ESCAPE_BITS)
    assert ESCAPE_BITS <= forbidden_pair_bits < 2 * ESCAPE_BITS
    assert summary.frequency("a, b") == 0


def test_pickle_preserves_every_step_and_omits_rows_and_diagrams():
    rng = np.random.default_rng(0)
    matrix = rng.random((400, 8)) < rng.random((400, 1))
    rows = [np.flatnonzero(row).tolist() for row in matrix]
    summary = MTV(penalty="bic", max_patterns=6)(rows)
    serialized = pickle.dumps(summary.without_data())
    assert not any(name in serialized for name in (b"Diagram", b"Dataset", b"MTVSearch"))
    loaded = pickle.loads(serialized)
    assert len(loaded.steps) == 6
    for n_steps, pattern in enumerate(summary.patterns):
        actual = loaded.at_step(n_steps)
        expected = MTV(penalty="bic", max_patterns=n_steps)(rows)
        assert (actual.patterns, actual.bits) == (expected.patterns, expected.bits)
        assert actual.row_bits(rows) == pytest.approx(expected.row_bits())
        assert 400 * actual.frequency(pattern.items) == pytest.approx(pattern.expected)


def test_diagrams_of_star_and_path_graphs_are_small_and_respect_max_nodes():
    star = [(0, 2 * index + 1, 2 * index + 2) for index in range(70)]
    path = [(item, item + 1) for item in np.random.default_rng(0).permutation(70).tolist()]
    assert len(build_diagram(star, 1000).states) < 300
    n_nodes = len(build_diagram(path, 1000).states)
    assert n_nodes < 300
    assert build_diagram(path, n_nodes) is not None and build_diagram(path, n_nodes - 1) is None
