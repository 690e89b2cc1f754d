"""Benchmarks of MTV on its paper's data: scores and times, against the reference code and DESC."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.patterns import read_baskets, synthetic
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.miners.mtv import MTV, MTVRun
from tests.reference.maxent import run_reference_mtv

from .measure import DATA_DIRECTORY, measure_job, print_header, print_row


class PublishedResult(NamedTuple):
    """The settings and BIC of one dataset in the MTV paper (Table 3), with DESC's results."""

    min_support: int
    pattern_count: int
    bic: int
    desc_bic: int
    """DESC's BIC at `pattern_count` patterns."""
    desc_final_bic: int


PUBLISHED_RESULTS = {
    "mushroom": PublishedResult(407, 15, 343_367, 375_020, 358_799),
    "chess-krk": PublishedResult(29, 15, 774_899, 772_962, 769_945),
    "dna": PublishedResult(23, 132, 91_125, 93_147, 80_460),
    "paleo": PublishedResult(3, 13, 7_787, 8_274, 7_093),
}


@cache
def load_dataset(name: str) -> Table:
    """Return the dataset `name` from `DATA_DIRECTORY`, or from Orange if it is not there."""
    if name == "telco":
        return Table(str(DATA_DIRECTORY / "telco.csv"))
    paths = [*DATA_DIRECTORY.glob(f"{name}.dat.gz"), *DATA_DIRECTORY.glob(f"{name}.csv*")]
    return read_baskets(paths[0]) if paths else Table(name)


def warm_up_mtv(name: str) -> None:
    """Cache the dataset `name`, and load the kernels for tables and for baskets."""
    load_dataset(name)
    MTV()(Table("zoo")).sentence()
    MTV()(synthetic.baskets(2000, 5)).sentence()


def mine_dataset(name: str, miner: MTV) -> tuple[int, float, str]:
    """Run `miner` on the dataset `name`; return the pattern count, bits and stop reason."""
    summary = miner(load_dataset(name))
    summary.sentence()  # runs the significance tests
    return len(summary.patterns), summary.bits, summary.ended_by


def measure_mtv(name: str, miner: MTV, n_cores: int = 1) -> tuple[int, str, str, float]:
    """Return the pattern count, formatted bits, stop reason and seconds of `miner` on `name`.

    The time includes encoding the table as items, but not reading the file.
    """
    result = measure_job(
        partial(mine_dataset, name, miner), partial(warm_up_mtv, name), n_cores=n_cores
    )
    pattern_count, bits, stop_reason = result.return_value
    return pattern_count, f"{bits:,.1f}", stop_reason, round(result.seconds, 3)


def create_paper_miner(name: str, max_patterns: int | None, **settings: int) -> MTV:
    """Return an MTV with the paper's settings for the dataset `name`, and `max_patterns`."""
    return MTV(
        PUBLISHED_RESULTS[name].min_support,
        chance="items",
        max_patterns=max_patterns,
        penalty="bic",
        **settings,
    )


def benchmark_scores(names: list[str], _: Namespace) -> None:
    """Print the BIC at the paper's pattern count, for greedy and for shortlist search."""
    columns = "Data", "k", "Paper", "DESC", "Greedy", "s", "Shortlist", "s"
    print_header("BIC at the paper's k", *columns)
    for name in names:
        _, pattern_count, paper_bic, desc_bic, _ = PUBLISHED_RESULTS[name]
        greedy, shortlist = (
            measure_mtv(name, create_paper_miner(name, pattern_count, **settings))
            for settings in ({"shortlist": 1}, {})
        )
        print_row(
            name, pattern_count, f"{paper_bic:,}", f"{desc_bic:,}", *greedy[1::2], *shortlist[1::2]
        )


def measure_reference_steps(name: str, timeout_seconds: float) -> list[float]:
    """Return the elapsed time after each step of the reference MTV, up to `timeout_seconds`."""
    matrix = Dataset.from_data(load_dataset(name)).matrix
    rows = matrix.tolil().rows.tolist()
    start = perf_counter()
    elapsed_times = []

    def raise_on_timeout() -> None:
        if perf_counter() - start > timeout_seconds:
            raise TimeoutError

    with suppress(TimeoutError):
        for _ in run_reference_mtv(
            rows,
            PUBLISHED_RESULTS[name].min_support,
            tolerance=1e-5,
            check_timeout=raise_on_timeout,
        ):
            elapsed_times.append(perf_counter() - start)
            if len(elapsed_times) == PUBLISHED_RESULTS[name].pattern_count:
                break
    return elapsed_times


