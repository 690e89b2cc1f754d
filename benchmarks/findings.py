"""Benchmarks of the findings: false positives, recovery of planted itemsets, and CPU time.

python -m benchmarks.findings [noise] [planted] [design] [time]
    [--miners Slim] [--data bfi] [--draws 3]
"""

import argparse
import warnings
from functools import cache, partial
from time import process_time

import numpy as np
from Orange.data import Table

from orangecontrib.patterns import MTV, Krimp, SHrimp, Slim, read_baskets, synthetic
from orangecontrib.patterns.significance.randomization import shuffle_to_basket_table

from .measure import DATA_DIRECTORY, print_header, print_row
from .scale import generate_shop_baskets

MINERS = {"Slim": Slim, "Krimp": Krimp, "SHrimp": SHrimp, "MTV": MTV}
FILE_NAME_BY_DATASET = {
    "bakery": "bakery.csv.gz",
    "online-retail": "online-retail.csv.gz",
    "groceries": "groceries.csv",
    "retail": "retail.dat.gz",
    "mushroom": "mushroom.dat.gz",
    "connect": "connect.dat.gz",
}
DESIGN_GENERATORS = {
    "customers": (synthetic.repeat_customers, 15),
    "dropout": (partial(synthetic.survey, dropout=0.4), 4),
    "weights": (partial(synthetic.survey, weight_sigma=1.0), 4),
}
"""Each generator of synthetic data, and the number of sets to plant in it."""


@cache
def load_dataset(name):
    """Return the public dataset `name`, or a million synthetic baskets for "million"."""
    if name == "million":
        return generate_shop_baskets(1_000_000)
    if name in FILE_NAME_BY_DATASET:
        return read_baskets(DATA_DIRECTORY / FILE_NAME_BY_DATASET[name])
    return Table(name if name == "zoo" else str(DATA_DIRECTORY / f"{name}.csv"))


def generate_null_data(name, seed):
    """Return data with independent items for `seed`: synthetic, or the dataset `name` shuffled."""
    if name == "baskets":
        return synthetic.baskets(seed=seed)
    return (
        synthetic.columns(5000, 10, seed)
        if name == "columns"
        else shuffle_to_basket_table(load_dataset(name), seed)
    )


def benchmark_false_positives(miners, names, n_draws):
    """Print how many of `n_draws` null samples have no finding, per miner and dataset."""
    print_header(f"Draws of {n_draws} with no finding (mean patterns kept)", "Data", *miners)
    for name in names or ["baskets", "columns", "bakery", "telco", "bfi", "online-retail"]:
        counts = np.zeros((len(miners), 2))
        for seed in range(n_draws):
            data = generate_null_data(name, seed)
            for miner_index, miner in enumerate(miners):
                summary = MINERS[miner]()(data)
                counts[miner_index] += not summary.findings, len(summary.patterns) / n_draws
        print_row(
            name,
            *(
                f"{clean_draw_count:.0f} ({mean_pattern_count:,.0f})"
                for clean_draw_count, mean_pattern_count in counts
            ),
        )


def benchmark_planted_recovery(miners, _, n_draws):
    """Print the F1 score of each of `miners` on planted itemsets, averaged over `n_draws`."""
    title = f"20 planted sets, by exact match; the mean of {n_draws} draws"
    print_header(title, "Miner", "Patterns", "Their F1", "Findings", "Exact", "Their F1")
    for miner in miners:
        create_miner = partial(MTV, max_patterns=40) if miner == "MTV" else MINERS[miner]
        results = []
        for seed in range(n_draws):
            data = synthetic.baskets(n_planted=20, seed=seed)
            summary = create_miner()(data)
            planted_itemsets = set(map(frozenset, data.attributes["planted"]))
            row = []
            for itemsets in (summary.patterns, summary.findings):
                match_count = len(
                    planted_itemsets & {frozenset(itemset.items) for itemset in itemsets}
                )
                row += (
                    len(itemsets),
                    match_count,
                    2 * match_count / (len(itemsets) + len(planted_itemsets)),
                )
            results.append(row)
        pattern_count, _, pattern_f1, finding_count, match_count, finding_f1 = np.mean(
            results, axis=0
        )
        print_row(
            miner,
            f"{pattern_count:.0f}",
            f"{pattern_f1:.2f}",
            f"{finding_count:.1f}",
            f"{match_count:.1f}",
            f"{finding_f1:.2f}",
        )


def benchmark_sampling_designs(miners, names, n_draws):
    """Print the false positives and the F1 score on data whose rows are not simple random draws."""
    title = f"Draws of {n_draws} with no finding; with planted sets, the recall and F1"
    print_header(title, "Data", *miners)
    for name in names or DESIGN_GENERATORS:
        generate_data, n_planted = DESIGN_GENERATORS[name]
        totals = np.zeros((len(miners), 3))
        for seed in range(n_draws):
            null_data, data = (generate_data(n_planted=n, seed=seed) for n in (0, n_planted))
            planted = set(map(frozenset, data.attributes["planted"]))
            for index, miner in enumerate(MINERS[miner_name]() for miner_name in miners):
                findings = miner(data).findings
                itemsets = {frozenset(finding.items) for finding in findings}
                recall = len(planted & itemsets) / len(planted)
                f1_score = 2 * len(planted & itemsets) / (len(planted) + len(itemsets))
                totals[index] += not miner(null_data).findings, recall / n_draws, f1_score / n_draws
        print_row(name, *("{:.0f}; {:.2f}, {:.2f}".format(*row) for row in totals))


def benchmark_cpu_time(miners, names, _):
    """Print the CPU time of the search and of the significance tests, marking missed targets."""
    print_header("CPU seconds: the search + the findings, with the fit of chance", "Data", *miners)
    for miner in miners:  # loads the kernels
        for data in (load_dataset("zoo"), synthetic.baskets(2000, 3)):
            MINERS[miner]()(data).sentence()
    for name in names or ["zoo", "telco", *FILE_NAME_BY_DATASET, "million"]:
        data = load_dataset(name)
        cells = []
        for miner in miners:
            start = process_time()
            summary = MINERS[miner]()(data)
            search_end = process_time()
            summary.sentence()
            test_seconds = process_time() - search_end
            search_seconds = search_end - start
            target_seconds = max(search_seconds / 3, 0.2)
            suffix = " (miss)" if test_seconds > target_seconds else ""
            cells.append(f"{search_seconds:.2f} + {test_seconds:.2f}{suffix}")
        print_row(name, *cells)


if __name__ == "__main__":
    parts = {
        "noise": benchmark_false_positives,
        "planted": benchmark_planted_recovery,
        "design": benchmark_sampling_designs,
        "time": benchmark_cpu_time,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--miners", nargs="+", choices=MINERS, default=list(MINERS))
    parser.add_argument("--data", nargs="+")
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for part in options.parts:
        parts[part](options.miners, options.data, options.draws)
