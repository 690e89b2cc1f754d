"""Background precompilation: once the canvas is open, a low-priority process compiles kernels.

Widgets never wait for that process. They load the kernels that are already in the cache, and
compile the others in their own process.
"""

import atexit
import logging
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache

from AnyQt.QtCore import QTimer
from AnyQt.QtWidgets import QApplication
from orangecanvas.utils.shtools import python_process

from ... import preparing

_CANVAS_POLL_INTERVAL_MS = 100
"""Trades the delay before precompilation starts against the load on the GUI thread."""
_MAX_NICENESS = 19
"""The lowest POSIX scheduling priority, so that precompilation does not slow the canvas."""


def schedule_precompilation() -> None:
    """Start the precompilation process once the canvas window is visible.

    Has no effect outside the canvas application (as in a script), or when called again.
    """
    application = QApplication.instance()
    if application is not None and application.inherits("CanvasApplication"):
        _start_canvas_polling(application)


@cache
def _start_canvas_polling(application: QApplication) -> None:
    """Poll `application` until its canvas window is visible, then start precompilation."""

    def check_canvas_window() -> None:
        windows = application.topLevelWidgets()
        if any(window.inherits("CanvasMainWindow") and window.isVisible() for window in windows):
            timer.stop()
            start_precompilation_process()

    timer = QTimer(application, interval=_CANVAS_POLL_INTERVAL_MS, timeout=check_canvas_window)
    timer.start()


def start_precompilation_process() -> subprocess.Popen | None:
    """Start the precompilation process and return it.

    Returns None if the kernel cache is complete or not writable, or if the process cannot start.
    """
    if preparing.CACHE_MANIFEST.is_complete() or not preparing.CACHE_MANIFEST.try_reset():
        return None
    # The child uses this process's `sys.path`, and imports nothing from the working directory.
    interpreter_options = ["-Ps" if sys.flags.no_user_site else "-P", "-m"]
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    creation_flags = 0
    if sys.platform == "win32":
        creation_flags = subprocess.IDLE_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
    try:
        process = python_process(
            [*interpreter_options, preparing.__name__, preparing.ATTACHED_OPTION],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=os.environ | environment,
            creationflags=creation_flags,
        )
    except OSError as error:
        logging.getLogger(__name__).info("Cannot start the precompilation process: %s", error)
        return None
    atexit.register(process.kill)  # This reference also keeps the child's stdin pipe open.
    if sys.platform != "win32":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, process.pid, _MAX_NICENESS)
    return process
