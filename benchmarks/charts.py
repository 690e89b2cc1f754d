"""Generate the charts in the manual. Run `codetables` with `--peer` first."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import repeat

import matplotlib.pyplot as plt
import numpy as np

from orangecontrib.patterns import Krimp, SHrimp, read_baskets
from orangecontrib.patterns.core.codetable.eclat import mine_support_ranges
from orangecontrib.patterns.core.codetable.kernel_control import create_control
from orangecontrib.patterns.core.codetable.transaction_index import build_transaction_index
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.data.dataset import Dataset
from tests.reference.codetable import count_support_range_itemsets

from .codetables import PAPER_MIN_SUPPORTS
from .measure import RESULTS_DIRECTORY, write_fimi_file

IMAGES_DIRECTORY = Path(__file__).parents[1] / "doc" / "images"


def load_results(suite):
    """Return the records that `codetables` saved for `suite`."""
    return json.loads((RESULTS_DIRECTORY / f"{suite}.json").read_text())


def plot_speedups():
    """Return a figure with the speedup over the C++ program for each suite."""
    suites = {"krimp": "Krimp", "untuned": "Krimp, other inputs", "slim": "Slim"}
    figure, axes_grid = plt.subplots(1, 3, figsize=(12, 4.5), sharex=True)
    for axes, (suite, title) in zip(axes_grid, suites.items(), strict=True):
        labels, ratios = zip(
            *((record["label"], record["speed_up"]) for record in load_results(suite)), strict=True
        )
        axes.bar_label(axes.barh(labels, ratios), fmt="%.1f", padding=2)
        axes.axvline(2, color="grey", linestyle=":", zorder=0)
        axes.set(xscale="log", xlim=(1, 4000), title=title, xlabel="Times as fast as the C++")
        axes.invert_yaxis()
    return figure


def count_candidates(transactions, min_support):
    """Return the number of itemsets in `transactions` with at least `min_support`."""
    index = build_transaction_index(transactions)
    max_length = transactions.n_items
    support_ranges = mine_support_ranges(
        index,
        transactions.supports,
        min_support,
        max_length,
        False,
        2**20,
        Monitor(),
        create_control(),
    )
    return transactions.count_frequent_items(min_support) + sum(
        count_support_range_itemsets(support_range, max_length) for support_range in support_ranges
    )


def plot_time_by_candidate_fraction():
    """Return a figure of time against the fraction of candidates tested (SHrimp paper, Figure 3).

    A run with a higher minimum support is a prefix of the full run, so each point is one run.
    """
    figure, axes_grid = plt.subplots(2, 3, figsize=(11, 6), sharex=True)
    for axes, (name, min_support) in zip(axes_grid.flat, PAPER_MIN_SUPPORTS.items(), strict=True):
        with TemporaryDirectory() as directory:
            dataset = Dataset.from_data(read_baskets(write_fimi_file(name, Path(directory))[0]))
        max_support = dataset.vocabulary.supports[1]
        supports = np.unique(
            np.geomspace(min_support, max_support, 60).astype(int).clip(min_support)
        )
        counts = np.array(
            [count_candidates(dataset.transactions, int(support)) for support in supports]
        )
        fractions = counts / counts[0]
        selected_indices = np.unique(
            [abs(fractions - fraction).argmin() for fraction in np.linspace(0, 1, 9)]
        )
        for miner in (Krimp, SHrimp):
            runs = (
                miner(int(support), prune=False).mine_dataset
                for support in supports[selected_indices]
            )
            durations = [
                min(repeat(partial(run, dataset, Monitor()), repeat=2, number=1)) for run in runs
            ]
            axes.plot(100 * fractions[selected_indices], durations, "o-", label=miner.__name__)
        axes.set(title=f"{name} @{min_support}\n{counts[0]:,} candidates", ylim=0)
    figure.supxlabel("Candidates tried (%)")
    figure.supylabel("Seconds")
    axes_grid[0, 0].legend()
    return figure


if __name__ == "__main__":
    plt.rcParams["figure.constrained_layout.use"] = True
    plot_speedups().savefig(IMAGES_DIRECTORY / "speed-ups.png", dpi=90)
    plot_time_by_candidate_fraction().savefig(IMAGES_DIRECTORY / "time-by-share.png", dpi=90)
