"""Benchmarks of `compare_groups`: recovery of planted differences, false positives and CPU time.

python -m benchmarks.groups [planted] [noise] [subjects] [weights] [interaction] [time] [--draws 10]
"""

import argparse
import warnings
from time import process_time

import numpy as np
import scipy.sparse as sp
from Orange.data import ContinuousVariable, Domain, Table

from orangecontrib.patterns import compare_groups, read_baskets, synthetic
from orangecontrib.patterns.data.design import TableDesign

from .findings import DATA_DIRECTORY, load_dataset
from .measure import print_header, print_row

GROUP_COLUMN_BY_DATASET = {"telco": "Churn", "bakery": "Weekend", "online-retail": "Country"}
SUBJECT_COLUMN_BY_FILE_NAME = {
    "complete-journey.csv.gz": "household_id",
    "online-retail-customers.csv.gz": "CustomerID",
}


def benchmark_planted_recovery(n_draws):
    """Print the F1 score on planted differences over `n_draws`, for several pairs of groups."""
    title = f"Ten planted differences, by exact match; {n_draws} draws"
    print_header(title, "Groups", "Listed", "Exact", "Mean F1", "Least F1", "Shared, of 10")
    cases = {
        "50 : 50": {},
        "80 : 20": {"share": 0.2},
        "90 : 10": {"share": 0.1},
        "50 : 50, of 4 and 8 items": {"mean_sizes": (4, 8)},
    }
    for name, settings in cases.items():
        results = []
        for seed in range(n_draws):
            data = synthetic.groups(seed=seed, **settings)
            result = compare_groups(data)
            ground_truth = data.attributes
            match_count = len(
                {pattern.items for pattern in result.differences} & set(ground_truth["planted"])
            )
            shared_count = len(
                {pattern.items for pattern in result.shared} & set(ground_truth["shared"])
            )
            reported_count = len(result.differences)
            results.append(
                (reported_count, match_count, 2 * match_count / (reported_count + 10), shared_count)
            )
        reported_count, match_count, f1, shared_count = np.mean(results, 0)
        min_f1 = np.min(results, 0)[2]
        print_row(
            name,
            f"{reported_count:.1f}",
            f"{match_count:.1f}",
            f"{f1:.3f}",
            f"{min_f1:.2f}",
            shared_count,
        )


def benchmark_false_positives(n_draws):
    """Print how many of `n_draws` samples without a true difference have none reported."""

    def compare_shuffled_groups(data, group_column, seed):
        return compare_groups(
            data, np.random.default_rng(seed).permutation(data.get_column(group_column))
        )

    cases = {
        "planted baskets, random labels": lambda seed: compare_shuffled_groups(
            synthetic.groups(seed=seed), "group", seed
        ),
        "baskets of 4 and of 8 items": lambda seed: compare_groups(
            synthetic.groups(n_planted=0, mean_sizes=(4, 8), seed=seed)
        ),
        **{
            f"{name}, shuffled {group_column}": lambda seed, name=name, group_column=group_column: (
                compare_shuffled_groups(load_dataset(name), group_column, seed)
            )
            for name, group_column in GROUP_COLUMN_BY_DATASET.items()
        },
    }
    print_header(f"Draws of {n_draws}", "Data", "With no difference", "With a line on size")
    for name, compare in cases.items():
        results = [compare(seed) for seed in range(n_draws)]
        print_row(
            name,
            sum(not result.differences for result in results),
            sum(bool(result.describe_basket_sizes()) for result in results),
        )


def split_subjects(data, subject_column, rng, fraction=0.5):
    """Return each row's subject index, and boolean labels that are drawn once for each subject.

    A row without a subject is a subject of its own.
    """
    design = TableDesign.from_table(data, np.arange(len(data)), subject_column)
    subjects = design.sampling_design.subjects
    return subjects, (rng.random(subjects.max() + 1) < fraction)[subjects]


def plant_pairs_by_subject(data, subjects, labels, rng, n_pairs=3):
    """Return `data` with `n_pairs` synthetic pairs of items, and those pairs.

    A pair is in 30% of the baskets of its subjects, who are 30% of those with a true label and 5%
    of the others.
    """
    pairs = [(f"planted {index}a", f"planted {index}b") for index in range(n_pairs)]
    is_buyer = rng.random((subjects.max() + 1, n_pairs))[subjects]
    is_buyer = is_buyer < np.where(labels, 0.3, 0.05)[:, None]
    has_pair = is_buyer & (rng.random(is_buyer.shape) < 0.3)
    variables = [ContinuousVariable(item, sparse=True) for pair in pairs for item in pair]
    domain = Domain([*data.domain.attributes, *variables], metas=data.domain.metas)
    matrix = sp.hstack([data.X, sp.csr_matrix(has_pair.repeat(2, axis=1) * 1.0)], format="csr")
    return Table.from_numpy(domain, matrix, metas=data.metas), pairs


