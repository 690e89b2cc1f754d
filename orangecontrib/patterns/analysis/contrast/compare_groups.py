"""`compare_groups` and its stages: assign groups, encode the rows, search, and write notes."""

import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from ...core.contrast.design_effect import MIN_GROUP_SUBJECT_COUNT
from ...core.contrast.stepwise_selection import find_mixed_stratum_rows
from ...core.matching import Itemset
from ...core.monitor import Monitor
from ...data.dataset import Dataset
from ...data.design import AUTOMATIC_SUBJECT, TableDesign
from ...exceptions import DataError
from ...miners.base import check_min_value
from ...preprocessing import ItemEncoder, as_table, ensure_basket_rows, fit_encoder
from ...preprocessing.domain import drop_columns
from ...preprocessing.table_columns import get_row_weights
from ...summaries.base import Summary
from ...utils.formatting import pluralize, quote_names
from .candidates import extract_summary_itemsets, mine_contrast_candidates
from .differences import find_shared_patterns, select_differences
from .group_counts import MIN_GROUP_ROW_COUNT, GroupCounts
from .group_design import concatenate_design_columns, read_group_design
from .group_labels import GroupAssignment, assign_groups, concatenate_as_groups
from .leakage import find_leaking_columns, get_column_labels, mask_items
from .result import Comparison, Difference
from .search_space import ContrastData

MAX_GROUP_COUNT = 1000
"""Bounds the run time, since each group needs its own stepwise selection."""
DEFAULT_MAX_DIFFERENCES = 25
"""Trades the completeness of the list against its length."""
_MINING_PROGRESS = 0.7
"""The fraction of the progress range for candidate mining; the rest is for the selection."""


@dataclass(frozen=True, eq=False)
class _EncodedGroupRows:
    """The rows that have a group, as items. `table`, `matrix` and the arrays are row-aligned."""

    table: Table
    design_table: Table
    """The same rows and weights, with the columns of `design`."""
    design: TableDesign
    source_row_indices: np.ndarray
    """The index of each row in the input; a second table's rows follow the first's."""
    group_codes: np.ndarray
    group_names: Sequence[str]
    encoder: ItemEncoder
    matrix: sp.csr_array
    """Rows by the items of `encoder`, with no entries for the group, subject and strata columns."""
    group_item_labels: set[str]
    """The items that encode the columns from which the groups were read."""
    design_item_labels: set[str]
    """The items that encode the subject and strata columns."""
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _DifferenceSearchResult:
    """The differences that one search selected, and the data that it ran on."""

    group_counts: GroupCounts
    target_groups: list[int]
    """The groups that were each compared with the rest."""
    finding_itemsets: list[Itemset]
    """The findings of the pooled rows, or those of the caller's summary."""
    differences: list[Difference]
    is_truncated: bool
    excluded_columns: tuple[str, ...]


