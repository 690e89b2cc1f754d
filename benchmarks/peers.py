"""Runner for the authors' C++ implementation of Krimp and Slimmer, the baseline for speed."""

import csv
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory
from time import perf_counter

from .measure import MAX_RUN_COUNT, TIME_BUDGET_SECONDS


@dataclass(frozen=True)
class BaselineResult:
    """The wall-clock time, peak memory and total encoded size of one run of the C++ program."""

    seconds: float
    peak_megabytes: float
    bits: float


def measure_fastest_run(run: Callable[[], BaselineResult]) -> BaselineResult:
    """Repeat `run` within the same limits as `measure_job`, and return the fastest result."""
    results = [run()]
    while (
        len(results) < MAX_RUN_COUNT
        and sum(result.seconds for result in results) < TIME_BUDGET_SECONDS
    ):
        results.append(run())
    return min(results, key=lambda result: result.seconds)


class BaselineProgram:
    """The C++ program with one FIMI file, which is converted to its format before any timing."""

    def __init__(self, binary_path: Path, fimi_path: Path, n_items: int) -> None:
        self._temporary_directory = TemporaryDirectory()
        self._working_directory = directory = Path(self._temporary_directory.name)
        # The program writes its logs to the directory of the binary.
        self._binary_path = copy(binary_path, directory / "fic")
        for name in ("data/datasets", "data/candidates", "xps"):
            (directory / name).mkdir(parents=True)
        copy(fimi_path, directory / "data/datasets/set.dat")
        # Use the program's fastest itemset representation that supports `n_items`.
        self._data_type = "bm128" if n_items <= 128 else "bai32" if n_items <= 1024 else "uint16"
        self._run_program(
            taskclass="datatrans",
            command="convertdb",
            dbname="set",
            dbinencoding="fimi",
            dboutencoding="fic",
            dboutorderalphabet=1,
            dboutorderintrans=1,
            dbouttranslatefw=1,
        )

    def run_krimp(self, min_support: int, prune: bool) -> BaselineResult:
        return self._run_compression("main", "coverpartial", min_support, prune)

    def run_slimmer(self) -> BaselineResult:
        return self._run_compression("compress_ng", "slimMJ-cccoverpartial-usg", 1, True)

    def _run_compression(
        self, task_class: str, algorithm: str, min_support: int, prune: bool
    ) -> BaselineResult:
        """Run `algorithm`, and read the final encoded size from the program's newest report."""
        seconds, peak_megabytes = self._run_program(
            taskclass=task_class,
            command="compress",
            algo=algorithm,
            iscname=f"set-all-{min_support}d",
            prunestrategy="pop" if prune else "nop",
            datatype=self._data_type,
            internalmineto="memory",
            iscifmined="zap",
            maxmemusage=8192,
            writectlogfile=0,
            writelogfile=0,
        )
        report_paths = self._working_directory.glob("xps/**/report-*.csv")
        with max(report_paths, key=lambda path: path.stat().st_mtime).open() as file:
            *_, last_row = csv.DictReader(file, delimiter=";")
        return BaselineResult(seconds, peak_megabytes, float(last_row["totalSize"]))

    def _run_program(self, **settings: object) -> tuple[float, float]:
        """Run the program with `settings` as its configuration; return seconds and peak MB."""
        directory = self._working_directory
        settings |= {"datadir": f"{directory}/data/", "expdir": f"{directory}/xps/", "verbosity": 0}
        configuration = "".join(f"{key} = {value}\n" for key, value in settings.items())
        (directory / "run.conf").write_text(configuration)
        command = ["time", "-f", "%M", "-o", "memory", self._binary_path, "run.conf"]
        start = perf_counter()
        output = subprocess.run(command, cwd=directory, check=True, capture_output=True).stdout
        seconds = perf_counter() - start
        if b"Fatal" in output or b"Exception" in output:
            raise RuntimeError(output.decode(errors="replace"))
        return seconds, int((directory / "memory").read_text()) / 1024
