"""Benchmarks of `read_baskets`: long-format files against pandas, and pathological small files.

Run with `python -m benchmarks.reading`. The files are synthetic and temporary. Memory is the peak
of the whole process.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd

from orangecontrib.patterns.io import read_baskets

from .measure import measure_job, print_header, print_row


def write_long_format_file(path: Path, n_lines: int, n_products: int) -> None:
    """Write `n_lines` purchases of `n_products` products to `path` as CSV.

    Orders have five lines on average. Every product occurs, and the frequencies are skewed.
    """
    rng = np.random.default_rng(0)
    orders = np.cumsum(rng.random(n_lines) < 0.2)
    products = (n_products * rng.random(n_lines) ** 3).astype(int)
    products[rng.permutation(n_lines)[:n_products]] = np.arange(n_products)
    days = np.datetime_as_string(np.datetime64("2024-01-01") + np.arange(366))
    columns = {
        "order": orders + 1_000_000,
        "date": pd.Categorical.from_codes(orders * 365 // orders[-1], days),
        "product": pd.Categorical.from_codes(products, [f"product {n}" for n in range(n_products)]),
        "quantity": rng.integers(1, 4, n_lines),
        "price": (products % 2000 + 49) / 100,
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def write_file_with_long_line(path: Path) -> None:
    """Write a CSV file to `path` with 10,000 items in the first line, then 3,000 short lines."""
    path.write_text(",".join(f"i{n}" for n in range(10_000)) + "\n" + "i1,i2\ni3\n" * 1500)


def write_styled_workbook(path: Path) -> None:
    """Write a workbook to `path` with a styled empty cell in Excel's last column of each row."""
    workbook = openpyxl.Workbook()
    for row in range(1, 2001):
        workbook.active.append(
            [row // 3, f"product {row % 50}"] if row > 1 else ["order", "product"]
        )
        workbook.active.cell(row, 16_384).fill = openpyxl.styles.PatternFill("solid", "FFFF00")
    workbook.save(path)


def benchmark_pathological_files(directory: Path, warm_up_path: Path) -> None:
    """Print the time to read each pathological file, which is written to `directory`."""
    print_header("Small but awkward files. Target: under a second each.", "File", "Baskets", "s")
    for title, name, write in (
        ("A first line of 10,000 items", "line.csv", write_file_with_long_line),
        ("2,000 rows, coloured in the last column", "coloured.xlsx", write_styled_workbook),
    ):
        write(directory / name)
        measurement = measure_job(
            partial(count_rows, read_baskets, directory / name),
            partial(count_rows, read_baskets, warm_up_path),
        )
        print_row(title, f"{measurement.return_value:,}", f"{measurement.seconds:.2f}")


def count_rows(load: Callable[[Path], Any], path: Path) -> int:
    return len(load(path))


def benchmark_long_format(
    directory: Path, warm_up_path: Path, line_counts: list[int], product_counts: list[int]
) -> None:
    """Print time and memory against pandas for each pair of `line_counts` and `product_counts`."""
    title = "A long file. Targets: at most 3x pandas, and under 1,500 MB."
    columns = "pandas s", "Ours s", "Ratio", "pandas MB", "Ours MB"
    print_header(title, "Lines", "Products", "Baskets", *columns)
    path = directory / "purchases.csv"
    for n_lines, n_products in product(line_counts, product_counts):
        write_long_format_file(path, n_lines, min(n_lines, n_products))
        pandas_run, reader_run = (
            measure_job(
                partial(count_rows, load, path),
                partial(count_rows, load, warm_up_path),
                time_budget_seconds=15,
            )
            for load in (pd.read_csv, read_baskets)
        )
        print_row(
            *(f"{count:,}" for count in (n_lines, n_products, reader_run.return_value)),
            f"{pandas_run.seconds:.2f}",
            f"{reader_run.seconds:.2f}",
            f"{reader_run.seconds / pandas_run.seconds:.1f}x",
            f"{pandas_run.peak_megabytes:,.0f}",
            f"{reader_run.peak_megabytes:,.0f}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["long", "awkward"])
    parser.add_argument("--lines", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--products", type=int, nargs="+", default=[5_000, 50_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        write_long_format_file(warm_up_path := Path(directory, "warm-up.csv"), 100, 10)
        if arguments.only != "awkward":
            benchmark_long_format(
                Path(directory), warm_up_path, arguments.lines, arguments.products
            )
        if arguments.only != "long":
            benchmark_pathological_files(Path(directory), warm_up_path)


if __name__ == "__main__":
    main()
