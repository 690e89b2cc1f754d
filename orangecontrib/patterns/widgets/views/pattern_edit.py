"""Input controls for patterns, with completion of item names."""

import re
from collections.abc import Iterable, Sequence

from AnyQt.QtCore import QModelIndex, QStringListModel, Qt, QTimer
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtGui import QKeyEvent, QPalette
from AnyQt.QtWidgets import (
    QCompleter,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ...data.pattern_table import format_pattern
from .style import GRAY

# Matches any number of quoted or unquoted items, each followed by a comma.
_COMPLETE_ITEMS_REGEX = re.compile(r'(?:(?:\s*"(?:[^"\\]|\\.)*"\s*|\s*(?:[^,"\s][^,]*)?),)*')


def _split_last_item(text: str) -> tuple[str, str]:
    """Return `text` up to its last separating comma, and the incomplete item that follows."""
    match = _COMPLETE_ITEMS_REGEX.match(text)
    assert match is not None
    return match[0], text[match.end() :].strip().strip('"')


class _ItemCompleter(QCompleter):
    """A completer for the last item of a comma-separated list."""

    def splitPath(self, path: str | None) -> list[str]:
        return [_split_last_item(path or "")[1]]

    def pathFromIndex(self, index: QModelIndex) -> str:
        prefix, _ = _split_last_item(self.widget().text())
        return f"{prefix} {format_pattern([index.data()])}".lstrip()


class PatternEdit(QLineEdit):
    """A line edit for comma-separated items. `labels` is an optional shared completion model."""

    def __init__(self, placeholder: str, labels: QStringListModel | None = None) -> None:
        super().__init__(placeholderText=placeholder, clearButtonEnabled=labels is None)
        palette = QPalette()
        palette.setColor(QPalette.PlaceholderText, GRAY)  # Orange's dark themes leave it black
        self.setPalette(palette)
        self._completion_model = QStringListModel(self) if labels is None else labels
        completer = _ItemCompleter(self._completion_model, self)
        completer.setCaseSensitivity(Qt.CaseInsensitive)
        completer.setFilterMode(Qt.MatchContains)
        completer.popup().setUniformItemSizes(True)
        self.setCompleter(completer)

    def set_completions(self, labels: Iterable[str]) -> None:
        self._completion_model.setStringList(list(labels))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        popup = self.completer().popup()
        is_enter = event.key() in (Qt.Key_Return, Qt.Key_Enter)
        if is_enter and popup.isVisible() and popup.currentIndex().isValid():
            event.ignore()  # this Enter selects a completion and must not submit the pattern
            return
        super().keyPressEvent(event)
        if is_enter:
            event.accept()  # an ignored Enter would activate the dialog's default button
            QTimer.singleShot(0, popup.hide)


class PatternListEdit(QWidget):
    """An editable list of patterns. `changed` carries the pattern texts after each edit."""

    changed = Signal(list)

    def __init__(self, labels: QStringListModel, patterns: Sequence[str]) -> None:
        super().__init__()
        self.pattern_edit = PatternEdit("item, item, …", labels)
        self.pattern_edit.returnPressed.connect(self._add_pattern)
        self.list_widget = QListWidget(selectionMode=QListWidget.ExtendedSelection)
        self.list_widget.setFixedHeight(4 * self.fontMetrics().height() + 8)
        self.list_widget.addItems(patterns)
        self.list_widget.itemSelectionChanged.connect(self._update_controls)
        self.add_button = QPushButton("Add", autoDefault=False, clicked=self._add_pattern)
        self.remove_button = QPushButton(
            "Remove", autoDefault=False, clicked=self._remove_selected_patterns
        )

        input_layout = QHBoxLayout()
        input_layout.addWidget(self.pattern_edit)
        input_layout.addWidget(self.add_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(input_layout)
        layout.addWidget(self.list_widget)
        layout.addWidget(self.remove_button)
        self._update_controls()

    def get_patterns(self) -> list[str]:
        return [self.list_widget.item(row).text() for row in range(self.list_widget.count())]

    def _add_pattern(self) -> None:
        """Clear the line edit and append its text to the list, unless empty or a duplicate."""
        text = self.pattern_edit.text().strip(" ,")
        self.pattern_edit.clear()
        if text and text not in self.get_patterns():
            self.list_widget.addItem(text)
            self._emit_changed()

    def _remove_selected_patterns(self) -> None:
        for item in self.list_widget.selectedItems():
            self.list_widget.takeItem(self.list_widget.row(item))
        self._emit_changed()

    def _emit_changed(self) -> None:
        self._update_controls()
        self.changed.emit(self.get_patterns())

    def _update_controls(self) -> None:
        """Hide the list and Remove while the list is empty; enable Remove for a selection."""
        self.list_widget.setVisible(self.list_widget.count() > 0)
        self.remove_button.setVisible(self.list_widget.count() > 0)
        self.remove_button.setEnabled(bool(self.list_widget.selectedItems()))
