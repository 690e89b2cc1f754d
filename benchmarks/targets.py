"""Large, wide and odd data with default settings, findings included, on one core and on two.

python -m benchmarks.targets [million] [files] [cells] [canvas] [peers] [--miners Slim]

`peers` needs `--peer path/to/fic`. For Krimp and SHrimp it also needs `--more`, a folder with the
sets of `OTHER` and `UNTUNED` as FIMI files. They are those of GitHub `arranger1044/DEBD` with their
parts joined; book, kosarek, msweb and tmovie without the part for training.
"""

import argparse
import warnings
from functools import cache, partial
from pathlib import Path
from statistics import fmean, geometric_mean
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from Orange.data import Table

import orangecontrib.patterns as patterns

from .measure import (
    DATA_DIRECTORY,
    limit_cores,
    measure_job,
    print_header,
    print_row,
    write_fimi_file,
)
from .peers import BaselineProgram
from .scale import generate_shop_baskets

MINERS = ["MTV", "Krimp", "SHrimp", "Slim"]
OTHER = {
    "plants": 2400,
    "nltcs": 20,
    "msweb": 3,
    "kosarek": 14,
    "book": 8,
    "tmovie": 160,
    "baudio": 1600,
    "jester": 7800,
    "accidents": 7000,
    "pumsb_star": 6500,
}
UNTUNED = {"bbc": 50, "moviereview": 422, "nips": 780, "voting": 1175}
"""Each at the lowest support that has at most 100,000 frequent itemsets."""
SLIMMER = ["chess", "mushroom", "groceries"]
"""It needs 20 s or more for adult, bmswebview1 and letrecog, which `codetables` has."""
STOP_AT = 0.3, 0.6, 0.9
"""The shares of its run after which a miner is stopped."""


def measurements(n_rows, n_columns):
    return Table.from_numpy(None, np.random.default_rng(0).normal(size=(n_rows, n_columns)))


