"""Removal of the items that the user ignores, such as postage, bags or placeholder products."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..exceptions import DataError
from ..utils.formatting import quote_names
from .dataset import Dataset, RankedRows, Vocabulary


@dataclass(frozen=True, eq=False)
class FilteredVocabulary(Vocabulary):
    """A vocabulary without the ignored items. In new data, they do not count as unseen."""

    full_vocabulary: Vocabulary

    def get_equivalent_labels(self, label: str) -> tuple[str, ...]:
        if label in self.rank_by_label:
            return super().get_equivalent_labels(label)
        return self.full_vocabulary.get_equivalent_labels(label)

    def encode_data(self, data: Any) -> RankedRows:
        rows = self.full_vocabulary.encode_data(data)
        is_kept = np.isin(self.full_vocabulary.encoder_indices, self.encoder_indices)
        return replace(rows, matrix=rows.matrix[:, np.flatnonzero(is_kept)].sorted_indices())


def exclude_items(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Return `dataset` with all its rows, but without the items and table columns in `names`.

    Names are matched by `LabelResolver`. One that differs only in case from several matches all.
    """
    vocabulary = dataset.vocabulary
    labels_by_name = {
        **vocabulary.encoder.get_column_items(),
        **{label: (label,) for label in vocabulary.labels},
    }
    matches: dict[str, list[str]] = {}
    for match in vocabulary.encoder.create_label_resolver(labels_by_name).match_names(names):
        labels = [label for name in match.labels for label in labels_by_name.get(name, ())]
        if match.includes_equivalents:
            labels = [item for label in labels for item in vocabulary.get_equivalent_labels(label)]
        matches.setdefault(match.text, []).extend(labels)
    ignored_labels = {label for labels in matches.values() for label in labels}
    kept_ranks = [
        rank for rank, label in enumerate(vocabulary.labels) if label not in ignored_labels
    ]
    if not kept_ranks:
        raise DataError("All items are ignored. Remove at least one from the ignored items.")
    notes = dataset.notes
    if matched_names := [name for name in matches if matches[name]]:
        notes += (f"Ignored: {quote_names(matched_names)}.",)
    if unmatched_names := [name for name in matches if not matches[name]]:
        notes += (f"Not in the data, so not ignored: {quote_names(unmatched_names)}.",)
    classes = vocabulary.equivalence_classes
    filtered_vocabulary = FilteredVocabulary(
        vocabulary.encoder,
        vocabulary.encoder_indices[kept_ranks],
        vocabulary.supports[kept_ranks],
        vocabulary.n_rows,
        vocabulary,
        equivalence_classes=None if classes is None else classes[kept_ranks],
    )
    matrix = dataset.matrix[:, kept_ranks].sorted_indices()
    return Dataset(dataset.table, filtered_vocabulary, matrix, notes)
