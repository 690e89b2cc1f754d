"""`BasketReader` returns the expected baskets, or raises an error that names the cause."""

import csv
import gzip
import io
import json
import random
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orangecontrib.patterns import DataError, read_baskets
from orangecontrib.patterns.core.monitor import Monitor, OperationCancelled
from orangecontrib.patterns.io.options import LAYOUT_LABELS, ReadOptions
from orangecontrib.patterns.io.reader import BasketReader

from ..conftest import EXAMPLE_FACTOR
from ..support import require_shared_file
from .support import (
    BASKETS,
    EXPECTED_BY_FILE,
    INPUTS_DIRECTORY,
    ROWS_BY_LAYOUT,
    get_baskets,
    read_content,
    to_delimited_text,
    to_xlsx_bytes,
)


@pytest.mark.filterwarnings("ignore:1 line left out")
@pytest.mark.parametrize("name", EXPECTED_BY_FILE)
def test_input_files_match_expected_baskets(name):
    assert get_baskets(read_baskets(INPUTS_DIRECTORY / name)) == EXPECTED_BY_FILE[name]


def test_skipped_data_lines_emit_warning():
    with pytest.warns(UserWarning) as records:
        read_baskets(INPUTS_DIRECTORY / "long-missing-key.csv")
    assert "1 line left out: no “order”." in [str(warning.message) for warning in records]


EXPECTED_BY_REGRESSION_FILE = json.loads(
    (INPUTS_DIRECTORY / "reported/expected.json").read_text(encoding="utf-8")
)
ERROR_BY_REGRESSION_FILE = {
    "form-answers.csv": "which column",
    "stars.txt": "“::”.*Choose the layout",
    "two-item-columns.csv": "item_column takes the name of one column",
}


def read_regression_file(directory, name, **options):
    return read_content(
        directory, (INPUTS_DIRECTORY / "reported" / name).read_bytes(), name, **options
    )


@pytest.mark.parametrize(
    "name", [name for name, case in EXPECTED_BY_REGRESSION_FILE.items() if "baskets" in case]
)
def test_regression_files_match_expected_baskets(tmp_path, name):
    options = {"layout": "list", "item_column": "3. What do you usually buy?"}
    result = read_regression_file(
        tmp_path, name, **(options if name in ERROR_BY_REGRESSION_FILE else {})
    )
    assert get_baskets(result.table) == EXPECTED_BY_REGRESSION_FILE[name]["baskets"]


@pytest.mark.parametrize("name", ERROR_BY_REGRESSION_FILE)
def test_ambiguous_regression_files_raise_error(tmp_path, name):
    with pytest.raises(DataError, match=ERROR_BY_REGRESSION_FILE[name]):
        read_regression_file(tmp_path, name, **EXPECTED_BY_REGRESSION_FILE[name].get("options", {}))


def test_leading_counts_are_metadata_and_numeric_items_are_kept(tmp_path):
    result = read_regression_file(tmp_path, "sid-eid-size.txt")
    assert get_baskets(result.table)[:2] == [["fig", "oat"], ["kale"]]
    assert "leading numbers are not items" in result.notes[0]
    assert get_baskets(read_regression_file(tmp_path, "listens.csv").table)[0] == ["51", "64", "77"]
    options = {"basket_column": "Column 1", "item_column": "Column 2", "separator": "::"}
    assert len(read_regression_file(tmp_path, "stars.txt", **options).table) == 3


