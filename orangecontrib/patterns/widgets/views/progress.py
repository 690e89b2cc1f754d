"""The plot of the score after each search step, and the slider that selects a step."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import Qt
from AnyQt.QtCore import pyqtSignal as Signal
from AnyQt.QtGui import QPalette
from AnyQt.QtWidgets import QGridLayout, QLabel, QSlider, QWidget
from Orange.widgets.visualize.utils.plotutils import PlotWidget

from ...summaries.base import Summary
from ...utils.formatting import join_items
from ...viewmodels.descriptions import describe_step
from ...viewmodels.summary import VIEW_PROGRESS, SummaryViewData
from .axes import IntegerAxis
from .pane import SummaryPane
from .style import ACCENT_COLOR, BLUE, GRAY, apply_alpha, create_plain_label, format_tooltip

# More dots would overlap, so only the current step gets one.
_MAX_DOT_COUNT = 60
# Qt is slow to draw a thick line through many points, and more are not distinguishable.
_MAX_CURVE_POINT_COUNT = 500


class ProgressPane(SummaryPane):
    """A plot of the score in bits by step, with a draggable marker at the current step."""

    view_id = VIEW_PROGRESS
    title = "Progress"
    description = (
        "Each step adds a pattern, and the data takes fewer bits. Shuffled data can shrink too, "
        "so only the findings show structure. Drag the marker back to see the summary being built."
    )

    step_selected = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self._bits = np.empty(0)
        self._step = 0
        self.plot = PlotWidget(
            axisItems={side: IntegerAxis(side) for side in ("left", "bottom")},
            enableMenu=False,
        )
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.setLabels(left="Bits to write the data down", bottom="Step")
        self.plot.plotItem.setContentsMargins(6, 10, 16, 6)
        self._full_curve = self.plot.plot(
            pen=pg.mkPen(apply_alpha(GRAY, 0.7), width=2), antialias=True
        )
        self._highlighted_curve = self.plot.plot(
            pen=pg.mkPen(BLUE, width=3), brush=apply_alpha(BLUE, 0.15), antialias=True
        )
        self._dots = pg.ScatterPlotItem(pen=None, size=9, antialias=True)
        self.marker = pg.InfiniteLine(
            movable=True,
            pen=pg.mkPen(ACCENT_COLOR, width=3),
            hoverPen=pg.mkPen(ACCENT_COLOR, width=6),
        )
        self.marker.addMarker("<|>", 0.5, 11)
        self.marker.setCursor(Qt.SizeHorCursor)
        self.marker.sigDragged.connect(lambda: self._select_nearest_step(self.marker.value()))
        self.marker.sigPositionChangeFinished.connect(lambda: self.set_step(self._step))
        self._score_label = pg.TextItem(color=ACCENT_COLOR)
        font = self.font()
        font.setBold(True)
        font.setPointSizeF(1.2 * font.pointSizeF())
        self._score_label.setFont(font)
        for item in (self._dots, self.marker, self._score_label):
            self.plot.addItem(item, ignoreBounds=True)
        self.plot.scene().sigMouseClicked.connect(self._on_scene_clicked)
        self.main_layout.addWidget(self.caption)
        self.main_layout.addWidget(self.plot, 1)

    def get_image_widget(self) -> Any:
        return self.plot

    def show_view_data(self, view_data: SummaryViewData | None) -> None:
        """Plot the steps of the summary in `view_data.content`. Step 0 is the baseline."""
        self.plot.plotItem.setVisible(view_data is not None)
        if view_data is None:
            return
        summary = view_data.content
        text_color = self.palette().color(QPalette.Text)
        self.plot.setTitle(f"<b>{summary.method_name}, step by step</b>", color=text_color)
        bits = np.array([summary.baseline_bits, *(step.bits for step in summary.steps)])
        if not np.array_equal(bits, self._bits):
            self._bits = bits
            last_step = len(bits) - 1
            margin = 0.08 * max(np.ptp(bits), 1)
            self._full_curve.setData(*self._downsample_curve(last_step))
            self._highlighted_curve.setFillLevel(bits.min() - margin)
            self.marker.setBounds((0, last_step))
            self.plot.setXRange(0, max(last_step, 1), padding=0.03)
            self.plot.setYRange(bits.min() - margin, bits.max() + 1.5 * margin, padding=0)
        self.set_step(self._step)

    def set_step(self, step: int) -> None:
        """Move the marker and the score label to `step`, and highlight the curve up to it."""
        self._step = step
        bits = self._bits
        if step >= len(bits):
            return
        self._highlighted_curve.setData(*self._downsample_curve(step))
        dot_steps = np.arange(len(bits)) if len(bits) <= _MAX_DOT_COUNT else np.array([step])
        brushes = [pg.mkBrush(BLUE if dot_step <= step else GRAY) for dot_step in dot_steps]
        self._dots.setData(dot_steps, bits[dot_steps], brush=brushes)
        if not self.marker.moving:
            self.marker.setValue(step)
        self._score_label.setText(f" {bits[step]:,.0f} bits ")
        # Anchor the label at the top edge, on the wider side of the marker.
        self._score_label.setAnchor((float(2 * step > len(bits) - 1), 0))
        self._score_label.setPos(step, self.plot.viewRange()[1][1])

    def _downsample_curve(self, last_step: int) -> tuple[np.ndarray, np.ndarray]:
        """Return evenly spaced steps from 0 to `last_step` inclusive, and their scores."""
        stride = 1 + len(self._bits) // _MAX_CURVE_POINT_COUNT
        steps = np.append(np.arange(0, last_step, stride), last_step)
        return steps, self._bits[steps]

    def _on_scene_clicked(self, event: Any) -> None:
        if len(self._bits) and event.button() == Qt.LeftButton:
            self._select_nearest_step(self.plot.getViewBox().mapSceneToView(event.scenePos()).x())

    def _select_nearest_step(self, x: float) -> None:
        self.step_selected.emit(int(np.clip(round(x), 0, len(self._bits) - 1)))


class StepSlider(QWidget):
    """A slider that selects a search step and describes it. It is visible below every tab."""

    def __init__(self) -> None:
        super().__init__()
        self._summary: Summary | None = None
        self.slider = QSlider(Qt.Horizontal, pageStep=1)
        self.slider.setToolTip("<p>Go back to see the summary as it stood at an earlier step.</p>")
        self.slider.valueChanged.connect(self._update_labels)
        self._step_label = QLabel()
        self.description_label = create_plain_label()
        self.description_label.setAlignment(Qt.AlignTop)
        # A variable height would resize the tabs whenever the description changes.
        self.description_label.setFixedHeight(2 * self.fontMetrics().lineSpacing())
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(2)
        layout.addWidget(self._step_label, 0, 0)
        layout.addWidget(self.slider, 0, 1)
        layout.addWidget(self.description_label, 1, 0, 1, 2)

    def set_summary(self, summary: Summary | None, step: int) -> None:
        """Set the range to the steps of `summary` and the value to `step`, emitting no signal."""
        self._summary = summary
        n_steps = len(summary.steps) if summary else 0
        self.slider.blockSignals(True)
        self.slider.setRange(0, n_steps)
        self.slider.setPageStep(max(1, n_steps // 20))
        self.slider.setValue(step)
        self.slider.blockSignals(False)
        widest_text = f"Step {n_steps:,} of {n_steps:,} "
        self._step_label.setMinimumWidth(self.fontMetrics().horizontalAdvance(widest_text))
        self.setVisible(n_steps > 0)
        self._update_labels()

    def resizeEvent(self, event: Any) -> None:
        self._update_labels()

    def _update_labels(self) -> None:
        """Show the current step's number, and its description elided to two lines."""
        step = self.slider.value()
        text = describe_step(self._summary, step) if self._summary else ""
        self._step_label.setText(f"Step {step:,} of {self.slider.maximum():,}")
        self.description_label.setText(
            self.fontMetrics().elidedText(text, Qt.ElideRight, int(1.8 * self.width()))
        )
        self.description_label.setToolTip(format_tooltip("", join_items([text])))
