"""Tests of the Summary Viewer's presenter."""

import numpy as np

from orangecontrib.patterns import Krimp, apply_summary
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.miners.mtv import MTV
from orangecontrib.patterns.preprocessing import as_table
from orangecontrib.patterns.viewmodels.summary import SummaryPresenter, SummaryViewState

from .support import create_final_step_view


def test_weighted_row_is_counted_by_weight_and_output_once():
    table = as_table([["a", "b"], ["c", "d"], ["a", "b", "c"], ["d"]])
    with table.unlocked():
        table.set_weights(np.array([20, 9, 0, 3]))
    summary = Krimp(1)(table)
    view_data = SummaryPresenter(summary, None).compute_view_data(
        SummaryViewState(99, [("a", "b"), ("c", "d")], False, "map", ""), Monitor()
    )
    assert view_data.matching_rows.tolist() == [0, 1, 2]
    assert view_data.selection_description[1].startswith("29 rows (91%)")
    tree = summary.sh_tree()
    assert tree.find_row_indices([tree.find_node([["c", "d"]])]).tolist() == [1]
    assert len(apply_summary(summary).table) == 4
    step_view = create_final_step_view(MTV()(table))
    assert step_view.estimate_support("d").observed_support == 12
    assert sum(block.observed for block in step_view.blocks) == 32
