"""The options that specify a table's layout and the roles of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..exceptions import DataError
from .basket_grouping import BasketData, create_baskets_from_lists, create_baskets_from_long_format
from .categorical_column import CategoricalColumn, normalize_text

SINGLE_COLUMN_OPTIONS = ("item_column", "quantity_column", "price_column", "amount_column")
"""The fields of `LayoutOptions` whose value is the name of one column."""


@dataclass(kw_only=True)
class LayoutOptions:
    """A layout and its column roles. None requests detection, and "" means no column."""

    layout: str | None = None
    """One of "lines", "long", "wide", "list" and "columns"."""
    basket_column: tuple[str, ...] | None = None
    """The columns that together identify a basket. A string is converted to a tuple."""
    item_column: str | None = None
    quantity_column: str | None = None
    price_column: str | None = None
    """The column of unit prices."""
    amount_column: str | None = None
    """The column of line totals. It takes precedence over `price_column`."""
    list_separator: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.basket_column, str):
            self.basket_column = (self.basket_column,) if self.basket_column else ()
        elif self.basket_column is not None:
            self.basket_column = tuple(self.basket_column)
        for option in SINGLE_COLUMN_OPTIONS:
            if not isinstance(name := getattr(self, option), str | None):
                raise DataError(f"{option} takes the name of one column, not {name!r:.60}.")

    def get_column_names(self) -> list[str]:
        """Return the names of all columns that the options assign a role to."""
        names = (getattr(self, option) for option in SINGLE_COLUMN_OPTIONS)
        return [*(self.basket_column or ()), *filter(None, names)]

    def create_baskets(self, columns: Sequence[CategoricalColumn]) -> BasketData:
        """Return the baskets in `columns`. `layout` must be "long" or "list"."""
        item_name = self.item_column or ""
        if self.layout == "list":
            return create_baskets_from_lists(columns, [item_name], self.list_separator or ",")
        return create_baskets_from_long_format(
            columns,
            key_names=self.basket_column or (),
            item_name=item_name,
            quantity_name=self.quantity_column,
            price_name=self.price_column,
            amount_name=self.amount_column,
        )

    def normalize_column_names(self) -> None:
        """Apply `normalize_text` to the column names in place, to match a parsed file header."""
        self.basket_column = self.basket_column and tuple(map(normalize_text, self.basket_column))
        for option in SINGLE_COLUMN_OPTIONS:
            if name := getattr(self, option):
                setattr(self, option, normalize_text(name))
