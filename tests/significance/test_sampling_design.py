"""Findings on data with repeat subjects, strata, sampling weights and skipped questions."""

import pickle
from functools import partial
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.patterns import MTV, CodeTableSummary, DataError, Krimp, SHrimp, Slim, synthetic
from orangecontrib.patterns.core.sampling_design import SamplingDesign
from orangecontrib.patterns.core.significance import p_values as p_values_module
from orangecontrib.patterns.core.significance.p_values import StratifiedData, compute_p_values
from orangecontrib.patterns.core.significance.support_statistics import compute_support_statistics
from orangecontrib.patterns.data.dataset import Dataset

from ..conftest import EXAMPLE_FACTOR
from ..reference import significance
from ..support import baskets
from .support import get_reported_findings

MINERS = [Slim, Krimp, SHrimp, MTV]
MISSING_ITEM = 5


def compute_unadjusted_p_values(data, itemsets, sign=1):
    with patch.object(p_values_module, "compute_log_bonferroni_factors", lambda n: np.zeros(n + 1)):
        return compute_p_values(data, itemsets, np.full(len(itemsets), sign)).p_values


def draw_design_case(seed, has_strata, has_weights, has_missing):
    """Return rows by six items, a design, and the markers; item 5 marks item 0 as missing."""
    random = np.random.default_rng(seed)
    n_rows = random.integers(60, 200)
    cells = random.random((n_rows, 6)) < random.uniform(0.1, 0.5, 6)
    cells[random.random(n_rows) < 0.3, :4] = True
    cells[:, 0] &= ~(cells[:, MISSING_ITEM] & has_missing)
    subjects, strata = (
        np.unique(random.integers(n, size=n_rows), return_inverse=True)[1] for n in (30, 3)
    )
    weights = random.lognormal(0, 0.5, n_rows)
    design = SamplingDesign(
        n_rows,
        subjects,
        strata if has_strata else None,
        weights / weights.mean() if has_weights else None,
    )
    return cells, design, np.array([MISSING_ITEM if has_missing else -1, *[-1] * 5])


design_cases = st.builds(draw_design_case, st.integers(0, 2**32), *[st.booleans()] * 3)


@given(design_cases, st.integers(2, 4), st.booleans())
def test_p_value_matches_reference(case, length, is_by_length):
    cells, design, markers = case
    # Without the other features, strata of length use the mean residual of the unvisited rows.
    is_by_length &= design.strata is not None or design.weights is not None or markers[0] >= 0
    data = StratifiedData(sp.csr_array(cells), is_by_length, design, markers)
    is_known = ~cells[:, MISSING_ITEM] | (markers[0] < 0)
    rows = [set(np.flatnonzero(row).tolist()) for row in cells[is_known]]
    strata, itemset = design.row_strata[is_known], tuple(range(length))

    def get_stratum(index, a):
        counted_items = rows[index] - a if data.has_varying_lengths else rows[index]
        return strata[index], len(counted_items) * is_by_length

    expected = significance.compute_design_p_value(
        rows,
        itemset,
        get_stratum,
        design.subjects[is_known],
        design.row_weights[is_known],
        design.effective_subject_count,
    )
    assert compute_unadjusted_p_values(data, [itemset])[0] == pytest.approx(expected, rel=1e-6)


def test_mean_residual_approximation_is_close_on_repeat_customers():
    dataset = Dataset.from_data(synthetic.repeat_customers(300, 5))
    design, itemsets = dataset.get_design().sampling_design, list(combinations(range(40), 2))
    one_stratum = SamplingDesign(design.n_rows, design.subjects, np.zeros(design.n_rows, int))
    approximate, exact = (
        -np.log(compute_unadjusted_p_values(StratifiedData(dataset.matrix, True, d), itemsets))
        for d in (design, one_stratum)
    )
    assert exact.max() > 10 and approximate == pytest.approx(exact, rel=0.15, abs=0.3)


@given(design_cases, st.integers(2, 4))
def test_support_statistics_match_direct_sums(case, length):
    cells, design, markers = case
    statistics = compute_support_statistics(
        sp.csr_array(cells), [(1, 2), tuple(range(length))], design, markers, False
    )
    weights = design.row_weights * (~cells[:, MISSING_ITEM] | (markers[0] < 0))
    has_itemset = cells[:, :length].all(axis=1)
    frequency = np.average(has_itemset, weights=weights)
    stratum_weights = [weights * (design.row_strata == stratum) for stratum in range(3)]
    expectation = sum(
        w.sum() * np.prod(w @ cells[:, :length] / w.sum()) for w in stratum_weights if w.any()
    )
    expected = [
        weights @ has_itemset,
        weights.sum(),
        np.count_nonzero(weights),
        (weights @ cells[:, :length]).min(),
        expectation / (len(cells) * cells[:, :length].mean(axis=0).prod()),
        (np.bincount(design.subjects, weights * (has_itemset - frequency)) ** 2).sum(),
        len(set(design.subjects[has_itemset])),
    ]
    assert [values[1] for values in statistics] == pytest.approx(expected)


