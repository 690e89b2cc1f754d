"""The Make Baskets widget."""

from functools import partial
from typing import Any

from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import QFormLayout, QListWidget, QListWidgetItem
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Msg, Output, OWWidget

from ..core.monitor import Monitor
from ..preprocessing import EncoderOptions, as_table
from ..preprocessing.basket_grouping import format_skipped_row_notes
from ..preprocessing.conversion import BasketConverter, ConversionOptions, ConversionResult
from ..preprocessing.layout_options import SINGLE_COLUMN_OPTIONS
from .base import concurrent
from .base.reporting import PlainTextReportMixin
from .views.auto_combo_box import BasketLayoutForm, apply_option_override
from .views.basket_preview import BasketPreview, PreviewPane, PreviewTable

TABLE_LAYOUT_LABELS = {
    "columns": "Items from the columns",
    "long": "A row for each purchase",
    "list": "A column of lists",
    "lines": "An item in each cell",
}
CLASS_ROLE_LABELS = {
    "target": "Keep as the target",
    "items": "Turn into items",
    "meta": "Leave out",
}
_MAX_LISTED_COLUMN_COUNT = 2000
"""Trades the completeness of the quantity list against the time to fill it for a wide table."""


def _convert_table(
    converter: BasketConverter, data: Table, monitor: Monitor
) -> tuple[ConversionResult, BasketPreview]:
    """Convert `data` to baskets with `converter`, and return the result and its preview."""
    conversion = converter.convert_table(as_table(data), monitor)
    skipped_rows = [
        (row_index + 1, reason)
        for reason, row_indices in conversion.skipped_rows.items()
        for row_index in row_indices.tolist()
    ]
    return conversion, BasketPreview.from_table(
        conversion.table, conversion.notes, PreviewTable(["Row", "Reason"], sorted(skipped_rows))
    )


