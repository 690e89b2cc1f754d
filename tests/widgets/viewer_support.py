"""The base class of tests for the viewer widgets."""

import ast
from pathlib import Path
from tempfile import TemporaryDirectory

from AnyQt.QtCore import Qt
from AnyQt.QtGui import QImage
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication

from .support import BackgroundWidgetTest

EDGE_CASE_LABELS = ["<b>x</b>", "牛乳", "W" * 400]
"""Item labels with HTML markup, with non-Latin characters, and of extreme length."""


class ViewerTest(BackgroundWidgetTest):
    """A test case with methods that show a viewer, click in it, and read its outputs."""

    def open_viewer(self, widget_class, summary, settings=None):
        """Show a new `widget_class` with `settings` as `self.widget`, and send it `summary`."""
        self.widget = self.create_widget(widget_class, stored_settings=settings)
        self.widget.show()
        self.widget.resize(1280, 720)
        self.send_summary(summary)

    def reopen_viewer(self, summary):
        """Recreate the widget from its settings, serialised as literals, and send `summary`."""
        settings = self.widget.settingsHandler.pack_data(self.widget)
        self.open_viewer(type(self.widget), None, ast.literal_eval(repr(settings)))
        self.send_summary(summary)

    def send_summary(self, summary):
        self.send_signal(self.widget.Inputs.summary, summary)
        self.wait_until_idle()

    def wait_until_idle(self, widget=None):
        QApplication.processEvents()  # Deliver queued clicks.
        super().wait_until_idle(widget)
        QApplication.processEvents()  # Apply pending layout updates.

    def click_viewport(self, view, point, modifier=Qt.NoModifier):
        QTest.mouseClick(view.viewport(), Qt.LeftButton, modifier, point)
        self.wait_until_idle()

    def get_output_row_indices(self, signal, source):
        """Return the indices in the table `source` of the rows of the output `signal`."""
        table = self.wait_for_output(signal)
        return table and [source.ids.tolist().index(row_id) for row_id in table.ids]

    def get_report_html(self):
        self.widget.create_report_html()
        return self.widget.report_html

    def assert_exports_images(self, plot):
        """Assert that the clipboard copy and each writer's export of `plot` are not blank."""
        QApplication.clipboard().clear()
        self.widget.copy_to_clipboard()
        images = [QApplication.clipboard().image()]
        with TemporaryDirectory() as directory:
            for writer in self.widget.graph_writers:
                path = Path(directory, "image" + writer.EXTENSIONS[0])
                writer.write(str(path), plot)
                assert path.stat().st_size > 500
            images.append(QImage(str(Path(directory, "image.png"))))
        for image in images:
            # A sample of the pixels suffices to detect a blank image.
            xs = range(0, image.width(), 7)
            ys = range(0, image.height(), 7)
            assert len({image.pixel(x, y) for x in xs for y in ys}) > 3
