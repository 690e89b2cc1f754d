"""Tests of the selected and annotated output tables."""

import numpy as np
import pytest
from Orange.data import Domain, Table
from Orange.widgets.utils.annotated_data import create_annotated_table

from orangecontrib.patterns.viewmodels.selection_outputs import SelectionOutputBuilder


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("has_class", [False, True])
def test_outputs_match_orange_annotated_table(is_sparse, has_class):
    zoo = Table("zoo")
    columns = zoo.domain.attributes
    target = zoo.domain.class_var if has_class else None
    table = zoo.transform(Domain(columns[:8], target, columns[8:]))
    table = table.to_sparse(sparse_metas=True) if is_sparse else table
    builder = SelectionOutputBuilder(table)
    selections = [np.array(rows, int) for rows in ([], [3, 5], [7])]
    for rows, (selected, annotated) in zip(
        selections, list(map(builder.create_tables, selections)), strict=True
    ):
        expected = create_annotated_table(table, rows)
        assert annotated.domain == expected.domain and (annotated.ids == table.ids).all()
        assert annotated.get_column("Selected").tolist() == expected.get_column("Selected").tolist()
        assert (selected.ids == table.ids[rows]).all() if len(rows) else selected is None
