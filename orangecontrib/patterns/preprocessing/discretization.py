"""Equal-frequency discretization with rounded edges. A bin's label is exact for all its values."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from math import floor, inf, log10
from typing import Any, NamedTuple

import numpy as np
from Orange.data import TimeVariable

from .categorical_column import format_number
from .sorted_column import SortedColumn

ValueRange = tuple[float, float]
"""A closed interval, as (minimum, maximum)."""
RoundingFunction = Callable[[float], Iterator[float]]
"""Yields roundings of its argument, from the coarsest to the finest."""

_MAX_RATING = 10
"""An integer column within this magnitude is treated as a rating scale, such as 1–5 or 0–10."""
_MAX_UNOBSERVED_RATING_COUNT = 2
"""A column may share a scale that is wider than its observed range by this many steps."""
_MIN_SCALE_COLUMN_COUNT = 3
"""A range that this many columns have is not extended to a scale with a higher maximum."""
_SENTINEL_VALUES = (
    *(-9999, -999, -99, -98, -97, -88, -77, -66, -9, -8, -7),
    *(66, 77, 88, 97, 98, 99, 999, 9999),
)
"""The values that surveys conventionally use for a non-response."""
_EDGE_TOLERANCE_DIVISOR = 10
"""Rounding may move an edge by a tenth of a bin's rows: trades equal sizes for short labels."""
_MAX_SIGNIFICANT_DIGITS = 17
"""Enough to represent any float64 exactly."""
_MAX_ROUNDABLE_VALUE = 1e308
"""Rounding a larger float could overflow."""
_MAX_INTEGER_LABEL_VALUE = 1e15
"""Below this, float64 represents every integer, so `edge - 1` is exact."""
_INTEGER_RANGE_LABEL_PATTERN = re.compile(r"(.*)=(-?[0-9]{1,15})(?:(?:[–-]| to )(-?[0-9]{1,15}))?")
_DATETIME_FIELD_MINIMA = {
    "month": 1,
    "day": 1,
    "hour": 0,
    "minute": 0,
    "second": 0,
    "microsecond": 0,
}


class ColumnBins(NamedTuple):
    """The bins of one column. The lists have an entry per bin, and `edges` has one fewer."""

    edges: tuple[float, ...]
    """Ascending. A value that equals an edge belongs to the upper bin."""
    labels: list[str]
    medians: list[float]
    value_ranges: list[ValueRange | None]
    """The range of a bin whose label is an integer range, such as `a=1–2`, or else None."""


def _iter_rounded_numbers(value: float) -> Iterator[float]:
    """Yield 0, and then `value` rounded to an increasing number of significant digits."""
    yield 0.0
    value = max(-_MAX_ROUNDABLE_VALUE, min(value, _MAX_ROUNDABLE_VALUE))
    integer_digit_count = floor(log10(abs(value) or 1)) + 1
    for decimals in range(-integer_digit_count, _MAX_SIGNIFICANT_DIGITS - integer_digit_count):
        yield round(value, decimals) + 0.0


def _convert_to_datetime(variable: TimeVariable, timestamp: float) -> datetime:
    return datetime.fromtimestamp(0, variable.timezone) + timedelta(seconds=timestamp)


def _iter_rounded_timestamps(variable: TimeVariable, timestamp: float) -> Iterator[float]:
    """Yield `timestamp` truncated to the year, month and so on, in the time zone of `variable`."""
    fields = list(_DATETIME_FIELD_MINIMA.items())
    with suppress(OverflowError):
        for start in range(len(fields)):
            reset_fields: dict[str, Any] = dict(fields[start:])
            yield _convert_to_datetime(variable, timestamp).replace(**reset_fields).timestamp()


def _accumulate_weights(value_count: int, weights: np.ndarray | None) -> Any:
    """Return the total weight before each index up to `value_count`. The default weight is 1."""
    return range(value_count + 1) if weights is None else np.r_[0.0, weights.cumsum()].data


def compute_bin_edges(
    values: Sequence[float],
    n_bins: int,
    iter_roundings: RoundingFunction = _iter_rounded_numbers,
    weights: np.ndarray | None = None,
) -> tuple[float, ...]:
    """Return the edges that split `values` into at most `n_bins` non-empty bins of similar weight.

    `values` must be finite and ascending, and their `weights` positive and in units of rows. Each
    edge is the first result of `iter_roundings` that is within tolerance of the exact quantile.
    """
    value_count = len(values)
    offsets = _accumulate_weights(value_count, weights)
    tolerance = offsets[-1] // (n_bins * _EDGE_TOLERANCE_DIVISOR)

    def get_value_at(offset: float) -> float:
        return values[min(bisect_right(offsets, offset), value_count) - 1]

    edges: list[float] = []
    bin_start = 0
    for remaining_bin_count in range(n_bins, 1, -1):
        if values[bin_start] == values[-1]:
            break
        target_size = (offsets[-1] - offsets[bin_start]) / remaining_bin_count
        quantile = get_value_at(offsets[bin_start] + target_size)
        # Equal values must share a bin, so split at the nearer end of the quantile's run of ties.
        run_start, run_end = bisect_left(values, quantile), bisect_right(values, quantile)
        excess = offsets[run_end] - offsets[bin_start] - target_size
        deficit = target_size - (offsets[run_start] - offsets[bin_start])
        is_end_nearer = run_end < value_count and excess < deficit
        split_index = run_end if is_end_nearer or run_start == bin_start else run_start
        low = values[max(bisect_left(offsets, offsets[split_index] - tolerance) - 1, bin_start)]
        high = get_value_at(offsets[split_index] + tolerance)
        exact_edge = values[split_index]
        edges.append(
            next((edge for edge in iter_roundings(exact_edge) if low < edge <= high), exact_edge)
        )
        bin_start = bisect_left(values, edges[-1])
    return tuple(edges)


