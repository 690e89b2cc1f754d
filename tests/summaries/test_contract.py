"""Invariants of the `Summary` interface, checked for every miner."""

import pickle
import pickletools
from dataclasses import fields
from typing import Any

import numpy as np
import pytest

from orangecontrib.patterns import MTV, Krimp, SHrimp, Slim
from orangecontrib.patterns.miners.base import ParameterMapper

from ..saved import create_synthetic_table

TABLE = create_synthetic_table()


@pytest.fixture(scope="module", params=[MTV, Krimp, SHrimp, Slim])
def summary(request):
    return request.param()(TABLE)


def test_at_step_reproduces_the_score_of_each_step(summary):
    assert summary.patterns and summary.at_step(len(summary.steps)) is summary
    scores = [summary.baseline_bits, *(step.bits for step in summary.steps[:-1])]
    for n_steps, expected_bits in enumerate(scores):
        truncated = summary.at_step(n_steps)
        assert (len(truncated.steps), truncated.ended_by) == (n_steps, "max_patterns")
        assert truncated.bits == pytest.approx(expected_bits) and not truncated.partial


def test_step_zero_has_no_patterns_with_or_without_data(summary):
    initial, stripped = summary.at_step(0), summary.without_data().at_step(0)
    assert not initial.patterns and not stripped.patterns
    assert stripped.bits == summary.baseline_bits
    assert initial.sentence() == stripped.sentence() == "No pattern has been added yet."
    assert stripped.row_bits(TABLE) == pytest.approx(initial.row_bits())


def test_pickled_summary_without_data_keeps_patterns_and_row_bits(summary):
    loaded = pickle.loads(pickle.dumps(summary.without_data()))
    assert loaded.data is None and loaded.patterns == summary.patterns
    assert loaded.row_bits(TABLE) == pytest.approx(summary.row_bits())


def test_pickle_references_only_the_registry_module(summary):
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(summary)) if type(text) is str}
    assert {text for text in texts if "orangecontrib" in text} == {
        "orangecontrib.patterns.utils.pickle_registry"
    }


def test_to_table_has_a_column_for_each_measure(summary):
    table, measures = summary.to_table(), summary.build_pattern_table().measures
    column_names = [variable.name for variable in table.domain.attributes]
    assert [measure.title for measure in measures] == column_names
    assert all(measure.tooltip for measure in measures)
    assert sorted(table.get_column("Support")) == sorted(summary.occurrences().sum(axis=0))
    assert np.isfinite(table.get_column("Bits saved")).all()


def test_map_parameters_removes_excluded_labels_from_every_parameter(summary):
    miner = summary.miner
    mapper = ParameterMapper(1, {}, {"secret"})
    for name in [field.name for field in fields(miner) if field.type is Any]:
        mapped_miner = type(miner)(**{name: ["secret"]}).map_parameters(mapper)
        assert "secret" not in repr(mapped_miner)
