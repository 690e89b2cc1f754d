"""The Krimp classifier (van Leeuwen, Vreeken and Siebes 2006): a code table for each class."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from joblib import Parallel, delayed
from Orange.classification import Learner, Model
from Orange.data import Domain, Table
from Orange.data.table import DomainTransformationError

from ...core.matching import Itemset, compute_standard_cover
from ...core.monitor import Monitor
from ...core.transactions import argsort_csr_rows
from ...data.dataset import Dataset
from ...data.pattern_table import Measure, PatternTable
from ...exceptions import DataError
from ...miners.base import ParameterMapper
from ...miners.codetable import Krimp, Slim
from ...preprocessing import ItemEncoder, as_table
from ...preprocessing.categorical_column import CategoricalColumn
from ...preprocessing.domain import (
    align_to_domain,
    check_rows_are_baskets,
    encode_training_data,
    select_feature_columns,
)
from ...preprocessing.table_columns import get_row_weights, get_sampling_weights
from ...summaries.base import create_bits_saved_measure, create_count_measures, create_usage_measure
from ...utils.pickle_registry import Storable
from .absence import AbsenceModel, find_missing_cells
from .calibration import SUFFICIENT_HOLDOUT_ROW_COUNT, TemperatureCalibration

_FIT_PROGRESS_START = 0.1
"""Orange's `Learner` reports the progress up to this fraction for preprocessing."""
_SORT_KEY_DECIMALS = 6
"""Bits saved are rounded for sorting, so that floating-point error does not break ties."""


@dataclass(frozen=True, eq=False)
class ClassCodeTable(Storable):
    """The code table of one class, over the item indices of the model's encoder.

    `usages`, `supports` and `bits_saved` have one element for each of `itemsets`. `item_usages`
    and `item_supports` have one for each item of the encoder.
    """

    n_rows: int
    itemsets: list[Itemset]
    """In cover order."""
    usages: np.ndarray
    supports: np.ndarray
    bits_saved: np.ndarray
    item_usages: np.ndarray
    item_supports: np.ndarray

    def compute_row_bits(
        self, matrix: sp.csr_array, is_known_item: np.ndarray, singleton_weight: float
    ) -> np.ndarray:
        """Return the code length of each row of `matrix`, with add-one smoothing of all counts.

        Args:
            matrix: rows by items.
            is_known_item: the items that occur in any class, so that all classes smooth over the
                same alphabet. Other items carry no class information and cost 0 bits.
            singleton_weight: the weight of the code length under singletons only. The length of
                the cover has weight `1 - singleton_weight`.
        """
        used_patterns, uncovered_items = compute_standard_cover(matrix, self.itemsets)
        usages = self.usages + 1.0
        item_usages = self.item_usages + 1.0
        total_usage = usages.sum() + item_usages[is_known_item].sum()
        pattern_bits = np.log2(total_usage / usages)
        item_bits = np.log2(total_usage / item_usages) * is_known_item
        cover_bits = used_patterns @ pattern_bits + uncovered_items @ item_bits

        supports = self.item_supports + 1.0
        standard_item_bits = np.log2(supports[is_known_item].sum() / supports) * is_known_item
        singleton_bits = matrix @ standard_item_bits
        return (1 - singleton_weight) * cover_bits + singleton_weight * singleton_bits


def _compute_class_bits(
    code_tables: dict[int, ClassCodeTable],
    matrix: sp.csr_array,
    n_classes: int,
    is_known_item: np.ndarray,
    singleton_weight: float,
    absence_model: AbsenceModel | None,
    is_missing: sp.csr_array | None = None,
) -> np.ndarray:
    """Return the code lengths of the rows of `matrix`, rows by classes, with the class prior.

    A class that is not in `code_tables` gets infinite lengths. `is_missing` is passed to
    `absence_model`.
    """
    training_row_count = sum(code_table.n_rows for code_table in code_tables.values())
    bits = np.full((matrix.shape[0], n_classes), np.inf)
    for class_index, code_table in code_tables.items():
        prior_bits = np.log2(training_row_count / code_table.n_rows)
        row_bits = code_table.compute_row_bits(matrix, is_known_item, singleton_weight)
        bits[:, class_index] = prior_bits + row_bits
    if absence_model is not None:
        bits += absence_model.compute_class_bits(
            matrix, is_known_item, singleton_weight, is_missing
        )
    return bits


