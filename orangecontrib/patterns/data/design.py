"""The columns of a table that give its sampling design: subjects, strata and sampling weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from Orange.data import Table, Variable

from ..core.sampling_design import SamplingDesign
from ..exceptions import DataError
from ..preprocessing.detection.lexicon import has_role_name, is_id_name
from ..preprocessing.detection.subject import compute_subject_codes, detect_subject_column
from ..preprocessing.table_columns import TableColumns, get_sampling_weights
from ..utils.formatting import pluralize, quote_names

AUTOMATIC_SUBJECT = "auto"

_MAX_NUMERIC_STRATUM_COUNT = 60
"""A numeric column with more values than weeks in a year is a measurement, unless it is an id."""
_QUANTILE_STRATUM_COUNT = 10
"""A measurement is cut into this many ranges, which removes most of its confounding."""


@dataclass(frozen=True, eq=False)
class TableDesign:
    """A sampling design, and the names of the columns that it was read from."""

    sampling_design: SamplingDesign
    subject_column: str | None = None
    strata_column: str | None = None
    anonymous_row_count: int = 0
    """The rows without a value in `subject_column`, each of which is a subject of its own."""

    @classmethod
    def from_table(
        cls,
        table: Table,
        row_indices: np.ndarray,
        subject_column: str | None = AUTOMATIC_SUBJECT,
        strata_column: str | None = None,
    ) -> Self:
        """Return the design of the rows of `table` at `row_indices`, which may repeat.

        A row without a subject is a subject of its own. Rows without a stratum form one stratum.

        Args:
            subject_column: a column's name, "auto" to detect one, or None for independent rows.
            strata_column: a column's name, or None for a single stratum.
        """
        columns = TableColumns(table)
        if subject_column == AUTOMATIC_SUBJECT:
            subject_column = detect_subject_column(columns)
        subjects = strata = None
        anonymous_row_count = 0
        if subject_column is not None:
            variable = _find_variable(table, subject_column, "subject_column")
            subject_column = variable.name
            codes = compute_subject_codes(columns.get_categorical_column(variable))[row_indices]
            subjects = _renumber_codes(np.where(codes < 0, -1 - np.arange(len(codes)), codes))
            anonymous_row_count = int(np.count_nonzero(codes < 0))
        if strata_column is not None:
            variable = _find_variable(table, strata_column, "strata_column")
            strata_column = variable.name
            strata = _renumber_codes(_compute_stratum_codes(columns, variable)[row_indices])
        if (weights := get_sampling_weights(table)) is not None:
            weights = weights[row_indices] / weights[row_indices].mean()
        design = SamplingDesign(len(row_indices), subjects, strata, weights)
        return cls(design, subject_column, strata_column, anonymous_row_count)

    @property
    def description(self) -> str:
        """Sentences for the user on what the tests allow for; empty for independent, equal rows."""
        design, sentences = self.sampling_design, []
        if self.subject_column is not None:
            subjects = pluralize(len(design.subject_weights) - self.anonymous_row_count, "subject")
            sentences.append(f"Results must hold across the {subjects} of “{self.subject_column}”.")
            if self.anonymous_row_count:
                rows = pluralize(self.anonymous_row_count, "row")
                sentences.append(f"The {rows} without one count as one subject each.")
        if self.strata_column is not None:
            sentences.append(f"Rows are compared only within each “{self.strata_column}”.")
        if design.weights is not None:
            sentences.append(
                f"Shares are weighted; the effective sample size is "
                f"{design.effective_row_count:,.0f} of {pluralize(design.n_rows, 'row')}."
            )
        return " ".join(sentences)


def get_design_variables(table: Table) -> list[Variable]:
    """Return the columns of `table` that can give subjects or strata: all but basket items."""
    variables = (*table.domain.metas, *table.domain.class_vars, *table.domain.attributes)
    return [variable for variable in variables if not variable.sparse]


def _find_variable(table: Table, name: str, parameter: str) -> Variable:
    """Return the column `name` of `table`, ignoring letter case if no name matches exactly."""
    variables = get_design_variables(table)
    matches = [variable for variable in variables if variable.name == name] or [
        variable for variable in variables if variable.name.casefold() == str(name).casefold()
    ]
    if len(matches) != 1:
        names = quote_names((variable.name for variable in variables), 8) or "only items"
        raise DataError(
            f"There is no column with one value for each row or basket for {parameter}={name!r}. "
            f"There are {names}."
        )
    return matches[0]


def _compute_stratum_codes(columns: TableColumns, variable: Variable) -> np.ndarray:
    """Return a code for each row: its value, the month of a date, or a measurement's decile."""
    values = columns.get_values(variable)
    is_id = is_id_name(variable.name) or has_role_name(variable.name, "subject", "shop")
    if not variable.is_continuous or is_id or len(np.unique(values)) <= _MAX_NUMERIC_STRATUM_COUNT:
        return columns.get_categorical_column(variable).codes
    is_known = np.isfinite(values)
    codes = np.full(len(values), np.iinfo(np.int64).min)
    if variable.is_time and variable.have_date:
        codes[is_known] = (
            values[is_known].astype("datetime64[s]").astype("datetime64[M]").view("i8")
        )
    else:
        fractions = np.linspace(0, 1, _QUANTILE_STRATUM_COUNT + 1)[1:-1]
        codes[is_known] = np.searchsorted(
            np.quantile(values[is_known], fractions), values[is_known]
        )
    return codes


def _renumber_codes(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_inverse=True)[1]
