"""Layout detection gives the same result for files, data frames and tables."""

import io
import random

import pandas as pd
import pytest
from Orange.data import Table

from orangecontrib.patterns import DataError
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.preprocessing import (
    as_table,
    ensure_basket_rows,
)
from orangecontrib.patterns.preprocessing.conversion import BasketConverter, ConversionOptions

from ..io.support import (
    EXPECTED_BY_FILE,
    INPUTS_DIRECTORY,
    PRODUCTS,
    PURCHASES,
    RANDOM_BASKETS,
    ROWS_BY_LAYOUT,
    get_baskets,
    read_content,
    read_lines,
    to_delimited_text,
)
from .support import convert_to_baskets


def get_mined_baskets(data):
    """Return the sorted item labels of each row that a miner extracts from `data`."""
    dataset = Dataset.from_data(data)
    return [sorted(dataset.vocabulary.get_labels(row)) for row in dataset.matrix.tolil().rows]


def read_as_file_and_data_frame(directory, *lines):
    """Return two basket tables for `lines`: from the file reader, and from a data frame."""
    file_table = read_lines(directory, *lines)
    frame = pd.read_csv(directory / "data.csv")
    return file_table, ensure_basket_rows(as_table(frame))[0]


def generate_long_format_text(names, shuffle=False):
    """Return CSV text with 30 orders of 3 products, under the space-separated column `names`."""
    rng, products = random.Random(0), ["fig", "oat", "kale", "yam", "rye", "cod", "pea", "nut"]
    lines = [
        [n, product, len(product) + 0.5]
        for n in range(1, 31)
        for product in rng.sample(products, 3)
    ]
    return to_delimited_text([names.split(), *(rng.sample(lines, 90) if shuffle else lines)])


# pandas requires a header, and no line with more cells than the header.
HEADERLESS_FILES = "padded-no-header ragged-short-first fenced numbers-longest-last one-heading"
# pandas keeps the dashes as a data row; the form answers are an attribute table.
UNSUPPORTED_FILES = "dashes-row form-answers"
TEXT_BY_CASE = {
    path.name: path.read_text("utf-8-sig")
    for path in sorted(INPUTS_DIRECTORY.rglob("*.[ct]sv"))
    if path.stem not in f"{HEADERLESS_FILES} {UNSUPPORTED_FILES}".split()
}
TEXT_BY_CASE |= {
    layout: to_delimited_text(ROWS_BY_LAYOUT[layout])
    for layout in ROWS_BY_LAYOUT.keys() - {"ragged", "padded", "quoted lines"}
}
TEXT_BY_CASE |= {
    header: generate_long_format_text(header)
    for header in ("nr thing price", "order thing x", "nr product x", "a b c")
}
TEXT_BY_CASE["missing-values"] = "fig,oat\ny,n\n?,y\nn,\ny,y\n"


@pytest.mark.parametrize("name", sorted(TEXT_BY_CASE))
def test_reader_converter_and_dataset_return_equal_baskets(tmp_path, name):
    result = read_content(tmp_path, TEXT_BY_CASE[name])
    expected, header = get_baskets(result.table), TEXT_BY_CASE[name].partition("\n")[0]
    separator = max(",;\t", key=header.count)
    dtype = str if name == "numeric-codes.csv" else None  # otherwise pandas parses 007 as 7
    table = as_table(pd.read_csv(io.StringIO(TEXT_BY_CASE[name]), sep=separator, dtype=dtype))
    assert get_baskets(convert_to_baskets(table)) == get_mined_baskets(table) == expected
    assert expected == EXPECTED_BY_FILE.get(name, expected)
    assert " " not in name or len(expected) in (5, 30)


def test_ambiguous_long_format_is_reported_for_every_input_type(tmp_path):
    text = generate_long_format_text("nr thing price", shuffle=True)
    expected_hint = "a row is one “thing” of a “nr”"
    with pytest.raises(DataError, match=expected_hint):
        read_content(tmp_path, text)
    table = Table(str(tmp_path / "data.csv"))
    assert (
        expected_hint
        in BasketConverter(ConversionOptions()).convert_table(table, Monitor()).layout_hint
    )
    assert expected_hint in " ".join(Dataset.from_data(table).notes)
    assert len(read_content(tmp_path, text, layout="long").table) == 30
    assert get_baskets(read_content(tmp_path, text, layout="columns").table) == get_mined_baskets(
        table
    )


