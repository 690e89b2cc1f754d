"""Drives any widget with new inputs, for the memory tests and `benchmarks.memory`."""

from importlib import import_module
from inspect import isclass
from pathlib import Path

from AnyQt.QtTest import QTest
from Orange.data import Table
from orangewidget.utils.signals import notify_input_helper

from orangecontrib.patterns import MTV, SHrimp, widgets
from orangecontrib.patterns.widgets.base.concurrent import OWConcurrentWidget

_MODULES = [
    import_module(f"{widgets.__name__}.{path.stem}")
    for path in sorted(Path(widgets.__file__).parent.glob("ow*.py"))
]
WIDGET_CLASSES = [
    value
    for module in _MODULES
    for value in vars(module).values()
    if isclass(value)
    and issubclass(value, OWConcurrentWidget)
    and value.__module__ == module.__name__
]


def send_new_input(widget, table: Table, path: Path) -> list:
    """Start a job of `widget` on a copy of `table`, and return the objects that were sent.

    A widget that requires a summary gets that of the copy. One without inputs reads `path`.
    """
    inputs = {signal.name: signal for signal in widget.get_signals("inputs")}
    if not inputs:
        widget.open_file(path)
        return []
    data = table.copy()
    if "Summary" in inputs and not ("Data" in inputs and inputs["Data"].default):
        miner = SHrimp() if widget.name == "SH-Tree Viewer" else MTV(max_patterns=3)
        signal, value = inputs["Summary"], miner(data)
    else:
        signal, value = inputs["Data"], data
    notify_input_helper(signal, widget, value)
    widget.handleNewSignals()
    return [data, value]


def wait_for_worker(widget) -> None:
    """Process events until the worker thread of `widget` has ended all jobs, cancelled or not.

    Asserts that the last job did not fail.
    """
    while widget.task is not None:
        widget.task.future.result()
        QTest.qWait(1)
    assert not widget.Error.active, [str(error) for error in widget.Error.active]
    widget.start_job(lambda _: None)  # Jobs run sequentially.
    widget.task.future.result()
    widget.cancel()
    QTest.qWait(1)