class KrimpModel(Storable, Model):
    """A fitted Krimp classifier: an item encoder, a code table per class and a calibration."""

    calibration = TemperatureCalibration()  # a model of version 0.1.0 keeps its probabilities
    absence_model: AbsenceModel | None = None  # and so does a model of version 0.2.0

    def __init__(
        self,
        domain: Domain,
        encoder: ItemEncoder,
        is_known_item: np.ndarray,
        code_tables: dict[int, ClassCodeTable],
        singleton_weight: float,
        notes: tuple[str, ...],
        calibration: TemperatureCalibration,
        absence_model: AbsenceModel | None,
    ) -> None:
        super().__init__(domain)
        self.encoder = encoder
        self.is_known_item = is_known_item
        """For each item of the encoder, whether it occurs in a training row."""
        self.code_tables = code_tables
        """By class index. A class with no training rows has no entry."""
        self.singleton_weight = singleton_weight
        self.notes = notes
        self.calibration = calibration
        self.absence_model = absence_model

    def __repr__(self) -> str:
        return f"<KrimpModel of {len(self.code_tables)} classes>"

    def code_lengths(self, data: Table) -> np.ndarray:
        """Return the bits that encode each class and each row of `data`, as rows by classes."""
        return self._compute_code_lengths(self.data_to_model_domain(data))

    def data_to_model_domain(self, data: Table, progress_callback: Any = None) -> Table:
        """Align `data` to the model's domain by item name.

        Orange's implementation would impute every item that `data` lacks.
        """
        return align_to_domain(self.domain, data)

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_storage(Table.from_numpy(Domain(self.domain.attributes), X))

    def predict_storage(self, data: Table) -> np.ndarray:
        return np.exp(self.calibration.predict_log_probabilities(self._compute_code_lengths(data)))

    def get_usages(self) -> dict[tuple[str, frozenset[str]], int]:
        """Return the usage of each pattern and used singleton, by class name and item labels."""
        labels = self.encoder.labels
        usages: dict[tuple[str, frozenset[str]], int] = {}
        for class_index, code_table in self.code_tables.items():
            class_name = self.domain.class_var.values[class_index]
            for itemset, usage in zip(code_table.itemsets, code_table.usages, strict=True):
                usages[class_name, frozenset(labels[item] for item in itemset)] = int(usage)
            for item, usage in enumerate(code_table.item_usages.tolist()):
                if usage:
                    usages[class_name, frozenset([labels[item]])] = int(usage)
        return usages

    def to_table(self) -> Table:
        """Return the patterns of all code tables, by class and then by decreasing bits saved.

        These describe each class. `compare_groups` finds the patterns that discriminate classes.
        """
        patterns, classes, class_sizes, supports, usages, bits_saved = [], [], [], [], [], []
        for class_index, code_table in self.code_tables.items():
            sort_keys = -code_table.bits_saved.round(_SORT_KEY_DECIMALS)
            for index in np.argsort(sort_keys, kind="stable"):
                patterns.append([self.encoder.labels[item] for item in code_table.itemsets[index]])
                classes.append(class_index)
                class_sizes.append(code_table.n_rows)
                supports.append(code_table.supports[index])
                usages.append(code_table.usages[index])
                bits_saved.append(code_table.bits_saved[index])
        class_names = self.domain.class_var.values
        measures = [
            Measure("Class", "The class whose rows were mined.", classes, labels=class_names),
            *create_count_measures(patterns, supports, class_sizes),
            create_usage_measure(usages),
            create_bits_saved_measure(bits_saved),
        ]
        return PatternTable("Code tables by class", patterns, measures).to_table()

    def _compute_code_lengths(self, data: Table) -> np.ndarray:
        """Return the code lengths, rows by classes, of `data` that is already aligned."""
        check_rows_are_baskets(data, self.encoder)
        encoded = self.encoder.encode_table(data)
        if len(data) and not (
            encoded.matrix.nnz or sp.issparse(data.X) or self._has_model_columns(data.domain)
        ):
            raise DomainTransformationError("The data has none of the columns of the model.")
        n_classes = len(self.domain.class_var.values)
        return _compute_class_bits(
            self.code_tables,
            encoded.matrix,
            n_classes,
            self.is_known_item,
            self.singleton_weight,
            self.absence_model,
            find_missing_cells(self.encoder, data, encoded),
        )

    def _has_model_columns(self, domain: Domain) -> bool:
        return any(
            name in domain for name in (*self.encoder.get_encoded_columns(), *self.encoder.labels)
        )


class _ClassMiningJob(NamedTuple):
    """The mining of one class's rows in one run: the full training set or a calibration fold."""

    run_index: int
    class_index: int
    miner: Slim | Krimp
    row_indices: np.ndarray


