"""Normalization and validation of Orange's three-line header."""

import pytest

from orangecontrib.patterns import DataError

from .support import get_baskets, read_lines


@pytest.mark.parametrize("title", ["Survey of May\t\n\t", "# Exported: 2024-05-19"])
def test_preamble_above_header_is_skipped(tmp_path, title):
    lines = [title, "sex\tage", "discrete\tdiscrete", "\t", "f\told", "m\tyoung"]
    table = read_lines(tmp_path, *lines, name="data.tab")
    assert get_baskets(table) == [["age=old", "sex=f"], ["age=young", "sex=m"]]


NAME_LINE, TYPE_LINE, ROLE_LINE = "colour\tlegs\tkind", "discrete\tdiscrete\tdiscrete", "\t\tclass"
DATA_LINES = [f"{['red', 'blue'][n % 2]}\t{2 * (n % 3)}\t{'ab'[n % 5 > 1]}" for n in range(30)]


@pytest.mark.parametrize(
    "header",
    [
        ["", TYPE_LINE, ROLE_LINE],
        [TYPE_LINE, "", ROLE_LINE],
        ["\t\t", TYPE_LINE, "\t\t", ROLE_LINE, ""],
        [TYPE_LINE.title(), ROLE_LINE.upper()],
        ["", "d\td\td", "", "\t\tc"],
        ["", "blue red\t0 2 4\ta b", ROLE_LINE],
        ["", ROLE_LINE],
    ],
)
def test_irregular_header_is_normalized(tmp_path, header):
    expected = read_lines(tmp_path, NAME_LINE, TYPE_LINE, ROLE_LINE, *DATA_LINES, name="data.tab")
    table = read_lines(tmp_path, NAME_LINE, *header, *DATA_LINES, name="data.tab")
    assert table.domain.class_var.name == "kind"
    assert get_baskets(table) == get_baskets(expected)


@pytest.mark.parametrize("name", ["data.tab", "data.csv"])
@pytest.mark.parametrize(
    ("header", "message"),
    [
        (["discrte\tdiscrete\tdiscrete", ROLE_LINE], "Line 2 .* “discrte” is no type"),
        (["", "discrete\tinteger\tdiscrete", ""], "Line 3 .* “integer” is no type"),
        (["discrete\twhole number\tdiscrete", ROLE_LINE], "“whole number” is no type"),
        ([TYPE_LINE, "\t\ttarget"], "Line 3 .* “target” is no role"),
        ([TYPE_LINE], "Line 3 .* “red” is no role"),
    ],
)
def test_unknown_type_or_role_raises_error(tmp_path, header, message, name):
    with pytest.raises(DataError, match=message):
        read_lines(tmp_path, NAME_LINE, *header, *DATA_LINES, name=name)


@pytest.mark.parametrize("values", [["c\td", "s\tt"], ["discrete\tage", "continuous\tsex"]])
def test_recurring_type_keywords_are_data(tmp_path, values):
    assert len(read_lines(tmp_path, "one\ttwo", *values * 10, name="data.tab")) == 20
