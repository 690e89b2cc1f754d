"""The item matrix, the strata and the candidate itemsets of a group comparison."""

from collections.abc import Sequence
from functools import cached_property
from math import log

import numpy as np
import scipy.sparse as sp

from ...core.contrast.beam_search import MAX_CONJUNCTION_LENGTH, ConjunctionBeamSearch
from ...core.contrast.missing_values import MissingValueIndex
from ...core.contrast.screening import ContrastSearchContext
from ...core.matching import Itemset
from ...core.monitor import Monitor
from ...core.significance.p_values import find_first_equivalent_items
from ...core.statistics import compute_log_bonferroni_factors, stratify_by_length
from ...data.dataset import Dataset
from ...data.design import TableDesign


class ContrastData:
    """The rows of `dataset`. For a table, each yes/no column also has an item for its “no”."""

    def __init__(self, dataset: Dataset, table_design: TableDesign) -> None:
        self.dataset = dataset
        self.table_design = table_design
        self.design = table_design.sampling_design
        self._missing_items = dataset.missing_values.marker_by_item.tolist()
        self.item_labels = list(dataset.vocabulary.labels)
        self.matrix = dataset.matrix
        self._label_sort_keys = dataset.vocabulary.encoder_indices.tolist()
        if dataset.is_table:
            self._add_negated_items()
        self.missing_values = MissingValueIndex(self.matrix, np.array(self._missing_items, int))

    def _add_negated_items(self) -> None:
        vocabulary, csc_matrix = self.dataset.vocabulary, self.matrix.tocsc()
        rank_by_label, negated_columns = vocabulary.rank_by_label, []
        for name, labels in vocabulary.encoder.get_column_items().items():
            if name in labels and name in rank_by_label and f"{name}=no" not in rank_by_label:
                ranks = [rank_by_label[label] for label in labels if label in rank_by_label]
                missing_item = self._missing_items[rank_by_label[name]]
                ranks += [missing_item] if missing_item >= 0 else []
                self._missing_items.append(missing_item)
                negated_columns.append(sp.csc_array(csc_matrix[:, ranks].sum(axis=1)[:, None] == 0))
                self.item_labels.append(f"{name}=no")
                self._label_sort_keys.append(self._label_sort_keys[rank_by_label[name]])
        self.matrix = sp.hstack([csc_matrix, *negated_columns], format="csc").tocsr()

    def get_item_labels(self, itemset: Itemset) -> tuple[str, ...]:
        """Return the labels of `itemset` in natural order."""
        items = sorted(itemset, key=self._label_sort_keys.__getitem__)
        return tuple(self.item_labels[item] for item in items)

    @cached_property
    def row_lengths(self) -> np.ndarray | None:
        """Each basket's number of items; None for a table."""
        return None if self.dataset.is_table else np.diff(self.matrix.indptr)

    @cached_property
    def strata(self) -> np.ndarray:
        """By row: its length stratum, crossed with its stratum of the design."""
        strata = self.design.row_strata.astype(np.int64)
        if self.row_lengths is None:
            return strata
        length_strata = stratify_by_length(self.row_lengths)
        return np.unique(strata * (length_strata.max() + 1) + length_strata, return_inverse=True)[1]

    @cached_property
    def candidate_items(self) -> np.ndarray:
        """The items by descending support; of a table's equivalent items, the shortest label."""
        if not self.dataset.is_table:
            return np.arange(len(self.item_labels))
        by_label_length = np.argsort(list(map(len, self.item_labels)), kind="stable")
        equivalents = find_first_equivalent_items(self.matrix)[by_label_length]
        items = by_label_length[np.unique(equivalents, return_index=True)[1]]
        return items[np.argsort(-self.matrix.sum(axis=0)[items], kind="stable")]

    def create_search_context(
        self,
        label_independent: Sequence[Itemset],
        label_dependent: Sequence[Itemset],
        comparison_count: int,
        monitor: Monitor,
        uses_only_given_itemsets: bool = False,
    ) -> ContrastSearchContext:
        """Return the context of a search. Each of the two kinds of itemsets gets half of the level.

        Args:
            label_independent: itemsets chosen without the group labels. Their p-values are adjusted
                for their number.
            label_dependent: itemsets chosen with them, which are adjusted for all itemsets.
            comparison_count: the number of groups that are each compared with the rest.
            uses_only_given_itemsets: whether to omit the single items and a table's conjunctions.
        """
        singletons = [] if uses_only_given_itemsets else self.candidate_items.tolist()
        independent = list(dict.fromkeys([*((item,) for item in singletons), *label_independent]))
        itemsets = list(dict.fromkeys([*independent, *label_dependent]))
        n_items = (
            len(self.item_labels) + MAX_CONJUNCTION_LENGTH
        )  # so that every length has a factor
        factors_by_length = compute_log_bonferroni_factors(n_items) + log(2 * comparison_count)
        factors = factors_by_length[np.array(list(map(len, itemsets)), int)]
        factors[: len(independent)] = log(4 * max(len(independent), 1) * comparison_count)
        beam_search = None
        if self.dataset.is_table and not uses_only_given_itemsets:
            beam_search = ConjunctionBeamSearch(
                self.matrix, self.candidate_items, monitor, self.design.row_weights
            )
        return ContrastSearchContext(
            self.matrix,
            self.strata,
            self.design,
            self.missing_values,
            itemsets,
            factors,
            beam_search,
            factors_by_length,
            monitor,
        )