def _format_exact_number(number: float) -> str:
    """Format `number` so that parsing the result gives the same float."""
    return text if float(text := format_number(number)) == number else repr(number)


def _format_timestamp(variable: TimeVariable, timestamp: float) -> str:
    """Format `timestamp` in ISO 8601, in the time zone of `variable`, omitting unused parts."""
    try:
        text = _convert_to_datetime(variable, timestamp).replace(tzinfo=None).isoformat(" ")
    except OverflowError:
        return _format_exact_number(timestamp)
    if not variable.have_date:
        return text.removeprefix("1970-01-01 ")
    return text.removesuffix(" 00:00:00")


def format_bin_labels(
    name: str, edges: Sequence[float], format_edge: Callable[[float], str] = _format_exact_number
) -> list[str]:
    """Return the labels of the bins of column `name` with `edges`: `a<1`, `1≤a<2` and `a≥2`."""
    texts = [format_edge(edge) for edge in edges]
    inner_labels = [f"{low}≤{name}<{high}" for low, high in pairwise(texts)]
    return [f"{name}<{texts[0]}", *inner_labels, f"{name}≥{texts[-1]}"]


def _format_integer_range_label(name: str, low: float, high: float) -> str:
    """Return a label for the integers from `low` to `high`: `a=3`, `a=1–2` or `a=-2 to 0`."""
    if low == high:
        return f"{name}={low + 0.0:.0f}"
    return f"{name}={low + 0.0:.0f}{'–' if low >= 0 else ' to '}{high + 0.0:.0f}"


def parse_integer_range_label(label: str) -> tuple[str, int, int] | None:
    """Return the column name, minimum and maximum of a `label` such as `a=1–2`, or else None."""
    if not (match := _INTEGER_RANGE_LABEL_PATTERN.fullmatch(label)):
        return None
    return match[1], int(match[2]), int(match[3] or match[2])


def _detect_rating_scales(values_by_column: Mapping[str, Sequence[float]]) -> dict[str, ValueRange]:
    """Return the scale, such as (1, 5), of each column of small integers in `values_by_column`.

    The values of each column must be ascending.
    """
    observed_ranges = {
        name: (values[0], values[-1])
        for name, values in values_by_column.items()
        if max(-values[0], values[-1]) <= _MAX_RATING
    }
    range_counts = Counter(observed_ranges.values())

    def find_enclosing_scale(low: float, high: float) -> ValueRange:
        """Return the widest similar range of any column that contains `low` and `high`.

        The extreme ratings of a scale may not occur in every column.
        """
        candidates = [
            (scale_min, scale_max)
            for scale_min, scale_max in range_counts
            if scale_min <= low
            and high <= scale_max
            and scale_max - scale_min <= high - low + _MAX_UNOBSERVED_RATING_COUNT
            if scale_max == high or range_counts[low, high] < _MIN_SCALE_COLUMN_COUNT
        ]
        return max(candidates, key=lambda scale: (scale[1] - scale[0], range_counts[scale], scale))

    scale_by_range = {
        value_range: find_enclosing_scale(*value_range) for value_range in range_counts
    }
    return {name: scale_by_range[value_range] for name, value_range in observed_ranges.items()}


def _compute_scale_edges(
    rating_columns: list[tuple[Any, Any]], scale: ValueRange, n_bins: int
) -> tuple[float, ...]:
    """Return common bin edges for `rating_columns`, the values and weights of columns on `scale`.

    Several columns get equal-width bins, such as 1–2, 3 and 4–5, unless a bin would be empty or
    contain over two thirds of the ratings. Otherwise the bins have equal frequency.
    """
    value_arrays, weight_arrays = zip(*rating_columns, strict=True)
    ratings = np.concatenate(value_arrays)
    weights = None if weight_arrays[0] is None else np.concatenate(weight_arrays)
    scale_min, scale_max = scale
    edges = np.unique(
        scale_min + np.round((scale_max + 1 - scale_min) * np.arange(1, n_bins) / n_bins)
    )
    bin_sizes = np.bincount(np.searchsorted(edges, ratings, side="right"), weights, len(edges) + 1)
    if len(rating_columns) > 1 and bin_sizes.all() and bin_sizes.max() <= bin_sizes.sum() * 2 / 3:
        return tuple(edges.tolist())
    sorted_weights = None if weights is None else weights[np.argsort(ratings)]
    return compute_bin_edges(np.sort(ratings).data, n_bins, weights=sorted_weights)