def compare_groups(
    data: Any,
    by: Any = None,
    *,
    other: Any = None,
    summary: Summary | None = None,
    outcome: Any = None,
    subject_column: str | None = AUTOMATIC_SUBJECT,
    strata_column: str | None = None,
    max_differences: int = DEFAULT_MAX_DIFFERENCES,
    progress_callback: Callable[[float], Any] | None = None,
    should_stop: Callable[[], bool] | None = None,
) -> Comparison:
    """Return a non-redundant list of the items and patterns that differ between groups of rows.

    Args:
        data: a Table, a DataFrame or a list of baskets.
        by: the name of a column or meta, a date part such as "Weekend", or one label for each
            row. A numeric column is discretized. The default is the target.
        other: a second table. It and `data` are then the two groups, and `by` must be None.
        summary: if passed, only its findings are compared.
        outcome: the group that is compared with all others, and whose rate is reported. With two
            groups, the default is the one named “yes”, or else the smaller.
        subject_column: the column with the customer or patient of each row. A difference must hold
            across subjects. "auto" detects the column, and None treats the rows as independent.
        strata_column: compare rows only within each value of this column, such as the month.
        max_differences: the maximum number of differences to return.
        progress_callback: receives the completed fraction of the work.
        should_stop: once it returns true, `OperationCancelled` is raised.
    """
    check_min_value("max_differences", max_differences, 1)
    default_monitor = Monitor()
    monitor = Monitor(
        progress_callback or default_monitor.report_progress,
        should_stop or default_monitor.should_stop,
    )

    tables, conversion_notes = _convert_input_tables(data, by, other)
    table, all_groups = _combine_and_group_rows(tables, by)
    groups, outcome_index = _resolve_compared_groups(all_groups, get_row_weights(table), outcome)
    monitor.raise_if_stopped()

    design_table = table
    if len(tables) > 1:
        design_table = concatenate_design_columns(tables, table.W, [subject_column, strata_column])
    design, design_notes = read_group_design(
        design_table, all_groups, subject_column, strata_column
    )
    rows = _encode_group_rows(table, groups, summary, design_table, design)
    leaking_columns = find_leaking_columns(
        rows.encoder, rows.matrix, rows.group_codes, get_row_weights(rows.table)
    )
    result = _search_differences(
        rows, leaking_columns, summary, outcome_index, max_differences, monitor
    )
    if leaking_columns and (result is None or not result.differences):
        # Nothing else differs, so the leaking columns are reported as the differences.
        result = _search_differences(rows, [], summary, outcome_index, max_differences, monitor)
    if result is None:
        if summary is not None:
            raise DataError("None of the summary's findings is in the data. Is it of other data?")
        raise DataError("Apart from the groups, the data has nothing to compare.")

    group_counts = result.group_counts
    shared_patterns = find_shared_patterns(
        group_counts, result.finding_itemsets, result.differences, result.target_groups[0]
    )
    search_notes = _create_search_notes(result, leaking_columns, has_summary=summary is not None)
    monitor.report_progress(1.0)
    return Comparison(
        by=groups.column_name,
        values=tuple(all_groups.group_names),
        sizes=dict(zip(groups.group_names, group_counts.group_sizes.tolist(), strict=True)),
        differences=result.differences,
        shared=list(islice(shared_patterns, max_differences)),
        mean_sizes=group_counts.compute_mean_basket_sizes(),
        is_cut=result.is_truncated,
        of_baskets=not group_counts.contrast_data.dataset.is_table,
        notes=(*groups.notes, *conversion_notes, *search_notes, *design_notes, *rows.notes),
        restating=result.excluded_columns,
        subject_column=design.subject_column,
        strata_column=design.strata_column,
        tables=tables,
    )


def _convert_input_tables(data: Any, by: Any, other: Any) -> tuple[list[Table], list[str]]:
    """Return `data` and `other`, if any, as tables with a row for each basket, and any notes.

    Raises `DataError` if a table is empty, or if both `by` and `other` are passed.
    """
    if by is not None and other is not None:
        raise DataError(
            f"Pass either by or other, not both; got by={reprlib.repr(by)} and a second table."
        )
    tables: list[Table] = []
    notes: list[str] = []
    for source in [data] if other is None else [data, other]:
        table, table_notes = ensure_basket_rows(as_table(source))
        tables.append(table)
        notes.extend(table_notes)
    if not all(map(len, tables)):
        name = "second table" if len(tables[0]) else "data"
        raise DataError(f"The {name} has no rows. Check the file, or loosen the filter before it.")
    return tables, notes


def _combine_and_group_rows(tables: list[Table], by: Any) -> tuple[Table, GroupAssignment]:
    """Return the rows of `tables` in one table, and their non-empty groups.

    A single table is grouped according to `by`. Two tables are one group each.
    """
    if len(tables) == 1:
        table = tables[0]
        groups = assign_groups(table, by)
    else:
        table, groups = concatenate_as_groups(*tables)
    return table, groups.drop_empty_groups(get_row_weights(table))


