"""Parsing of dates, times and time zones, and extraction of date parts."""

import pytest

from orangecontrib.patterns.preprocessing.datetime_parsing import extract_date_parts

from ..io.support import PURCHASES, get_column_texts, read_content, read_lines


def test_ambiguous_dates_remain_text(tmp_path):
    table = read_content(tmp_path, "order,date,item\n1,01/02/2024,fig\n2,03/02/2024,oat\n").table
    assert table.get_column("date").tolist() == ["01/02/2024", "03/02/2024"]


@pytest.mark.parametrize(
    ("first_date", "second_date", "expected_suffix", "hours"),
    [
        ("2024-03-02T00:30:00+09:00", "2024-03-02T01:00:00+09:00", "00:30:00+0900", ["0", "1"]),
        ("2024-03-02 23:30:00 -0500", "2024-07-02 23:30:00 -0400", "-0400", ["23", "23"]),
        (
            "2024/03/02 9:15:02 PM GMT+1",
            "2024/03/02 1:02:31 AM GMT+1",
            "21:15:02+0100",
            ["21", "1"],
        ),
    ],
)
def test_date_parts_use_local_time_zone(tmp_path, first_date, second_date, expected_suffix, hours):
    table = read_content(tmp_path, f"order,date,item\n1,{first_date},a\n2,{second_date},b\n").table
    assert get_column_texts(table, "date")[0].endswith(expected_suffix)
    assert (
        get_column_texts(table, "Hour") == hours
        and get_column_texts(table, "Weekday")[0] == "Saturday"
    )


@pytest.mark.parametrize(
    "date", ["45353", "20240302", "1709337600", "2 Mar 2024", "２.３.２０２４"]
)
def test_date_formats_are_parsed(tmp_path, date):
    assert get_column_texts(
        read_content(tmp_path, f"order,date,item\n1,{date},a\n").table, "date"
    ) == ["2024-03-02"]


def test_two_digit_year_with_time_is_parsed(tmp_path):
    lines = [f"{n},3/{1 + n // 3}/24 9:{n:02},{item}" for n, item in PURCHASES]
    first_row = read_lines(tmp_path, "Order,Date,Product", *lines)[0]
    assert [str(first_row[name]) for name in ("Weekday", "Month", "Hour")] == [
        "Friday",
        "March",
        "9",
    ]


def test_date_parts_are_extracted_from_date_and_time_columns(tmp_path):
    text = "order,day,time,item\n1,31.12.69,23:59:58,a\n2,,9:05:00,b\n"
    table = read_content(tmp_path, text).table
    assert get_column_texts(table, "Hour") == ["23", "9"]
    parts = extract_date_parts(table.domain["day"], table.get_column("day"))
    assert list(parts) == ["Weekday", "Weekend", "Month", "Year"]
    assert [variable.str_val(value) for variable, column in parts.values() for value in column] == [
        *("Wednesday", "?", "no", "?", "December", "?", "1969", "?")
    ]
