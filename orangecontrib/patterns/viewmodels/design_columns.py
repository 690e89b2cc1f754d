"""The columns that a widget offers as subjects or strata, and the user's choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from Orange.data import Table

from ..data.design import AUTOMATIC_SUBJECT, get_design_variables
from ..preprocessing import ensure_basket_rows
from ..preprocessing.detection.subject import detect_subject_column
from ..preprocessing.table_columns import TableColumns


def get_design_column_names(table: Table) -> tuple[str, ...]:
    """Return the names of the `get_design_variables` of `table`."""
    return tuple(variable.name for variable in get_design_variables(table))


@dataclass(frozen=True)
class DesignColumns:
    """The candidate columns of a table that has a row for each basket."""

    names: tuple[str, ...] = ()
    detected_subject_column: str | None = None

    @classmethod
    def from_table(cls, table: Table) -> Self:
        """Return the columns of `table`. It reads the rows, so call it off the GUI thread."""
        return cls(get_design_column_names(table), detect_subject_column(TableColumns(table)))

    @classmethod
    def from_input_tables(cls, tables: Sequence[Table]) -> Self:
        """Return the union of the columns of `tables`, after grouping any long-format table."""
        parts = [cls.from_table(ensure_basket_rows(table)[0]) for table in tables if len(table)]
        names = dict.fromkeys(name for part in parts for name in part.names)
        detected_names = filter(None, (part.detected_subject_column for part in parts))
        return cls(tuple(names), next(detected_names, None))


@dataclass(frozen=True)
class DesignSelection:
    """The `subject_column` and `strata_column` arguments of a miner or of `compare_groups`."""

    subject_column: str | None = AUTOMATIC_SUBJECT
    strata_column: str | None = None

    def find_absent_columns(self, columns: DesignColumns) -> list[str]:
        """Return the selected names that `columns` lacks."""
        subject_column = None if self.subject_column == AUTOMATIC_SUBJECT else self.subject_column
        names = dict.fromkeys([subject_column, self.strata_column])
        return [name for name in names if name is not None and name not in columns.names]

    def resolve_columns(self, columns: DesignColumns) -> Self:
        """Return this selection with the default in place of each name that `columns` lacks."""
        absent_names = self.find_absent_columns(columns)
        return type(self)(
            AUTOMATIC_SUBJECT if self.subject_column in absent_names else self.subject_column,
            None if self.strata_column in absent_names else self.strata_column,
        )
