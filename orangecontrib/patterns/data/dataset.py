"""The miners' input: rows over items ranked by support, and the vocabulary that encodes new data.

An item's *rank* is its index by descending support. An `Itemset` is a sorted tuple of ranks.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from math import ceil
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import Table

from ..core.matching import Itemset
from ..core.maxent.model.exclusive_groups import ExclusiveItemGroups
from ..core.monitor import Monitor
from ..core.sampling_design import SamplingDesign
from ..core.significance.p_values import StratifiedData, find_first_equivalent_items
from ..core.statistics import compute_min_row_count
from ..core.transactions import Transactions
from ..exceptions import DataError
from ..preprocessing import ItemEncoder, as_table, ensure_basket_rows, group_and_encode_table
from ..preprocessing.detection.lexicon import is_false_token
from ..preprocessing.label_resolver import LabelMatch, LabelResolver
from ..preprocessing.table_columns import get_row_weights
from ..utils.pickle_registry import Storable
from .design import AUTOMATIC_SUBJECT, TableDesign
from .missing_values import MissingValues, find_missing_values
from .null_model import NullModel, find_exclusive_groups, fit_null_model, is_tabular_data

MAX_WEIGHTED_ITEM_COUNT = 200_000_000
"""Weighted rows are replicated, so this limit on matrix entries bounds the memory use."""
WIDE_DATA_MIN_ITEM_COUNT = 30_000
"""With this many items, encoding alone takes seconds."""
REDUCED_BUDGET_SCALE = 0.2
"""Shortens the search on wide data that has too few rows for any significant pattern."""


@dataclass(frozen=True)
class RankedRows:
    """Rows encoded with a `Vocabulary`."""

    matrix: sp.csr_array
    """Shape (rows, ranks)."""
    unseen_counts: np.ndarray
    """For each row, the number of its items that are not in the vocabulary."""
    notes: tuple[str, ...] = ()
    """Messages for the user about mismatches with the mined data."""

    @property
    def row_lengths(self) -> np.ndarray:
        """The number of items in each row, including unseen ones."""
        return np.diff(self.matrix.indptr) + self.unseen_counts


@dataclass(frozen=True, eq=False)
class Vocabulary(Storable):
    """The items that occur in the mined data, indexed by rank. It stores no rows."""

    encoder: ItemEncoder
    encoder_indices: np.ndarray
    """For each rank, the item's index in `encoder`."""
    supports: np.ndarray
    n_rows: int
    equivalence_classes: np.ndarray | None = field(default=None, kw_only=True)
    """For each rank, an id that items with identical tidsets share. None before version 0.3.0."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_label_resolver"}

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.encoder.labels[index] for index in self.encoder_indices.tolist())

    @cached_property
    def rank_by_label(self) -> dict[str, int]:
        """Ranks by label, and by the aliases that saved workflows and pattern tables use."""
        ranks = self._rank_by_canonical_label
        aliases = self.encoder.get_label_aliases().items()
        return {alias: ranks[label] for alias, label in aliases if label in ranks} | ranks

    @cached_property
    def _rank_by_canonical_label(self) -> dict[str, int]:
        return dict(zip(self.labels, range(len(self.labels)), strict=True))

    @property
    def min_row_count(self) -> int:
        """The number of rows needed for any pattern of these items to be significant."""
        return compute_min_row_count(len(self.encoder_indices))

    @property
    def has_too_few_rows(self) -> bool:
        return self.n_rows < self.min_row_count

    def get_labels(self, itemset: Iterable[int]) -> tuple[str, ...]:
        """Return the labels of the ranks in `itemset`, in natural sort order."""
        return tuple(
            map(self.labels.__getitem__, sorted(itemset, key=self._encoder_index_list.__getitem__))
        )

    @cached_property
    def _encoder_index_list(self) -> list[int]:
        return self.encoder_indices.tolist()

    @cached_property
    def _label_resolver(self) -> LabelResolver:
        return self.encoder.create_label_resolver()

    def match_names(self, names: Iterable[object]) -> list[LabelMatch]:
        """Return the matches of `names` to the encoder's labels; see `LabelResolver`."""
        return self._label_resolver.match_names(names)

    def get_equivalent_labels(self, label: str) -> tuple[str, ...]:
        """Return the labels of all items that have the tidset of `label`, including itself."""
        classes, rank = self.equivalence_classes, self._rank_by_canonical_label.get(label)
        if classes is None or rank is None:
            return (label,)
        return self.get_labels(np.flatnonzero(classes == classes[rank]).tolist())

    def normalize_names(self, names: Iterable[object]) -> list[str]:
        """Return `names` as labels, with `≡ 2 more` expanded. Unresolved names are unchanged."""
        labels: list[str] = []
        for match in self.match_names(names):
            if len(match.labels) != 1:
                labels.append(match.text)
            elif match.includes_equivalents:
                labels += self.get_equivalent_labels(match.labels[0])
            else:
                labels += match.labels
        return labels

    def resolve_names(self, names: Iterable[object]) -> tuple[Itemset, list[str]]:
        """Return the sorted ranks of `names`, and the names that are unknown or ambiguous."""
        ranks = self._rank_by_canonical_label
        labels = list(map(str, names))
        if not all(label in ranks for label in labels):
            labels = self.normalize_names(labels)
        itemset = tuple(sorted({ranks[label] for label in labels if label in ranks}))
        return itemset, list(dict.fromkeys(label for label in labels if label not in ranks))

    def to_itemset(self, labels: Iterable[str]) -> Itemset:
        """Return the sorted ranks of `labels`. Raise `DataError` if one is unknown or ambiguous."""
        itemset, unresolved_names = self.resolve_names(labels)
        if not unresolved_names:
            return itemset
        name = unresolved_names[0]
        if len(candidates := self._label_resolver.find_labels(name)) > 1:
            raise DataError(
                f"“{name}” could be “{candidates[0]}” or “{candidates[1]}”. "
                "Type it with the same upper and lower case."
            )
        column_name, _, value = name.rpartition("=")
        if is_false_token(value) and self._label_resolver.find_labels(column_name):
            raise DataError(
                f"“{name}” is not an item: only “{column_name}” is, where the value is yes. "
                "Make Baskets can count “no” values too."
            )
        raise DataError(f"No row of the data has the item “{name}”.")

    def get_column_itemsets(self) -> list[Itemset]:
        """Return the ranks of each table column's items, omitting columns that have none."""
        ranks = self._rank_by_canonical_label
        itemsets = (
            tuple(sorted({ranks[label] for label in labels if label in ranks}))
            for labels in self.encoder.get_column_items().values()
        )
        return list(filter(None, itemsets))

    def to_ranked_matrix(self, matrix: sp.csr_array) -> sp.csr_array:
        """Reindex `matrix` from the encoder's items to ranks, dropping items without a rank."""
        ranked_matrix = matrix[:, self.encoder_indices]
        ranked_matrix.sort_indices()
        return ranked_matrix

    def encode_data(self, data: Any) -> RankedRows:
        """Return `data` encoded in the same way as the mined data."""
        table, grouping_notes = ensure_basket_rows(as_table(data), self.encoder)
        encoded = self.encoder.encode_table(table)
        ranked_matrix = self.to_ranked_matrix(encoded.matrix)
        dropped_counts = np.diff(encoded.matrix.indptr) - np.diff(ranked_matrix.indptr)
        return RankedRows(
            ranked_matrix, encoded.unseen_counts + dropped_counts, grouping_notes + encoded.notes
        )


