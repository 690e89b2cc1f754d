"""Formatting and parsing of patterns, and pattern tables as files."""

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from Orange.data import Table

from orangecontrib.patterns import DataError, Krimp
from orangecontrib.patterns.data.pattern_table import format_pattern, parse_pattern, read_patterns

SPECIAL_LABEL_PATTERNS = [
    ["=1+1", "a,b", 'say "hi"', "back\\slash"],
    ["<b>x</b>", "tab\there", "two\nlines", "豆腐"],
    ["?", "nan", "semi;colon", "it's"],
    ["007", "7"],
    ["mailto:me", "x"],
]


@given(st.lists(st.text(min_size=1), min_size=1))
def test_format_and_parse_round_trip(labels):
    assert parse_pattern(format_pattern(labels)) == tuple(labels)


def test_parse_ignores_whitespace_and_empty_labels():
    assert parse_pattern(' whole milk ,tea,, "a, b" ,') == ("whole milk", "tea", "a, b")


def test_parse_rejects_unmatched_quotes():
    with pytest.raises(DataError, match="quotes"):
        parse_pattern('"tea, milk')


@pytest.mark.parametrize("extension", ["tab", "csv", "xlsx", "pkl"])
def test_saved_pattern_table_round_trips_as_candidates(extension, tmp_path):
    data = [row for row in SPECIAL_LABEL_PATTERNS for _ in range(20)]
    summary = Krimp()(data)
    expected = set(map(frozenset, SPECIAL_LABEL_PATTERNS))
    assert {frozenset(pattern.items) for pattern in summary.patterns} == expected
    path = str(tmp_path / f"patterns.{extension}")
    summary.to_table().save(path)
    assert Krimp(candidates=Table(path))(data).patterns == summary.patterns
    if extension == "xlsx":
        cells = [cell for row in openpyxl.load_workbook(path).active for cell in row]
        assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)


def test_table_without_pattern_column_raises():
    with pytest.raises(DataError, match="column named"):
        read_patterns(Table("zoo"))