SERIALIZERS = {
    "plain": to_delimited_text,
    "semicolons": lambda rows: to_delimited_text(rows, ";"),
    "tabs": lambda rows: to_delimited_text(rows, "\t"),
    "pipes": lambda rows: to_delimited_text(rows, "|"),
    "sep directive": lambda rows: "sep=;\n" + to_delimited_text(rows, ";"),
    "crlf": lambda rows: to_delimited_text(rows, end="\r\n"),
    "cr": lambda rows: to_delimited_text(rows, end="\r"),
    "no last line end": lambda rows: to_delimited_text(rows)[:-1],
    "all quoted": lambda rows: to_delimited_text(rows, quoting=csv.QUOTE_ALL),
    "bom": lambda rows: to_delimited_text(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: to_delimited_text(rows, "\t").encode("utf-16"),
    "cp1252": lambda rows: to_delimited_text(rows).encode("cp1252"),
    "spaces": lambda rows: to_delimited_text([[f" {cell}  " for cell in row] for row in rows]),
    "title": lambda rows: to_delimited_text([["Corner shop"], [], *rows]),
    "adjacent title": lambda rows: "Sales report, March 2024\n" + to_delimited_text(rows, ";"),
    "comments": lambda rows: "# Source: till 4\n# Checked: yes\n" + to_delimited_text(rows),
    "blank rows": lambda rows: "\n" + to_delimited_text(rows, end="\n\n") + "  \n",
    "gzip": lambda rows: gzip.compress(to_delimited_text(rows).encode()),
    "xlsx": to_xlsx_bytes,
    "xlsx with a cover": lambda rows: to_xlsx_bytes([["Notes"]], [["Corner shop"], [], *rows]),
    "xlsx indented": lambda rows: to_xlsx_bytes([[], *([None, *row] for row in rows)]),
}


@pytest.mark.parametrize("serializer", SERIALIZERS)
@pytest.mark.parametrize("layout", ROWS_BY_LAYOUT)
def test_every_layout_is_read_in_every_serialization(tmp_path, layout, serializer):
    result = read_content(tmp_path, SERIALIZERS[serializer](ROWS_BY_LAYOUT[layout]))
    assert get_baskets(result.table) == BASKETS
    assert not result.warnings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,fig\n1,oat\n2,fig\n", "fig oat|fig"),
        ("zakupka,tovar\n1,fig\n1,oat\n2,fig\n", "fig oat|fig"),
        ("order,product\n1,fig\n,oat\n2,fig\n,yam\n", "fig oat|fig yam"),
        ("order,product,qty\n1,fig,1\n1,oat,0\n2,fig,-1\n2,yam,\n", "fig|yam"),
        ("order,product\n1,fig\norder,product\n1,oat\nTotal,2\n", "fig oat"),
        ("order,product\n1,NA\n1,null\nNULL,fig\n", "NA null"),
        ('order,product\n1,"a,b"\n1,"a,c"\n2,"a,b"\n', "a,b a,c|a,b"),
        ('"order,product"\n"1,fig"\n"1,oat"\n', "fig oat"),
        ("order product\n1 fig\n1  oat\n2 fig \n", "fig oat|fig"),
        ("Member_number,Date,itemDescription\n1,d1,fig\n1,d2,oat\n1,d1,yam\n", "fig yam|oat"),
        ("InvoiceNo,StockCode,Description\n1,85,fig\n1,86,oat\n", "fig oat"),
        ("id,items\n1,fig,oat\n2,yam\n", "fig oat|yam"),
        ("id,items\n1,\"['a,b', 'c']\"\n2,[]\n3,['c']\n", "a,b c||c"),
        ("id,items\n1,fig;oat\n2,yam;fig\n", "fig oat|fig yam"),
        ("id,items\n1,fig oat\n2,oat\n3,oat fig\n", "fig oat|oat|fig oat"),
        ('Products\n"fig,oat"\nyam\n', "fig oat|yam"),
        ("['fig', 'oat']\n['yam']\n", "fig oat|yam"),
        ("T1,fig,oat\nT2,fig\nT3,yam,oat\n", "fig oat|fig|oat yam"),
        (",0,1\n0,fig,oat\n1,yam,\n", "fig oat|yam"),
        ("Item(s),Item 1,Item 2\n2,fig,oat\n1,yam,\n", "fig oat|yam"),
        ("V1,V2,V3\nfig,NA,NA\nfig,oat,yam\n", "fig|fig oat yam"),
        (",fig,oat\n0,1,0\n1,0,1\n2,1,1\n", "fig|oat|fig oat"),
        ('"fig","oat"\n"1",1,0\n"2",0,1\n', "fig|oat"),
        ("101,102\n1,0\n0,1\n1,1\n", "101|102|101 102"),
        ("a,b,c\n1,0,0\n0,1,1\n", "a|b c"),
        ("fig,oat\nx,\n,\n,x\n", "fig||oat"),
        ("fig,oat\n1,?\n?,?\n", "fig|"),
        ("order,age,fig,oat\n1,34,1,0\n2,51,0,3\n", "fig|oat"),
        ("order_id,product A,product B\n1,1,0\n2,1,1\n", "product A|product A product B"),
        ("1,2,3\n1,3,4\n2,3,5\n2,4,5\n", "1 2 3|1 3 4|2 3 5|2 4 5"),
        ("1,2,3\n2,4\n0,1\n", "1 2 3|2 4|0 1"),
        ("11,12,13\n14,15,11\n12,13,16\n", "11 12 13|11 14 15|12 13 16"),
        ("a,b,t\nx,y\nf,n,t\n", "a b t|x y|f n t"),
        ("fig oat\nyam\n\nfig yam\n", "fig oat|yam|fig yam"),
        ("fig\n\noat,yam\nyam\n", "fig|oat yam|yam"),
        ("Milk,fig\nmilk\nmilk,a,A\n", "fig milk|milk|A a milk"),
        ('12" pizza,fig\nfig\n', '12" pizza fig|fig'),
        ("sea\xa0salt,cre\u0300me\nsea salt,crème,fig\n", "crème sea salt|crème fig sea salt"),
    ],
)
def test_layout_is_detected_from_short_text(tmp_path, text, expected):
    assert "|".join(map(" ".join, get_baskets(read_content(tmp_path, text).table))) == expected