def _find_sentinel_values(column: SortedColumn) -> list[float]:
    """Return the sentinels, such as 99 or -9, in `column` if its other values are ratings."""
    sentinels = []
    for value in column.iter_distinct_values():
        if value in _SENTINEL_VALUES:
            sentinels.append(value)
        elif not 0 <= value <= _MAX_RATING:
            return []
    return sentinels if column.n_distinct - len(sentinels) > 1 else []


def _add_sentinel_bins(name: str, bins: ColumnBins, sentinels: list[float]) -> ColumnBins:
    """Return the `bins` of column `name` with a separate bin for each of `sentinels`."""
    if not sentinels:
        return bins
    bin_records = list(zip(bins.value_ranges, bins.labels, bins.medians, strict=True))
    bin_records += [
        ((value, value), _format_integer_range_label(name, value, value), value)
        for value in sentinels
    ]
    value_ranges, labels, medians = map(list, zip(*sorted(bin_records), strict=True))
    return ColumnBins(tuple(low for low, _ in value_ranges[1:]), labels, medians, value_ranges)


def _discretize_column(
    column: SortedColumn, values: Sequence[float], n_bins: int, scale_edges: tuple | None
) -> ColumnBins:
    """Return the bins of `column`, with their labels and medians. No bin is empty.

    Args:
        column: the column to discretize.
        values: its finite values without sentinels, ascending.
        n_bins: the maximum number of bins.
        scale_edges: the common edges of its rating scale, or None if it has no scale. They are
            recomputed unless they split `values`.
    """
    variable, name = column.variable, column.variable.name
    is_time = variable.is_time and (variable.have_date or variable.have_time)
    weights = column.get_weights_in_range(values[0], values[-1])
    edges = tuple(
        edge
        for edge, next_edge in pairwise([*(scale_edges or ()), inf])
        if 0 < bisect_left(values, edge) < bisect_left(values, next_edge)
    )
    if not edges:
        iter_roundings = (
            partial(_iter_rounded_timestamps, variable) if is_time else _iter_rounded_numbers
        )
        edges = compute_bin_edges(values, n_bins, iter_roundings, weights)
    labels = format_bin_labels(
        name, edges, partial(_format_timestamp, variable) if is_time else _format_exact_number
    )
    index_ranges = list(pairwise([0, *(bisect_left(values, edge) for edge in edges), len(values)]))
    value_ranges: list[ValueRange | None] = [None] * len(labels)
    if scale_edges is not None:
        value_ranges = [(values[start], values[end - 1]) for start, end in index_ranges]
    elif (
        not is_time
        and column.is_integer_valued
        and max(-values[0], values[-1]) < _MAX_INTEGER_LABEL_VALUE
    ):
        value_ranges[1:-1] = [(low, upper_edge - 1) for low, upper_edge in pairwise(edges)]
    labels = [
        _format_integer_range_label(name, *value_range) if value_range else label
        for label, value_range in zip(labels, value_ranges, strict=True)
    ]
    offsets = _accumulate_weights(len(values), weights)
    medians = [
        values[bisect_left(offsets, (offsets[start] + offsets[end]) / 2, start + 1, end) - 1]
        for start, end in index_ranges
    ]
    return ColumnBins(edges, labels, medians, value_ranges)


def discretize_columns(columns: Mapping[str, SortedColumn], n_bins: int) -> dict[str, ColumnBins]:
    """Return up to `n_bins` bins for each of `columns`, plus a bin for each sentinel value.

    Each column must have two distinct finite values. Columns on one rating scale share their edges.
    """
    integer_columns = {
        name: column
        for name, column in columns.items()
        if column.is_integer_valued and not column.variable.is_time
    }
    sentinels = {name: _find_sentinel_values(column) for name, column in integer_columns.items()}
    integer_values = {
        name: column.get_values_in_range(0, _MAX_RATING)
        if sentinels[name]
        else column.sorted_values
        for name, column in integer_columns.items()
    }
    scale_by_column = _detect_rating_scales(integer_values)
    ratings_by_scale = defaultdict(list)
    for name, scale in scale_by_column.items():
        values = integer_values[name]
        weights = columns[name].get_weights_in_range(values[0], values[-1])
        ratings_by_scale[scale].append((values, weights))
    edges_by_scale: dict[ValueRange | None, tuple] = {
        scale: _compute_scale_edges(ratings, scale, n_bins)
        for scale, ratings in ratings_by_scale.items()
    }
    bins_by_column = {}
    for name, column in columns.items():
        values = integer_values[name] if sentinels.get(name) else column.finite_values
        scale_edges = edges_by_scale.get(scale_by_column.get(name))
        bins = _discretize_column(column, values, n_bins, scale_edges)
        bins_by_column[name] = _add_sentinel_bins(name, bins, sentinels.get(name, []))
    return bins_by_column
