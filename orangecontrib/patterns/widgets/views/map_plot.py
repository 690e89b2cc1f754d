"""The data map plot: items on the y axis and rows on the x axis, re-rendered at each zoom level."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, floor

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import QPointF, QRectF, Qt, QTimer
from AnyQt.QtGui import QColor, QFontMetrics
from Orange.widgets.visualize.utils.plotutils import AxisItem, PlotItem

from ...utils.formatting import join_items
from ...viewmodels.data_map import DataMap
from ...viewmodels.text_elision import elide_label
from .axes import compute_tick_spacing
from .style import GRAY

# In pixels. Trades the length of the item labels against the width of the map.
_MAX_LABEL_WIDTH = 230
# In points. Labels that would need a smaller font are omitted instead.
_MIN_FONT_SIZE = 7.0
# An axis is not compressed if that would shrink its indices by less than half.
_MAX_COMPRESSED_INDEX_SIZE = 0.5
# Coalesces the range changes of a drag or zoom into one redraw.
_REDRAW_DELAY_MS = 30
# Lower bound on the viewport size, which can be zero before the first layout.
_MIN_VIEWPORT_PIXELS = 50


@dataclass(frozen=True)
class _PiecewiseAxisScale:
    """A piecewise linear map from row or item indices to plot coordinates.

    The first `main_index_count` indices are one unit wide. The rest are compressed into a narrow
    band, so that the coloured patterns stay visible beside thousands of other rows or items.
    """

    main_index_count: int
    index_count: int
    compressed_index_size: float
    """The width of one index in the compressed band."""

    @classmethod
    def from_counts(
        cls, main_index_count: int, index_count: int, band_size: float
    ) -> "_PiecewiseAxisScale":
        """Return a scale with a band of `band_size` units, or a linear one if that gains little."""
        compressed_index_size = band_size / max(index_count - main_index_count, 1)
        if main_index_count == 0 or compressed_index_size > _MAX_COMPRESSED_INDEX_SIZE:
            return cls(index_count, index_count, 1.0)
        return cls(main_index_count, index_count, compressed_index_size)

    @property
    def size(self) -> float:
        return self.to_position(self.index_count)

    def to_position(self, index: float) -> float:
        """Return the plot coordinate of `index`."""
        if index <= self.main_index_count:
            return index
        return self.main_index_count + (index - self.main_index_count) * self.compressed_index_size

    def to_index(self, position: float) -> float:
        """Return the fractional index at the plot coordinate `position`."""
        band_offset = position - self.main_index_count
        if band_offset <= 0:
            return position
        return self.main_index_count + band_offset / self.compressed_index_size

    def compute_visible_ranges(
        self, view_range: Sequence[float], pixel_count: float
    ) -> list[range]:
        """Return the main and the compressed indices within `view_range`, as two ranges.

        The step of each range is the number of indices per pixel, rounded up.
        """
        low, high = view_range
        ranges = []
        for first, end, index_size in (
            (0, self.main_index_count, 1.0),
            (self.main_index_count, self.index_count, self.compressed_index_size),
        ):
            step = ceil((high - low) / (index_size * max(pixel_count, _MIN_VIEWPORT_PIXELS)))
            start = first + max(0, floor(self.to_index(low)) - first) // step * step
            ranges.append(range(start, min(end, ceil(self.to_index(high))), step))
        return ranges


class DataMapPlot(PlotItem):
    """A zoomable plot of a `DataMap`. Row and item indices are in the map's display order.

    Each axis has a main and a compressed part, so the plot consists of four images.
    """

    def __init__(self) -> None:
        axes = {side: AxisItem(side) for side in ("left", "bottom")}
        super().__init__(axisItems=axes, enableMenu=False)
        self.data_map: DataMap | None = None
        self._item_labels: Sequence[str] = ()
        self._rgba_colors = np.empty((0, 4))
        self._foreground_patterns: Sequence[int] = ()
        self._row_scale = self._item_scale = _PiecewiseAxisScale(1, 1, 1.0)
        self._images = [pg.ImageItem(axisOrder="row-major") for _ in range(4)]
        pen = pg.mkPen(GRAY, style=Qt.DashLine)
        self._dividers = [pg.InfiniteLine(angle=angle, pen=pen) for angle in (90, 0)]
        for item in (*self._images, *self._dividers):
            self.addItem(item)
        self.invertY()
        self.hideButtons()
        self.vb.disableAutoRange()
        self.setLabel("bottom", "Rows, sorted by their patterns")
        for side in ("left", "bottom"):
            self.getAxis(side).setStyle(
                tickLength=3, hideOverlappingLabels=False, textFillLimits=[(0, 9)]
            )
        self._redraw_timer = QTimer(
            self, singleShot=True, interval=_REDRAW_DELAY_MS, timeout=self.redraw
        )
        self.vb.sigRangeChanged.connect(self._schedule_redraw)
        self.vb.sigResized.connect(self._schedule_redraw)

    def set_data_map(
        self,
        data_map: DataMap | None,
        labels: Sequence[str] = (),
        colors: Sequence[QColor] = (),
        foreground_patterns: Sequence[int] = (),
    ) -> None:
        """Display `data_map`, and reset the zoom if it is not the current map.

        Args:
            data_map: The map, or None.
            labels: The label of each item in the summary's vocabulary.
            colors: One per coloured pattern, then one for other patterns and one for no pattern.
            foreground_patterns: The indices of the patterns to draw over the others.
        """
        is_new = data_map is not self.data_map
        self.data_map = data_map
        self._item_labels = labels
        self._foreground_patterns = foreground_patterns
        self._rgba_colors = np.array([color.getRgbF() for color in colors])
        if data_map is not None and is_new:
            n_rows = data_map.n_colored_rows
            n_items = data_map.n_colored_items
            row_scale = _PiecewiseAxisScale.from_counts(n_rows, data_map.n_rows, 0.45 * n_rows)
            band_size = max(0.15 * n_items, 30 - n_items if data_map.n_items < 40 else 3)
            item_scale = _PiecewiseAxisScale.from_counts(n_items, data_map.n_items, band_size)
            self._row_scale = row_scale
            self._item_scale = item_scale
            for divider, scale in zip(self._dividers, (row_scale, item_scale), strict=True):
                divider.setValue(scale.main_index_count)
            self.vb.setLimits(
                xMin=0,
                xMax=row_scale.size,
                yMin=0,
                yMax=item_scale.size,
                minXRange=min(5 * row_scale.compressed_index_size, row_scale.size),
                minYRange=min(5 * item_scale.compressed_index_size, item_scale.size),
            )
            self._update_item_axis_width(data_map.n_items)
            self.reset_zoom()
        self.redraw()

    def reset_zoom(self) -> None:
        self.vb.setRange(QRectF(0, 0, self._row_scale.size, self._item_scale.size), padding=0)

    def zoom(self, factor: float) -> None:
        """Zoom in by `factor` about the top left corner, where the first patterns are."""
        self.vb.scaleBy((1 / factor, 1 / factor), center=self.vb.viewRect().topLeft())

    def get_item_label(self, item: int) -> str:
        """Return the label of the item with display index `item`."""
        assert self.data_map is not None
        return self._item_labels[self.data_map.item_order[item]]

    def find_item_and_rows_at(self, scene_position: QPointF) -> tuple[int, range] | None:
        """Return the item at `scene_position` and the rows drawn in that pixel, or None."""
        if self.data_map is None or not self.vb.sceneBoundingRect().contains(scene_position):
            return None
        point = self.vb.mapSceneToView(scene_position)
        item = floor(self._item_scale.to_index(point.y()))
        row = floor(self._row_scale.to_index(point.x()))
        for rows in self._compute_visible_rows():
            if rows.start <= row < rows.stop and 0 <= item < self.data_map.n_items:
                first_row = row - (row - rows.start) % rows.step
                return item, range(first_row, min(first_row + rows.step, rows.stop))
        return None

    def redraw(self) -> None:
        """Render the visible region at the current resolution, and update the axis ticks."""
        self._redraw_timer.stop()
        if self.data_map is None:
            return
        item_ranges = self._item_scale.compute_visible_ranges(
            self.vb.viewRange()[1], self.vb.height()
        )
        row_ranges = self._compute_visible_rows()
        regions = product(item_ranges, row_ranges)
        for image, (items, rows) in zip(self._images, regions, strict=True):
            image.setVisible(bool(items and rows))
            if items and rows:
                rgba = self.data_map.render_image(
                    items, rows, self._rgba_colors, self._foreground_patterns
                )
                image.setImage(rgba, levels=None, autoLevels=False)
                top_left = self._map_to_point(rows.start, items.start)
                bottom_right = self._map_to_point(rows.stop, items.stop)
                image.setRect(QRectF(top_left, bottom_right))
        for divider, (main, band) in zip(self._dividers, (row_ranges, item_ranges), strict=True):
            divider.setVisible(bool(main and band))
        self._update_item_ticks(*item_ranges)
        self._update_row_ticks(*row_ranges)

    def _map_to_point(self, row: int, item: int) -> QPointF:
        return QPointF(self._row_scale.to_position(row), self._item_scale.to_position(item))

    def _schedule_redraw(self) -> None:
        if not self._redraw_timer.isActive():
            self._redraw_timer.start()

    def _compute_visible_rows(self) -> list[range]:
        return self._row_scale.compute_visible_ranges(self.vb.viewRange()[0], self.vb.width())

    def _update_item_axis_width(self, n_items: int) -> None:
        """Fit the left axis to the labels of the first items, up to `_MAX_LABEL_WIDTH`."""
        measure_text = QFontMetrics(self.font()).horizontalAdvance
        texts = [self.get_item_label(item)[:60] for item in range(min(n_items, 300))]
        texts.append(
            f"{n_items:,} other items" if self._item_scale.compressed_index_size < 1 else ""
        )
        self.getAxis("left").setWidth(min(_MAX_LABEL_WIDTH, max(map(measure_text, texts))) + 14)

    def _update_item_ticks(self, main: range, band: range) -> None:
        """Label the visible items, `main` and the compressed `band`.

        The font shrinks down to `_MIN_FONT_SIZE`; beyond that, only every n-th item is labelled.
        """
        axis = self.getAxis("left")
        font = self.font()
        scale = self._item_scale
        pixels_per_unit = max(self.vb.height(), _MIN_VIEWPORT_PIXELS) / self.vb.viewRect().height()
        font_size = font.pointSizeF() * pixels_per_unit / (0.85 * QFontMetrics(font).height())
        font.setPointSizeF(min(max(font_size, _MIN_FONT_SIZE), font.pointSizeF()))
        metrics = QFontMetrics(font)
        label_spacing = 0.75 * metrics.height() / pixels_per_unit
        labelled_items = list(range(main.start, main.stop, ceil(label_spacing)))
        has_single_band_label = main and band and label_spacing > scale.compressed_index_size
        if not has_single_band_label:
            band_step = ceil(label_spacing / scale.compressed_index_size)
            labelled_items += range(band.start, band.stop, band_step)
        max_width = int(axis.width()) - 12
        names = [join_items([self.get_item_label(item)]) for item in {*labelled_items, *main[:200]}]

        def format_tick_label(item: int) -> str:
            name = join_items([self.get_item_label(item)])
            name = elide_label(
                name, names, lambda text: metrics.horizontalAdvance(text) < max_width
            )
            return metrics.elidedText(name, Qt.ElideMiddle, max_width)

        ticks = [
            (scale.to_position(item + 0.5), format_tick_label(item)) for item in labelled_items
        ]
        if has_single_band_label:
            band_center = scale.to_position((band.start + band.stop) / 2)
            ticks.append((band_center, f"{band.stop - band.start:,} other items"))
        axis.setTickFont(font)
        axis.setTicks([ticks])

    def _update_row_ticks(self, main: range, band: range) -> None:
        """Number the visible `main` rows and give `band` one label, or number `band` if alone."""
        scale = self._row_scale
        pixels_per_unit = max(self.vb.width(), _MIN_VIEWPORT_PIXELS) / self.vb.viewRect().width()
        rows, row_size = (main, 1.0) if main else (band, scale.compressed_index_size)
        spacing = compute_tick_spacing(1 / (pixels_per_unit * row_size))
        first_row = ceil(rows.start / spacing) * spacing
        ticks = [
            (scale.to_position(row), f"{row:,}") for row in range(first_row, rows.stop, spacing)
        ]
        if main and band:
            text = f"{band.stop - band.start:,} other rows"
            band_center = scale.to_position((band.start + band.stop) / 2)
            text_width = QFontMetrics(self.font()).horizontalAdvance(text)
            max_position = band_center - (text_width / 2 + 30) / pixels_per_unit
            ticks = [*(tick for tick in ticks if tick[0] < max_position), (band_center, text)]
        self.getAxis("bottom").setTicks([ticks])