def benchmark_against_reference(names: list[str], arguments: Namespace) -> None:
    """Print the speedup over the pure-Python reference, for the steps that it finishes."""
    timeout_seconds = arguments.limit
    title = f"The paper's algorithms in plain Python, as far as they get in {timeout_seconds:g} s"
    print_header(title, "Data", "k", "Plain, s", "Greedy, s", "Times as fast")
    for name in names:
        elapsed_times = measure_reference_steps(name, timeout_seconds)
        pattern_count, reference_seconds, prefix = (
            (len(elapsed_times), elapsed_times[-1], "")
            if elapsed_times
            else (1, timeout_seconds, "over ")
        )
        mtv_seconds = measure_mtv(name, create_paper_miner(name, pattern_count, shortlist=1))[-1]
        print_row(
            name,
            pattern_count,
            f"{prefix}{reference_seconds:.1f}",
            mtv_seconds,
            f"{prefix}{reference_seconds / mtv_seconds:,.0f}",
        )


def run_desc(library_path: Path, name: str) -> tuple[int, float]:
    """Run DESC from `library_path` on `name`; return its pattern count and self-reported seconds.

    The time excludes loading the data.
    """
    sys.path.append(str(library_path.parent))
    module = import_module("disc")
    rows = Dataset.from_data(load_dataset(name)).matrix.tolil().rows.tolist()
    result = module.desc(rows, min_support=PUBLISHED_RESULTS[name].min_support)
    return sum(len(items) > 1 for items in result["pattern_set"]), result["elapsed_time[ms]"] / 1000


def benchmark_against_desc(names: list[str], arguments: Namespace) -> None:
    """Print the time that MTV needs to reach DESC's final BIC, and DESC's time with `--desc`."""
    desc_columns = ["DESC's k", "DESC's s"] if arguments.desc else []
    print_header("To DESC's final BIC", "Data", "DESC's BIC", "k", "BIC", "s", *desc_columns)
    for name in names:
        run = MTVRun(create_paper_miner(name, None), Dataset.from_data(load_dataset(name)))
        target_bic = PUBLISHED_RESULTS[name].desc_final_bic
        summary = run.advance(1, Monitor())
        while summary.bits > target_bic and summary.ended_by == "max_patterns":
            summary = run.advance(len(summary.patterns) + 1, Monitor())
        pattern_count, bits, _, seconds = measure_mtv(
            name, create_paper_miner(name, len(summary.patterns))
        )
        job = partial(run_desc, arguments.desc, name)
        desc_cells = (
            measure_job(job, partial(load_dataset, name), n_cores=1).return_value
            if arguments.desc
            else []
        )
        print_row(name, f"{target_bic:,}", pattern_count, bits, seconds, *desc_cells)


def benchmark_full_runs(names: list[str], _: Namespace) -> None:
    """Print the results of runs without a pattern limit, with times on one core and on two."""
    columns = "Data", "k", "BIC", "Ended by", "s, 1 core", "s, 2 cores"
    print_header("To the end, within the default budget", *columns)
    for name in names:
        miner = create_paper_miner(name, None)
        print_row(name, *measure_mtv(name, miner), measure_mtv(name, miner, 2)[-1])


def benchmark_default_settings(names: list[str], _: Namespace) -> None:
    """Print the results and times of MTV with its default settings."""
    print_header("Default settings", "Data", "Patterns", "Bits", "Ended by", "s")
    for name in ["zoo", "titanic", "telco", "groceries", "online-retail", "retail", *names]:
        print_row(name, *measure_mtv(name, MTV()))


def benchmark_held_out_bits(*_: object) -> None:
    """Print the mean code length of held-out rows under the default and the paper's null model."""
    print_header("Bits a row on a held-out fifth", "Data", "Default", "Paper's chance")
    for name in ["groceries", "retail", "titanic", "telco", "mushroom"]:
        data = load_dataset(name)
        test, train = np.split(np.random.default_rng(0).permutation(len(data)), [len(data) // 5])
        summaries = (MTV(chance=null_model)(data[train]) for null_model in ("auto", "items"))
        print_row(name, *(f"{summary.row_bits(data[test]).mean():.2f}" for summary in summaries))


def benchmark_unrestricted_support(*_: object) -> None:
    """Print the bits saved with and without restricting candidates to frequent itemsets."""
    print_header("Bits saved by 20 patterns", "Data", "Any support", "Listed itemsets only")
    for name in ["chess", "connect", "bmswebview1", "mushroom", "letrecog"]:
        unrestricted = MTV(chance="items")(load_dataset(name))
        restricted = MTV(unrestricted.min_support, chance="items")(load_dataset(name))
        print_row(
            name,
            *(
                f"{summary.baseline_bits - summary.bits:,.0f}"
                for summary in (unrestricted, restricted)
            ),
        )


PARTS = {
    "scores": benchmark_scores,
    "desc": benchmark_against_desc,
    "defaults": benchmark_default_settings,
    "largest": benchmark_full_runs,
    "reference": benchmark_against_reference,
    "held_out": benchmark_held_out_bits,
    "any_support": benchmark_unrestricted_support,
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument(
        "--data", nargs="+", choices=list(PUBLISHED_RESULTS), default=list(PUBLISHED_RESULTS)
    )
    parser.add_argument(
        "--limit", type=float, default=60, help="timeout of the reference, in seconds"
    )
    parser.add_argument("--desc", type=Path, help="DESC's compiled Python module")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.data, arguments)


if __name__ == "__main__":
    main()
