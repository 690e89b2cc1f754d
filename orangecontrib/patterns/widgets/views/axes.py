"""Plot axes with ticks at round integers."""

from math import floor, log10
from typing import Any

from Orange.widgets.visualize.utils.plotutils import AxisItem

# Trades the number of ticks against the width available to each label.
_MIN_TICK_DISTANCE_PIXELS = 65


def compute_tick_spacing(units_per_pixel: float) -> int:
    """Return the smallest of 1, 2, 5, 10, 20, ... that spans the minimum tick distance."""
    min_spacing = max(1.0, _MIN_TICK_DISTANCE_PIXELS * units_per_pixel)
    power = 10 ** floor(log10(min_spacing))
    return next(power * step for step in (1, 2, 5, 10) if power * step >= min_spacing)


class IntegerAxis(AxisItem):
    """An axis with one level of integer ticks, labelled with thousands separators."""

    def __init__(self, orientation: str) -> None:
        super().__init__(orientation)
        self.enableAutoSIPrefix(False)
        self.setStyle(tickLength=4)

    def tickSpacing(self, low: float, high: float, size: float) -> list[tuple[float, float]]:
        return [(compute_tick_spacing((high - low) / max(size, 1)), 0)]

    def tickStrings(self, values: list[float], *_: Any) -> list[str]:
        return [f"{round(value):,}" for value in values]
