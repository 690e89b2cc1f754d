"""Combo boxes for options that are detected automatically unless the user overrides them."""

from collections.abc import Callable, Mapping
from typing import Any

from AnyQt.QtWidgets import QComboBox, QFormLayout, QLabel, QWidget
from orangewidget.utils.combobox import ComboBoxSearch

from ...io.options import DOUBLE_COLON_SEPARATOR, NO_SEPARATOR
from ...preprocessing.layout_options import SINGLE_COLUMN_OPTIONS

SEPARATOR_LABELS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar |", " ": "Space"}
CELL_SEPARATOR_LABELS = {
    **SEPARATOR_LABELS,
    DOUBLE_COLON_SEPARATOR: "Two colons ::",
    NO_SEPARATOR: "None",
}
LIST_SEPARATOR_LABELS = {**SEPARATOR_LABELS, "\n": "New line", "/": "Slash /", "+": "Plus +"}

# Bounds the length of a column combo box on wide tables.
_MAX_LISTED_COLUMN_COUNT = 500


def create_search_combo(tooltip: str) -> ComboBoxSearch:
    """Return an empty, searchable combo box whose width does not depend on its entries."""
    return ComboBoxSearch(minimumContentsLength=16, minimumWidth=90, toolTip=f"<p>{tooltip}</p>")


class AutoComboBox(QComboBox):
    """A combo box whose first entry selects automatic detection and shows the detected value.

    `values[i]` is the option value of entry `i`; `values[0]` is None.
    """

    def __init__(self, on_value_selected: Callable[[Any], None]) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(24)
        self.values: list[Any] = [None]
        self.activated.connect(lambda index: on_value_selected(self.values[index]))

    def set_choices(self, choices: Mapping[Any, str], override: Any, detected_value: Any) -> None:
        """Replace the entries and select `override`.

        Args:
            choices: The label of each option value.
            override: The user's value, or None for automatic. Added if not in `choices`.
            detected_value: The value that the first entry shows when `override` is None.
        """
        choices = dict(choices)
        if override is not None:
            choices.setdefault(override, str(override))
        automatic_label = "Automatic"
        if override is None and detected_value is not None:
            automatic_label = f"{choices.get(detected_value, detected_value)} (auto)"
        self.values = [None, *choices]
        self.clear()
        self.addItems([automatic_label, *choices.values()])
        self.setCurrentIndex(self.values.index(override))


class AutoOptionsForm(QFormLayout):
    """A form with one `AutoComboBox` per option. Calls `on_option_selected(option, value)`."""

    def __init__(self, on_option_selected: Callable[[str, Any], None]) -> None:
        super().__init__()
        self.setFieldGrowthPolicy(QFormLayout.AllNonFixedFieldsGrow)
        self._on_option_selected = on_option_selected
        self.combo_boxes: dict[str, AutoComboBox] = {}

    def add_option(self, option: str, label: str, tooltip: str) -> None:
        """Append a row with `label` and an empty combo box for `option`."""
        combo_box = self.combo_boxes[option] = AutoComboBox(
            lambda value: self._on_option_selected(option, value)
        )
        combo_box.setToolTip(f"<p>{tooltip}</p>")
        # All labels have the same width, so that showing a hidden row does not widen the panel.
        caption = QLabel(label)
        caption.setMinimumWidth(caption.fontMetrics().horizontalAdvance("Between items: "))
        self.addRow(caption, combo_box)

    def update_option(
        self,
        option: str,
        choices: Mapping[Any, str],
        override: Any,
        detected_value: Any,
        is_visible: bool = True,
    ) -> None:
        """Refill the row of `option` (see `AutoComboBox.set_choices`) and set its visibility."""
        combo_box = self.combo_boxes[option]
        combo_box.set_choices(choices, override, detected_value)
        label: QWidget = self.labelForField(combo_box)
        combo_box.setVisible(is_visible)
        label.setVisible(is_visible)

    def get_report_settings(self) -> list[tuple[str, str]]:
        """Return the label and the current text of each visible row."""
        return [
            (self.labelForField(combo_box).text().rstrip(":"), combo_box.currentText())
            for combo_box in self.combo_boxes.values()
            if not combo_box.isHidden()
        ]