@dataclass(frozen=True, eq=False)
class Dataset(Storable):
    """The encoded rows to mine, with their vocabulary and source table.

    Derived structures (transactions, null models, strata) are computed on first use and cached.
    """

    table: Table | None
    vocabulary: Vocabulary
    matrix: sp.csr_array
    """Shape (rows, ranks), in the order of the table. A row of weight 3 is repeated three times."""
    notes: tuple[str, ...] = ()
    """Messages for the user about what was discretized or omitted."""

    @classmethod
    def from_data(cls, data: Any, monitor: Monitor | None = None) -> "Dataset":
        """Encode `data`: a Table, a DataFrame or a list of baskets.

        Raises:
            DataError: `data` has no rows or no items.
            OperationCancelled: `monitor` requested a stop.
        """
        table = as_table(data)
        if len(table) == 0:
            raise DataError("The data has no rows. Check the file, or loosen the filter before it.")
        table, encoder, encoded = group_and_encode_table(table, monitor or Monitor())
        if get_row_weights(table) @ np.diff(encoded.matrix.indptr) == 0:
            raise DataError(
                "The data has no usable items. It needs categorical, numeric or yes/no columns "
                "with some values; for baskets use Basket File or Make Baskets. "
                + " ".join(encoded.notes)
            )
        return cls.from_matrix(encoder, encoded.matrix, table, encoded.notes)

    @classmethod
    def from_matrix(
        cls,
        encoder: ItemEncoder,
        matrix: sp.csr_array,
        table: Table | None = None,
        notes: tuple[str, ...] = (),
    ) -> "Dataset":
        """Return the data set of `matrix`, whose columns are the items of `encoder`.

        If `table` is given, it has the same rows as `matrix`, and its weights replicate them.
        """
        if table is not None and ((weights := get_row_weights(table)) != 1).any():
            if weights @ np.diff(matrix.indptr) > max(MAX_WEIGHTED_ITEM_COUNT, matrix.nnz):
                raise DataError(
                    "Counted by their weights, the rows hold more than "
                    f"{MAX_WEIGHTED_ITEM_COUNT:,} items. Scale the weights down."
                )
            matrix = matrix[np.repeat(np.arange(len(table)), weights)]
        supports = np.bincount(matrix.indices, minlength=matrix.shape[1])
        # The encoder's labels are in natural order. On equal support, the later one ranks first.
        order = np.argsort(supports, kind="stable")[::-1]
        encoder_indices = order[: np.count_nonzero(supports)].copy()
        vocabulary = Vocabulary(
            encoder,
            encoder_indices,
            supports[encoder_indices],
            matrix.shape[0],
            equivalence_classes=find_first_equivalent_items(matrix)[encoder_indices],
        )
        return cls(table, vocabulary, vocabulary.to_ranked_matrix(matrix), notes)

    @cached_property
    def table_row_indices(self) -> np.ndarray:
        """For each row of `matrix`, the index of its row in `table`."""
        table, n_rows = self.table, self.matrix.shape[0]
        if table is None or (weights := get_row_weights(table)).sum() != n_rows:
            return np.arange(n_rows)  # summaries saved by version 0.1.0 ignore the weights
        return np.repeat(np.arange(len(table)), weights)

    def get_ranked_rows(self) -> RankedRows:
        """Return one encoded row for each row of `table`, regardless of its weight."""
        matrix = self.matrix
        if self.table is not None and (get_row_weights(self.table) != 1).any():
            table_rows, first_indices = np.unique(self.table_row_indices, return_index=True)
            if len(table_rows) < len(self.table):  # rows of weight 0 are not in `matrix`
                return self.vocabulary.encode_data(self.table)
            matrix = matrix[first_indices]
        return RankedRows(matrix, np.zeros(matrix.shape[0], np.int64))

    @cached_property
    def transactions(self) -> Transactions:
        """The distinct rows with their weights, and the scale of the search budget."""
        is_wide = self.matrix.shape[1] >= WIDE_DATA_MIN_ITEM_COUNT
        budget_scale = REDUCED_BUDGET_SCALE if is_wide and self.vocabulary.has_too_few_rows else 1.0
        return replace(Transactions.from_matrix(self.matrix), budget_scale=budget_scale)

    @cached_property
    def exclusive_groups(self) -> ExclusiveItemGroups:
        """The groups of mutually exclusive items: a row contains at most one item of each."""
        return find_exclusive_groups(
            self.transactions, self._column_itemsets, self.vocabulary.encoder_indices
        )

    @cached_property
    def is_table(self) -> bool:
        """Whether the rows are tabular data rather than baskets."""
        return is_tabular_data(self.transactions, self.exclusive_groups, self._column_itemsets)

    @cached_property
    def _column_itemsets(self) -> list[Itemset]:
        return self.vocabulary.get_column_itemsets()

    def get_null_model(self, kind: str = "auto") -> NullModel:
        """Return the null model of `kind`, which is fitted at the first call.

        "auto" selects "columns" for tabular data and "sizes" for baskets.
        """
        if kind == "auto":
            kind = "columns" if self.is_table else "sizes"
        null_models = vars(self).setdefault("_null_models", {})
        if kind not in null_models:
            groups = self.exclusive_groups if kind == "columns" else None
            null_models[kind] = fit_null_model(self.transactions, kind, groups)
        return null_models[kind]

    @cached_property
    def missing_values(self) -> MissingValues:
        """The items that mark empty cells, and the items whose columns they make unknown."""
        encoder, ranks = self.vocabulary.encoder, self.vocabulary.rank_by_label
        labels_by_column = encoder.get_column_items()
        markers = {
            name: ranks[label]
            for name, label in encoder.get_missing_value_items().items()
            if label in ranks
        }
        items_by_column = {
            name: {ranks[label] for label in labels_by_column.get(name, ()) if label in ranks}
            - {marker}
            for name, marker in markers.items()
        }
        return find_missing_values(self.matrix, items_by_column, markers)

    def get_design(
        self, subject_column: str | None = AUTOMATIC_SUBJECT, strata_column: str | None = None
    ) -> TableDesign:
        """Return the design of the rows of `matrix`; the arguments are those of `TableDesign`."""
        if self.table is None:
            return TableDesign(SamplingDesign(self.matrix.shape[0]))
        key, design = vars(self).get("_design", (None, None))
        if key != (subject_column, strata_column):
            key = subject_column, strata_column
            design = TableDesign.from_table(self.table, self.table_row_indices, *key)
            vars(self)["_design"] = key, design
        return design

    def get_stratified_data(self, kind: str, design: TableDesign) -> StratifiedData:
        """Return the rows, prepared for tests against the null model of `kind` under `design`."""
        is_by_length = self.get_null_model(kind).kind == "sizes"
        key, data = vars(self).get("_stratified_data", (None, None))
        if key != (is_by_length, design):
            data = StratifiedData(
                self.matrix,
                is_by_length,
                design.sampling_design,
                self.missing_values.marker_by_item,
            )
            vars(self)["_stratified_data"] = (is_by_length, design), data
        return data

    def __getstate__(self) -> dict[str, Any]:
        caches = "_design", "_stratified_data", "missing_values"
        return {name: value for name, value in vars(self).items() if name not in caches}

    def to_absolute_support(self, min_support: float | None) -> int | None:
        """Return `min_support` as a row count, or None if it is None.

        An int is a row count already. A float is a fraction of the rows; the count is computed
        exactly from its decimal representation, and rounded up.
        """
        if min_support is None:
            return None
        if isinstance(min_support, Integral):
            if min_support >= 1:
                return int(min_support)
        elif isinstance(min_support, Real) and 0 <= min_support <= 1:
            return max(1, ceil(Fraction(str(min_support)) * self.vocabulary.n_rows))
        raise DataError(
            "The minimum support must be an int of at least 1 (a row count) or a float between 0.0 "
            f"and 1.0 (a fraction of the rows), got min_support={min_support!r}."
        )
