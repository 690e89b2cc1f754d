"""Refitting a summary's miner on other rows, with the target excluded."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from Orange.data import Table, Variable

from ...core.monitor import Monitor
from ...data.dataset import Dataset, Vocabulary
from ...exceptions import DataError
from ...miners.base import ParameterMapper
from ...preprocessing import ItemEncoder
from ...preprocessing.domain import (
    drop_columns,
    encode_training_data,
    get_generated_column_names,
    get_target_labels,
    select_feature_columns,
)
from ...summaries.base import Summary
from ...utils.pickle_registry import Storable


def find_target_items(encoder: ItemEncoder, targets: Iterable[Variable]) -> set[str]:
    """Return the labels of the items of `encoder` that encode a value of any of `targets`."""
    targets = list(targets)
    labels = get_target_labels(targets)
    for target in targets:
        labels.update(encoder.categorical_columns.get(target.name, {}).values())
        labels.update(encoder.binned_columns.get(target.name, ((), ()))[1])
    return labels.intersection(encoder.labels)


@dataclass(frozen=True)
class MinerRefitter(Storable):
    """A summary's miner, with the encoder and row count that map its parameters to other rows."""

    miner: Any
    encoder: ItemEncoder
    n_rows: int

    @classmethod
    def from_summary(cls, summary: Summary) -> Self:
        """Create a refitter for `summary`. A partial summary's miner is truncated to match it."""
        miner: Any = summary.miner
        if miner is None:
            raise DataError("This summary has no miner, so it cannot be mined again on other rows.")
        miner = miner.create_truncated_miner(summary) if summary.partial else miner
        # The refitter has no vocabulary, so the items that the user typed are resolved now.
        miner = miner.map_parameters(
            ParameterMapper(1, {}, set(), summary.vocabulary.normalize_names)
        )
        return cls(miner, summary.vocabulary.encoder, summary.vocabulary.n_rows)

    def __call__(self, table: Table, targets: Iterable[Variable], monitor: Monitor) -> Summary:
        """Mine `table` without `targets` and without the columns that a summary generated."""
        targets = list(targets)
        feature_table = select_feature_columns(
            drop_columns(table, get_generated_column_names(table.domain)), targets
        )
        encoder, encoded = encode_training_data(feature_table)
        dataset = Dataset.from_matrix(encoder, encoded.matrix, feature_table)
        mapper = self._create_parameter_mapper(
            dataset.vocabulary, find_target_items(self.encoder, targets)
        )
        # The miner's intermediate summaries are not partial results of the caller's computation.
        mining_monitor = Monitor(monitor.report_progress, monitor.should_stop)
        summary = self.miner.map_parameters(mapper).mine_dataset(dataset, mining_monitor)
        monitor.raise_if_stopped()
        return summary

    def _create_parameter_mapper(
        self, vocabulary: Vocabulary, excluded_labels: set[str]
    ) -> ParameterMapper:
        """Return the mapper to the row count and labels of `vocabulary`, less `excluded_labels`."""
        label_mapping: dict[str, str] = {}  # bin edges depend on the rows, and so do bin labels
        for name, (_, labels) in self.encoder.binned_columns.items():
            new_labels = vocabulary.encoder.binned_columns.get(name, ((), ()))[1]
            if len(new_labels) == len(labels):
                label_mapping.update(zip(labels, new_labels, strict=True))
        return ParameterMapper(vocabulary.n_rows / self.n_rows, label_mapping, excluded_labels)
