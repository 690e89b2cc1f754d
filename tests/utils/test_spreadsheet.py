"""Atomic writing and formula escaping, through each function that writes a spreadsheet."""

import csv
import signal
from contextlib import contextmanager

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from Orange.widgets.data.owsave import OWSave
from Orange.widgets.tests.base import WidgetTest

from orangecontrib.patterns import DataError
from orangecontrib.patterns.preprocessing.adapters import as_table
from orangecontrib.patterns.preprocessing.basket_writers import WRITERS_BY_EXTENSION
from orangecontrib.patterns.utils.spreadsheet import escape_formulas, unescape_formula, write_csv
from orangecontrib.patterns.viewmodels.export import write_spreadsheet

resource = pytest.importorskip("resource")

TEXTS = [f"item {number}" for number in range(500)]


def save_baskets(texts, path):
    as_table([[text] for text in texts]).save(str(path))


def export_rows(texts, path):
    write_spreadsheet([["Pattern"], *([text] for text in texts)], path)


@contextmanager
def limit_file_size(byte_count):
    """Make a write beyond `byte_count` bytes of a file fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(
    ("write_file", "error_type"), [(save_baskets, OSError), (export_rows, DataError)]
)
def test_failed_write_keeps_previous_file(tmp_path, write_file, error_type, name):
    write_file(["fig"], path := tmp_path / name)
    previous_content = path.read_bytes()
    with pytest.raises(error_type, match=f"“{name}” could not be written"), limit_file_size(1000):
        write_file(TEXTS, path)
    assert path.read_bytes() == previous_content
    assert list(tmp_path.iterdir()) == [path]


class TestSaveData(WidgetTest):
    @pytest.fixture(autouse=True)
    def set_output_directory(self, tmp_path):
        self.output_directory = tmp_path

    def test_failed_write_is_displayed(self):
        for suffix, writer in WRITERS_BY_EXTENSION.items():
            widget = self.create_widget(OWSave)
            self.send_signal(
                widget.Inputs.data, as_table([[text] for text in TEXTS]), widget=widget
            )
            widget.filter = f"{writer.DESCRIPTION} (*{suffix})"
            widget.filename = str(self.output_directory / f"out{suffix}")
            with limit_file_size(1000):
                widget.save_file()
            assert "could not be written" in str(widget.Error.general_error)
        assert list(self.output_directory.iterdir()) == []


def test_replacement_keeps_permissions_and_symbolic_link(tmp_path):
    (target := tmp_path / "target.csv").write_text("previous")
    target.chmod(0o640)
    (link := tmp_path / "link.csv").symlink_to(target)
    write_csv([["fig"]], link)
    assert link.is_symlink() and target.read_text("utf-8-sig") == "fig\n"
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("write_file", [save_baskets, export_rows])
def test_formulas_are_written_as_text(tmp_path, write_file):
    formulas = ["=1+1", "+1", "-1+1", "@SUM(A1)"]
    write_file(formulas, tmp_path / "out.csv")
    _, *rows = csv.reader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
    assert rows == [[f"'{formula}"] for formula in formulas]
    write_file(formulas, tmp_path / "out.xlsx")
    _, *cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in formulas]


@pytest.mark.parametrize("write_file", [save_baskets, export_rows])
def test_xlsx_cell_is_not_truncated(tmp_path, write_file):
    with pytest.raises((OSError, DataError), match="32,767 characters"):
        write_file(["x" * 40_000], tmp_path / "out.xlsx")


@given(st.text("'=+-@\"\t a", max_size=4))
def test_escaping_is_invertible(text):
    [escaped] = escape_formulas([text])
    assert unescape_formula(escaped) == text and not escaped.startswith(tuple('=+-@"\t'))
