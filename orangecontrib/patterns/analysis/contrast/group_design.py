"""The sampling design of a group comparison: its subjects, strata and sampling weights."""

from collections.abc import Sequence

import numpy as np
from Orange.data import Domain, StringVariable, Table, Variable

from ...data.design import TableDesign, get_design_variables
from ...preprocessing.detection.lexicon import get_role_rank
from ...preprocessing.table_columns import TableColumns, get_row_weights
from .group_labels import GroupAssignment


def concatenate_design_columns(
    tables: Sequence[Table], weights: np.ndarray, names: Sequence[str | None]
) -> Table:
    """Return the rows of `tables`, with `weights`, and only the columns that can give a design.

    Those are the columns in `names`, and those that are named as a subject. Equal values in both
    tables are one subject. A column is missing in the rows of a table that lacks it.
    """
    requested_names = {str(name).casefold() for name in names if name is not None}
    variables_by_name: dict[str, dict[int, Variable]] = {}
    for index, table in enumerate(tables):
        for variable in get_design_variables(table):
            name = variable.name.casefold()
            if name in requested_names or get_role_rank(variable.name, "subject") is not None:
                variables_by_name.setdefault(name, {}).setdefault(index, variable)

    offsets = np.cumsum([0, *map(len, tables)])
    metas, values = [], np.empty((offsets[-1], len(variables_by_name)), object)
    for column_index, variables in enumerate(variables_by_name.values()):
        first_variable = next(iter(variables.values()))
        is_numeric = all(variable.is_continuous for variable in variables.values())
        metas.append(first_variable if is_numeric else StringVariable(first_variable.name))
        values[:, column_index] = np.nan if is_numeric else ""
        for index, variable in variables.items():
            columns = TableColumns(tables[index])
            if is_numeric:
                chunk = columns.get_values(variable)
            else:
                column = columns.get_categorical_column(variable)
                chunk = column.map_values(column.values, "", object)
            values[offsets[index] : offsets[index + 1], column_index] = chunk
    attributes = np.empty((len(values), 0))
    return Table.from_numpy(Domain([], metas=metas), attributes, metas=values, W=weights)


def read_group_design(
    table: Table, groups: GroupAssignment, subject_column: str | None, strata_column: str | None
) -> tuple[TableDesign, list[str]]:
    """Return the design of the rows of `table` that are in `groups`, and notes on it.

    Rows are repeated by their whole-number weights, as in a `Dataset`. If the groups are the
    subjects themselves, the question is how those differ, so their rows count as independent.
    """
    rows = np.repeat(np.arange(len(table)), get_row_weights(table) * (groups.codes >= 0))
    design = TableDesign.from_table(table, rows, subject_column, strata_column)
    notes = []
    if (subjects := design.sampling_design.subjects) is not None:
        pair_count = len(np.unique(subjects * len(groups.group_names) + groups.codes[rows]))
        are_groups_subjects = pair_count == len(groups.group_names) == subjects.max() + 1
        if are_groups_subjects or design.subject_column in groups.source_columns:
            notes.append(
                f"The groups are given by “{design.subject_column}”, so rows count as independent."
            )
            design = TableDesign.from_table(table, rows, None, strata_column)
    return design, list(filter(None, [*notes, design.description]))