def draw_informative_sample(seed):
    """Return a weighted sample of independent answers that oversamples rows with many “a”."""
    population = synthetic.survey(4000, seed=seed)
    probabilities = np.minimum(0.05 * 2.0 ** np.maximum((population.X == 0).sum(axis=1) - 3, 0), 1)
    is_sampled = np.random.default_rng(seed).random(4000) < probabilities
    return Table.from_numpy(
        population.domain, population.X[is_sampled], W=0.999 / probabilities[is_sampled]
    )


NULL_GENERATORS = {
    "customers": lambda seed: synthetic.repeat_customers(200, seed=seed),
    "dropout": lambda seed: synthetic.survey(600, dropout=0.5, seed=seed),
    "weights": lambda seed: synthetic.survey(600, weight_sigma=1.0, seed=seed),
    "informative weights": draw_informative_sample,
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("name", NULL_GENERATORS)
def test_p_values_are_valid(name, sign):
    """Unadjusted p-values of pairs are conservative, although the rows are no simple sample."""
    p_values = []
    for seed in range(10):
        dataset = Dataset.from_data(NULL_GENERATORS[name](seed))
        columns = dataset.exclusive_groups.column_by_item
        items = np.flatnonzero(~dataset.missing_values.is_marker)[:48].tolist()
        pairs = [(a, b) for a, b in combinations(items, 2) if columns[a] != columns[b]]
        data = dataset.get_stratified_data("auto", dataset.get_design())
        p_values += compute_unadjusted_p_values(data, pairs, sign).tolist()
    assert all(np.mean(np.less(p_values, level)) <= level for level in (0.001, 0.01, 0.05, 0.2))


@pytest.mark.parametrize("miner", [Slim, MTV])
def test_findings_of_repeat_customers_are_the_planted_sets(miner):
    data = synthetic.repeat_customers(n_planted=15)
    summary = miner()(data)
    assert {finding.items for finding in summary.findings} == set(data.attributes["planted"])
    assert "“customer id”" in summary.significance_results.design_description
    frame = pd.DataFrame(data.X.toarray() > 0, columns=[v.name for v in data.domain.attributes])
    for entry in (*summary.findings, *summary.rules()):
        customers = data.get_column("customer id")[frame[list(entry.items)].all(axis=1)]
        assert entry.subject_count == len(set(customers))
    restored = pickle.loads(pickle.dumps(summary.without_data(can_act=False)))
    assert restored.findings == summary.findings


def test_subjects_can_be_turned_off():
    data = synthetic.repeat_customers(300)
    assert not Slim()(data).findings and not Slim()(data).at_step(50).findings
    independent = Slim(subject_column=None)(data)
    assert independent.findings and independent.findings[0].subject_count is None
    assert independent.at_step(50).findings
    with pytest.raises(DataError, match="subject_column='nobody'"):
        Slim(subject_column="nobody")(data)


def test_interval_is_wider_if_few_subjects_have_the_rows():
    random = np.random.default_rng(0)
    first = random.choice(list("ab"), 200)
    frame = pd.DataFrame({"x": first, "y": np.where(random.random(200) < 0.7, first, "c")})
    repeated = frame.loc[frame.index.repeat(9)].assign(patient_id=lambda rows: rows.index)
    expected, clustered, independent = (
        {finding.items: finding.interval for finding in miner(data).findings}["x=a", "y=a"]
        for miner, data in (
            (Slim(), frame),
            (Slim(ignore="patient_id"), repeated.reset_index(drop=True)),
            (Slim(ignore="patient_id", subject_column=None), repeated.reset_index(drop=True)),
        )
    )
    assert clustered == pytest.approx(expected) and np.ptp(independent) < np.ptp(expected) / 2.5


@pytest.mark.parametrize(
    ("name", "values", "is_subject"),
    [
        ("CustomerID", [f"c{row // 2}" for row in range(60)], True),
        ("household_key", [row // 2 for row in range(60)], True),
        ("Patient", [f"p{row // 2}" for row in range(60)], True),
        ("id_cliente", [row % 5 for row in range(60)], True),
        ("customerID", [f"c{row}" for row in range(60)], False),
        ("Customer ID", ["guest"] * 30 + [f"c{row}" for row in range(30)], False),
        ("Household", [row % 6 for row in range(60)], False),
        ("Member", ["yes", "no"] * 30, False),
        ("Customer type", [f"t{row % 25}" for row in range(60)], False),
    ],
)
def test_subject_column_is_detected_by_name_and_values(name, values, is_subject):
    answers = np.random.default_rng(0).choice(list("abc"), (60, 6))
    frame = pd.DataFrame(answers, columns=list("uvwxyz")).assign(**{name: values})
    assert Dataset.from_data(frame).get_design().subject_column == (name if is_subject else None)


def test_strata_explain_a_seasonal_association_but_not_a_real_one():
    random = np.random.default_rng(0)
    months = random.integers(12, size=6000)
    cells = random.random((6000, 20)) < 0.1
    cells[:, :2] = random.random((6000, 2)) < np.where(months == 11, 0.6, 0.02)[:, None]
    cells[random.random(6000) < 0.05, 2:4] = True
    domain = Domain(
        [DiscreteVariable(f"i{item}", ("no", "yes")) for item in range(20)],
        metas=[DiscreteVariable("Month", tuple(map(str, range(12))))],
    )
    data = Table.from_numpy(domain, cells, metas=months[:, None])
    assert {finding.items for finding in Slim()(data).findings} == {("i0", "i1"), ("i2", "i3")}
    assert [finding.items for finding in Slim(strata_column="month")(data).findings] == [
        ("i2", "i3")
    ]
    seasonal = CodeTableSummary.from_patterns(data, ["i0, i1"])
    seasonal.strata_column = "Month"
    assert seasonal.significance_results.support_ratios[0, 0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("miner", [Slim, partial(Krimp, 20), MTV])
@pytest.mark.parametrize("options", [{"dropout": 0.4}, {"weight_sigma": 1.0}])
def test_survey_has_findings_only_if_planted(miner, options):
    assert not miner()(synthetic.survey(**options)).findings
    data = synthetic.survey(n_planted=4, **options)
    summary = miner()(data)
    findings = {finding.items: finding for finding in summary.findings}
    assert set(data.attributes["planted"]) <= set(findings)
    items = data.attributes["planted"][0]
    first, second = (data.get_column(item.removesuffix("=a")) for item in items)
    weights = (data.W if data.has_weights() else 1) * np.isfinite(first + second)
    x, y, both = (
        np.average(mask, weights=weights) for mask in (first == 0, second == 0, first + second == 0)
    )
    assert (findings[items].share, findings[items].ratio) == pytest.approx((both, both / (x * y)))
    rule = next(rule for rule in summary.rules() if rule.items == items)
    assert (rule.confidence, rule.lift) == pytest.approx((both / x, both / (x * y)))
    results = summary.significance_results
    assert ("Often left empty together" in results.skipped_columns_description) == (
        "dropout" in options
    )
    assert ("effective sample size" in results.design_description) == data.has_weights()


def test_blank_check_box_is_a_no_unless_the_respondent_dropped_out():
    random = np.random.default_rng(0)
    is_ticked, has_stayed = random.random((3000, 6)) < 0.3, random.random(3000) < 0.6
    is_ticked[random.random(3000) < 0.15, :2] = True
    answers = np.column_stack([np.where(is_ticked, 0, np.nan), random.integers(3, size=(3000, 3))])
    answers[~has_stayed, :7] = np.nan
    variables = [DiscreteVariable(f"box{index}", ("chosen",)) for index in range(6)]
    variables += [DiscreteVariable(f"q{index}", "abc") for index in range(3)]
    [finding] = Slim()(Table.from_numpy(Domain(variables), answers)).findings
    assert finding.items == ("box0=chosen", "box1=chosen")
    assert finding.share == pytest.approx(is_ticked[has_stayed, :2].all(axis=1).mean())


@settings(max_examples=15 * EXAMPLE_FACTOR)
@given(baskets(), st.sampled_from(MINERS), st.integers(0, 2**32))
def test_support_and_revenue_equal_a_direct_count(rows, miner, seed):
    random = np.random.default_rng(seed)
    rows = [{*row, f"other{random.integers(9)}"} for row in rows * 8]
    lines = pd.DataFrame(
        [(f"order {index}", item) for index, row in enumerate(rows) for item in sorted(row)],
        columns=["order id", "product"],
    )
    lines["amount"] = random.integers(1, 2000, len(lines)) / 100
    amounts = lines.pivot(index="order id", columns="product", values="amount")
    for finding in get_reported_findings(miner()(lines)):
        matching = amounts[list(finding.items)].dropna()
        assert finding.support == len(matching) and finding.core == finding.items
        assert finding.revenue == pytest.approx(matching.to_numpy().sum())
        assert finding.ratio == pytest.approx(finding.support / finding.by_chance)