def test_repeated_measures_are_not_long_format():
    rows = [
        (subject, condition, subject + len(condition) / 7)
        for subject in range(1, 21)
        for condition in ("rest", "walk", "sprint")
    ]
    assert (
        len(get_mined_baskets(pd.DataFrame(rows, columns=["subject", "condition", "pulse"]))) == 60
    )


def test_table_sorted_by_numeric_column_is_not_long_format():
    rows = sorted((n % 20, f"town {chr(97 + n * 7 % 26)}", n / 7) for n in range(60))
    assert len(get_mined_baskets(pd.DataFrame(rows, columns=["grade", "city", "income"]))) == 60


@pytest.mark.parametrize(
    ("names", "line", "basket_count"),
    [
        ("ticket,sort,thing", "{order},{product[0]}s,{product}", 30),
        ("nr,code,name", "{order},A{code},{product}", 30),
        ("t_dat,customer,article", "2024-01-{order:02},{customer},{product}", 30),
        ("user,timestamp,item", "{customer},{timestamp},{product}", 4),
    ],
)
def test_key_and_item_columns_are_detected_from_values(tmp_path, names, line, basket_count):
    products = ["fig", "flax", "oat", "okra", "yam", "yuzu", "kale", "kiwi", "rye", "rum", "pea"]
    lines = [
        line.format(
            order=n // 3 + 1,
            customer=n // 3 % 4,
            timestamp=10**9 + n * 10**5,
            code=n % 11,
            product=products[n % 11],
        )
        for n in range(90)
    ]
    table = read_content(tmp_path, "\n".join([names, *lines, ""])).table
    assert table.X.shape == (basket_count, 11) and "fig" in table.domain
    assert get_mined_baskets(pd.read_csv(tmp_path / "data.csv")) == get_baskets(table)


def test_partly_boolean_or_incomplete_tables_require_explicit_layout(tmp_path):
    answers = "a,b,c\n" + "yes,no,none\nno,yes,yes\nyes,none,no\nno,no,yes\n" * 9
    missing_values = "age,job,town\n" + "31,cook,?\n?,smith,Elm\n45,?,Oak\n52,cook,Elm\n" * 3
    for text in (answers, missing_values):
        with pytest.raises(DataError, match="look like a table"):
            read_content(tmp_path, text)
    assert (
        get_baskets(read_content(tmp_path, missing_values.replace(",", "\t"), "a.tab").table)[0][2]
        == "town=missing"
    )


@pytest.mark.parametrize(
    "format_key",
    [
        lambda n: f"2024-03-{1 + n // 10:02} 09:{n:02},North,{n % 10}",
        lambda n: f"2024-03-01 09:{n:02},Shop {n // 20},{n % 20}",
        lambda n: f"2024-03-{1 + n // 20:02} 09:{n:02},Shop {n // 10 % 2},{n % 10}",
    ],
)
def test_reused_receipt_numbers_get_composite_key(tmp_path, format_key):
    lines = [f"{format_key(n)},{item}" for n, item in PURCHASES]
    for table in read_as_file_and_data_frame(tmp_path, "Date,Store,Receipt,Product", *lines):
        assert get_baskets(table) == RANDOM_BASKETS


@pytest.mark.parametrize("seed", [None, 0])
def test_order_from_several_shops_is_one_basket(tmp_path, seed):
    lines = [f"{n},Shop {PRODUCTS.index(item) % 3},{item}" for n, item in PURCHASES]
    if seed is not None:
        random.Random(seed).shuffle(lines)
    assert sorted(get_baskets(read_lines(tmp_path, "Order,Shop,Product", *lines))) == sorted(
        RANDOM_BASKETS
    )
