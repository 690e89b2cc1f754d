"""Precompilation covers every kernel, starts only in the canvas, and ends with it."""

import os
import subprocess
import sys
import time
from unittest.mock import patch

import psutil
import pytest

from orangecontrib.patterns import preparing
from orangecontrib.patterns.widgets.base import precompilation

from .support import PACKAGE_DIRECTORY, ROOT_DIRECTORY, run_python

PRINT_UNCOMPILED_KERNELS = """
import importlib, pkgutil
from orangecontrib.patterns import core, preparing
from orangecontrib.patterns.core.jit.dispatcher_cache import KernelCache
from orangecontrib.patterns.widgets.base import precompilation

assert preparing.compile_kernels()
names = [module.name for module in pkgutil.walk_packages(core.__path__, core.__name__ + ".")]
values = [value for name in names for value in vars(importlib.import_module(name)).values()]
kernels = {value for value in values if isinstance(getattr(value, "_cache", None), KernelCache)}
assert len(kernels) > 10
uncompiled = sorted(kernel.__name__ for kernel in kernels if not kernel.signatures)
print(uncompiled, precompilation.start_precompilation_process())
"""

DISCOVER_WIDGETS = """
from AnyQt.QtTest import QTest
from numba.core import event
from orangecanvas.application.application import CanvasApplication

application = CanvasApplication(["orange"])
with event.install_recorder("numba:compile") as compiled:
    from orangecontrib.patterns.tutorials.headless import get_widget_registry
    widgets = get_widget_registry().widgets("Pattern Summaries")
    QTest.qWait(300)
print(len(widgets), len(compiled.buffer))
"""

START_CANVAS = """
import sys
from unittest.mock import DEFAULT, patch
import psutil
from AnyQt.QtCore import QTimer
from Orange.canvas import __main__ as canvas

def print_child_pid():
    for child in psutil.Process().children():
        if "--attached" in child.cmdline():
            print(child.pid, file=sys.__stdout__, flush=True)

class Main(canvas.OMain):
    def setup_main_window(self):
        assert not any("--attached" in child.cmdline() for child in psutil.Process().children())
        QTimer(self.application, interval=50, timeout=print_child_pid).start()
        QTimer.singleShot(120_000, self.application.quit)
        return super().setup_main_window()

network_functions = "check_for_updates", "pull_notifications", "send_usage_statistics"
with patch.multiple(canvas, **dict.fromkeys(network_functions, DEFAULT)):
    sys.argv = ["orange", "--no-welcome", "--no-splash"]
    Main().run(sys.argv)
"""


def test_warmup_compiles_every_kernel_and_is_not_repeated():
    assert run_python("-c", PRINT_UNCOMPILED_KERNELS) == "[] None"


def test_discovery_in_a_script_compiles_nothing(tmp_path):
    n_widgets = len(list(PACKAGE_DIRECTORY.glob("widgets/ow*.py")))
    assert run_python("-c", DISCOVER_WIDGETS, NUMBA_CACHE_DIR=str(tmp_path)) == f"{n_widgets} 0"
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it would use the user's preferences")
def test_canvas_starts_a_low_priority_process_that_ends_when_it_is_killed(tmp_path):
    variables = "NUMBA_CACHE_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"
    environment = os.environ | dict.fromkeys(variables, str(tmp_path))
    command = [sys.executable, "-c", START_CANVAS]
    with subprocess.Popen(
        command, cwd=ROOT_DIRECTORY, env=environment, stdout=subprocess.PIPE
    ) as orange:
        try:
            child = psutil.Process(int(orange.stdout.readline()))
            niceness = child.nice()
        finally:
            orange.kill()
    while not has_ended(child):
        time.sleep(0.05)
    assert niceness == 19
    assert len(list(tmp_path.rglob("*.kernel"))) < 3  # the warm-up did not finish


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE  # if no process reaps orphans
    except psutil.NoSuchProcess:
        return True


def test_no_process_starts_if_the_cache_is_unwritable(tmp_path):
    (tmp_path / "file").touch()
    with patch.object(preparing.CACHE_MANIFEST, "_path", tmp_path / "file/manifest"):
        assert precompilation.start_precompilation_process() is None


def test_failing_task_does_not_prevent_later_tasks(caplog):
    calls = []
    tasks = {"first": lambda: 1 / 0, "second": lambda: calls.append(True)}
    with (
        patch.object(preparing, "WARMUP_TASKS", tasks),
        patch.object(preparing, "CACHE_MANIFEST"),
    ):
        assert not preparing.compile_kernels()
    assert calls and "The warm-up task 'first' failed" in caplog.text
