"""Benchmarks of first-use latency in Orange's canvas, with an empty kernel cache. Linux only.

python -m benchmarks.first_use [example] [minute] [compiling]
"""

import os
import subprocess
import sys
from itertools import pairwise
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from unittest.mock import DEFAULT, patch

from .measure import print_header, print_row

CATEGORY = "Pattern Summaries"


def run_in_subprocess(home_directory, function, *arguments):
    """Call `function` with `arguments` in a new interpreter, and return the cells that it prints.

    The process keeps its cache and settings in `home_directory`.
    """
    variable_names = "NUMBA_CACHE_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"
    environment = (
        os.environ
        | dict.fromkeys(variable_names, home_directory)
        | {"QT_QPA_PLATFORM": "offscreen"}
    )
    code = f"from {__spec__.name} import *; {function.__name__}(*{arguments!r})"
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    return output.splitlines()[-1].split("\t")


def print_result_and_exit(*cells):
    """Print `cells` as one tab-separated line for the parent process, and exit without cleanup."""
    cells = (f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells)
    print(*cells, sep="\t", file=sys.__stdout__, flush=True)
    os._exit(0)


def run_in_canvas(job, precompile):
    """Start Orange with its network requests disabled, and call `job` with the open main window.

    Background compilation is disabled unless `precompile`.
    """
    from AnyQt.QtCore import QTimer
    from Orange.canvas import __main__ as canvas

    class BenchmarkMain(canvas.OMain):
        def setup_sys_redirections(self):
            super().setup_sys_redirections()
            sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))

        def setup_main_window(self):
            if not precompile:
                module_name = "orangecontrib.patterns.widgets.base.precompilation"
                patch(f"{module_name}.start_precompilation_process").start()
            window = super().setup_main_window()
            QTimer.singleShot(0, lambda: job(window))
            return window

    network_functions = "check_for_updates", "pull_notifications", "send_usage_statistics"
    with patch.multiple(canvas, **dict.fromkeys(network_functions, DEFAULT)):
        sys.argv = ["orange", "--no-welcome", "--no-splash"]
        BenchmarkMain().run(sys.argv)


def run_event_loop(seconds):
    """Process Qt events for `seconds`."""
    from AnyQt.QtCore import QEventLoop, QTimer

    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def measure_example_workflow(delay_seconds, precompile):
    """Open the first example after `delay_seconds`; print its run time and longest GUI stall."""

    def open_workflow(window):
        from AnyQt.QtCore import QTimer

        from orangecontrib.patterns.tutorials.headless import (
            EXAMPLE_PATHS,
            get_widgets_by_title,
            wait_until_idle,
        )

        run_event_loop(delay_seconds)
        start = perf_counter()
        window.load_scheme(str(EXAMPLE_PATHS[0]))
        scheme = window.current_document().scheme()
        tick_times = [perf_counter()]
        widgets = get_widgets_by_title(scheme).values()
        QTimer(window, interval=10, timeout=lambda: tick_times.append(perf_counter())).start()
        wait_until_idle(scheme)
        viewer = next(widget for widget in widgets if widget.name == "Summary Viewer")
        assert viewer.view_data is not None
        print_result_and_exit(
            perf_counter() - start, max(later - earlier for earlier, later in pairwise(tick_times))
        )

    run_in_canvas(open_workflow, precompile)


def measure_precompilation(timeout_seconds):
    """Print the time until all kernels are compiled, then the names of the widgets with inputs.

    The time is "not yet" if `timeout_seconds` expires first.
    """

    def wait_for_cache(window):
        from orangecontrib.patterns.preparing import CACHE_MANIFEST

        start = perf_counter()
        compile_seconds = "not yet"
        while perf_counter() - start < timeout_seconds and compile_seconds == "not yet":
            run_event_loop(0.5)
            if CACHE_MANIFEST.is_complete():
                compile_seconds = perf_counter() - start
        widgets = window.widget_registry.widgets(CATEGORY)
        print_result_and_exit(
            compile_seconds, *[widget.qualified_name for widget in widgets if widget.inputs]
        )

    run_in_canvas(wait_for_cache, True)


def measure_first_result(qualified_name):
    """Print the name of the widget `qualified_name`, and the time to its first result on zoo."""

    def run_widget(window):
        from Orange.data import Table

        from orangecontrib.patterns import Slim

        description = window.widget_registry.widget(qualified_name)
        inputs = {signal.name: signal for signal in description.inputs}
        name = "Summary" if "Summary" in inputs else "Data"
        zoo = Table("zoo")
        value = Slim()(zoo) if name == "Summary" else zoo
        scheme = window.current_document().scheme()
        start = perf_counter()
        widget = scheme.widget_for_node(scheme.new_node(description))
        widget.show()
        getattr(widget, inputs[name].handler)(value)
        widget.handleNewSignals()
        while widget.task is not None:
            run_event_loop(0.005)
        assert not [*widget.Error.active]
        print_result_and_exit(description.name, perf_counter() - start)

    run_in_canvas(run_widget, False)


def measure_first_call(name):
    """Print the CPU time of the first call of the miner `name` in this process."""
    from Orange.data import Table

    from orangecontrib import patterns

    zoo = Table("zoo")
    start = process_time()
    getattr(patterns, name)()(zoo)
    print_result_and_exit(process_time() - start)


def benchmark_example_workflow():
    """Print the latency of the first example workflow, with and without precompilation."""
    title = "The first example, until all its widgets have their results"
    print_header(title, "Opened", "Precompilation", "Seconds", "Longest stall, s")
    for delay_seconds, precompile in ((0, False), (0, True), (10, True)):
        with TemporaryDirectory() as home_directory:
            cells = run_in_subprocess(
                home_directory, measure_example_workflow, delay_seconds, precompile
            )
        print_row(f"after {delay_seconds} s", "yes" if precompile else "no", *cells)


def benchmark_precompiled_widgets():
    """Print the precompilation time, then the first-result latency of each widget.

    Each widget runs in a new process that shares the cache which the first process filled.
    """
    with TemporaryDirectory() as home_directory:
        compile_seconds, *widgets = run_in_subprocess(home_directory, measure_precompilation, 180)
        print(f"\nAll is compiled, in seconds after the canvas has opened: {compile_seconds}")
        print_header("The first result on zoo, once Orange has been open", "Widget", "Seconds")
        for widget in widgets:
            print_row(*run_in_subprocess(home_directory, measure_first_result, widget))


def benchmark_compilation():
    """Print the time of each miner's first call, with an empty cache and with a full one."""
    print_header("A script's first call on zoo", "Miner", "Compiling, CPU s", "From the cache")
    for name in ("MTV", "Krimp", "SHrimp", "Slim"):
        with TemporaryDirectory() as home_directory:
            print_row(
                name,
                *(run_in_subprocess(home_directory, measure_first_call, name)[0] for _ in range(2)),
            )


if __name__ == "__main__":
    parts = {
        "example": benchmark_example_workflow,
        "minute": benchmark_precompiled_widgets,
        "compiling": benchmark_compilation,
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
