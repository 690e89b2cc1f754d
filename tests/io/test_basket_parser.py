"""Parsing of the lines, FIMI and wide layouts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.patterns import MTV
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.io import basket_parser, delimited
from orangecontrib.patterns.significance.randomization import shuffle_to_basket_table

from .support import (
    BASKETS,
    PRODUCTS,
    RANDOM_BASKETS,
    ROWS_BY_LAYOUT,
    get_baskets,
    read_content,
    read_lines,
    to_delimited_text,
)


@given(st.lists(st.lists(st.sampled_from(["0", "7", "10", "007", "9" * 20]), max_size=4)))
def test_fimi_preserves_empty_lines_and_token_text(tmp_path, rows):
    # The last line is the longest: in lines of equal length, a repeated trailing 0 is padding.
    rows = [*rows, list("12345")]
    table = read_content(tmp_path, "".join(" ".join(row) + "\n" for row in rows), "data.dat").table
    assert get_baskets(table) == [sorted(set(row)) for row in rows]


def test_repeated_trailing_zero_is_padding_in_lines_of_equal_length(tmp_path):
    table = read_content(tmp_path, "0 0\n007 0\n1 2\n", "data.dat").table
    assert get_baskets(table) == [[], ["007"], ["1", "2"]]


@pytest.mark.parametrize("layout", ["ragged", "with ids", "long", "x-blank", "list"])
def test_result_is_independent_of_block_size(tmp_path, monkeypatch, layout):
    original = read_content(tmp_path, to_delimited_text(ROWS_BY_LAYOUT[layout])).table
    monkeypatch.setattr(basket_parser, "_BLOCK_CELL_COUNT", 7)
    monkeypatch.setattr(delimited, "_CHUNK_CELL_COUNT", 7)
    chunked = read_content(tmp_path, to_delimited_text(ROWS_BY_LAYOUT[layout])).table
    assert get_baskets(chunked) == BASKETS
    assert chunked.metas.tolist() == original.metas.tolist()


def test_long_first_line_is_read(tmp_path):
    first_line = ",".join(f"i{n}" for n in range(10_000))
    assert read_content(tmp_path, first_line + "\n" + "i1,i2\ni3\n" * 50).table.X.shape == (
        101,
        10_000,
    )


def test_item_and_its_missing_value_form_no_pattern(tmp_path):
    cells = np.random.default_rng(0).choice(["yes", "no", ""], (1000, 6), p=[0.5, 0.3, 0.2])
    table = read_lines(tmp_path, ",".join(PRODUCTS[:6]), *map(",".join, cells))
    for data in (table, shuffle_to_basket_table(table)):
        summary = MTV()(data)
        assert len(summary.vocabulary.labels) == 12 and not summary.patterns


@pytest.mark.parametrize(
    ("zero_amount", "positive_amount"),
    [
        ("$0", "2"),
        ("$0.00", "$2.50"),
        ("0,00 €", "2,50 €"),
        ("0,00", "2,50"),
        ("EUR 0", "EUR 3"),
        ("R$ 0,00", "R$ 2,00"),
        (" $ -   ", " $1,200.00 "),
        ("", "£2"),
    ],
)
def test_wide_format_accepts_currency_amounts(tmp_path, zero_amount, positive_amount):
    cells = [
        [positive_amount if product in basket else zero_amount for product in PRODUCTS]
        for basket in RANDOM_BASKETS
    ]
    frame = pd.DataFrame(cells, columns=PRODUCTS)
    assert get_baskets(read_lines(tmp_path, frame.to_csv(index=False, sep=";"))) == RANDOM_BASKETS
    if zero_amount:
        assert sorted(Dataset.from_data(frame).vocabulary.labels) == PRODUCTS


def test_labels_with_currency_symbols_remain_items(tmp_path):
    table = read_lines(tmp_path, "$5 voucher,krill", "cadbury,$5,krill", "$5")
    assert get_baskets(table) == [["$5 voucher", "krill"], ["$5", "cadbury", "krill"], ["$5"]]