class KrimpLearner(Storable, Learner):
    """Learn a code table for each class, and predict the class with the shortest code length.

    There are no default preprocessors: columns are encoded as items as they are for the miners.
    A row with an integer weight counts as that many rows; fractional weights set the class priors.
    Probabilities are calibrated on held-out training rows, with code tables that are mined from
    the other half of the rows.

    Args:
        miner: `Slim()` by default, or a `Krimp(...)`. Its parameters apply within each class.
        blend: the weight, from 0 to 1, of the code length under the class's single items alone.
            It reduces the variance of the lengths for small classes. 0 uses the code table only.
        n_jobs: the number of classes that are mined in parallel, as in joblib, whose
            `parallel_config` can select another backend.
        preprocessors: applied to the data first, as in any Orange learner.
    """

    __returns__ = KrimpModel
    name = "krimp classifier"
    supports_weights = True
    _monitor = Monitor()

    def __init__(
        self,
        miner: Slim | Krimp | None = None,
        blend: float = 0.5,
        n_jobs: int | None = None,
        preprocessors: Any = None,
    ) -> None:
        super().__init__(preprocessors)
        if not isinstance(miner, Slim | Krimp | None):
            raise DataError(
                f"miner must be a code table miner, Slim(...) or Krimp(...), got {miner!r}."
            )
        if not 0 <= blend <= 1:
            raise DataError(f"blend must be between 0 and 1, got {blend}.")
        self.miner = miner
        self.blend = blend
        self.n_jobs = n_jobs

    def incompatibility_reason(self, domain: Domain) -> str | None:
        if len(domain.class_vars) == 1 and domain.has_discrete_class:
            return None
        return "The data needs one categorical target. Choose it with Select Columns."

    def __call__(
        self,
        data: Table,
        progress_callback: Callable[..., Any] | None = None,
        should_stop: Callable[[], bool] | None = None,
    ) -> KrimpModel:
        """Fit a model to `data`, and pass the completed fraction to `progress_callback`.

        Raises `OperationCancelled` once `should_stop` returns true, because a partial model would
        be biased towards some classes.
        """
        data = as_table(data)
        if reason := self.incompatibility_reason(data.domain):
            raise DataError(reason)
        default_monitor = Monitor()
        # Orange passes no callback to `fit_storage`, so a copy of the learner stores the monitor.
        monitored_learner = copy(self)
        monitored_learner._monitor = Monitor(
            progress_callback or default_monitor.report_progress,
            should_stop or default_monitor.should_stop,
        ).create_subrange(_FIT_PROGRESS_START, 1)
        return Learner.__call__(monitored_learner, _select_labeled_rows(data), progress_callback)

    def fit_storage(self, data: Table) -> KrimpModel:
        """Mine the code tables of `data` and of its calibration folds, and return the model."""
        data = _select_labeled_rows(data)
        encoder, encoded = encode_training_data(select_feature_columns(data))
        matrix = encoded.matrix
        classes = data.Y.astype(int)
        row_indices = np.repeat(np.arange(len(data)), get_row_weights(data))
        folds = _create_calibration_folds(matrix, classes, row_indices)

        miner = self.miner or Slim()
        fold_miner = miner.map_parameters(ParameterMapper(0.5, {}, set()))  # for half the rows
        runs = [(miner, row_indices), *((fold_miner, train_rows) for train_rows, _ in folds)]
        code_tables, *code_tables_by_fold = self._fit_code_tables(encoder, matrix, classes, runs)

        n_classes = len(data.domain.class_var.values)

        is_known_item = _compute_known_item_mask(matrix)
        absence_model = AbsenceModel.fit(
            encoder, matrix[row_indices], classes[row_indices], n_classes
        )

        calibration = TemperatureCalibration()
        if folds:
            holdout_bits = [
                _compute_class_bits(
                    fold_code_tables,
                    matrix[holdout_rows],
                    n_classes,
                    _compute_known_item_mask(matrix[train_rows]),
                    self.blend,
                    AbsenceModel.fit(encoder, matrix[train_rows], classes[train_rows], n_classes),
                )
                for fold_code_tables, (train_rows, holdout_rows) in zip(
                    code_tables_by_fold, folds, strict=True
                )
            ]
            rows = np.concatenate([holdout_rows for _, holdout_rows in folds])
            final_bits = _compute_class_bits(
                code_tables, matrix[rows], n_classes, is_known_item, self.blend, absence_model
            )
            calibration = TemperatureCalibration.fit(
                np.concatenate(holdout_bits), classes[rows], final_bits
            )
        if (weights := get_sampling_weights(data)) is not None:
            calibration = calibration.reweight_classes(classes, weights, n_classes)
        return KrimpModel(
            data.domain,
            encoder,
            is_known_item,
            code_tables,
            self.blend,
            encoded.notes,
            calibration,
            absence_model,
        )

    def _fit_code_tables(
        self,
        encoder: ItemEncoder,
        matrix: sp.csr_array,
        classes: np.ndarray,
        runs: list[tuple[Any, np.ndarray]],
    ) -> list[dict[int, ClassCodeTable]]:
        """Return the code tables, by class index, for each (miner, row indices) pair in `runs`."""
        jobs = [
            _ClassMiningJob(run_index, class_index, miner, rows[classes[rows] == class_index])
            for run_index, (miner, rows) in enumerate(runs)
            for class_index in np.unique(classes[rows]).tolist()
        ]
        progress = _JobProgressAggregator(self._monitor, len(jobs))
        code_tables = Parallel(self.n_jobs, prefer="threads")(
            delayed(_fit_class_code_table)(
                job.miner, encoder, matrix[job.row_indices], progress, job_index
            )
            for job_index, job in enumerate(jobs)
        )
        self._monitor.raise_if_stopped()
        code_tables_by_run: list[dict[int, ClassCodeTable]] = [{} for _ in runs]
        for job, code_table in zip(jobs, code_tables, strict=True):
            code_tables_by_run[job.run_index][job.class_index] = code_table
        return code_tables_by_run


