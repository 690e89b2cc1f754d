"""Test data and helper functions for tests that read files."""

import csv
import io
import json
import random
from pathlib import Path

import openpyxl

from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.io.options import ReadOptions
from orangecontrib.patterns.io.reader import BasketReader

INPUTS_DIRECTORY = Path(__file__).parents[1] / "inputs"
EXPECTED_BY_FILE = json.loads((INPUTS_DIRECTORY / "expected.json").read_text(encoding="utf-8"))


def get_baskets(table):
    """Return the sorted item labels of each row of the sparse `table`."""
    names = [variable.name for variable in table.domain.attributes]
    return [sorted(names[item] for item in row) for row in table.X.tolil().rows]


def read_content(directory, content, name="data.csv", **options):
    """Write `content` to the file `name` in `directory`, and return its `ReadResult`."""
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return BasketReader(path, ReadOptions(**options)).read(Monitor())


def read_lines(directory, *lines, name="data.csv"):
    """Write `lines` to the file `name` in `directory`, and return its basket table."""
    return read_content(directory, "\n".join(lines) + "\n", name).table


def get_column_texts(table, name):
    return [str(row[name]) for row in table]


def to_delimited_text(rows, separator=",", end="\n", **dialect):
    """Return `rows` as CSV text with `separator` and the line terminator `end`."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end, **dialect).writerows(rows)
    return text.getvalue()


def to_xlsx_bytes(*sheets):
    """Return an .xlsx file with the rows of each of `sheets`, named S0, S1 and so on."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for number, rows in enumerate(sheets):
        sheet = workbook.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


BASKETS = [
    ["crème fraîche", "whole milk"],
    ["007", "crème fraîche", "thé", "whole milk"],
    ["7"],
    ["007", "7", "thé"],
    ["thé", "whole milk"],
]
ITEMS = sorted({item for basket in BASKETS for item in basket})[::-1]


def create_wide_rows(present_token, absent_token):
    """Return `BASKETS` in the wide layout, with a header row."""
    return [
        ITEMS,
        *(
            [present_token if item in basket else absent_token for item in ITEMS]
            for basket in BASKETS
        ),
    ]


ROWS_BY_LAYOUT = {
    "ragged": BASKETS,
    "padded": [basket + [""] * (4 - len(basket)) for basket in BASKETS],
    "numbered header": [["Item 1", "Item 2", "Item 3", "Item 4"], *BASKETS],
    "with ids": [["id", "item1", "item2", "item3", "item4"]]
    + [[f"T{n}", *basket] for n, basket in enumerate(BASKETS)],
    "long": [["Date", "Order ID", "Product", "Price"]]
    + [
        ["2024-03-01", str(n), item, f"{len(item)},50"]
        for n, basket in enumerate(BASKETS)
        for item in basket
    ],
    "zero-one": create_wide_rows("1", "0"),
    "true-false": create_wide_rows("TRUE", "false"),
    "yes-no": create_wide_rows("Yes", "NO"),
    "t-?": create_wide_rows("t", "?"),
    "quantities": create_wide_rows("2,5", "0"),
    "x-blank": [
        ["receipt", *ITEMS],
        *([f"r{n}", *row] for n, row in enumerate(create_wide_rows("X", "")[1:])),
    ],
    "list": [
        ["receipt", "items"],
        *([f"r{n}", ", ".join(basket)] for n, basket in enumerate(BASKETS)),
    ],
    "quoted lines": [[",".join(basket)] for basket in BASKETS],
}

PRODUCTS = ["apples", "butter", "coffee", "eggs", "jam", "rye bread", "soap", "tea"]
_rng = random.Random(0)
RANDOM_BASKETS = [sorted(_rng.sample(PRODUCTS, _rng.randint(1, 4))) for _ in range(60)]
PURCHASES = [(number, item) for number, basket in enumerate(RANDOM_BASKETS) for item in basket]
WIDE_LINES = [
    f"{n}," + ",".join(str(int(product in basket)) for product in PRODUCTS)
    for n, basket in enumerate(RANDOM_BASKETS)
]
WIDE_HEADER = ",".join(["id", *PRODUCTS])

SALES_CSV = """invoice,date,product,quantity,price,shop
1,2024-03-01 09:59,"fig, dried",2,1.50,North
1,2024-03-01 10:00,oat,1,4,North
C2,2024-03-01 11:00,oat,-1,4,North
3,2024-03-02 17:30,Oat,3,4,South
3,2024-03-02 17:30,oat,1,3,South
3,2024-03-02 17:30,=sea  salt,1,0.25,South
4,2025-12-29 08:00,=sea salt,2,0.25,North
"""