@given(
    st.lists(st.lists(st.text("ab,;\"' =|", min_size=1).map("<{}>".format), min_size=1), min_size=1)
)
def test_labels_with_separators_and_quotes_round_trip(tmp_path, rows):
    lines = [["order", "product"], *([n, item] for n, row in enumerate(rows) for item in row)]
    table = read_content(tmp_path, to_delimited_text(lines), layout="long").table
    assert get_baskets(table) == [sorted({" ".join(item.split()) for item in row}) for row in rows]


def test_shuffled_long_format_keeps_commas_in_labels(tmp_path):
    rng = random.Random(0)
    names = [
        f"{product}, {kind}" for product in ["bread", "rice", "wine"] for kind in ("white", "dark")
    ]
    lines = [[order, name] for order in range(4000) for name in rng.sample(names, 2)]
    rng.shuffle(lines)
    table = read_content(tmp_path, to_delimited_text([["order", "product"], *lines])).table
    assert table.X.shape == (4000, 6)


def test_skipped_lines_are_listed_with_reasons(tmp_path):
    text = 'Shop\n\norder,product,note\n1,fig,"two\nlines"\n\n,oat,\n2,salt,sea,x\n2,yam,\n3,ka'
    result = read_content(tmp_path, text)
    assert get_baskets(result.table) == [["fig"], ["yam"]]
    assert [(line, reason[:10], start) for line, reason, start in result.skipped_lines] == [
        (1, "above the ", "Shop"),
        (2, "blank", ""),
        (6, "blank", ""),
        (7, "no “order”", ",oat,"),
        (8, "more cells", "2,salt,sea,x"),
        (10, "it is cut ", "3,ka"),
    ]
    assert len(result.warnings) == 3


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a,b,c\nx,p,u\nx,q,v\n", {"basket_column": "a", "item_column": "c"}, "u v"),
        ("order,shop,item\n1,N,a\n1,S,b\n", {"basket_column": ["order", "shop"]}, "a|b"),
        ("order,item\n1,a\n", {"layout": "lines", "header": False}, "item order|1 a"),
        ("p,q\na,b\n", {"header": True}, "a b"),
        ("a,b\nc,d\n", {"skip_lines": 1}, "c d"),
        ("a,b:c\n", {"separator": ":"}, "a,b c"),
        ("order,item,qty\n1,a,0\n", {"quantity_column": ""}, "a"),
        ("k,v\n1,a/b\n", {"layout": "list", "list_separator": "/"}, "a b"),
        ("1 2\n\n3\n", {"layout": "fimi"}, "1 2||3"),
        ("Milk,milk\n", {"merge_case": False}, "Milk milk"),
        ("čaj\n".encode("cp1250"), {"encoding": "cp1250"}, "čaj"),
        (to_xlsx_bytes([["a"]], [["b", "c"]]), {"sheet": "S1"}, "b c"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_explicit_options_override_detection(tmp_path, text, options, expected):
    assert (
        "|".join(map(" ".join, get_baskets(read_content(tmp_path, text, **options).table)))
        == expected
    )


@pytest.mark.parametrize(
    ("name", "shape"), [("groceries.csv", (9835, 169)), ("dna.dat.gz", (4590, 391))]
)
def test_public_datasets_have_expected_shape(name, shape):
    assert read_baskets(require_shared_file(f"data/{name}")).X.shape == shape


def test_online_retail_is_read_with_skipped_line_warning():
    with pytest.warns(UserWarning, match="left out"):
        table = read_baskets(require_shared_file("data/online-retail.csv.gz"))
    assert len(table) == 25_900 - 5_770 and table.X.getnnz(axis=1).min() == 1
    assert "LUNCH BAG BLACK SKULL." in table.domain and table.domain["InvoiceDate"].is_time


def create_zip_archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("data.csv", "fig,oat\n")
    return content.getvalue()


ERROR_CASES = {
    "empty": (b"", {}, "is empty"),
    "blank": ("\n ,\n", {}, "is empty"),
    "header": ("order,product\n", {}, "only a header"),
    "only ids": ("order\n1\n1\n2\n", {}, "no items"),
    "binary": (bytes(range(256)) * 4, {}, "binary"),
    "truncated gzip": (gzip.compress(b"fig,oat\n" * 99)[:-9], {}, "truncated"),
    "truncated workbook": (to_xlsx_bytes([["fig"]])[:900], {}, "truncated"),
    "zip": (create_zip_archive(), {}, "archive"),
    "open quote": ('fig,oat\nfig,"oa', {}, "line 2 is never closed"),
    "late quote": ("order,item\n" + "1,a\n" * 4000 + '2,"b\n', {}, "line 4,002 is never closed"),
    "invalid token": ("fig,oat\n1,0\n0,1\n1,1\nmaybe,0\n", {}, "Line 5 has “maybe” under “fig”"),
    "pairs": ("ann,fig\nann,oat\nbob,fig\nbob,yam\nann,yam\n", {}, "[Cc]hoose th"),
    "numeric pairs": ("1,10\n1,11\n2,10\n2,12\n", {}, "Choose the layout"),
    "attribute table": ("size,colour\n1.5,red\n2.5,red\n3.1,blue\n0.2,red\n", {}, "File widget"),
    "column": ("order,item\n1,a\n", {"item_column": "thing"}, "no column “thing”.*“item”"),
    "same column": ("a,b\n1,x\n", {"basket_column": "a", "item_column": "a"}, "both"),
    "ambiguous columns": ("a,b,c\nx,y,z\n", {"layout": "long"}, "which column"),
    "layout": ("a\n", {"layout": "tall"}, "no layout"),
    "sheet": (to_xlsx_bytes([["fig"]]), {"sheet": "May"}, "no sheet “May”.*“S0”"),
    "encoding": (b"th\xe9,fig\n", {"encoding": "utf-8"}, "not utf-8"),
}


@pytest.mark.parametrize("case", ERROR_CASES)
def test_error_message_names_cause(tmp_path, case):
    content, options, message = ERROR_CASES[case]
    with pytest.raises(DataError, match=message):
        read_content(tmp_path, content, **options)


def test_stop_request_cancels_reading():
    with pytest.raises(OperationCancelled):
        BasketReader(INPUTS_DIRECTORY / "zero-one.csv", ReadOptions()).read(
            Monitor(should_stop=lambda: True)
        )


TEXT_FRAGMENTS = [
    "order",
    "item",
    "items",
    "id",
    "1",
    "0",
    "x",
    "fig",
    "?",
    '"',
    "[",
    "]",
    " ",
    ";",
    "\t",
]


@settings(max_examples=300 * EXAMPLE_FACTOR)
@given(
    st.lists(st.sampled_from(TEXT_FRAGMENTS + [",", "\n"] * 5), max_size=30).map("".join),
    st.sampled_from([None, None, *LAYOUT_LABELS]),
    st.sampled_from([None, None, True, False]),
    st.sampled_from(["a.csv", "a.dat", "a.basket"]),
)
def test_arbitrary_text_returns_baskets_or_raises_data_error(tmp_path, text, layout, header, name):
    try:
        assert read_content(tmp_path, text, name, layout=layout, header=header).table.X.nnz > 0
    except DataError as error:
        assert str(error).endswith(".")
