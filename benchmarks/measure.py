"""Measurement of a job's time and peak memory in a separate process. Linux only."""

import gzip
import os
import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import numba

DATA_DIRECTORY = Path(__file__).parents[2] / "shared" / "data"
RESULTS_DIRECTORY = Path(__file__).parent / "results"
MAX_RUN_COUNT = 5
"""A job is repeated up to this many times and the minimum time is reported, to reduce noise."""
TIME_BUDGET_SECONDS = 3
"""No repetition starts after this total time, so that slow jobs run only once."""

_AVAILABLE_CORES = sorted(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Measurement:
    """The minimum time of a job, the peak memory of its first run, and its return value."""

    seconds: float
    peak_increase_megabytes: float
    """The peak resident set size, minus the size after the warm-up."""
    peak_megabytes: float
    return_value: Any


def read_status_megabytes(field: str) -> float:
    """Return the memory `field` of /proc/self/status, such as "VmRSS", in megabytes."""
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def limit_cores(n_cores: int) -> None:
    """Set the CPU affinity and numba's thread count of this process to `n_cores`."""
    os.sched_setaffinity(0, _AVAILABLE_CORES[:n_cores])
    numba.config.NUMBA_NUM_THREADS = n_cores


def _measure_in_current_process(
    job: Callable[[], Any],
    warm_up: Callable[[], Any],
    n_cores: int | None,
    time_budget_seconds: float,
) -> Measurement:
    if n_cores:
        limit_cores(n_cores)
    warm_up()
    baseline_megabytes = read_status_megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident set size
    durations: list[float] = []
    while len(durations) < MAX_RUN_COUNT and sum(durations) < time_budget_seconds:
        start = perf_counter()
        return_value = job()
        durations.append(perf_counter() - start)
        if len(durations) == 1:
            peak_megabytes = read_status_megabytes("VmHWM")
    return Measurement(
        min(durations), peak_megabytes - baseline_megabytes, peak_megabytes, return_value
    )


def measure_job(
    job: Callable[[], Any],
    warm_up: Callable[[], Any],
    n_cores: int | None = None,
    time_budget_seconds: float = TIME_BUDGET_SECONDS,
) -> Measurement:
    """Run `job` up to `MAX_RUN_COUNT` times in a new process, and return its measurement.

    Args:
        job: The picklable function to measure.
        warm_up: Called once before timing, to load the kernels.
        n_cores: The number of cores to use, or None for all.
        time_budget_seconds: No repetition starts after this total time.
    """
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        future = pool.submit(
            _measure_in_current_process, job, warm_up, n_cores, time_budget_seconds
        )
        return future.result()


def write_fimi_file(name: str, directory: Path) -> tuple[Path, int]:
    """Write the dataset `name` to `directory` in FIMI format; return its path and item count."""
    if name == "groceries":
        lines = (DATA_DIRECTORY / "groceries.csv").read_text().splitlines()
        rows = [line.split(",") for line in lines]
        labels = sorted({label for row in rows for label in row})
        id_by_label = {label: str(index) for index, label in enumerate(labels)}
        text = "".join(" ".join(id_by_label[label] for label in row) + "\n" for row in rows)
    else:
        text = gzip.decompress((DATA_DIRECTORY / f"{name}.dat.gz").read_bytes()).decode()
    path = directory / f"{name}.dat"
    path.write_text(text)
    return path, len(set(text.split()))


def print_row(*cells: object) -> None:
    """Print `cells` as a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title: str, *columns: str) -> None:
    """Print `title`, then the header of a Markdown table with `columns`."""
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))
