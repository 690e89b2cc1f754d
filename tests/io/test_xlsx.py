"""Reading of .xlsx workbooks."""

import io
import zipfile

import openpyxl
import pytest
import xlsxwriter

from orangecontrib.patterns import DataError, read_baskets

from .support import get_baskets, read_content, to_xlsx_bytes


def test_numbers_use_cell_number_format(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["order", "sku"], [1, 7], [1, 7.0], [1, 1.5]):
        workbook.active.append(row)
    workbook.active["B2"].number_format = "000"
    workbook.save(tmp_path / "book.xlsx")
    assert get_baskets(read_baskets(tmp_path / "book.xlsx")) == [["007", "1.5", "7"]]


def test_error_cells_and_uncached_formulas_are_skipped(tmp_path):
    rows = [["order", "item"], [1, "fig_x000D_"], [1, "#N/A"], [1, "=B2"], [2, "oat"], [2, "fig"]]
    result = read_content(tmp_path, to_xlsx_bytes(rows))
    assert get_baskets(result.table) == [["fig"], ["fig", "oat"]]
    assert [(row, text) for row, _, text in result.skipped_lines] == [
        (3, "B3: #N/A"),
        (4, "B4: =B2"),
    ]
    assert "error" in result.warnings[0] and "no stored value" in result.warnings[1]


def test_formula_returns_cached_value(tmp_path):
    with xlsxwriter.Workbook(content := io.BytesIO()) as workbook:
        workbook.add_worksheet().write_formula(0, 0, '="fi"&"g"', value="fig")
    assert get_baskets(read_content(tmp_path, content.getvalue()).table) == [["fig"]]


@pytest.mark.parametrize(
    "corruption", [(b"</sheetData>", b"<"), (b"<v>7", b"<v>x"), (b'r="B2"', b'r="?"')]
)
@pytest.mark.parametrize("sheet_count", [1, 2])
def test_corrupt_sheet_raises_error(tmp_path, corruption, sheet_count):
    original = zipfile.ZipFile(
        io.BytesIO(to_xlsx_bytes(*[[["order", "item"], [7, "a"]]] * sheet_count))
    )
    with zipfile.ZipFile(content := io.BytesIO(), "w") as damaged:
        for name in original.namelist():
            damaged.writestr(name, original.read(name).replace(*corruption))
    with pytest.raises(DataError, match="damaged"):
        read_content(tmp_path, content.getvalue())


def test_styled_empty_cells_add_no_columns(tmp_path):
    workbook = openpyxl.Workbook()
    for row in range(1, 201):
        workbook.active.cell(row, 1, "fig")
        workbook.active.cell(row, 16_384).fill = openpyxl.styles.PatternFill("solid", "FFFF00")
    workbook.save(content := io.BytesIO())
    assert read_content(tmp_path, content.getvalue()).table.X.shape == (200, 1)