def _resolve_compared_groups(
    groups: GroupAssignment, weights: np.ndarray, outcome: Any
) -> tuple[GroupAssignment, int | None]:
    """Return the groups to compare and, if there are two, the index of the outcome group.

    If `outcome` names one of more than two `groups`, all others are merged. Raises `DataError` if
    there are too many groups, or fewer than two whose total of `weights` suffices for a test.
    """
    column = f"“{groups.column_name}”" if groups.column_name else "The list of labels"
    if len(groups.group_names) < 2:
        values_text = "no values"
        if groups.group_names:
            values_text = f"only the value {quote_names(groups.group_names)}"
        raise DataError(f"{column} has {values_text}, and a comparison needs two groups or more.")
    outcome_index = None if outcome is None else groups.find_group_index(outcome)
    if outcome_index is not None and len(groups.group_names) > 2:
        groups = groups.to_one_vs_rest(outcome_index)
        outcome_index = 0
    if len(groups.group_names) > MAX_GROUP_COUNT:
        raise DataError(
            f"{column} has {len(groups.group_names):,} different values, and at most "
            f"{MAX_GROUP_COUNT:,} groups can be compared. Choose another column, or merge its "
            "values."
        )
    has_group = groups.codes >= 0
    group_sizes = np.bincount(groups.codes[has_group], weights[has_group]).astype(int)
    if np.count_nonzero(group_sizes >= MIN_GROUP_ROW_COUNT) < 2:
        second_largest = np.argsort(group_sizes)[-2]
        raise DataError(
            f"A comparison needs two groups of {MIN_GROUP_ROW_COUNT} rows or more, but "
            f"{quote_names([groups.group_names[second_largest]])} has {group_sizes[second_largest]}"
            + (", and only one group has more." if len(group_sizes) > 2 else ".")
        )
    if outcome_index is None and len(group_sizes) == 2:
        outcome_index = groups.select_default_outcome(group_sizes)
    return groups, outcome_index


def _encode_group_rows(
    table: Table,
    groups: GroupAssignment,
    summary: Summary | None,
    design_table: Table,
    design: TableDesign,
) -> _EncodedGroupRows:
    """Encode the rows of `table` that are in one of `groups`, without the grouping columns.

    The subject and strata columns of `design`, which is read from `design_table`, give no items.
    The encoder is that of `summary` if there is one, and is otherwise fitted to these rows.
    """
    row_indices = np.flatnonzero(groups.codes >= 0)
    if len(row_indices) < len(table):
        table, design_table = table[row_indices], design_table[row_indices]
    design_columns = frozenset(filter(None, [design.subject_column, design.strata_column]))
    if summary is None:
        encoder, encoded = fit_encoder(drop_columns(table, groups.source_columns | design_columns))
    else:
        encoder = summary.vocabulary.encoder
        encoded = encoder.encode_table(table)
    group_item_labels = get_column_labels(encoder, table, groups.source_columns)
    design_item_labels = get_column_labels(encoder, table, design_columns)
    return _EncodedGroupRows(
        table=table,
        design_table=design_table,
        design=design,
        source_row_indices=row_indices,
        group_codes=groups.codes[row_indices],
        group_names=groups.group_names,
        encoder=encoder,
        matrix=mask_items(encoder, encoded.matrix, group_item_labels | design_item_labels),
        design_item_labels=design_item_labels,
        group_item_labels=group_item_labels,
        notes=encoded.notes,
    )