def _compute_known_item_mask(matrix: sp.csr_array) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0


def _create_calibration_folds(
    matrix: sp.csr_array, classes: np.ndarray, row_indices: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split `row_indices` into stratified halves, and return (train, holdout) index pairs.

    The split does not depend on the order of the rows in `matrix`. There is no fold if the rows
    have only one class, and one fold if its holdout half suffices for calibration.
    """
    if np.count_nonzero(np.bincount(classes[row_indices])) < 2:
        return []
    lexicographic_order, _ = argsort_csr_rows(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    )
    row_ranks = np.argsort(lexicographic_order)
    rows = row_indices[np.lexsort((row_ranks[row_indices], classes[row_indices]))]
    rows = np.random.default_rng(0).permutation(rows)
    rows = rows[np.argsort(classes[rows], kind="stable")]
    folds = [(rows[::2], rows[1::2]), (rows[1::2], rows[::2])]
    folds = [(train, holdout) for train, holdout in folds if matrix[train].nnz]
    return folds[:1] if len(rows) >= 2 * SUFFICIENT_HOLDOUT_ROW_COUNT else folds


def _select_labeled_rows(data: Table) -> Table:
    """Return the rows of `data` that have a positive weight and a class value that is not blank."""
    class_column = CategoricalColumn.from_variable(data.domain.class_var, data.Y)
    is_labeled = (class_column.codes >= 0) & (get_row_weights(data) > 0)
    if not is_labeled.any():
        raise DataError("No row has a value of the target, so there is nothing to learn from.")
    return data if is_labeled.all() else data[is_labeled]


class _JobProgressAggregator:
    """Reports the mean progress of parallel jobs to one monitor.

    Pickling drops the monitor, so a copy in another process has no callbacks.
    """

    def __init__(self, monitor: Monitor | None = None, job_count: int = 1) -> None:
        self._monitor = monitor or Monitor()
        self._job_count = job_count
        self._progress_by_job = np.zeros(job_count)

    def __reduce__(self) -> tuple[type, tuple[None, int]]:
        return _JobProgressAggregator, (None, self._job_count)

    def create_job_monitor(self, job_index: int) -> Monitor:
        """Return the monitor that records the progress of job `job_index`."""

        def report_progress(fraction: float) -> None:
            self._progress_by_job[job_index] = fraction
            self._monitor.report_progress(float(self._progress_by_job.mean()))

        return Monitor(report_progress, self._monitor.should_stop)


def _fit_class_code_table(
    miner: Slim | Krimp,
    encoder: ItemEncoder,
    matrix: sp.csr_array,
    progress: _JobProgressAggregator,
    job_index: int,
) -> ClassCodeTable:
    """Mine `matrix`, the rows of one class, and return its code table over `encoder`'s items."""
    monitor = progress.create_job_monitor(job_index)
    monitor.raise_if_stopped()
    n_rows, n_items = matrix.shape
    item_supports = np.bincount(matrix.indices, minlength=n_items)
    item_usages = np.zeros_like(item_supports)
    if matrix.nnz == 0:
        empty = np.empty(0)
        return ClassCodeTable(n_rows, [], empty, empty, empty, item_usages, item_supports)
    summary = miner.mine_dataset(Dataset.from_matrix(encoder, matrix), monitor)
    monitor.report_progress(1.0)
    encoder_indices = summary.vocabulary.encoder_indices
    item_usages[encoder_indices] = summary.item_usages
    ranked_itemsets = summary.itemsets
    itemsets = [
        tuple(sorted(encoder_indices[list(ranked_itemsets[index])].tolist()))
        for index in summary.cover_order
    ]
    patterns = [summary.patterns[index] for index in summary.cover_order]
    return ClassCodeTable(
        n_rows,
        itemsets,
        np.array([pattern.usage for pattern in patterns]),
        np.array([pattern.support for pattern in patterns]),
        np.array([pattern.bits_saved for pattern in patterns]),
        item_usages,
        item_supports,
    )
