"""HTML escaping for widget reports. Orange's report methods interpret all text as HTML."""

from collections.abc import Iterable
from html import escape
from typing import Any

from orangewidget.report import Report


class PlainTextReportMixin(Report):
    """Overrides the report methods to take plain text. Only `report_raw` still takes HTML.

    Must precede the widget's base class in the MRO.
    """

    def report_name(self, name: str) -> None:
        super().report_name(escape(name))

    def report_caption(self, text: str) -> None:
        super().report_caption(escape(text))

    def report_paragraph(self, name: str, text: str | None = None) -> None:
        name, text = self._fix_args(name, text)
        super().report_paragraph(name, escape(text))

    def report_items(self, name: Any, items: Any = None) -> None:
        name, items = self._fix_args(name, items)
        super().report_items(name, _escape_cells(items))

    def report_table(self, name: Any, table: Any = None, **options: Any) -> None:
        name, table = self._fix_args(name, table)
        super().report_table(name, _escape_cells(table), **options)


def _escape_cells(rows: Iterable[Iterable[Any]]) -> list[list[str]]:
    return [[escape(str(cell)) for cell in row] for row in rows]
