"""The base class of the Summary Viewer's tabs."""

from typing import Any

from AnyQt.QtCore import QEvent
from AnyQt.QtGui import QPalette
from AnyQt.QtWidgets import QGraphicsView, QVBoxLayout, QWidget
from Orange.widgets.widget import OWWidget

from ...viewmodels.summary import SummaryViewData
from .style import create_plain_label


class SummaryPane(QWidget):
    """One tab of the Summary Viewer.

    A subclass sets `view_id` (the view whose data it displays), the tab's `title`, and the
    `description` that `caption` and reports show.
    """

    view_id: str
    title: str
    description: str

    def __init__(self) -> None:
        super().__init__(autoFillBackground=True)
        self.caption = create_plain_label()
        self.caption.setText(self.description)
        self.main_layout = QVBoxLayout(self)
        self.main_layout.setContentsMargins(6, 6, 6, 6)
        self.main_layout.setSpacing(4)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Polish, QEvent.PaletteChange):
            # An exported SVG has a background only if the scene has a background brush.
            for view in self.findChildren(QGraphicsView):
                view.scene().setBackgroundBrush(self.palette().color(QPalette.Base))
        return super().event(event)

    def show_view_data(self, view_data: SummaryViewData | None) -> None:
        """Display `view_data.content`, which is never None. Clear the pane if `view_data` is."""
        raise NotImplementedError

    def get_image_widget(self) -> Any:
        """Return the QWidget for Save Image. pyqtgraph's SVG export of items fails on Qt 6."""
        return self

    def write_report(self, widget: OWWidget) -> None:
        """Add the pane's image and description to the report of `widget`."""
        widget.report_plot(self.title, self.get_image_widget())
        widget.report_caption(self.description)