class OWMakeBaskets(PlainTextReportMixin, concurrent.OWConcurrentWidget):
    """Converts a table to baskets, with controls that override the detected layout and encoding."""

    name = "Make Baskets"
    description = "Turn any table into baskets: group purchases, split lists, or code columns."
    icon = "icons/MakeBaskets.svg"
    priority = 20
    keywords = "make baskets, transactions, items, group, orders, split, bins, one-hot"

    class Inputs:
        data = Input("Data", Table)

    class Outputs:
        data = Output("Data", Table)

    class Warning(OWWidget.Warning):
        skipped_rows = Msg("{}")
        layout_hint = Msg("{}")
        unused_overrides = Msg("A chosen column is not in this data, so the columns were guessed.")

    can_keep_partial_result = False

    settings_version = 2
    renamed_settings = {"choices": "option_overrides", "count_no": "include_negative_items"}

    option_overrides: dict[str, Any] = Setting({}, schema_only=True)
    """The user's overrides of the detected layout options, by option name."""
    is_quantity: dict[str, bool] = Setting({}, schema_only=True)
    """The user's overrides by column name: True for a quantity, False for a measurement."""
    class_role = Setting("target")
    include_negative_items = Setting(False)
    n_bins = Setting(3)
    auto_apply = Setting(True)

    def __init__(self) -> None:
        super().__init__()
        self.data: Table | None = None
        self._column_names: list[str] = []
        self._converter: BasketConverter | None = None

        self.layout_form = BasketLayoutForm(self.override_option)
        gui.widgetBox(self.controlArea, "Baskets", orientation=self.layout_form)
        self.class_box = gui.vBox(self.controlArea, "Class")
        self.class_combo = gui.comboBox(
            self.class_box, self, None, items=CLASS_ROLE_LABELS.values()
        )
        self.class_combo.setToolTip(
            "<p>A target can be predicted, and the miners count its values as items. "
            "A class that is left out stays as a meta column.</p>"
        )
        self.class_combo.setCurrentIndex(list(CLASS_ROLE_LABELS).index(self.class_role))
        self.class_combo.activated.connect(self._on_class_role_activated)
        self._add_column_controls()
        gui.rubber(self.controlArea)
        self.add_stop_and_apply_buttons()

        self.preview_pane = PreviewPane()
        gui.vBox(self.mainArea, True).layout().addWidget(self.preview_pane)
        self.invalidate_result()

    def _add_column_controls(self) -> None:
        """Add the encoding controls that apply to the "columns" layout."""
        box = self.columns_box = gui.vBox(self.controlArea, "Items from the columns")
        gui.checkBox(
            box,
            self,
            "include_negative_items",
            "“No” is an item too",
            callback=self.invalidate_result,
            tooltip="<p>A yes/no column “hair” then gives “hair=no” as well as “hair”.</p>",
        )
        form = QFormLayout()
        box.layout().addLayout(form)
        bins_spin_box = gui.spin(
            None,
            self,
            "n_bins",
            minv=2,
            maxv=20,
            callback=self.invalidate_result,
            alignment=Qt.AlignRight,
            keyboardTracking=False,
            tooltip="<p>A measurement is cut into this many ranges of similar size.</p>",
        )
        form.addRow("Bins for a measurement:", bins_spin_box)
        self.quantity_label = gui.widgetLabel(box, "Quantities (present when above zero):")
        self.quantity_list = QListWidget(
            uniformItemSizes=True, itemChanged=self._on_quantity_toggled
        )
        self.quantity_list.setToolTip("<p>Numeric columns that are not ticked get bins.</p>")
        box.layout().addWidget(self.quantity_list)

    def sizeHint(self) -> QSize:
        return QSize(1000, 520)

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data
        self._converter = None
        self.quantity_list.clear()
        variables = () if data is None else data.domain.metas + data.domain.variables
        self._column_names = [variable.name for variable in variables]
        self.invalidate_result(force_commit=True)

    def override_option(self, option: str, value: Any) -> None:
        """Set the layout option `option` to `value`; None restores automatic detection."""
        self.option_overrides = apply_option_override(self._get_valid_overrides(), option, value)
        self.invalidate_result()

    def _on_class_role_activated(self, index: int) -> None:
        self.class_role = list(CLASS_ROLE_LABELS)[index]
        self.invalidate_result()

    def _on_quantity_toggled(self, item: QListWidgetItem) -> None:
        self.is_quantity = {**self.is_quantity, item.text(): item.checkState() == Qt.Checked}
        self.invalidate_result()

    def _get_valid_overrides(self) -> dict[str, Any]:
        """Return `option_overrides`, or an empty dict if it names a column that the data lacks.

        The setting is not cleared, so it applies again when the original data is reconnected.
        """
        overrides = self.option_overrides
        names = [overrides.get(option) for option in SINGLE_COLUMN_OPTIONS]
        names += overrides.get("basket_column", [])
        is_valid = self.data is None or all(name in self._column_names for name in names if name)
        return overrides if is_valid else {}

    def _create_conversion_options(self) -> ConversionOptions:
        """Return the conversion options for the current settings and the valid overrides."""
        overrides = dict(self._get_valid_overrides())
        basket_columns = tuple(overrides.pop("basket_column", ())) or None
        encoder_options = EncoderOptions(
            includes_negative_items=self.include_negative_items,
            n_bins=self.n_bins,
            quantity_columns=frozenset(
                name for name, is_quantity in self.is_quantity.items() if is_quantity
            ),
            measurement_columns=frozenset(
                name for name, is_quantity in self.is_quantity.items() if not is_quantity
            ),
        )
        return ConversionOptions(
            **overrides,
            basket_column=basket_columns,
            class_role=self.class_role,
            encoder_options=encoder_options,
        )

    def invalidate_result(self, force_commit: bool = False) -> None:
        """Cancel the job, clear the result, and recompute it if `auto_apply` or `force_commit`."""
        self.cancel()
        self.Warning.clear()
        self.Warning.unused_overrides(shown=self._get_valid_overrides() != self.option_overrides)
        self.Outputs.data.send(None)
        self.preview_pane.set_preview(
            BasketPreview("Connect some data." if self.data is None else "Press Apply.")
        )
        self._update_controls()
        if force_commit:
            self.commit.now()
        else:
            self.commit.deferred()

    @gui.deferred
    def commit(self) -> None:
        """Start a job that converts the input table, if there is one."""
        if self.data is not None:
            self._converter = BasketConverter(self._create_conversion_options())
            self.start_job(partial(_convert_table, self._converter, self.data))
            self.preview_pane.set_preview(BasketPreview("Making baskets…"))

    def on_done(self, result: tuple[ConversionResult, BasketPreview]) -> None:
        conversion, preview = result
        self._update_quantity_list(conversion.quantity_columns)
        self._update_controls()
        self.preview_pane.set_preview(preview)
        skipped_row_notes = format_skipped_row_notes(conversion.skipped_rows, "row")
        self.Warning.skipped_rows(" ".join(skipped_row_notes), shown=bool(skipped_row_notes))
        self.Warning.layout_hint(conversion.layout_hint, shown=bool(conversion.layout_hint))
        self.Outputs.data.send(conversion.table)

    def on_stopped(self) -> None:
        self.preview_pane.set_preview(BasketPreview("Stopped. Change a setting to start again."))

    def on_failed(self) -> None:
        self._update_controls()
        error_text = " ".join(str(message) for message in self.Error.active)
        self.preview_pane.set_preview(BasketPreview("No baskets were made.", error_text))

    def _update_controls(self) -> None:
        """Show the overrides and the detected options, and hide the controls that do not apply."""
        overrides = self._get_valid_overrides()
        detected = self._converter.options if self._converter else None
        if detected is not None and overrides.get("layout", detected.layout) != detected.layout:
            detected = None  # These options were detected for a different layout.
        self.layout_form.update_all_options(
            TABLE_LAYOUT_LABELS, self._column_names, overrides, detected
        )
        layout = detected.layout if detected else overrides.get("layout")
        self.columns_box.setVisible(layout in (None, "columns"))
        self.class_box.setVisible(self.data is None or bool(self.data.domain.class_vars))
        for control in (self.quantity_label, self.quantity_list):
            control.setVisible(self.quantity_list.count() > 0)

    def _update_quantity_list(self, quantity_columns: frozenset[str]) -> None:
        """Fill `quantity_list` with the numeric columns if empty, and check `quantity_columns`."""
        assert self.data is not None
        list_widget = self.quantity_list
        if list_widget.count() == 0:
            numeric_names = [
                variable.name
                for variable in self.data.domain.attributes
                if variable.is_continuous
                and not variable.is_time
                and not variable.attributes.get("hidden")
            ]
            list_widget.addItems(numeric_names[:_MAX_LISTED_COLUMN_COUNT])
        list_widget.blockSignals(True)
        for item in map(list_widget.item, range(list_widget.count())):
            item.setCheckState(Qt.Checked if item.text() in quantity_columns else Qt.Unchecked)
        list_widget.blockSignals(False)

    def send_report(self) -> None:
        settings = self.layout_form.get_report_settings()
        if not self.class_box.isHidden():
            settings.append(("Class", CLASS_ROLE_LABELS[self.class_role]))
        if not self.columns_box.isHidden():
            settings.append(("“No” is an item", "yes" if self.include_negative_items else "no"))
            settings.append(("Bins", str(self.n_bins)))
        self.preview_pane.write_report(self, settings)
