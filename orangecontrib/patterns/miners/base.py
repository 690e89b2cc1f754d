"""The base class of all miners, and the mapping of their parameters for a refit."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from inspect import cleandoc
from numbers import Integral
from typing import Any, Self

from ..core.monitor import Monitor
from ..data.dataset import Dataset
from ..data.design import AUTOMATIC_SUBJECT
from ..data.item_filter import exclude_items
from ..data.pattern_table import parse_pattern, read_patterns
from ..exceptions import DataError
from ..summaries.base import Summary
from ..utils.pickle_registry import Storable

PRECOMPUTE_THRESHOLD_NNZ = 50_000
"""With fewer matrix entries, stratifying the rows for significance tests takes negligible time."""
_MIN_SCALED_SUPPORT = 2
"""Scaling does not reduce a support below this, since any itemset of a row has a support of 1."""
_COMMON_PARAMETERS_DOC = """Every miner also takes:
    ignore: the names of items or columns to exclude.
    subject_column: the column with the customer or patient of each row. A finding must hold across
        subjects. "auto" detects the column, and None treats the rows as independent.
    strata_column: compare rows only within each value of this column, such as the month."""


@dataclass(kw_only=True)
class Miner[Result: Summary](Storable, ABC):
    """A mining method with its parameters. Calling it on data returns a summary."""

    ignore: Any = None
    subject_column: str | None = AUTOMATIC_SUBJECT
    strata_column: str | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__doc__ = f"{cleandoc(cls.__doc__ or '')}\n\n{_COMMON_PARAMETERS_DOC}"

    def __call__(
        self,
        data: Any,
        progress_callback: Callable[[float], Any] | None = None,
        should_stop: Callable[[], bool] | None = None,
    ) -> Result:
        """Mine `data` and return its summary.

        Args:
            data: a Table, a DataFrame or a list of baskets.
            progress_callback: receives the completed fraction of the work.
            should_stop: when it returns true, the run ends with the best summary so far.
        """
        defaults = Monitor()
        monitor = Monitor(
            progress_callback or defaults.report_progress, should_stop or defaults.should_stop
        )
        summary = self.mine_dataset(
            Dataset.from_data(data), monitor, precompute_significance_data=should_stop is not None
        )
        monitor.report_progress(1.0)
        return summary

    def mine_dataset(
        self,
        dataset: Dataset,
        monitor: Monitor,
        cache: dict | None = None,
        precompute_significance_data: bool = False,
    ) -> Result:
        """Return the summary of `dataset`, with a copy of this miner as its `miner`.

        Args:
            monitor: receives the progress and partial results, and can stop the run.
            cache: state that the caller keeps between runs, so that a run can be resumed.
            precompute_significance_data: prepare the rows for significance tests before the
                search, which shortens the delay between a stop request and the findings.
        """
        cache = {} if cache is None else cache
        if names := _parse_labels(self.ignore):
            # Resuming a run requires the identical `Dataset` object, so it is cached.
            if cache.get("filtered_dataset", ())[:2] != (dataset, names):
                cache["filtered_dataset"] = dataset, names, exclude_items(dataset, names)
            dataset = cache["filtered_dataset"][2]
        design = dataset.get_design(self.subject_column, self.strata_column)
        if precompute_significance_data and dataset.matrix.nnz >= PRECOMPUTE_THRESHOLD_NNZ:
            dataset.get_stratified_data(self.null_model_kind, design)

        def attach_parameters(summary: Result) -> Result:
            summary.subject_column, summary.strata_column = self.subject_column, self.strata_column
            return summary

        report = monitor.report_partial_result
        monitor = replace(
            monitor, report_partial_result=lambda build: report(lambda: attach_parameters(build()))
        )
        summary = attach_parameters(self.build_summary(dataset, monitor, cache))
        summary.miner = copy(self)
        return summary

    @property
    def null_model_kind(self) -> str:
        """The kind of null model that this miner's patterns are tested against."""
        return "auto"

    @abstractmethod
    def build_summary(self, dataset: Dataset, monitor: Monitor, cache: dict) -> Result:
        """Run the method on `dataset` and return its summary. `cache` persists between runs."""

    @abstractmethod
    def map_method_parameters(self, mapper: "ParameterMapper") -> Self:
        """Return this miner with `mapper` applied to the parameters that the subclass adds."""

    def map_parameters(self, mapper: "ParameterMapper") -> Self:
        """Return a copy with `mapper` applied to each parameter that counts rows or names items.

        The subject and strata columns are removed, since a refit uses only the patterns.
        """
        return replace(
            self.map_method_parameters(mapper),
            ignore=mapper.map_items(self.ignore) or None,
            subject_column=None,
            strata_column=None,
        )

    def create_truncated_miner(self, summary: Summary) -> Self:
        """Return a miner whose run ends at about the same point as the unfinished `summary`."""
        miner: Any = self  # only subclasses declare `max_patterns`
        return replace(miner, max_patterns=max(1, len(summary.patterns)))


@dataclass(frozen=True)
class ParameterMapper:
    """Maps a miner's parameters for a refit on other rows, from which the target is excluded."""

    row_count_ratio: float
    """The new row count divided by the original one."""
    label_mapping: dict[str, str]
    excluded_labels: set[str]
    """The items of the target."""
    normalize_names: Callable[[Iterable[str]], list[str]] = list
    """Converts typed names to the labels of the original data."""

    def map_support(self, support: float | None) -> float | None:
        """Return an absolute `support` scaled by `row_count_ratio`; any other value unchanged."""
        if not isinstance(support, Integral):
            return support
        scaled_support = round(int(support) * self.row_count_ratio)
        return max(scaled_support, min(int(support), _MIN_SCALED_SUPPORT))

    def map_items(self, labels: Any) -> list[str]:
        """Return `labels` without `excluded_labels`, renamed by `label_mapping`."""
        kept_labels = [
            label
            for label in self.normalize_names(_parse_labels(labels))
            if label not in self.excluded_labels
        ]
        return [self.label_mapping.get(label, label) for label in kept_labels]

    def map_patterns(self, source: Any) -> list[list[str]]:
        """Return the patterns of `source` that have no excluded label, with renamed items."""
        patterns = read_patterns(() if source is None else source)
        return [
            self.map_items(labels) for labels in patterns if self.excluded_labels.isdisjoint(labels)
        ]

    def map_candidates(self, source: Any, default: Any) -> Any:
        """Return the mapped candidates of `source`, or `default` if any has an excluded label.

        In that case all of them were selected using the target of every row, and would leak it.
        """
        if source is None or isinstance(source, str):
            return source
        patterns = self.map_patterns(source)
        return patterns if len(patterns) == len(read_patterns(source)) else default


def _parse_labels(labels: Any) -> tuple[str, ...]:
    """Return `labels`, a comma-separated string, an iterable or None, as a tuple of strings."""
    return parse_pattern(labels) if isinstance(labels, str) else tuple(map(str, labels or ()))


def check_min_value(name: str, value: int | None, min_value: int) -> None:
    """Raise `DataError` if the parameter `name` has a `value` below `min_value`; None passes."""
    if value is not None and value < min_value:
        raise DataError(f"{name} must be at least {min_value}, got {value}.")
