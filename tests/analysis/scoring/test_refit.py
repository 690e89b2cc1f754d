"""Tests of refitting a summary's miner on other rows."""

from Orange.data import Domain

from orangecontrib.patterns import Krimp, Slim
from orangecontrib.patterns.analysis.scoring.refit import MinerRefitter
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.miners.mtv import MTV

from ..classification.test_krimp import HEART, IRIS, ZOO


def refit_summary(summary, table):
    return MinerRefitter.from_summary(summary)(table, table.domain.class_vars, Monitor())


def test_miner_parameters_are_mapped_to_new_rows():
    half = HEART[::2]
    assert refit_summary(Krimp(40, max_length=2)(HEART), half).miner == Krimp(
        20, max_length=2, subject_column=None
    )
    assert refit_summary(MTV(min_support=0.2, max_patterns=2)(HEART), half).min_support == 31
    partial_summary = Slim()(HEART).at_step(3)
    assert len(refit_summary(partial_summary, half).patterns) == len(partial_summary.patterns)
    partial_summary = Krimp(2)(HEART).at_step(3)
    assert refit_summary(partial_summary, HEART).min_support == min(
        pattern.support for pattern in partial_summary.patterns
    )


def test_refit_reports_no_partial_results():
    partial_results = []
    refitter = MinerRefitter.from_summary(MTV(max_patterns=2)(HEART))
    summary = refitter(
        HEART, HEART.domain.class_vars, Monitor(report_partial_result=partial_results.append)
    )
    assert summary.patterns and partial_results == []


def test_candidates_are_mapped_to_new_bins_and_exclude_target():
    summary_without_target = Slim(4)(IRIS.transform(Domain(IRIS.domain.attributes)))
    refitted = refit_summary(Krimp(candidates=summary_without_target.to_table())(IRIS), IRIS[::2])
    assert refitted.vocabulary.labels != summary_without_target.vocabulary.labels
    assert refitted.patterns and not refitted.notes and len(refitted.miner.candidates) == 4
    patterns_with_target = Slim()(IRIS).to_table()
    assert (
        refit_summary(Krimp(candidates=patterns_with_target)(IRIS), IRIS).miner.candidates == "all"
    )
    constrained_miner = MTV(max_patterns=2, must_contain=["type=mammal", "hair"])
    assert all(
        "hair" in pattern.items for pattern in refit_summary(constrained_miner(ZOO), ZOO).patterns
    )
