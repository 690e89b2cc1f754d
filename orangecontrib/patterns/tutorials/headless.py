"""Running a workflow to completion without the canvas."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

from AnyQt.QtCore import QEvent, QEventLoop, QTimer
from AnyQt.QtWidgets import QApplication
from Orange.canvas.config import Config
from orangecanvas.registry import WidgetRegistry
from orangewidget.widget import OWBaseWidget
from orangewidget.workflow.widgetsscheme import WidgetsScheme

EXAMPLE_PATHS = sorted(Path(__file__).parent.glob("*.ows"))

_POLL_INTERVAL_MS = 20
"""Trades the latency of detecting an idle workflow against the polling overhead."""
_MIN_IDLE_POLL_COUNT = 3
"""Several consecutive idle polls are required, because some widgets start work from a timer."""


@cache
def get_widget_registry() -> WidgetRegistry:
    """Return the registry of installed widgets, using the canvas's widget discovery."""
    registry = WidgetRegistry()
    Config.widget_discovery(registry).run(Config.widgets_entry_points())
    return registry


def get_widgets_by_title(scheme: WidgetsScheme) -> dict[str, Any]:
    """Return the widgets of `scheme` by node title, instantiating them if necessary."""
    return {node.title: scheme.widget_for_node(node) for node in scheme.nodes}


def wait_until_idle(scheme: WidgetsScheme) -> None:
    """Process events until `scheme` has no active widget and no pending signal."""
    signal_manager = scheme.signal_manager
    event_loop = QEventLoop()
    idle_poll_count = 0
    while idle_poll_count < _MIN_IDLE_POLL_COUNT:
        QTimer.singleShot(_POLL_INTERVAL_MS, event_loop.quit)
        event_loop.exec()
        is_busy = signal_manager.has_pending() or any(map(signal_manager.is_active, scheme.nodes))
        idle_poll_count = 0 if is_busy else idle_poll_count + 1


@contextmanager
def run_workflow(path: Path) -> Iterator[WidgetsScheme]:
    """Load the workflow at `path`, wait until it is idle, and yield its scheme.

    Requires a `QApplication`. A workflow with pickled settings is rejected.
    """
    scheme = WidgetsScheme(env={"basedir": str(path.parent)})
    try:
        with path.open("rb") as file:
            scheme.load_from(file, registry=get_widget_registry())
        get_widgets_by_title(scheme)
        wait_until_idle(scheme)
        yield scheme
    finally:
        # Closing a widget would save the workflow's settings as the widget's defaults.
        with patch.object(OWBaseWidget, "saveSettings"):
            scheme.clear()
        QApplication.sendEvent(scheme, QEvent(QEvent.Close))
