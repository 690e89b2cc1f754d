"""Construction of an `ItemEncoder` from inferred column types, with a unique label per item."""

from dataclasses import dataclass, field, replace

import numpy as np

from .categorical_column import CategoricalColumn
from .detection.lexicon import ABSENT_CODE, MISSING_CODE
from .discretization import discretize_columns
from .item_encoder import MISSING_LABEL_ATTRIBUTE, SOURCE_COLUMN_ATTRIBUTE, ItemEncoder
from .labels import argsort_natural, reserve_unique_name
from .list_columns import split_list_columns
from .sorted_column import SortedColumn
from .table_columns import TableColumns


@dataclass(eq=False)
class ColumnTypes:
    """The columns of a table, grouped by inferred type. Strings and keys are column names.

    The first three groups are nested: boolean within presence within item columns.
    """

    item_columns: list[str] = field(default_factory=list)
    """Columns that are one item each, labeled with the column name."""
    presence_columns: list[str] = field(default_factory=list)
    """Boolean and quantity columns, except the sparse ones that need no encoding rule."""
    boolean_columns: set[str] = field(default_factory=set)
    categorical_columns: list[CategoricalColumn] = field(default_factory=list)
    binned_columns: dict[str, SortedColumn] = field(default_factory=dict)
    """The values to discretize, with their weights."""
    constant_columns: dict[str, str] = field(default_factory=dict)
    """The only value of each constant column."""
    list_separators: dict[str, str] = field(default_factory=dict)
    """The separator of each list column, or "" if each cell is one item."""
    identifier_columns: list[str] = field(default_factory=list)
    empty_columns: list[str] = field(default_factory=list)
    metadata_columns: list[str] = field(default_factory=list)
    weight_columns: list[str] = field(default_factory=list)


