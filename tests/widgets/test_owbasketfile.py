"""Tests of the Basket File widget."""

import ast
import shutil
import tempfile
from pathlib import Path
from unittest.mock import patch

from AnyQt.QtCore import Qt
from Orange.widgets.tests.base import WidgetTest

from orangecontrib.patterns.widgets.base.recent_files import DATASETS_DIRECTORY
from orangecontrib.patterns.widgets.owbasketfile import OWBasketFile
from scripts.make_shop import generate_rows

from ..io.support import INPUTS_DIRECTORY, get_baskets, to_delimited_text, to_xlsx_bytes


def select_option(form, option, value):
    """Activate `value` in the combo box of `option` in `form`, which must be visible."""
    combo = form.combo_boxes[option]
    assert not combo.isHidden()
    combo.activated.emit(combo.values.index(value))


class TestBasketFile(WidgetTest):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.widget = self.create_widget(OWBasketFile)

    def wait_for_data(self, widget=None):
        """Return the Data output of `widget` (default `self.widget`) once its job has ended."""
        widget = widget or self.widget
        self.wait_until_finished(widget, timeout=20_000)
        return self.get_output(widget.Outputs.data, widget)

    def write_and_open_file(self, content, name="data.csv"):
        """Write `content` to the temporary file `name`, open it, and return the Data output."""
        path = self.directory / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.widget.open_file(path)
        return self.wait_for_data()

    def test_opens_default_sample_and_shows_detected_options(self):
        table = self.wait_for_data()
        assert len(table) == 2000
        names = " ".join(meta.name for meta in table.domain.metas)
        assert names == "receipt date shop Weekday Weekend Month Year"
        assert dict(self.widget.layout_form.get_report_settings())["Items"] == "product (auto)"
        assert self.widget.preview_pane.headline.text().startswith("2,000 baskets")
        assert self.widget.preview_pane.preview.frequent_items.rows[0][2] == "milk"

    def test_default_sample_matches_generator_script(self):
        assert (DATASETS_DIRECTORY / "synthetic-shop.csv").read_text("utf-8") == to_delimited_text(
            generate_rows()
        )

    def test_opens_second_sample(self):
        self.widget.file_combo.activated.emit(1)
        assert self.wait_for_data().X.shape == (6, 7)

    def test_overrides_resolve_ambiguous_layout_and_are_saved(self):
        text = "who,what,how\nann,fig,raw\nann,oat,raw\nbob,fig,dry\nbob,yam,raw\n"
        assert self.write_and_open_file(text) is None
        assert self.widget.Error.invalid_input.is_shown()
        for option, value in ("layout", "long"), ("basket_column", "who"), ("item_column", "what"):
            select_option(self.widget.layout_form, option, value)
            table = self.wait_for_data()
        assert get_baskets(table) == [["fig", "oat"], ["fig", "yam"]]
        assert not self.widget.Error.active

        settings = ast.literal_eval(repr(self.widget.settingsHandler.pack_data(self.widget)))
        restored_widget = self.create_widget(OWBasketFile, stored_settings=settings)
        assert get_baskets(self.wait_for_data(restored_widget)) == get_baskets(table)

    def test_recent_entries_are_not_saved_as_defaults(self):
        self.write_and_open_file("order,item,what\n1,fig,a\n1,oat,b\n")
        select_option(self.widget.layout_form, "item_column", "what")
        self.wait_for_data()
        self.widget.saveSettings()
        assert OWBasketFile.settingsHandler.defaults.get("recent_entries") is None
        assert self.create_widget(OWBasketFile, reset_default_settings=False).recent_entries == [
            {"sample": "synthetic-shop.csv"}
        ]

    def test_stop_clears_output(self):
        self.widget.reload_button.click()
        self.widget.stop_button.click()
        assert self.wait_for_data() is None
        assert self.widget.preview_pane.headline.text().startswith("Stopped")

    def test_sheet_can_be_selected(self):
        assert get_baskets(
            self.write_and_open_file(to_xlsx_bytes([["a"]], [["b"]]), "book.xlsx")
        ) == [["a"]]
        select_option(self.widget.format_form, "sheet", "S1")
        assert get_baskets(self.wait_for_data()) == [["b"]]

    def test_reload_replaces_or_clears_output(self):
        self.write_and_open_file("fig,oat\n")
        (self.directory / "data.csv").write_text("yam\n")
        self.widget.reload_button.click()
        assert get_baskets(self.wait_for_data()) == [["yam"]]
        (self.directory / "data.csv").unlink()
        self.widget.reload_button.click()
        assert self.wait_for_data() is None
        assert "does not exist" in str(self.widget.Error.invalid_input)

    def test_copied_workflow_resolves_relative_path(self):
        (self.directory / "old").mkdir()
        self.write_and_open_file("fig,oat\n", "old/data.csv")
        self.widget.workflowEnvChanged("basedir", str(self.directory / "old"), None)
        settings = self.widget.settingsHandler.pack_data(self.widget)
        shutil.copytree(self.directory / "old", self.directory / "new")
        (self.directory / "new/data.csv").write_text("yam\n")
        environment = {"basedir": str(self.directory / "new")}
        with patch.object(OWBasketFile, "workflowEnv", return_value=environment):
            copied_widget = self.create_widget(OWBasketFile, stored_settings=settings)
            assert get_baskets(self.wait_for_data(copied_widget)) == [["yam"]]

    def test_skipped_lines_are_reported(self):
        self.widget.open_file(INPUTS_DIRECTORY / "long-missing-key.csv")
        self.wait_for_data()
        assert "1 line left out: no “order”" in str(self.widget.Warning.skipped_lines)
        assert self.widget.preview_pane.preview.skipped_rows.rows[0] == (4, "no “order”", ",kale")

    def test_item_labels_are_html_escaped(self):
        self.write_and_open_file("<b>x</b>,fig\n")
        model = self.widget.preview_pane.baskets_view.model()
        assert "&lt;b&gt;" in model.index(0, 0).data(Qt.ToolTipRole)
        self.widget.create_report_html()
        assert "&lt;b&gt;x" in self.widget.report_html
        assert "<b>x" not in self.widget.report_html
