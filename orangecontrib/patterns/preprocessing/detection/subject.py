"""Detection of the subject column: the customer, household, member or patient of each row."""

import numpy as np

from ..categorical_column import CategoricalColumn
from ..table_columns import TableColumns
from .lexicon import MISSING_VALUE_TOKENS, get_role_rank

_MIN_BARE_NAME_SUBJECT_COUNT = 20
"""A column with a name such as “Household” and fewer values is probably a size or a category."""
_ANONYMOUS_TOKENS = MISSING_VALUE_TOKENS | {"guest", "anonymous", "unknown", "none", "walk-in"}
_ANONYMOUS_NUMBERS = {"0", "-1"}
_MIN_PLACEHOLDER_COUNT_RATIO = 2
"""One of `_ANONYMOUS_NUMBERS` is a placeholder if it has this many times the rows of any other."""


def detect_subject_column(columns: TableColumns) -> str | None:
    """Return the name of the column that identifies each row's subject, or None.

    The column must be named as a subject, and some subject must have several rows. An id is
    preferred to a name, since different people can share a name.
    """
    ranks = {
        variable: rank
        for variable in (*columns.table.domain.metas, *columns.table.domain.variables)
        if not variable.sparse and (rank := get_role_rank(variable.name, "subject")) is not None
    }
    for variable in sorted(ranks, key=ranks.__getitem__):
        codes = compute_subject_codes(columns.get_categorical_column(variable))
        counts = np.bincount(codes[codes >= 0], minlength=1)
        min_count = _MIN_BARE_NAME_SUBJECT_COUNT if ranks[variable] > 1 else 2
        if np.count_nonzero(counts) >= min_count and counts.max() > 1:
            return variable.name
    return None


def compute_subject_codes(column: CategoricalColumn) -> np.ndarray:
    """Return the codes of `column`, with -1 for a missing value or a placeholder like “guest”."""
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.values))
    second_count = np.sort(counts)[-2] if len(counts) > 1 else 0
    is_anonymous = [
        value.casefold() in _ANONYMOUS_TOKENS
        or (value in _ANONYMOUS_NUMBERS and count >= _MIN_PLACEHOLDER_COUNT_RATIO * second_count)
        for value, count in zip(column.values, counts, strict=True)
    ]
    return np.where(column.map_values(is_anonymous, True, bool), -1, column.codes)
