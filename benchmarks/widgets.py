"""Benchmark of each miner with default settings: script time, widget time and stop latency."""

import argparse
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

from AnyQt.QtCore import QTimer
from AnyQt.QtWidgets import QApplication
from Orange.data import Table

import orangecontrib.patterns as patterns

from .measure import print_header, print_row, write_fimi_file
from .scale import generate_shop_baskets
from .viewers import measure_action_latency

MINERS = ["MTV", "Krimp", "SHrimp", "Slim"]
STOP_FRACTIONS = 0.03, 0.1, 0.3, 0.6
"""The fractions of the run time at which a stop is requested."""


def load_dataset(name):
    """Return the public dataset `name`, or that many synthetic baskets if `name` is a number."""
    if name == "zoo":
        return Table(name)
    if name.isdigit():
        return generate_shop_baskets(int(name))
    with TemporaryDirectory() as directory:
        return patterns.read_baskets(write_fimi_file(name, Path(directory))[0])


def send_data(widget, data):
    widget.set_data(data)
    widget.handleNewSignals()


def measure_stop_latency(widget, data, delay_seconds):
    """Send `data` to `widget`, stop it after `delay_seconds`, and return the stop latency.

    The latency is 0 if the run finishes before the stop.
    """
    stop_times = []

    def request_stop():
        stop_times.append(perf_counter())
        widget.request_stop()

    timer = QTimer(singleShot=True, interval=int(1000 * delay_seconds), timeout=request_stop)
    start_time = perf_counter()
    timer.start()
    seconds, _ = measure_action_latency(widget, partial(send_data, widget, data))
    timer.stop()
    # Queue an empty job and wait for it, so that cancelled work ends before the next timing.
    widget.start_job(lambda _: None)
    widget.task.future.result()
    widget.cancel()
    return max(0.0, start_time + seconds - stop_times[0]) if stop_times else 0.0


def create_miner_widget(miner_name):
    """Return a visible widget for `miner_name`, with its kernels loaded."""
    module = import_module(f"orangecontrib.patterns.widgets.ow{miner_name.lower()}")
    widget = getattr(module, f"OW{miner_name}")()
    widget.show()
    for data in (Table("titanic"), load_dataset("groceries")):  # these use different kernels
        measure_action_latency(widget, partial(send_data, widget, data))
    return widget


def benchmark_concurrent_miners(name):
    """Run all miner widgets concurrently on `name`; print the total time and the longest stall."""
    application = QApplication(["orange", "-platform", "offscreen"])
    data = load_dataset(name)
    widgets = [create_miner_widget(miner) for miner in MINERS]
    for widget in widgets:
        send_data(widget, data)
    tick_times = [perf_counter()]
    while any(widget.task is not None for widget in widgets):
        application.processEvents()
        sleep(0.002)
        tick_times.append(perf_counter())
    stall = max(later - earlier for earlier, later in pairwise(tick_times))
    print_header("Four miners at once", "Data", "s", "Longest stall, s")
    print_row(name, f"{tick_times[-1] - tick_times[0]:.2f}", f"{stall:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    default_datasets = ["zoo", "groceries", "adult", "retail"]
    parser.add_argument(
        "data",
        nargs="*",
        default=default_datasets,
        help="a dataset name, or a number of synthetic rows",
    )
    parser.add_argument("--miners", nargs="+", default=MINERS)
    arguments = parser.parse_args()
    application = QApplication(["orange", "-platform", "offscreen"])
    columns = "Data", "Miner", "Script, s", "Widget, s", "Longest stall, s", "Slowest Stop, s"
    print_header("Default settings", *columns)
    for name in arguments.data:
        data = load_dataset(name)
        for miner in arguments.miners:
            widget = create_miner_widget(miner)
            start_time = perf_counter()
            getattr(patterns, miner)()(data)
            script_seconds = perf_counter() - start_time
            seconds, stall = measure_action_latency(widget, partial(send_data, widget, data))
            stop_latency = max(
                measure_stop_latency(widget, data, fraction * seconds)
                for fraction in STOP_FRACTIONS
            )
            print_row(
                name,
                miner,
                *(f"{duration:.2f}" for duration in (script_seconds, seconds, stall, stop_latency)),
            )
            widget.close()
    application.quit()


if __name__ == "__main__":
    main()