def related(n_rows, n_columns):
    """Measurements that depend on four hidden ones."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(n_rows, 4)) @ random.normal(size=(4, n_columns))
    return hidden + random.normal(size=(n_rows, n_columns))


def blocks():
    random = np.random.default_rng(0)
    cells = random.random((1000, 2000)) < 0.5
    for _ in range(5):
        cells[np.ix_(random.random(1000) < 0.2, random.choice(2000, 20, replace=False))] = True
    return cells


def copies():
    return np.repeat(np.random.default_rng(0).random((300, 10)) < 0.5, 300, axis=1)


SYNTHETIC = {
    "100,000 baskets": partial(generate_shop_baskets, 100_000),
    "1,000,000 baskets": partial(generate_shop_baskets, 1_000_000),
    "100 x 5,000 measurements": partial(measurements, 100, 5000),
    "1,000 x 1,000 measurements": partial(measurements, 1000, 1000),
    "20,000 x 50 measurements": partial(measurements, 20_000, 50),
    "10 x 100,000 measurements": partial(measurements, 10, 100_000),
    "50 x 20,000 related measurements": lambda: Table.from_numpy(None, related(50, 20_000)),
    "100 x 10,000 related ticks": lambda: related(100, 10_000) > 1,
    "25,000 x 40 related ticks": lambda: related(25_000, 40) > -1,
    "1,000 x 2,000 with five blocks": blocks,
    "300 x 3,000 copies of ten columns": copies,
    "3 equal rows of 3,000": partial(np.ones, (3, 3000), bool),
}


@cache
def made(name):
    return SYNTHETIC[name]()


def mine(miner, source, should_stop=None):
    """When the summary and its findings came, and its figures. A file is read in that time."""
    warnings.simplefilter("ignore")
    data = patterns.read_baskets(source) if isinstance(source, Path) else made(source)
    summary, moment = miner(data, should_stop=should_stop), perf_counter()
    summary.sentence()
    figures = len(summary.findings), summary.bits, summary.baseline_bits, summary.ended_by
    return (moment, perf_counter()), *figures


def warm_up(miner, source):
    if not isinstance(source, Path):
        made(source)
    type(miner)()([["a", "b", "c"]] * 30 + [["d"], ["a", "d"]] * 20).sentence()


def stop_after(seconds, miner, source):
    """The seconds from a Stop to the summary, and to its findings. It is first asked for after the
    coding and the fit of chance."""
    asked, moment = [], perf_counter() + seconds

    def should_stop():
        asked.append(perf_counter())
        return asked[-1] > moment

    ends, *_ = mine(miner, source, should_stop)
    return tuple(max(end - max(moment, asked[0]), 0) for end in ends)


def timings(miner, source, stops):
    """Seconds on one core, on two, and the longest for a Stop; then the figures of `mine`."""
    seconds, results = [], []
    for n_cores in (1, 2):
        limit_cores(n_cores)
        times = []
        while len(times) < 5 and sum(times) < 1:
            start = perf_counter()
            results.append(mine(miner, source)[1:])
            times.append(perf_counter() - start)
        seconds.append(min(times))
    assert len(set(results)) == 1, "the number of cores changed the result"
    waits = [stop_after(share * seconds[1], miner, source) for share in stops]
    return *seconds, *np.max([(0, 0), *waits], axis=0), *results[0]


def run(miner, source, stops=STOP_AT):
    return measure_job(partial(timings, miner, source, stops), partial(warm_up, miner, source))


def report(title, cases, miners):
    times = "s, 1 core", "s, 2 cores", "Stop, s", "With findings"
    print_header(
        title, "Data", "Miner", *times, "MB, whole process", "Findings", "Bits", "Ended by"
    )
    for source, names in cases:
        for name in [name for name in names if name in miners]:
            measured = run(getattr(patterns, name)(), source)
            *seconds, n_findings, bits, baseline, ending = measured.return_value
            cells = [*map("{:.2f}".format, seconds), f"{measured.peak_megabytes:.0f}", n_findings]
            print_row(
                getattr(source, "name", source), name, *cells, f"{bits / baseline:.1%}", ending
            )


def million(arguments):
    names = arguments.miners or MINERS
    report(
        "Synthetic baskets of 50,000 products", [(n, names) for n in list(SYNTHETIC)[:2]], MINERS
    )


def files(arguments):
    cases = [
        (DATA_DIRECTORY / "online-retail.csv.gz", ["Slim"]),
        (DATA_DIRECTORY / "adult.dat.gz", ["SHrimp"]),
        (DATA_DIRECTORY / "retail.dat.gz", ["SHrimp"]),
    ]
    report("From the file to the findings", cases, arguments.miners or MINERS)


def cells(arguments):
    cases = [(name, arguments.miners or MINERS) for name in list(SYNTHETIC)[2:]]
    report("Synthetic tables", cases, MINERS)


def canvas(_):
    from .widgets import benchmark_concurrent_miners  # the other parts need no Qt

    benchmark_concurrent_miners("retail")


def beside_the_peer(title, binary, cases):
    """The first miner of a case is the one compared; of any others, only the time is given."""
    ours = "s, 1 core", "s, 2 cores", "Bits"
    others = [f"{type(miner).__name__} s" for miner in cases[0][2:]]
    print_header(title, "Data", *ours, "C++ s", "C++ bits", "Speed-up", *others)
    ratios = []
    for path, miner, *others in cases:
        one, two, _, _, _, bits, *_ = run(miner, path, ()).return_value
        peer = BaselineProgram(binary, path, len(set(path.read_text().split())))
        support = getattr(miner, "min_support", None)
        theirs = peer.run_krimp(support, True) if support else peer.run_slimmer()
        ratios.append(theirs.seconds / two)
        cells = f"{one:.3f}", f"{two:.3f}", f"{bits:,.0f}", f"{theirs.seconds:.2f}"
        label = f"{path.stem} @{support}" if support else path.stem
        more = [f"{run(other, path, ()).return_value[1]:.3f}" for other in others]
        print_row(label, *cells, f"{theirs.bits:,.0f}", f"{ratios[-1]:.1f}", *more)
    print(f"\nSpeed-up: mean {fmean(ratios):.1f}, geometric mean {geometric_mean(ratios):.1f}")


def peers(arguments):
    miners = arguments.miners or MINERS
    kinds = [getattr(patterns, name) for name in ("Krimp", "SHrimp") if name in miners]
    for sets in (OTHER, UNTUNED) if arguments.peer and arguments.more and kinds else ():
        cases = [
            (arguments.more / f"{name}.dat", *(kind(support) for kind in kinds))
            for name, support in sets.items()
        ]
        beside_the_peer("Beside the C++ Krimp, on other data", arguments.peer, cases)
    if arguments.peer and "Slim" in miners:
        with TemporaryDirectory() as folder:
            cases = [(write_fimi_file(name, Path(folder))[0], patterns.Slim()) for name in SLIMMER]
            beside_the_peer("Slim beside Slimmer", arguments.peer, cases)


def main():
    parts = {part.__name__: part for part in (million, files, cells, canvas, peers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--miners", nargs="+", choices=MINERS)
    parser.add_argument("--peer", type=Path, help="the binary `fic`")
    parser.add_argument("--more", type=Path, help="the folder of other data")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