class BasketLayoutForm(AutoOptionsForm):
    """A form for the basket layout of a file or table, and the columns that the layout uses."""

    def __init__(self, on_option_selected: Callable[[str, Any], None]) -> None:
        super().__init__(self._forward_option)
        self._option_callback = on_option_selected
        self._key_columns: tuple[str, ...] = ()
        self.add_option("layout", "Layout:", "How the baskets are laid out.")
        self.add_option("basket_column", "Basket:", "The column that names the order or receipt.")
        self.add_option(
            "second_key",
            "Together with:",
            "A second column that a basket's lines share, such as the date of a customer's visit.",
        )
        self.add_option("item_column", "Items:", "The column with the products.")
        self.add_option(
            "quantity_column", "Quantity:", "Lines where this is zero or less are left out."
        )
        self.add_option(
            "price_column", "Unit price:", "Times the quantity, this gives the revenue."
        )
        self.add_option(
            "amount_column", "Line amount:", "What a whole line came to. It goes before the price."
        )
        self.add_option(
            "list_separator", "Between items:", "What separates the items within a cell."
        )

    def _forward_option(self, option: str, value: Any) -> None:
        """Pass a selection to the callback, merging both key rows into a `basket_column` list."""
        if option == "second_key":
            option = "basket_column"
            value = None if value is None else [*self._key_columns[:1], value]
        elif option == "basket_column" and value is not None:
            value = [value]
        if option == "basket_column" and value is not None:
            value = list(dict.fromkeys(filter(None, value)))
        self._option_callback(option, value)

    def update_all_options(
        self,
        layouts: Mapping[str, str],
        column_names: list[str],
        overrides: Mapping[str, Any],
        resolved_options: Any,
    ) -> None:
        """Refill every row, and hide those that the current layout does not use.

        Args:
            layouts: The label of each available layout.
            column_names: The columns of the data.
            overrides: The user's value for each overridden option.
            resolved_options: An object with the options that were used as attributes, or None.
        """

        def get_resolved_value(option: str) -> Any:
            return getattr(resolved_options, option, overrides.get(option))

        def pad_key_columns(keys: Any) -> list[str | None]:
            keys = [keys] if isinstance(keys, str) else keys
            return [None, None] if keys is None else [*keys, "", ""]

        layout = get_resolved_value("layout")
        columns = {name: name for name in column_names[:_MAX_LISTED_COLUMN_COUNT]}
        optional_columns = {"": "None", **columns}
        is_long = layout == "long"
        override_keys = pad_key_columns(overrides.get("basket_column"))
        resolved_keys = pad_key_columns(get_resolved_value("basket_column"))
        self._key_columns = tuple(filter(None, resolved_keys))
        self.update_option("layout", layouts, overrides.get("layout"), layout)
        has_id_column = is_long or ("wide" in layouts and layout in ("lines", "wide", "list"))
        self.update_option(
            "basket_column",
            columns if is_long else optional_columns,
            override_keys[0],
            resolved_keys[0],
            has_id_column,
        )
        self.update_option(
            "second_key", optional_columns, override_keys[1], resolved_keys[1], is_long
        )
        for option, choices, is_visible in (
            ("item_column", columns, layout in ("long", "list")),
            ("quantity_column", optional_columns, is_long),
            ("price_column", optional_columns, is_long),
            ("amount_column", optional_columns, is_long),
            ("list_separator", LIST_SEPARATOR_LABELS, layout == "list"),
        ):
            self.update_option(
                option, choices, overrides.get(option), get_resolved_value(option), is_visible
            )


def apply_option_override(overrides: Mapping[str, Any], option: str, value: Any) -> dict[str, Any]:
    """Return a copy of `overrides` with `option` set to `value`, or removed if `value` is None.

    Changing the layout or the sheet also removes the column options, since the columns change.
    """
    stale_options = [option]
    if option in ("layout", "sheet"):
        stale_options += ["basket_column", *SINGLE_COLUMN_OPTIONS, "list_separator"]
    remaining = {
        name: override for name, override in overrides.items() if name not in stale_options
    }
    return remaining if value is None else {**remaining, option: value}
