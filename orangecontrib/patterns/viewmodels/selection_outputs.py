"""The selected and annotated output tables of a viewer."""

import numpy as np
from Orange.data import Table
from Orange.widgets.utils.annotated_data import create_annotated_table


class SelectionOutputBuilder:
    """Creates the output tables for any selection of the rows of one table."""

    def __init__(self, table: Table | None) -> None:
        self._table = table
        # Built once and copied, because Orange is slow to create a domain with thousands of items.
        self._annotated_template = create_annotated_table(table, None)

    def create_tables(self, row_indices: np.ndarray) -> tuple[Table | None, Table | None]:
        """Return the rows at `row_indices` (None if empty), and all rows with a selection flag."""
        if self._table is None or len(row_indices) == 0:
            return None, self._annotated_template
        all_rows = np.arange(len(self._table))
        annotated = self._annotated_template[all_rows]  # `copy` would iterate over all variables
        selection_flags = np.isin(all_rows, row_indices).astype(float)
        with annotated.unlocked():
            if self._table.domain.class_vars:
                annotated[:, annotated.domain.metas[-1]] = selection_flags[:, None]
            else:
                annotated[:, annotated.domain.class_var] = selection_flags
        return self._table[row_indices], annotated