def benchmark_subjects(n_draws):
    """Print the false and the planted differences between random halves of real customers."""
    print_header(
        f"Random halves of the customers; {n_draws} draws",
        "Data",
        "With no difference",
        "With a line on size",
        "Planted pairs found, of 3",
        "Others listed",
    )
    for file_name, subject_column in SUBJECT_COLUMN_BY_FILE_NAME.items():
        data, results = read_baskets(DATA_DIRECTORY / file_name), []
        for seed in range(n_draws):
            rng = np.random.default_rng(seed)
            subjects, labels = split_subjects(data, subject_column, rng)
            result = compare_groups(data, labels)
            planted_data, pairs = plant_pairs_by_subject(data, subjects, labels, rng)
            reported = [entry.items for entry in compare_groups(planted_data, labels).differences]
            match_count = len(set(reported) & set(pairs))
            other_count = len(reported) - match_count
            results.append(
                (not result.differences, bool(result.mean_sizes), match_count, other_count)
            )
        empty_count, size_count, match_count, other_count = np.sum(results, 0)
        means = (f"{count / n_draws:.1f}" for count in (match_count, other_count))
        print_row(file_name, empty_count, size_count, *means)


def generate_weighted_data(seed, effect=0.0, n_rows=3000):
    """Return independent columns with lognormal sampling weights, and boolean labels.

    The probability of a label is 0.25, plus `effect` where the first column has its first value.
    """
    rng = np.random.default_rng([seed, 1])
    data = synthetic.columns(n_rows, 12, seed)
    labels = rng.random(n_rows) < 0.25 + effect * (data.X[:, 0] == 0)
    return Table.from_numpy(data.domain, data.X, W=rng.lognormal(0, 1, n_rows)), labels


def benchmark_weights(n_draws):
    """Print in how many of `n_draws` with sampling weights the result is exactly right."""
    print_header(f"Lognormal weights; {n_draws} draws", "Independent: none", "Planted: only that")
    print_row(
        *(
            sum(
                get_difference_columns(compare_groups(*generate_weighted_data(seed, effect)))
                == expected
                for seed in range(n_draws)
            )
            for effect, expected in ((0.0, []), (0.25, [["column 1"]]))
        )
    )


def get_difference_columns(comparison):
    """Return, for each difference of `comparison`, the columns of its items."""
    return [[item.split("=")[0] for item in entry.items] for entry in comparison.differences]


def generate_interaction_data(seed, n_rows=5000):
    """Return `n_rows` rows of independent columns from `seed`, and boolean labels.

    The labels depend on the XOR of the first two columns, so neither has a marginal effect.
    """
    rng = np.random.default_rng(seed)
    data = synthetic.columns(n_rows, 12, seed)
    values = data.X.copy()
    values[:, :2] = rng.integers(2, size=(n_rows, 2))
    probabilities = np.where(values[:, 0] == values[:, 1], 0.4, 0.2)
    return Table.from_numpy(data.domain, values), rng.random(n_rows) < probabilities


def benchmark_interaction(n_draws):
    """Print in how many of `n_draws` the interaction is reported, and is the only difference."""
    print_header(f"Two columns that matter only together; {n_draws} draws", "Found", "Alone")
    columns_by_draw = [
        get_difference_columns(compare_groups(*generate_interaction_data(seed)))
        for seed in range(n_draws)
    ]
    expected = ["column 1", "column 2"]
    print_row(
        sum(expected in columns for columns in columns_by_draw), columns_by_draw.count([expected])
    )


def benchmark_cpu_time(_):
    """Print the CPU time of `compare_groups` on public and synthetic data."""
    print_header("CPU seconds, without reading the file", "Data", "By", "Differences", "Seconds")
    compare_groups(synthetic.groups(2000))  # loads the kernels
    cases = [
        (name, load_dataset(name), group_column)
        for name, group_column in GROUP_COLUMN_BY_DATASET.items()
    ]
    cases += [(f"{n:,} planted baskets", synthetic.groups(n), "group") for n in (20_000, 200_000)]
    for name, data, group_column in cases:
        start = process_time()
        result = compare_groups(data, group_column)
        print_row(name, group_column, len(result.differences), f"{process_time() - start:.2f}")


if __name__ == "__main__":
    parts = {
        "planted": benchmark_planted_recovery,
        "noise": benchmark_false_positives,
        "subjects": benchmark_subjects,
        "weights": benchmark_weights,
        "interaction": benchmark_interaction,
        "time": benchmark_cpu_time,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for part in options.parts:
        parts[part](options.draws)
