"""Parsing of date and time columns, and extraction of date parts such as weekday and hour."""

import re
import warnings
from dataclasses import dataclass
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
from Orange.data import DiscreteVariable, TimeVariable
from pandas.tseries.api import guess_datetime_format

from .categorical_column import CategoricalColumn, format_number
from .detection.lexicon import has_role_name

_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_MONTHS = "January February March April May June July August September October November December"
_DATE_PATTERN = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/. ]) ?(\d\d?|[A-Za-z]{3,9})\2 ?(\d{4}|\d\d)(?![\d.-])"
    r"|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_TIME_PATTERN = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[AaPp][Mm])?")
_UTC_OFFSET_PATTERN = re.compile(
    r"(.*?\d:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?) ?(?:Z|UTC|GMT)?(?:([+-])(\d\d?):?(\d\d)?)?"
)
"""Its groups are the local time, and the sign, hours and minutes of the offset."""
_TIME_SUFFIX_PATTERN = re.compile(r"[T ,]+\d\d?:\d\d.*")

_SECONDS_PER_DAY = 86400
_EPOCH_SERIAL_DAY = 25_569
"""The spreadsheet serial number of 1970-01-01."""
_EPOCH_WEEKDAY = 3
"""1970-01-01 was a Thursday, and Monday is 0."""
_SATURDAY = 5
_TIMESTAMP_DIGIT_COUNT = 10
"""The length of a Unix timestamp from September 2001 onwards."""
_MAX_ABSOLUTE_TIMESTAMP = 2.5e11
"""Keeps dates below the year 9999, which is the limit of `datetime`."""
_SAMPLE_VALUE_COUNT = 5
"""Format detection runs on many columns, so it reads only this many distinct values."""

# The open intervals of plausible dates in each numeric format. They are disjoint.
_MIN_SERIAL_DAY, _MAX_SERIAL_DAY = 30_000, 60_000  # 1982 to 2064
_MIN_YYYYMMDD, _MAX_YYYYMMDD = 19e6, 21e6  # 1900 to 2099
_MIN_TIMESTAMP, _MAX_TIMESTAMP = 5e8, 3e9  # 1985 to 2065


@dataclass(frozen=True, eq=False)
class DatetimeColumn:
    """A parsed date or time column."""

    variable: TimeVariable
    timestamps: np.ndarray
    """For each row, the Unix timestamp in seconds, or NaN."""
    utc_offsets: np.ndarray | None = None
    """For each row, the offset of its local time from UTC, in seconds."""


def has_datetime_format(column: CategoricalColumn) -> bool:
    """Return whether `column` is from a time variable, or its first values match a date or time."""
    if column.source_column and column.source_column[0].is_continuous:
        return column.source_column[0].is_time
    sample = column.values[:_SAMPLE_VALUE_COUNT]
    return bool(sample) and all(
        _DATE_PATTERN.match(text) or _TIME_PATTERN.fullmatch(text) for text in sample
    )


def truncate_to_day(column: CategoricalColumn) -> CategoricalColumn:
    """Return `column` without the time of day. Ten-digit integers are read as Unix timestamps."""
    if all(len(text) == _TIMESTAMP_DIGIT_COUNT and text.isdecimal() for text in column.values):
        days = np.datetime_as_string(
            np.array(column.values, np.int64).astype("M8[s]"), "D"
        ).tolist()
    else:
        days = [_TIME_SUFFIX_PATTERN.sub("", text) for text in column.values]
    return CategoricalColumn.from_codes(column.name, column.codes, days)


def _infer_date_formats(text: str) -> list[str]:
    """Return the candidate formats of the date `text`: day first and month first, if ambiguous."""
    if re.match(r"\d{4}-\d\d-\d\d(?!.*[AP]M)", text):
        return ["ISO8601"]
    if text[:4].isdigit():
        day_first_options = [False]
    elif "." in text[:3]:
        day_first_options = [True]
    else:
        day_first_options = [True, False]
    with warnings.catch_warnings(action="ignore"):
        inferred_formats = [
            guess_datetime_format(text, dayfirst=is_day_first) for is_day_first in day_first_options
        ]
        iso_format = guess_datetime_format("2024-01-31 " + text.partition(" ")[2]) or ""
    time_format = iso_format[len("%Y-%m-%d") :].rstrip()
    two_digit_year_formats = [
        f"%{first_field}{separator}%{second_field}{separator}%y{time_format}"
        for separator in text[1:3]
        for first_field, second_field in ("dm", "md")
        if (first_field, separator) != ("m", ".")  # dates with dots are always day first
    ]
    return list(filter(None, inferred_formats)) or two_digit_year_formats


def _parse_date_strings(texts: list[str]) -> pd.DatetimeIndex | None:
    """Return `texts` as datetimes, or None if no format parses all of them or formats disagree."""
    results = [
        pd.to_datetime(texts, format=date_format, errors="coerce", utc=True)
        for date_format in set(_infer_date_formats(texts[0]))
    ]
    valid_results = [datetimes for datetimes in results if not datetimes.hasnans]
    if valid_results and valid_results[0].equals(valid_results[-1]):
        return valid_results[0]
    return None


