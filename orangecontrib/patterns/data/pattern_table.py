"""Patterns with their measures, and their conversion to and from an Orange Table."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from Orange.data import (
    ContinuousVariable,
    DiscreteVariable,
    Domain,
    StringVariable,
    Table,
    Variable,
)

from ..core.matching import Itemset
from ..exceptions import DataError
from ..utils.formatting import join_items, pluralize
from .dataset import Vocabulary

PATTERN_COLUMN = "Pattern"
_MAX_LISTED_EQUIVALENT_COUNT = 2
"""A larger set of equivalent items is abbreviated, which keeps labels short."""

# A label needs no quotes unless a parser or a spreadsheet would split, trim, evaluate or link it.
_UNQUOTED_LABEL_REGEX = re.compile(
    r'(?!(?:https?|ftps?|mailto|internal|external|file):)\w(?:[^,"]*[^,"\s])?'
)
_LABEL_TOKEN_REGEX = re.compile(r'\s*("(?:[^"\\]|\\.)*"|[^,]*?)\s*(?:,|\Z)')


def format_pattern(labels: Iterable[str]) -> str:
    """Join `labels` with commas. A label that needs quoting is written as a JSON string."""
    return ", ".join(
        label
        if label.isprintable() and _UNQUOTED_LABEL_REGEX.fullmatch(label)
        else json.dumps(label, ensure_ascii=not label.isprintable())
        for label in labels
    )


def parse_pattern(text: str) -> tuple[str, ...]:
    """Return the labels in `text`; the inverse of `format_pattern`.

    Surrounding whitespace and empty labels, which are common in user input, are ignored.
    """
    labels = []
    for token in filter(None, _LABEL_TOKEN_REGEX.findall(text)):
        try:
            labels.append(json.loads(token) if token.startswith('"') else token)
        except json.JSONDecodeError:
            if token.count('"') % 2:
                raise DataError(f"The quotes do not match in the pattern {text}") from None
            labels.append(token)  # a displayed label that starts with a quoted word
    return tuple(labels)


@dataclass(frozen=True, eq=False)
class Measure:
    """A column of a `PatternTable`, with one number per pattern.

    `title` is also the name of an output column, so saved workflows depend on it.
    """

    title: str
    tooltip: str
    values: Any
    decimals: int | None = 0
    """None for numbers of any magnitude, such as p-values."""
    labels: tuple[str, ...] = ()
    """If not empty, the measure is categorical and `values` are indices into it."""
    bar_type: str = ""
    """One of "rows", "expected" and "bits", or empty for no bar. The first two share a scale."""
    is_visible: bool = True
    """If false, the measure appears only in outputs and exports."""
    unit: str = ""
    """The suffix of the displayed number."""
    visible_when_show_all: bool | None = None
    """If not None, the measure is displayed only while the “show all” check box has this state."""


@dataclass(frozen=True, eq=False)
class PatternTable:
    """Patterns and their measures: the model behind every view, report and output of patterns."""

    name: str
    patterns: Sequence[Sequence[str]]
    measures: Sequence[Measure]
    display_order: Any = None
    """Pattern indices in the order of views and outputs; None for the order of `patterns`."""
    representatives: Any = None
    """For each pattern: its own index, its representative's, or -1 if hidden until “show all”."""
    equivalent_items: dict[str, str] = field(default_factory=dict)
    """Items that map to the same value have identical tidsets, and are displayed as one."""
    annotations: Sequence[str] = ()
    """For each pattern, a short text to display after its label."""
    show_all_label: str = ""
    """The label of the “show all” check box."""
    column_header: str = PATTERN_COLUMN
    subset_count: int = 0
    """The number of trailing `patterns` that are subsets of the method's; “show all” omits them."""
    design_description: str = ""
    """The subjects, strata and weights that the measures allow for. Exports include it."""
    footnote: str = ""
    """A line to display after the patterns."""

    @property
    def ordered_indices(self) -> np.ndarray:
        """The pattern indices in display order."""
        return (
            np.arange(len(self.patterns))
            if self.display_order is None
            else np.asarray(self.display_order)
        )

    @property
    def representative_indices(self) -> np.ndarray:
        """The `ordered_indices` of the patterns that are neither variants nor hidden."""
        order = self.ordered_indices
        return (
            order
            if self.representatives is None
            else order[np.asarray(self.representatives)[order] == order]
        )

    @cached_property
    def parent_indices(self) -> np.ndarray:
        """For each pattern, the index of the pattern that it is a variant of, or -1."""
        indices = np.arange(len(self.patterns))
        parents = indices if self.representatives is None else np.asarray(self.representatives)
        return np.where(parents == indices, -1, parents)

    @cached_property
    def outline_numbers(self) -> list[str]:
        """For each pattern, its number in views: 1, its variants 1.1 and 1.2, then 2."""
        numbers = [""] * len(self.patterns)
        major = minor = 0
        for index in self.ordered_indices.tolist():
            major, minor = (major, minor + 1) if self.parent_indices[index] >= 0 else (major + 1, 0)
            numbers[index] = f"{major}.{minor}" if minor else str(major)
        return numbers

    def get_display_names(self, index: int, expand_equivalents: bool = False) -> list[str]:
        """Return the unquoted item names of pattern `index`.

        Equivalent items are merged into one name, which `expand_equivalents` never abbreviates.
        """
        return self._merge_equivalent_items(self.patterns[index], expand_equivalents)

    def format_label(self, index: int, expand_equivalents: bool = False) -> str:
        """Return the display names of pattern `index`, joined with commas."""
        return ", ".join(self.get_display_names(index, expand_equivalents))

    def format_annotation(self, index: int) -> str:
        """Return the annotation of pattern `index`, or "" if the table has none."""
        return self.annotations[index] if self.annotations else ""

    def _merge_equivalent_items(self, items: Sequence[str], expand_equivalents: bool) -> list[str]:
        """Return one display name for each set of equivalent items among `items`."""
        groups: dict[str, list[str]] = {}
        for item in items:
            groups.setdefault(self.equivalent_items.get(item, item), []).append(join_items([item]))
        return [
            " ≡ ".join(names)
            if expand_equivalents or len(names) <= _MAX_LISTED_EQUIVALENT_COUNT
            else f"{min(names, key=len)} ≡ {len(names) - 1} more"
            for names in groups.values()
        ]

    def to_table(self, indices: Any = None) -> Table:
        """Return an Orange Table with a row for each pattern in `indices`; by default, for all.

        The measures are its attributes, and the pattern's text is a meta attribute.
        """
        row_indices = self.ordered_indices if indices is None else np.asarray(indices, int)
        variables = [
            DiscreteVariable(measure.title, measure.labels)
            if measure.labels
            else ContinuousVariable(measure.title, measure.decimals)
            for measure in self.measures
        ]
        values = np.column_stack([np.asarray(measure.values, float) for measure in self.measures])
        texts = np.array([format_pattern(self.patterns[index]) for index in row_indices], object)
        table = Table.from_numpy(
            Domain(variables, metas=[StringVariable(PATTERN_COLUMN)]),
            values[row_indices],
            metas=texts[:, None],
        )
        table.name = self.name
        return table


