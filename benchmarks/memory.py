"""Benchmark of each widget's resident memory over repeated runs on new copies of synthetic data."""

import argparse
import ctypes
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from AnyQt.QtWidgets import QApplication
from Orange.data import DiscreteVariable, Domain, Table

from tests.widgets.lifecycle_support import WIDGET_CLASSES, send_new_input, wait_for_worker

from .measure import print_header, print_row, read_status_megabytes

WARMUP_RUN_COUNT = 3
"""These runs load the kernels and fill the libraries' caches."""


def measure_resident_megabytes():
    """Return the resident set size after freed memory is returned to the system.

    It forces no garbage collection, so data that a reference cycle retains is included.
    """
    ctypes.CDLL(None).malloc_trim(0)
    return read_status_megabytes("VmRSS")


def measure_memory_growth(widget_class, table, path, run_count):
    """Return the megabytes gained after half of `run_count` runs, and after all of them."""
    widget = widget_class()
    sizes = []
    for _ in range(WARMUP_RUN_COUNT + run_count):
        send_new_input(widget, table, path)
        wait_for_worker(widget)
        sizes.append(measure_resident_megabytes())
    widget.onDeleteWidget()
    baseline, *sizes = sizes[WARMUP_RUN_COUNT - 1 :]
    return sizes[run_count // 2 - 1] - baseline, sizes[-1] - baseline


def create_synthetic_table(row_count):
    """Return `row_count` rows of 12 binary columns in 4 correlated triples, with a class."""
    random = np.random.default_rng(0)
    factors = random.random((row_count, 4)) < 0.3
    cells = np.repeat(factors, 3, axis=1) ^ (random.random((row_count, 12)) < 0.05)
    attributes = [DiscreteVariable(f"item {index}", ("no", "yes")) for index in range(12)]
    domain = Domain(attributes, DiscreteVariable("group", ("first", "second")))
    return Table.from_numpy(domain, cells, factors[:, 0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("widgets", nargs="*", help="widget names; by default all")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=50)
    arguments = parser.parse_args()
    application = QApplication(["orange", "-platform", "offscreen"])
    table = create_synthetic_table(arguments.rows)
    columns = f"After {arguments.runs // 2} runs", f"After {arguments.runs} runs"
    print_header("Growth of resident memory, MB", "Widget", *columns)
    with TemporaryDirectory() as directory:
        path = Path(directory, "synthetic.csv")
        table.save(str(path))
        for widget_class in WIDGET_CLASSES:
            if not arguments.widgets or widget_class.name in arguments.widgets:
                growth = measure_memory_growth(widget_class, table, path, arguments.runs)
                print_row(widget_class.name, *(f"{megabytes:.1f}" for megabytes in growth))
    application.quit()


if __name__ == "__main__":
    main()
