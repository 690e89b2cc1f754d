"""The Summary Viewer tab that recommends items for a typed basket."""

from Orange.widgets.widget import OWWidget

from ...utils.formatting import format_percent, join_items
from ...viewmodels.summary import VIEW_RECOMMENDATIONS, SummaryViewData
from .bar_table import BarTable, BarTableColumn, create_bar_column
from .pane import SummaryPane
from .pattern_edit import PatternEdit
from .patterns_view import MAX_REPORT_ROW_COUNT
from .style import ACCENT_COLOR, create_plain_label


class RecommendationsPane(SummaryPane):
    """A table of recommended items, each with its probability and its supporting rule."""

    view_id = VIEW_RECOMMENDATIONS
    title = "What next?"
    description = "Type what is in a basket, and see what to offer."

    def __init__(self) -> None:
        super().__init__()
        self.basket_edit = PatternEdit("Items, with commas between them")
        self.note_label = create_plain_label()
        self.table = BarTable(BarTable.NoSelection)
        for widget in (self.caption, self.basket_edit, self.note_label):
            self.main_layout.addWidget(widget)
        self.main_layout.addWidget(self.table, 1)

    def show_view_data(self, view_data: SummaryViewData | None) -> None:
        """Display `view_data.content`, a pair of the recommendations and a note."""
        recommendations, note = view_data.content if view_data else ([], "")
        self.note_label.setText(note)
        self.note_label.setVisible(bool(note))

        def format_explanation(index: int) -> str:
            antecedent = recommendations[index].given
            rows = f"rows with {join_items(antecedent, 200)}" if antecedent else "all rows"
            return f"In {format_percent(recommendations[index].confidence)} of {rows}"

        columns = [
            BarTableColumn(
                "Offer",
                "An item that the basket lacks.",
                lambda index: join_items([recommendations[index].item]),
            ),
            create_bar_column(
                "Chance",
                "If the basket has one more item, the chance that it is this one. For a value of "
                "a column, the chance that the row has it.",
                [recommendation.chance for recommendation in recommendations],
                ACCENT_COLOR,
                format_percent,
                max_value=1,
            ),
            BarTableColumn(
                "Because",
                "The pattern that speaks most for it.",
                format_explanation,
                get_annotation=lambda _: "",  # enables word wrap
            ),
        ]
        self.table.set_contents(columns if recommendations else [], range(len(recommendations)))

    def write_report(self, widget: OWWidget) -> None:
        widget.report_paragraph(
            self.title, f"Basket: {self.basket_edit.text()}. {self.note_label.text()}"
        )
        if self.table.model().rowCount():
            widget.report_table(
                "Offers", self.table.get_report_rows(MAX_REPORT_ROW_COUNT), header_rows=1
            )
