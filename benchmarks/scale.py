"""Benchmark of time and memory on 10,000 to 1,000,000 synthetic baskets of 50,000 products."""

import argparse
from functools import cache, partial

import numpy as np

from orangecontrib.patterns import MTV, Krimp, Slim
from orangecontrib.patterns.preprocessing.adapters import (
    create_basket_table,
    create_incidence_matrix,
)

from .measure import measure_job, print_header, print_row

PRODUCT_COUNT = 50_000
PLANTED_ITEMSET = (300, 2_000, 11_000, 40_000)
ROW_COUNTS = (10_000, 30_000, 100_000, 300_000, 1_000_000)


@cache
def generate_shop_baskets(n_rows, n_copies=1):
    """Return a table of `n_rows` synthetic baskets, repeated `n_copies` times.

    A basket has about ten products, drawn by Zipf's law. Each of 200 random itemsets is added to
    0.1% of the rows, and `PLANTED_ITEMSET` to 3%.
    """
    rng = np.random.default_rng(0)
    popularity = 1 / np.arange(3, PRODUCT_COUNT + 3)
    rows = [np.repeat(np.arange(n_rows), 1 + rng.poisson(8, n_rows))]
    items = [rng.choice(PRODUCT_COUNT, len(rows[0]), p=popularity / popularity.sum())]
    rare_itemsets = [(rng.choice(5_000, rng.integers(2, 5)), 0.001) for _ in range(200)]
    for itemset, frequency in [*rare_itemsets, (PLANTED_ITEMSET, 0.03)]:
        itemset_rows = np.flatnonzero(rng.random(n_rows) < frequency)
        rows.append(np.repeat(itemset_rows, len(itemset)))
        items.append(np.tile(itemset, len(itemset_rows)))
    matrix = create_incidence_matrix(
        np.concatenate(rows), np.concatenate(items), (n_rows, PRODUCT_COUNT)
    )
    matrix = matrix[np.tile(np.arange(n_rows), n_copies)]
    return create_basket_table(matrix, [f"p{item}" for item in range(PRODUCT_COUNT)])


def warm_up_miner(miner, n_rows, n_copies):
    """Cache the data for `n_rows` and `n_copies`, and load the kernels of `miner`."""
    generate_shop_baskets(n_rows, n_copies)
    miner([["a", "b", "c"]] * 30 + [["d"], ["a", "d"]] * 20)


def mine_shop_baskets(miner, n_rows, n_copies):
    """Run `miner` on synthetic baskets, and return cells for the result table.

    They are the pattern count, the minimum support, and whether `PLANTED_ITEMSET` is in the top 3.
    """
    summary = miner(generate_shop_baskets(n_rows, n_copies))
    planted_labels = {f"p{item}" for item in PLANTED_ITEMSET}
    is_recovered = any(planted_labels == set(pattern.items) for pattern in summary.patterns[:3])
    return len(summary.patterns), summary.min_support or "", "yes" if is_recovered else "no"


def main():
    miners = {type(miner).__name__: miner for miner in (MTV(), Krimp(), Slim())}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--miners", nargs="+", choices=miners, default=list(miners))
    parser.add_argument("--rows", nargs="+", type=int, default=ROW_COUNTS)
    arguments = parser.parse_args()
    columns = "Miner", "Rows", "Patterns", "Support", "Planted found", "s", "MB, whole process"
    print_header("Default settings on synthetic baskets", *columns)
    for name in arguments.miners:
        for n_rows, n_copies in [(count, 1) for count in arguments.rows] + [(10_000, 100)]:
            measurement = measure_job(
                partial(mine_shop_baskets, miners[name], n_rows, n_copies),
                partial(warm_up_miner, miners[name], n_rows, n_copies),
            )
            row_label = f"{n_rows:,}" + (f", {n_copies} copies each" if n_copies > 1 else "")
            print_row(
                name,
                row_label,
                *measurement.return_value,
                f"{measurement.seconds:.1f}",
                f"{measurement.peak_megabytes:.0f}",
            )


if __name__ == "__main__":
    main()