def read_patterns(source: Any) -> list[tuple[str, ...]]:
    """Return the labels of each pattern in `source`.

    `source` is an Orange Table with a pattern column, or an iterable of pattern objects,
    comma-separated strings or lists of labels.
    """
    if isinstance(source, Table):
        variable = _find_pattern_column(source)
        return [
            parse_pattern(variable.str_val(value))
            for value in source.get_column(variable)
            if value == value and value != ""  # NaN is unequal to itself
        ]
    return [
        parse_pattern(entry)
        if isinstance(entry, str)
        else tuple(str(label) for label in getattr(entry, "items", entry))
        for entry in source
    ]


def _find_pattern_column(table: Table) -> Variable:
    """Return the non-numeric column of `table` named “Pattern(s)”, or else its only such column."""
    variables = (*table.domain.metas, *table.domain.variables)
    text_variables = [variable for variable in variables if not variable.is_continuous]
    named_variables = [
        variable
        for variable in text_variables
        if variable.name.strip().casefold() in ("pattern", "patterns")
    ]
    candidates = named_variables or text_variables
    if len(candidates) != 1:
        raise DataError(
            f"The table of patterns needs one column named “{PATTERN_COLUMN}”, with the items of a "
            "pattern separated by commas. A miner's Patterns output has one."
        )
    return candidates[0]


def resolve_itemsets(
    vocabulary: Vocabulary, source: Any, noun: str
) -> tuple[list[Itemset], tuple[str, ...]]:
    """Convert the user's patterns to distinct itemsets of `vocabulary`.

    Args:
        source: any input of `read_patterns`.
        noun: the word for a pattern in the note, such as "candidate".

    Returns:
        The itemsets, and a note if any pattern was omitted because it has an unknown item.
    """
    patterns = [vocabulary.resolve_names(labels) for labels in read_patterns(source) if labels]
    itemsets = list(
        dict.fromkeys(itemset for itemset, unknown in patterns if itemset and not unknown)
    )
    unknown_labels = [unknown[0] for _, unknown in patterns if unknown]
    if not unknown_labels:
        return itemsets, ()
    count_text = pluralize(len(unknown_labels), noun)
    note = f"Left out {count_text} with an item that is in no row, such as “{unknown_labels[0]}”."
    return itemsets, (note,)
