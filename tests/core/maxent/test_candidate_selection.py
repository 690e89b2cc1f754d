"""Tests of the itemset that MTV selects at each step, against the paper and brute force."""

import pickle
from functools import partial
from math import comb, log2
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.patterns.core.maxent import candidate_selection
from orangecontrib.patterns.core.maxent.fitting import incremental
from orangecontrib.patterns.core.maxent.search import tidsets
from orangecontrib.patterns.miners import mtv

from ...reference.maxent import (
    BruteForceModel,
    SupportCounter,
    compute_h,
    enumerate_itemsets,
    run_reference_mtv,
)
from ...support import baskets
from .test_search import frequent_item_limits, generate_mixture_rows

MTV = partial(mtv.MTV, chance="items")


@given(
    baskets(max_items=6),
    st.integers(1, 4),
    st.sampled_from([None, 2, 3]),
    st.integers(0, 2),
    st.booleans(),
    st.sampled_from(["bic", "mdl"]),
    frequent_item_limits,
)
def test_shortlist_of_one_selects_the_highest_gain_bound(
    rows, min_support, max_length, n_required, singletons, penalty, frequent_item_limit
):
    count_support = SupportCounter(rows)
    n_rows = len(rows)
    items = sorted(count_support.item_tidsets)
    varying_items = [item for item in items if count_support([item]) < n_rows]
    required_items = varying_items[:n_required]
    with patch.object(tidsets, "MAX_FREQUENT_ITEM_COUNT", frequent_item_limit):
        summary = MTV(
            min_support,
            max_length=max_length,
            must_contain=required_items,
            singletons=singletons,
            penalty=penalty,
            shortlist=1,
            max_patterns=4,
        )(rows)
    candidates = [
        itemset
        for itemset in enumerate_itemsets(varying_items, min_length=2 if singletons else 1)
        if count_support(itemset) >= min_support
        and (max_length is None or len(itemset) <= max_length)
        and set(required_items) <= set(itemset)
    ]

    def compute_penalty(itemset):
        length_bits = log2(comb(len(items), len(itemset))) if penalty == "mdl" else 0
        return log2(n_rows) / 2 + length_bits

    def compute_gain_bound(model, itemset):
        h = compute_h(count_support(itemset) / n_rows, model.estimate_frequency(itemset))
        return n_rows * h - compute_penalty(itemset)

    def is_closed_or_generator(itemset):
        support = count_support(itemset)
        addable_items = {*varying_items} - {*itemset}
        removable_items = {*itemset} - {*required_items}
        is_closed = all(count_support({*itemset, item}) < support for item in addable_items)
        is_generator = all(count_support({*itemset} - {item}) > support for item in removable_items)
        return is_closed or is_generator

    constraints = [[item] for item in items] if singletons else []
    model = BruteForceModel(rows, constraints)
    for pattern in summary.patterns:
        gain_bounds = {itemset: compute_gain_bound(model, itemset) for itemset in candidates}
        # Other itemsets have a lower h and are not searched, but a length penalty can favor them.
        searched_bounds = [
            gain_bounds[itemset]
            for itemset in candidates
            if itemset not in constraints and (penalty == "bic" or is_closed_or_generator(itemset))
        ]
        assert gain_bounds[pattern.items] >= max(searched_bounds, default=-np.inf) - 1e-4
        assert pattern.support == count_support(pattern.items)
        assert pattern.expected == pytest.approx(
            n_rows * model.estimate_frequency(pattern.items), abs=1e-4
        )
        constraints.append(pattern.items)
        previous_model, model = model, BruteForceModel(rows, constraints)
        entropy_decrease = previous_model.compute_entropy() - model.compute_entropy()
        gain = n_rows * entropy_decrease - compute_penalty(pattern.items)
        assert pattern.bits_saved == pytest.approx(gain, abs=1e-4) and gain > 0


@pytest.mark.parametrize("null_model_kind", ["items", "sizes"])
def test_large_group_has_exact_estimates_and_respects_max_nodes(null_model_kind):
    rows = generate_mixture_rows(0, 3000, 12)
    with (
        patch.object(candidate_selection, "LARGE_GROUP_NODE_COUNT", 30),
        patch.object(incremental, "LARGE_GROUP_NODE_COUNT", 30),
    ):
        summary = MTV(chance=null_model_kind, max_patterns=None, max_nodes=300)(rows)
    assert 30 < max(group.n_nodes for group in summary.model.groups) <= 300
    summary = pickle.loads(pickle.dumps(summary))
    for step, pattern in enumerate(summary.patterns):
        estimate_before = 3000 * summary.at_step(step).frequency(pattern.items)
        final_estimate = 3000 * summary.frequency(pattern.items)
        assert (estimate_before, final_estimate) == pytest.approx(
            (pattern.expected, pattern.support), abs=1e-3
        )


@pytest.mark.parametrize("seed", [0, 2, 3, 4, 5])
def test_complete_run_matches_reference_algorithm(seed):
    rows = generate_mixture_rows(seed, 600, 5)
    singletons = seed < 4
    expected_steps = list(run_reference_mtv(rows, 5, singletons))
    summary = MTV(5, max_patterns=None, penalty="bic", shortlist=1, singletons=singletons)(rows)
    assert expected_steps and summary.ended_by == "score"
    assert [set(pattern.items) for pattern in summary.patterns] == [
        itemset for itemset, _, _ in expected_steps
    ]
    for pattern, (_, estimate, score) in zip(summary.patterns, expected_steps, strict=True):
        assert pattern.expected / 600 == pytest.approx(estimate, abs=1e-6)
        assert pattern.score == pytest.approx(score, abs=1e-4)


@given(baskets(max_items=4))
def test_shortlist_of_all_candidates_selects_the_highest_gain(rows):
    count_support = SupportCounter(rows)
    n_rows = len(rows)
    constraints = [[item] for item in count_support.item_tidsets]
    varying_items = [
        item for item in sorted(count_support.item_tidsets) if count_support([item]) < n_rows
    ]
    candidates = enumerate_itemsets(varying_items, min_length=2)
    summary = MTV(penalty="bic", candidates=candidates, max_patterns=None)(rows)
    for pattern in [*summary.patterns, None]:
        entropy = BruteForceModel(rows, constraints).compute_entropy()
        gains = [
            n_rows * (entropy - BruteForceModel(rows, [*constraints, itemset]).compute_entropy())
            for itemset in candidates
        ]
        best_gain = max(0, max(gains, default=0) - log2(n_rows) / 2)
        assert (pattern.bits_saved if pattern else 0) == pytest.approx(best_gain, abs=1e-4)
        if pattern:
            constraints.append(pattern.items)


@pytest.mark.parametrize("seed", range(3))
def test_best_first_fitting_selects_the_same_patterns_as_exhaustive_fitting(seed):
    rows = generate_mixture_rows(seed, 500, 14)
    actual = MTV(penalty="bic")(rows)
    # An infinite optimistic gain makes every fit run to convergence.
    unbounded_gain = property(lambda self: self.gain if self.fit.has_converged else np.inf)
    with patch.object(incremental.CandidateFit, "optimistic_gain", unbounded_gain):
        expected = MTV(penalty="bic")(rows)
    assert len(actual.patterns) == 20
    assert [pattern.items for pattern in actual.patterns] == [
        pattern.items for pattern in expected.patterns
    ]