class ItemLabeler:
    """Assigns unique labels to the items of `columns`, whose inferred types are `types`.

    Columns are processed in name order, so label collisions are resolved independently of the
    column order. An instance is single-use: call `create_encoder` once.
    """

    def __init__(
        self, columns: TableColumns, types: ColumnTypes, n_bins: int, includes_negative_items: bool
    ) -> None:
        self.columns = columns
        self.types = types
        self.n_bins = n_bins
        self.includes_negative_items = includes_negative_items
        self.used_labels = set(types.item_columns)

    def create_encoder(self) -> ItemEncoder:
        """Discretize the numeric columns, label all items, and return the encoder."""
        domain, types, used_labels = self.columns.domain, self.types, self.used_labels
        list_rules = self._create_list_rules()
        negated_names = types.boolean_columns if self.includes_negative_items else ()
        presence_rules = {
            name: reserve_unique_name(f"{name}=no", used_labels) if name in negated_names else None
            for name in sorted(types.presence_columns)
        }
        category_rules = {
            column.name: {
                value: reserve_unique_name(f"{column.name}={value}", used_labels)
                for value in sorted(column.values)
            }
            for column in sorted(types.categorical_columns, key=lambda column: column.name)
        }
        bin_rules = {}
        bin_ranges = {}
        bin_medians: dict[str, float] = {}
        for name, bins in sorted(discretize_columns(types.binned_columns, self.n_bins).items()):
            bin_labels = tuple(reserve_unique_name(label, used_labels) for label in bins.labels)
            bin_rules[name] = bins.edges, bin_labels
            bin_medians.update(zip(bin_labels, bins.medians, strict=True))
            for label, value_range in zip(bin_labels, bins.value_ranges, strict=True):
                if value_range:
                    bin_ranges[label] = value_range
        encoder = ItemEncoder((), presence_rules, category_rules, bin_rules, list_rules)

        column_items = encoder.get_column_items()
        missing_labels = self._add_missing_value_items(column_items)
        self._restore_source_columns(column_items, missing_labels)
        has_only_item_columns = len(used_labels) == len(types.item_columns)
        labels = types.item_columns if has_only_item_columns else list(used_labels)
        labels = [labels[index] for index in argsort_natural(labels)]
        index_by_label = (
            {label: index for index, label in enumerate(labels)} if column_items else {}
        )
        class_names = [variable.name for variable in domain.class_vars]
        ignored_names = {
            *types.identifier_columns,
            *types.empty_columns,
            *types.constant_columns,
            *types.metadata_columns,
            *types.weight_columns,
            *class_names,
            *(variable.name for variable in domain.metas),
        }
        return replace(
            encoder,
            labels=tuple(labels),
            ignored_columns=frozenset(
                ignored_names.difference(category_rules, bin_rules, list_rules)
            ),
            column_items={
                name: tuple(sorted(item_labels, key=index_by_label.__getitem__))
                for name, item_labels in sorted(column_items.items())
                if item_labels
            },
            missing_labels=missing_labels,
            bin_medians=bin_medians,
            bin_ranges=bin_ranges,
            constant_columns={
                name: value
                for name, value in types.constant_columns.items()
                if name not in class_names
            },
        )

    def _add_missing_value_items(self, column_items: dict[str, tuple[str, ...]]) -> dict[str, str]:
        """Return the missing-value label of each column that can have missing cells.

        Updates `column_items` in place: a label becomes an item only if its column has missing
        cells, and a quantity column without them is removed, since it is a basket item.
        """
        columns, types = self.columns, self.types
        presence_names = set(types.presence_columns)
        class_names = {variable.name for variable in columns.domain.class_vars}
        missing_labels = {}
        unused_labels: set[str] = set()
        for name in sorted(column_items):
            if name in presence_names:
                # In a column with no explicit false value, a blank cell means absence.
                codes = columns.get_distinct_presence_codes(name)
                has_missing = {MISSING_CODE, ABSENT_CODE} <= codes
                allows_missing = ABSENT_CODE in codes or MISSING_CODE not in codes
            else:
                if name in types.binned_columns:
                    has_missing = types.binned_columns[name].n_missing > 0
                else:
                    column = columns.get_categorical_column(columns.get_variable(name))
                    has_missing = bool(np.count_nonzero(column.codes < 0))
                allows_missing = name not in class_names  # rows to predict have no class value
            if has_missing or allows_missing:
                missing_labels[name] = reserve_unique_name(f"{name}=missing", self.used_labels)
                if has_missing:
                    column_items[name] += (missing_labels[name],)
                else:
                    unused_labels.add(missing_labels[name])
            if name in presence_names and name not in types.boolean_columns and not has_missing:
                del column_items[name]
        self.used_labels -= unused_labels
        return missing_labels

    def _restore_source_columns(
        self, column_items: dict[str, tuple[str, ...]], missing_labels: dict[str, str]
    ) -> None:
        """Group the items that Make Baskets created under their source columns.

        Updates `column_items` and `missing_labels` in place, from the variables' attributes.
        """
        item_names = set(self.types.item_columns)
        presence_names = set(self.types.presence_columns)
        labels_by_source: dict[str, list[str]] = {}
        for variable in self.columns.domain.attributes:
            if SOURCE_COLUMN_ATTRIBUTE in variable.attributes and variable.name in item_names:
                source_name = str(variable.attributes[SOURCE_COLUMN_ATTRIBUTE])
                labels_by_source.setdefault(source_name, []).append(variable.name)
                if variable.name in presence_names:
                    column_items.pop(variable.name, None)
                    missing_labels.pop(variable.name, None)
                if MISSING_LABEL_ATTRIBUTE in variable.attributes:
                    missing_labels[source_name] = str(variable.attributes[MISSING_LABEL_ATTRIBUTE])
        column_items.update({name: tuple(labels) for name, labels in labels_by_source.items()})

    def _create_list_rules(self) -> dict[str, tuple[str, dict[str, str]]]:
        """Return the value of `ItemEncoder.list_columns`.

        An item's label is its text, or `column=text` if another column already has that label.
        """
        columns = self.columns
        positional_labels: dict[str, str] = {}  # all columns of padded baskets share their items
        rules = {}
        for name, separator in sorted(self.types.list_separators.items()):
            label_by_text = {} if separator else positional_labels
            column = columns.get_categorical_column(columns.get_variable(name))
            _, texts = split_list_columns([column], separator)
            for text in sorted(texts):
                if text not in label_by_text:
                    label_by_text[text] = reserve_unique_name(
                        f"{name}={text}" if text in self.used_labels else text, self.used_labels
                    )
            renamed_items = {text: label for text, label in label_by_text.items() if text != label}
            rules[name] = separator, renamed_items
        return rules
