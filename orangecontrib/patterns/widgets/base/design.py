"""The controls for the subject and strata columns, which the miners and Compare Groups share."""

from collections.abc import Sequence
from typing import Any

from AnyQt.QtWidgets import QComboBox, QLabel, QWidget
from Orange.data import Table
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Msg, OWWidget

from ...data.design import AUTOMATIC_SUBJECT
from ...utils.formatting import quote_names
from ...viewmodels.design_columns import DesignColumns, DesignSelection, get_design_column_names
from ..views.auto_combo_box import create_search_combo
from .jobs import OWJob

SUBJECT_LABEL = "Same customer or person"
STRATA_LABEL = "Compare within"


class OWDesignJob(OWJob, openclass=True):  # type: ignore[call-arg]
    """A job widget with combo boxes for `subject_column` and `strata_column`.

    A subclass calls `add_design_controls` once, and `reset_design_columns` for each new input. Its
    job resolves `design_selection` against the input's `DesignColumns`, which the subclass then
    passes to `show_design_columns`.
    """

    class Warning(OWWidget.Warning):
        absent_design_columns = Msg("The data has no column {}, so the default is used instead.")

    subject_column: str | None = Setting(AUTOMATIC_SUBJECT, schema_only=True)
    strata_column: str | None = Setting(None, schema_only=True)
    """Both settings are kept while the data lacks their column."""

    @property
    def design_selection(self) -> DesignSelection:
        """An immutable copy of the settings, for the worker thread."""
        return DesignSelection(self.subject_column, self.strata_column)

    def add_design_controls(self, box: QWidget) -> None:
        """Add both combo boxes to `box`, each after its label."""
        self.subject_combo = self._add_design_combo(
            box,
            "subject_column",
            SUBJECT_LABEL,
            "The column that says whose row it is. A result must then hold across many of them, "
            "and not come from a few who repeat themselves.",
        )
        self.strata_combo = self._add_design_combo(
            box,
            "strata_column",
            STRATA_LABEL,
            "Compare only rows with the same value of this column, such as the month or the shop. "
            "What that column explains is then left out.",
        )
        self.reset_design_columns(None)

    def _add_design_combo(
        self, box: QWidget, setting_name: str, label: str, tooltip: str
    ) -> QComboBox:
        """Add a combo box to `box` that stores the data of its entries in `setting_name`."""

        def select_entry(index: int) -> None:
            if combo.itemData(index) != getattr(self, setting_name):
                setattr(self, setting_name, combo.itemData(index))
                self.invalidate_result()

        combo = create_search_combo(tooltip)
        combo.setMinimumContentsLength(24)  # fits "Automatic" and a column name
        combo.activated.connect(select_entry)
        box.layout().addWidget(QLabel(f"{label}:"))
        box.layout().addWidget(combo)
        return combo

    def reset_design_columns(self, table: Table | None) -> None:
        """List the columns of the new input `table`, without reading its rows."""
        self._design_columns: DesignColumns | None = None
        self._fill_design_combos(() if table is None else get_design_column_names(table), "")

    def show_design_columns(self, columns: DesignColumns | None) -> None:
        """List `columns` with the detected subject, and warn about absent ones. None is ignored."""
        if columns is None:
            return
        if columns != self._design_columns:
            self._design_columns = columns
            detected_name = columns.detected_subject_column or "none"
            self._fill_design_combos(columns.names, f" ({detected_name})")
        absent_names = self.design_selection.find_absent_columns(columns)
        self.Warning.absent_design_columns(quote_names(absent_names), shown=bool(absent_names))

    def _fill_design_combos(self, names: Sequence[str], automatic_suffix: str) -> None:
        """List the column `names` after the fixed entries, and select the settings."""
        column_labels = {name: name for name in names}
        subject_labels = {AUTOMATIC_SUBJECT: f"Automatic{automatic_suffix}", None: "None"}
        # The last operand keeps the automatic entry's label if a column is named "auto".
        subject_labels = subject_labels | column_labels | subject_labels
        _fill_combo(self.subject_combo, subject_labels, self.subject_column)
        _fill_combo(self.strata_combo, {None: "Nothing"} | column_labels, self.strata_column)

    def get_design_report_settings(self) -> list[tuple[str, str]]:
        """Return the label and the current text of both combo boxes."""
        return [
            (SUBJECT_LABEL, self.subject_combo.currentText()),
            (STRATA_LABEL, self.strata_combo.currentText()),
        ]


def _fill_combo(combo: QComboBox, labels: dict[Any, str], selected_value: str | None) -> None:
    """Fill `combo` with the `labels` of values, and select `selected_value`, even if unlisted."""
    labels.setdefault(selected_value, f"{selected_value} (not in the data)")
    combo.clear()
    for value, label in labels.items():
        combo.addItem(label, value)
    combo.setCurrentIndex(list(labels).index(selected_value))