def _parse_numeric_dates(column: CategoricalColumn) -> DatetimeColumn | None:
    """Parse `column` as spreadsheet serial days, YYYYMMDD or Unix timestamps; None if none fits."""
    numbers = pd.to_numeric(column.values, errors="coerce").astype(float)
    minimum, maximum = numbers.min(), numbers.max()
    if minimum > _MIN_SERIAL_DAY and maximum < _MAX_SERIAL_DAY:
        timestamps = np.round((numbers - _EPOCH_SERIAL_DAY) * _SECONDS_PER_DAY)
    elif minimum > _MIN_YYYYMMDD and maximum < _MAX_YYYYMMDD:
        days = pd.to_datetime(list(map(format_number, numbers)), format="%Y%m%d", errors="coerce")
        timestamps = np.asarray((days - pd.Timestamp(0)).total_seconds())
    elif minimum > _MIN_TIMESTAMP and maximum < _MAX_TIMESTAMP:
        timestamps = numbers
    else:
        return None
    variable = TimeVariable(
        column.name, have_date=1, have_time=int((timestamps % _SECONDS_PER_DAY).any())
    )
    if np.isnan(timestamps).any():
        return None
    return DatetimeColumn(variable, column.map_values(timestamps, np.nan, float))


def _split_utc_offset(text: str) -> tuple[str, int]:
    """Return `text` without its time zone suffix, and the UTC offset in seconds (0 if absent)."""
    if not (match := _UTC_OFFSET_PATTERN.fullmatch(text)):
        return text, 0
    local_text, sign, hours, minutes = match.groups("0")
    seconds = int(hours) * 3600 + int(minutes) * 60
    return local_text, -seconds if sign == "-" else seconds


def parse_datetimes(column: CategoricalColumn) -> DatetimeColumn | None:
    """Parse `column` as dates or times.

    Returns None if parsing fails, or if the order of day and month is ambiguous.
    """
    if not has_datetime_format(column):
        if column.values and has_role_name(column.name, "date"):
            return _parse_numeric_dates(column)
        return None
    if column.source_column and column.source_column[0].is_time:
        variable, timestamps = column.source_column
        return DatetimeColumn(variable, timestamps)
    texts = column.values
    utc_offsets = np.zeros(len(texts))
    has_date = not _TIME_PATTERN.fullmatch(texts[0])
    if (match := _UTC_OFFSET_PATTERN.fullmatch(texts[0])) and match[1] != texts[0]:
        split_texts = [_split_utc_offset(text) for text in texts]
        texts = [local_text for local_text, _ in split_texts]
        utc_offsets[:] = [offset for _, offset in split_texts]
    if has_date:
        datetimes = _parse_date_strings(texts)
    else:
        epoch_texts = [f"1970-01-01 {text}" for text in texts]
        time_format = "ISO8601" if texts[0][-1].isdigit() else "mixed"
        datetimes = pd.to_datetime(epoch_texts, format=time_format, errors="coerce", utc=True)
    if datetimes is None or datetimes.hasnans or np.abs(utc_offsets).max() >= _SECONDS_PER_DAY:
        return None
    local_seconds = np.asarray((datetimes - pd.Timestamp(0, tz="UTC")).total_seconds())
    has_time = not has_date or bool((local_seconds % _SECONDS_PER_DAY).any() or utc_offsets.any())
    variable = TimeVariable(column.name, have_date=int(has_date), have_time=int(has_time))
    if utc_offsets.any():  # Orange supports one time zone per variable
        median_offset = np.sort(utc_offsets)[len(utc_offsets) // 2]
        variable.timezone = timezone(timedelta(seconds=median_offset))
    timestamps = column.map_values(local_seconds - utc_offsets, np.nan, float)
    return DatetimeColumn(variable, timestamps, column.map_values(utc_offsets, 0, float))


def extract_date_parts(
    variable: TimeVariable, timestamps: np.ndarray, utc_offsets: np.ndarray | None = None
) -> dict[str, tuple[DiscreteVariable, np.ndarray]]:
    """Return the discrete columns “Weekday”, “Weekend”, “Hour”, “Month” and “Year”, by name.

    Args:
        variable: its `have_date` and `have_time` select the parts to return.
        timestamps: for each row, the Unix timestamp in seconds, or NaN.
        utc_offsets: for each row, the offset from UTC in seconds. By default, local times are in
            the time zone of `variable`.
    """
    seconds = np.asarray(timestamps, float)
    is_valid = np.abs(seconds) < _MAX_ABSOLUTE_TIMESTAMP
    if utc_offsets is None:
        utc_times = pd.DatetimeIndex(np.floor(seconds[is_valid]).astype("M8[s]"), tz="UTC")
        local_times = utc_times.tz_convert(variable.timezone).tz_localize(None).to_numpy()
    else:
        local_times = np.floor(seconds + utc_offsets)[is_valid].astype("M8[s]")
    hours, months = (local_times.astype(unit).astype(np.int64) for unit in ("M8[h]", "M8[M]"))
    weekdays = (hours // 24 + _EPOCH_WEEKDAY) % 7
    year_codes, years = pd.factorize(months // 12 + 1970, sort=True)
    date_parts = {}
    for name, is_available, values, codes in (
        ("Weekday", variable.have_date, _WEEKDAYS.split(), weekdays),
        ("Weekend", variable.have_date, ["no", "yes"], weekdays >= _SATURDAY),
        ("Hour", variable.have_time, [str(hour) for hour in range(24)], hours % 24),
        ("Month", variable.have_date, _MONTHS.split(), months % 12),
        ("Year", variable.have_date, [str(year) for year in years], year_codes),
    ):
        if is_available:
            row_codes = np.full(len(seconds), np.nan)
            row_codes[is_valid] = codes
            date_parts[name] = DiscreteVariable(name, values), row_codes
    return date_parts