def _search_differences(
    rows: _EncodedGroupRows,
    excluded_columns: Sequence[str],
    summary: Summary | None,
    outcome_index: int | None,
    max_differences: int,
    monitor: Monitor,
) -> _DifferenceSearchResult | None:
    """Collect candidates in `rows` and select the differences among them.

    Args:
        rows: the encoded rows and their groups.
        excluded_columns: the columns whose items are removed first.
        summary: if not None, its findings are the only candidates.
        outcome_index: the group to compare with the rest; None for each testable group in turn.
        max_differences: the maximum number of differences to select.
        monitor: receives the progress, and can cancel the search.

    Returns:
        None if no item, or no finding of `summary`, remains to be compared.
    """
    column_labels = get_column_labels(rows.encoder, rows.table, excluded_columns)
    excluded_labels = rows.group_item_labels | rows.design_item_labels | column_labels
    matrix = mask_items(rows.encoder, rows.matrix, excluded_labels)
    dataset = Dataset.from_matrix(rows.encoder, matrix, rows.design_table)
    itemsets = (
        [] if summary is None else extract_summary_itemsets(summary, dataset, excluded_labels)
    )
    if dataset.matrix.nnz == 0 or (summary is not None and not itemsets):
        return None

    group_counts = GroupCounts(
        ContrastData(dataset, rows.design),
        rows.group_names,
        rows.group_codes[dataset.table_row_indices],
        rows.source_row_indices[dataset.table_row_indices],
    )
    target_groups = (
        group_counts.testable_groups.tolist() if outcome_index is None else [outcome_index]
    )
    if summary is None:
        context, itemsets = mine_contrast_candidates(
            group_counts, len(target_groups), monitor.create_subrange(0, _MINING_PROGRESS)
        )
    else:
        # Findings that were mined with the group items need the stricter Bonferroni correction.
        is_label_independent = rows.group_item_labels.isdisjoint(summary.vocabulary.labels)
        context = group_counts.contrast_data.create_search_context(
            itemsets if is_label_independent else [],
            [] if is_label_independent else itemsets,
            len(target_groups),
            monitor,
            uses_only_given_itemsets=True,
        )
    selection_monitor = monitor.create_subrange(_MINING_PROGRESS, 1)
    differences, is_truncated = select_differences(
        group_counts, context, target_groups, max_differences, selection_monitor
    )
    return _DifferenceSearchResult(
        group_counts, target_groups, itemsets, differences, is_truncated, tuple(excluded_columns)
    )


def _create_search_notes(
    result: _DifferenceSearchResult, leaking_columns: Sequence[str], has_summary: bool
) -> list[str]:
    """Return notes on the summary's findings, on reported `leaking_columns` and on small groups."""
    notes = []
    if has_summary:
        findings_text = pluralize(len(result.finding_itemsets), "finding")
        notes.append(f"Compared {findings_text} of the summary.")
    if leaking_columns and not result.excluded_columns:
        notes.append(
            f"The groups can be read from {quote_names(leaking_columns)}; nothing else differs."
        )
    group_counts = result.group_counts
    small_groups = [
        name
        for name, size in zip(group_counts.group_names, group_counts.group_sizes, strict=True)
        if size < MIN_GROUP_ROW_COUNT
    ]
    if small_groups:
        notes.append(
            f"Too small to test, with under {MIN_GROUP_ROW_COUNT} rows: "
            f"{quote_names(small_groups)}."
        )
    contrast_data = group_counts.contrast_data
    table_design = contrast_data.table_design
    if table_design.subject_column is not None:
        subject_counts = group_counts.count_subjects_by_group()
        if names := [
            group_counts.group_names[group]
            for group in group_counts.testable_groups.tolist()
            if subject_counts[group] < MIN_GROUP_SUBJECT_COUNT
        ]:
            notes.append(
                f"Not tested, with only one “{table_design.subject_column}”: {quote_names(names)}."
            )
    if table_design.strata_column is not None:
        strata = contrast_data.design.row_strata
        if not find_mixed_stratum_rows(strata, group_counts.group_codes).any():
            notes.append(
                f"No “{table_design.strata_column}” has rows of two groups, so none were compared."
            )
    return notes
