"""Title and legend graphics items that elide their text to the available width."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

from AnyQt.QtCore import QPointF, QRectF, Qt
from AnyQt.QtGui import QColor, QFontMetrics, QPainter, QPalette
from AnyQt.QtWidgets import QGraphicsWidget

from ...viewmodels.text_elision import elide_label
from .style import get_contrasting_text_color

# Trades the legend's height against the width of each label.
_COLUMN_COUNT = 2
# With more names, each would get too little width; the list is then elided as a whole.
_MAX_ELIDED_NAME_COUNT = 3


@dataclass(frozen=True)
class LegendEntry:
    """A colour swatch with its label. `pattern_index` is None if it represents no one pattern."""

    color: QColor
    item_names: Sequence[str]
    pattern_index: int | None = None
    number_label: str = ""


class TitleItem(QGraphicsWidget):
    """A one-line title. It is a graphics item so that exported images include it."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        font = self.font()
        font.setBold(True)
        font.setPointSizeF(1.3 * font.pointSizeF())
        self.setFont(font)
        self.setMinimumHeight(QFontMetrics(font).height() + 4)
        self.setMaximumHeight(self.minimumHeight())

    def paint(self, painter: QPainter, *_: Any) -> None:
        painter.setFont(self.font())
        painter.setPen(self.palette().color(QPalette.Text))
        max_width = int(self.size().width())
        painter.drawText(
            self.rect(), painter.fontMetrics().elidedText(self.text, Qt.ElideRight, max_width)
        )


def _elide_item_names(names: Sequence[str], metrics: QFontMetrics, max_width: int) -> str:
    """Return `names` joined by commas and elided to `max_width` pixels.

    In a short list, each name keeps the part that distinguishes it from the others. The first
    name gets the most width, so that it can also keep the common part.
    """
    measure_text = metrics.horizontalAdvance

    def elide_name(name: str, width: float) -> str:
        return elide_label(name, names, lambda text: measure_text(text) < width)

    if 1 < len(names) <= _MAX_ELIDED_NAME_COUNT and measure_text(", ".join(names)) > max_width:
        other_names = [elide_name(name, 0.75 * max_width / len(names)) for name in names[1:]]
        first_width = max_width - measure_text(", ".join(["", *other_names]))
        names = [elide_name(names[0], first_width), *other_names]
    return metrics.elidedText(", ".join(names), Qt.ElideRight, max_width)


class Legend(QGraphicsWidget):
    """A legend whose entries fill `_COLUMN_COUNT` columns in column-major order."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: Sequence[LegendEntry] = ()

    def set_entries(self, entries: Sequence[LegendEntry]) -> None:
        """Display `entries` and set the item's height to fit them."""
        self.entries = entries
        height = self._get_row_count() * self._get_row_height()
        self.setMinimumHeight(height)
        self.setMaximumHeight(height)
        self.update()

    def find_entry_at(self, scene_position: QPointF) -> LegendEntry | None:
        """Return the entry under `scene_position`, or None."""
        position = self.mapFromScene(scene_position)
        for index, entry in enumerate(self.entries):
            if self.compute_entry_rect(index).contains(position):
                return entry
        return None

    def compute_entry_rect(self, index: int) -> QRectF:
        """Return the rectangle of entry `index`, in item coordinates."""
        column, row = divmod(index, self._get_row_count())
        width = self.size().width() / _COLUMN_COUNT
        height = self._get_row_height()
        return QRectF(column * width, row * height, width, height)

    def _get_row_count(self) -> int:
        return ceil(len(self.entries) / _COLUMN_COUNT)

    def _get_row_height(self) -> int:
        return QFontMetrics(self.font()).height() + 3

    def paint(self, painter: QPainter, *_: Any) -> None:
        metrics = QFontMetrics(self.font())
        text_color = self.palette().color(QPalette.Text)
        number_labels = [entry.number_label for entry in self.entries]
        swatch_width = metrics.horizontalAdvance(max([*number_labels, "00"], key=len)) + 8
        painter.setRenderHint(QPainter.Antialiasing)
        painter.setFont(self.font())
        for index, entry in enumerate(self.entries):
            rect = self.compute_entry_rect(index)
            swatch_rect = QRectF(rect.left(), rect.top() + 1, swatch_width, rect.height() - 2)
            painter.setPen(Qt.NoPen)
            painter.setBrush(entry.color)
            painter.drawRoundedRect(swatch_rect, 3, 3)
            is_opaque = entry.color.alphaF() > 0.5
            painter.setPen(get_contrasting_text_color(entry.color) if is_opaque else text_color)
            painter.drawText(swatch_rect, Qt.AlignCenter, entry.number_label)
            label_rect = rect.adjusted(swatch_width + 5, 0, -8, 0)
            painter.setPen(text_color)
            text = _elide_item_names(entry.item_names, metrics, int(label_rect.width()))
            painter.drawText(label_rect, Qt.AlignVCenter, text)
