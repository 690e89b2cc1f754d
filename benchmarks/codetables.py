"""Benchmarks of Krimp, SHrimp and Slim on public data, against the authors' C++ with `--peer`.

Each time is end to end, from a file on disk to the result.
"""

import argparse
import json
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from orangecontrib.patterns import Krimp, SHrimp, Slim, read_baskets

from .measure import RESULTS_DIRECTORY, measure_job, print_header, print_row, write_fimi_file
from .peers import BaselineProgram, measure_fastest_run

PAPER_MIN_SUPPORTS = {
    "tic-tac-toe": 1,
    "soybean": 7,
    "primary-tumor": 4,
    "mushroom": 813,
    "chess": 1918,
    "connect": 60802,
}
UNTUNED_CASES = [
    ("tic-tac-toe", 3),
    ("soybean", 20),
    ("primary-tumor", 12),
    ("mushroom", 500),
    ("chess", 1600),
    ("connect", 56000),
    ("adult", 1000),
    ("retail", 50),
    ("letrecog", 200),
    ("chess-krk", 5),
    ("groceries", 5),
    ("bmswebview1", 40),
]
PAPER_CASES = [
    (name, support, prune)
    for name, support in PAPER_MIN_SUPPORTS.items()
    for prune in (False, True)
]
EXTRA_KRIMP_CASES = [("pima", 1, False), ("adult", 200, True), ("retail", 20, True)]
SLIM_DATASETS = [
    "tic-tac-toe",
    "soybean",
    "chess",
    "mushroom",
    "groceries",
    "adult",
    "bmswebview1",
    "letrecog",
]
SUITES = {
    "krimp": [
        (name, Krimp(support, prune=prune))
        for name, support, prune in PAPER_CASES + EXTRA_KRIMP_CASES
    ],
    "untuned": [(name, Krimp(support)) for name, support in UNTUNED_CASES],
    "shrimp": [(name, SHrimp(support, prune=prune)) for name, support, prune in PAPER_CASES],
    "slim": [(name, Slim()) for name in SLIM_DATASETS],
    "beyond": [("retail", Slim()), ("mushroom", Krimp(1)), ("mushroom", Krimp(1, prune=False))],
}
"""The C++ program is not run on the suite "beyond", because it runs out of memory."""


def mine_file(miner, path):
    """Run `miner` on the file at `path`; return the pattern count, bits and baseline bits."""
    summary = miner(read_baskets(path))
    return len(summary.patterns), summary.bits, summary.baseline_bits


def warm_up_miner(miner, directory):
    """Load the kernels of `miner` by mining a small file that is written to `directory`."""
    path = directory / "warm-up.dat"
    path.write_text("1 2 3\n" * 20 + "1 4\n")
    mine_file(type(miner)(), path)


def format_encoded_size(bits, baseline_bits, is_relative):
    """Format `bits` as a percentage of `baseline_bits` if `is_relative`, otherwise as a count."""
    return f"{bits / baseline_bits:.2%}" if is_relative else f"{bits:,.0f}"


def run_suite(suite, peer_binary, directory):
    """Measure and print each case of `suite`, using `directory` for temporary files.

    If `peer_binary` is not None, also run it, and save the speedups for `charts`.
    """
    columns = ["Patterns", "Bits", "s", "MB"]
    peer_columns = ["C++ bits", "C++ s", "C++ MB", "Speed-up"] if peer_binary else []
    print_header(suite, "Data", *columns, *peer_columns)
    records = []
    for name, miner in SUITES[suite]:
        path, n_items = write_fimi_file(name, directory)
        measurement = measure_job(
            partial(mine_file, miner, path), partial(warm_up_miner, miner, directory), n_cores=1
        )
        n_patterns, bits, baseline_bits = measurement.return_value
        is_slim = isinstance(miner, Slim)
        label = (
            name if is_slim else f"{name} @{miner.min_support}{'' if miner.prune else ', unpruned'}"
        )
        cells = [
            n_patterns,
            format_encoded_size(bits, baseline_bits, is_slim),
            f"{measurement.seconds:.3f}",
            f"{measurement.peak_increase_megabytes:.0f}",
        ]
        if peer_binary:
            peer = BaselineProgram(peer_binary, path, n_items)
            peer_result = measure_fastest_run(
                peer.run_slimmer
                if is_slim
                else partial(peer.run_krimp, miner.min_support, miner.prune)
            )
            speedup = peer_result.seconds / measurement.seconds
            cells += [
                format_encoded_size(peer_result.bits, baseline_bits, is_slim),
                f"{peer_result.seconds:.2f}",
                f"{peer_result.peak_megabytes:.0f}",
                f"{speedup:.1f}",
            ]
            records.append({"label": label, "speed_up": speedup, "peer": asdict(peer_result)})
        print_row(label, *cells)
    if records:
        mean_speedup = geometric_mean(record["speed_up"] for record in records)
        print(f"\nGeometric mean speed-up: {mean_speedup:.1f}")
        RESULTS_DIRECTORY.mkdir(exist_ok=True)
        (RESULTS_DIRECTORY / f"{suite}.json").write_text(json.dumps(records))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="path of the binary `fic`")
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=list(SUITES))
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory:
        for suite in arguments.suite:
            run_suite(suite, None if suite == "beyond" else arguments.peer, Path(directory))


if __name__ == "__main__":
    main()
