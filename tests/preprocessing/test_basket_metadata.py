"""Basket metadata from the long format: constant columns, revenue and date parts."""

import pandas as pd
import pytest

from orangecontrib.patterns.preprocessing import as_table, ensure_basket_rows
from orangecontrib.patterns.preprocessing.basket_table import find_revenue_variable

from ..io.support import (
    PURCHASES,
    RANDOM_BASKETS,
    SALES_CSV,
    get_baskets,
    get_column_texts,
    read_content,
    read_lines,
)


def test_constant_columns_become_metas(tmp_path):
    text = (
        "receipt;date;shop;total;product;price\n"
        "007;31.01.2024;North;3,5;fig;1\n007;;North;3,5;oat;2\n"
        "7;01.02.2024;North;4;product;4\n"
    )
    table = read_content(tmp_path, text.replace(";product;4", ";shop;4")).table
    assert [variable.name for variable in table.domain.metas[:5]] == [
        "receipt",
        "date",
        "shop (2)",
        "total",
        "Revenue",
    ]
    assert [[str(row[variable]) for variable in table.domain.metas[:3]] for row in table] == [
        ["007", "2024-01-31", "North"],
        ["7", "2024-02-01", "North"],
    ]
    assert table.get_column("total").tolist() == [3.5, 4]


def test_column_varying_across_nonadjacent_lines_is_not_meta(tmp_path):
    result = read_content(tmp_path, "order,shop,item\n1,N,fig\n2,S,fig\n1,S,oat\n")
    assert [variable.name for variable in result.table.domain.metas] == ["order"]
    assert "choose both as the basket" in result.notes[-1]


def test_file_and_table_give_same_baskets_dates_and_revenue(tmp_path):
    sales_table = read_content(tmp_path, SALES_CSV).table
    for table in (sales_table, ensure_basket_rows(as_table(pd.read_csv(tmp_path / "data.csv")))[0]):
        assert get_baskets(table) == [["fig, dried", "oat"], ["=sea salt", "oat"], ["=sea salt"]]
        assert get_column_texts(table, "date")[0].startswith("2024-03-01 09:59")
        assert table.get_column(find_revenue_variable(table)).tolist() == [7, 15.25, 0.5]
        parts = [
            get_column_texts(table, name)
            for name in ("Weekday", "Weekend", "Hour", "Month", "Year")
        ]
        assert list(zip(*parts, strict=True)) == [
            ("Friday", "no", "9", "March", "2024"),
            ("Saturday", "yes", "17", "March", "2024"),
            ("Monday", "no", "8", "December", "2025"),
        ]


def test_zero_price_item_is_present(tmp_path):
    table = read_content(tmp_path, "order,item,price\n1,bag,0\n1,Fig,2\n2,fig,?\n2,fig,0\n").table
    assert list(map(len, get_baskets(table))) == [2, 1]


@pytest.mark.parametrize(
    ("names", "first_cells", "second_cells", "revenue"),
    [
        ("qty;unit price", "2;1.234,50 €", "1;0,5", [2469.5]),
        ("qty;price", "2;$1,234.50", ";1", [2470]),
        ("qty;price;line total", "2;3;5", "1;1;1", [6]),
        ("amount;price", "2;1.5", "1;4", [7]),
        ("qty;amount", "2;12.5", "1;4", [16.5]),
        ("qty;total", "2;9", "1;9", None),
    ],
)
def test_revenue_is_computed_from_amount_or_price(
    tmp_path, names, first_cells, second_cells, revenue
):
    table = read_content(
        tmp_path, f"order;item;{names}\n7;a;{first_cells}\n7;b;{second_cells}\n"
    ).table
    column = find_revenue_variable(table)
    assert (column and table.get_column(column).tolist()) == revenue


@pytest.mark.parametrize(
    ("names", "purchase_cells", "return_cells"),
    [
        ("Qty;Price", "2;1.25", "(1);1.25"),
        ("Quantity Ordered;Price Each", "2;1.25", "1-;1.25"),
        ("Menge;Einzelpreis", "2,000;1,25 €", "-1,000;1,25 €"),
        ("Till;Price", "A;$2.50", "A;($2.50)"),
    ],
)
def test_returns_are_excluded_from_baskets_and_revenue(
    tmp_path, names, purchase_cells, return_cells
):
    lines = [f"{n};{item};{purchase_cells}" for n, item in PURCHASES]
    table = read_lines(tmp_path, f"Receipt;Product;{names}", *lines, f"60;jam;{return_cells}")
    assert get_baskets(table) == RANDOM_BASKETS
    assert table.get_column("Revenue").sum() == 2.5 * len(PURCHASES)
