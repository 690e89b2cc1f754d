"""Generates rules from an itemset, with only the antecedent items that raise the confidence."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import scipy.sparse as sp

from ..bitset import count_words, popcount
from ..jit.decorators import kernel
from ..matching import Itemset
from ..statistics import compute_confidence_z_score

MAX_ANTECEDENT_LENGTH = 6
"""Pruning tests every subset of an antecedent, so its time doubles with each item."""
MAX_LENGTH_FOR_PAIR_RULES = 5
"""In an itemset of at most this length, each pair of items is also tried as a rule."""
MIN_Z_SCORE = 2.5
"""An antecedent must raise the confidence of each of its subsets by this many standard errors."""


@kernel
def _count_extensions(
    tidsets: np.ndarray,
    antecedent: np.ndarray,
    consequent: int,
    extensions: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count `antecedent` plus each of `extensions`, without and with `consequent`, into `counts`.

    Items are indices into `tidsets`, whose last row is scratch.
    """
    intersection, consequent_tidset = tidsets[-1], tidsets[consequent]
    intersection[:] = -1
    for item in antecedent:
        tidset = tidsets[item]
        for word in range(len(intersection)):
            intersection[word] &= tidset[word]
    for index in range(len(extensions)):
        tidset, antecedent_support, rule_support = tidsets[extensions[index]], 0, 0
        for word in range(len(intersection)):
            bits = intersection[word] & tidset[word]
            antecedent_support += popcount(bits)
            rule_support += popcount(bits & consequent_tidset[word])
        counts[0, index], counts[1, index] = antecedent_support, rule_support


class AntecedentPruner:
    """Generates rules on the rows of `matrix`. Private methods take indices into one itemset."""

    def __init__(self, matrix: sp.csr_array) -> None:
        self._csc_matrix = matrix.tocsc()
        self._n_rows = matrix.shape[0]
        self._tidset_by_item: dict[int, np.ndarray] = {}

    def generate_rules(self, itemset: Itemset) -> list[tuple[Itemset, int, int, int]]:
        """Return the pruned rules that have an item of `itemset` as their consequent.

        Each is (antecedent, consequent, support of the antecedent, support of the rule).
        """
        self._tidsets = np.array([self._get_tidset(item) for item in (*itemset, itemset[0])])
        rules = []
        for consequent in range(len(itemset)):
            candidates = [self._grow_antecedent(consequent, len(itemset))]
            if 2 < len(itemset) <= MAX_LENGTH_FOR_PAIR_RULES:
                candidates += [[index] for index in range(len(itemset)) if index != consequent]
            for candidate in candidates:
                if antecedent := self._prune_antecedent(candidate, consequent):
                    items = tuple(itemset[index] for index in antecedent)
                    supports = self._count_rule(antecedent, consequent)
                    rules.append((items, itemset[consequent], *supports))
        return rules

    def _get_tidset(self, item: int) -> np.ndarray:
        if item not in self._tidset_by_item:
            indptr, row_mask = (
                self._csc_matrix.indptr,
                np.zeros(64 * count_words(self._n_rows), bool),
            )
            row_mask[self._csc_matrix.indices[indptr[item] : indptr[item + 1]]] = True
            self._tidset_by_item[item] = np.packbits(row_mask).view(np.int64)
        return self._tidset_by_item[item]

    def _count_extended_rules(
        self, antecedent: Sequence[int], consequent: int, extensions: Sequence[int]
    ) -> np.ndarray:
        """Return the result of `_count_extensions`, of shape (2, len(`extensions`))."""
        counts = np.empty((2, len(extensions)), np.int64)
        antecedent_array = np.array(antecedent, np.int64)
        extension_array = np.array(extensions, np.int64)
        _count_extensions(self._tidsets, antecedent_array, consequent, extension_array, counts)
        return counts

    def _count_rule(self, antecedent: Sequence[int], consequent: int) -> tuple[int, int]:
        """Return the supports of `antecedent`, which may be empty, and of the rule."""
        counts = self._count_extended_rules(
            antecedent[1:], consequent, antecedent[:1] or [consequent]
        )
        antecedent_support, rule_support = counts[:, 0].tolist()
        return antecedent_support if antecedent else self._n_rows, rule_support

    def _grow_antecedent(self, consequent: int, itemset_length: int) -> list[int]:
        """Return an antecedent by forward selection; for a short itemset, all its other items."""
        unused = [index for index in range(itemset_length) if index != consequent]
        if len(unused) <= 2:
            return unused
        antecedent, supports = list[int](), self._count_rule([], consequent)
        while unused and len(antecedent) < MAX_ANTECEDENT_LENGTH:
            extended_supports = self._count_extended_rules(antecedent, consequent, unused)
            z_scores = compute_confidence_z_score(*supports, *extended_supports)
            best = int(z_scores.argmax())
            if z_scores[best] < MIN_Z_SCORE:
                break
            antecedent.append(unused.pop(best))
            supports = tuple(extended_supports[:, best].tolist())
        return sorted(antecedent)

    def _prune_antecedent(self, antecedent: list[int], consequent: int) -> Sequence[int]:
        """Replace `antecedent` by its most confident subset while it fails to improve on one."""
        while antecedent:
            supports = np.array(self._count_rule(antecedent, consequent))
            equally_good = []
            for length in range(len(antecedent)):
                for subset in combinations(antecedent, length):
                    subset_support, rule_support = self._count_rule(subset, consequent)
                    z_score = compute_confidence_z_score(subset_support, rule_support, *supports)
                    if z_score < MIN_Z_SCORE:
                        equally_good.append((rule_support / subset_support, subset))
            if not equally_good:
                break
            antecedent = list(max(equally_good)[1])
        return antecedent
