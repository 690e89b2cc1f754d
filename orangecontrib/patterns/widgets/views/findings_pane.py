"""The Summary Viewer tab with the bar chart of findings."""

from typing import Any

from ...viewmodels.summary import VIEW_FINDINGS, SummaryViewData
from .bar_chart import BarChart
from .pane import SummaryPane


class FindingsPane(SummaryPane):
    """A bar chart of the observed and expected supports of the top or selected patterns."""

    view_id = VIEW_FINDINGS
    title = "Findings"
    description = "The rows that have each pattern, beside those that chance alone would give."

    def __init__(self) -> None:
        super().__init__()
        self.chart = BarChart()
        self.chart.setToolTip("<p>Select several patterns to chart just those.</p>")
        self.main_layout.addWidget(self.chart, 1)

    def get_image_widget(self) -> Any:
        return self.chart

    def show_view_data(self, view_data: SummaryViewData | None) -> None:
        self.chart.show_chart(view_data.content if view_data else None)
