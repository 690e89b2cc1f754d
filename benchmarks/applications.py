"""Benchmarks of anomaly detection, classification and scoring speed.

The data directory contains groceries.csv and the gzipped FIMI files.
"""

import argparse
import gzip
from pathlib import Path
from time import perf_counter

import numpy as np
import scipy.sparse as sp
from Orange.classification import (
    IsolationForestLearner,
    LogisticRegressionLearner,
    NaiveBayesLearner,
)
from Orange.data import DiscreteVariable, Domain, Table
from Orange.evaluation import AUC, CA, CrossValidation, LogLoss
from sklearn.metrics import roc_auc_score

from orangecontrib.patterns import Krimp, KrimpLearner, Slim, read_baskets
from orangecontrib.patterns.analysis.scoring.apply_summary import PatternFeatures, apply_summary
from orangecontrib.patterns.miners.mtv import MTV

from .measure import DATA_DIRECTORY, print_header, print_row

MAIN_DATASETS = "zoo", "heart_disease", "breast", "pima", "tic-tac-toe", "mushroom"
HELD_OUT_DATASETS = "iris", "titanic", "soybean", "primary-tumor"
"""Datasets that were not used to tune the default of `blend`."""
ORANGE_DATASETS = "zoo", "heart_disease", "iris", "titanic"
SEEDS = range(5)


def print_scores(*cells: object) -> None:
    """Print `cells` as a table row, with floats rounded to three decimals."""
    print_row(*(f"{cell:.3f}" if isinstance(cell, float) else cell for cell in cells))


def inject_random_baskets(data: Table, seed: int, by_frequency: bool) -> tuple[Table, np.ndarray]:
    """Replace 1% of the baskets in a copy of `data` by random baskets of the same length.

    Items are sampled with the random `seed`: by support if `by_frequency`, otherwise uniformly.
    Returns the new table and a mask of the replaced rows.
    """
    rng = np.random.default_rng(seed)
    matrix = data.X.tocsr(copy=True)
    supports = matrix.getnnz(axis=0)
    probabilities = supports / supports.sum() if by_frequency else None
    is_random = np.zeros(len(data), bool)
    is_random[rng.choice(len(data), len(data) // 100, replace=False)] = True
    for row in np.flatnonzero(is_random):
        items = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
        items[:] = np.sort(rng.choice(len(supports), len(items), replace=False, p=probabilities))
    return Table.from_numpy(Domain(data.domain.attributes), matrix), is_random


def benchmark_anomaly_auc(data_directory: Path) -> None:
    """Print the AUC with which each anomaly score detects random baskets in groceries."""
    groceries = read_baskets(data_directory / "groceries.csv")
    print_header(
        f"AUC for random baskets in groceries: mean (range) of {len(SEEDS)} draws",
        "Items drawn",
        *("MTV surprise", "MTV bits", "Slim surprise", "Slim bits", "Isolation Forest"),
    )
    for by_frequency in (False, True):
        scores_by_seed = []
        for seed in SEEDS:
            data, is_random = inject_random_baskets(groceries, seed, by_frequency)
            scores = []
            for miner in (MTV(), Slim()):
                table = apply_summary(miner(data), explanation=False, reason=False).table
                scores += [table.get_column("Surprise"), table.get_column("Bits")]
            forest = IsolationForestLearner(random_state=seed)(data)
            scores.append(-forest.skl_model.score_samples(forest.data_to_model_domain(data).X))
            scores_by_seed.append([roc_auc_score(is_random, score) for score in scores])
        cells = [
            f"{aucs.mean():.3f} ({aucs.min():.3f}–{aucs.max():.3f})"
            for aucs in np.transpose(scores_by_seed)
        ]
        print_scores("by frequency" if by_frequency else "uniformly", *cells)


def load_labeled_dataset(data_directory: Path, name: str) -> Table:
    """Return the dataset `name` with a class variable, from Orange or from `data_directory`.

    A FIMI file is converted to one 0/1 attribute per item.
    """
    if name in ORANGE_DATASETS:
        return Table(name)
    if name == "telco":
        data = Table(str(data_directory / "telco.csv"))
        return data.transform(Domain(data.domain.attributes[:-1], data.domain["Churn"]))
    with gzip.open(data_directory / f"{name}.dat.gz", "rt") as lines:
        rows = [list(map(int, line.split())) for line in lines]
    labels = [row.pop(0 if name == "mushroom" else -1) for row in rows]
    classes, items = sorted(set(labels)), sorted(set().union(*rows))
    domain = Domain(
        [DiscreteVariable(f"item {item}", ("0", "1")) for item in items],
        DiscreteVariable("class", tuple(map(str, classes))),
    )
    matrix = np.array([np.isin(items, row) for row in rows], float)
    return Table.from_numpy(domain, matrix, np.searchsorted(classes, labels).astype(float))


def cross_validate(data: Table, learners: list, preprocessor: object = None) -> object:
    """Return the results of 10-fold cross-validation of `learners` on `data`."""
    return CrossValidation(k=10)(data, learners, preprocessor, suppresses_exceptions=False)


def benchmark_accuracy(data_directory: Path) -> None:
    """Print the cross-validated accuracy of the classifier variants and of naive Bayes."""
    learners = {
        "Slim": KrimpLearner(),
        "Krimp": KrimpLearner(Krimp()),
        "Slim, no blend": KrimpLearner(blend=0),
        "Naive Bayes": NaiveBayesLearner(),
    }
    for names in (MAIN_DATASETS, HELD_OUT_DATASETS):
        print_header("Accuracy, 10-fold", "Data", *learners)
        results = []
        for name in names:
            results.append(
                CA(
                    cross_validate(
                        load_labeled_dataset(data_directory, name), list(learners.values())
                    )
                )
            )
            print_scores(name, *results[-1])
        print_scores("mean", *np.mean(results, axis=0))


def benchmark_calibration(data_directory: Path) -> None:
    """Print log loss and accuracy with and without calibration, and for logistic regression."""

    class UncalibratedKrimpLearner(KrimpLearner):
        def fit_storage(self, data: Table) -> object:
            model = super().fit_storage(data)
            del model.calibration
            return model

    learners = [
        KrimpLearner(),
        UncalibratedKrimpLearner(),
        LogisticRegressionLearner(max_iter=5000),
    ]
    names = "Calibrated", "From the bits alone", "Logistic Regression"
    print_header("Log loss / accuracy, 10-fold", "Data", *names)
    for name in ("telco", "heart_disease", "titanic"):
        results = cross_validate(load_labeled_dataset(data_directory, name), learners)
        scores = zip(LogLoss(results), CA(results), strict=True)
        print_scores(
            name, *(f"{loss:.3f} / {accuracy_score:.3f}" for loss, accuracy_score in scores)
        )


def benchmark_shuffled_labels(data_directory: Path) -> None:
    """Print accuracy and AUC on permuted labels, where results above baseline indicate leakage."""
    print_header(
        f"Shuffled labels, 10-fold: mean of {len(SEEDS)} shuffles",
        *("Data", "Majority", "Classifier CA", "Classifier AUC", "Features CA", "Features AUC"),
    )
    for name in MAIN_DATASETS:
        data = load_labeled_dataset(data_directory, name)
        scores_by_seed = []
        for seed in SEEDS:
            labels = np.random.default_rng(seed).permutation(data.Y)
            shuffled_data = Table.from_numpy(data.domain, data.X, labels, data.metas)
            features = PatternFeatures(
                Slim()(shuffled_data)
            )  # the summary's items include the class
            runs = (
                cross_validate(shuffled_data, [KrimpLearner()]),
                cross_validate(shuffled_data, [LogisticRegressionLearner(max_iter=1000)], features),
            )
            scores_by_seed.append([score(run)[0] for run in runs for score in (CA, AUC)])
        print_scores(
            name,
            np.bincount(data.Y.astype(int)).max() / len(data),
            *np.mean(scores_by_seed, axis=0),
        )


def benchmark_scoring_speed(data_directory: Path, n_rows: int) -> None:
    """Print the time to score `n_rows` baskets resampled from groceries, and a tenth of that."""
    groceries = read_baskets(data_directory / "groceries.csv")
    items = groceries.domain.attributes
    matrix = sp.csr_matrix(groceries.X)
    rng = np.random.default_rng(0)
    domain = Domain(items, DiscreteVariable("synthetic class", ("a", "b")))
    model = KrimpLearner()(Table.from_numpy(domain, matrix, rng.integers(2, size=len(groceries))))
    mtv, slim = MTV()(groceries), Slim()(groceries)
    jobs = {
        "MTV: bits and surprise": lambda data: apply_summary(
            mtv, data, explanation=False, reason=False
        ),
        "Slim: bits and surprise": lambda data: apply_summary(
            slim, data, explanation=False, reason=False
        ),
        "Slim: all columns": lambda data: apply_summary(slim, data, patterns=True),
        "Classifier, two classes": model,
    }
    sizes = n_rows // 10, n_rows
    tables = [
        Table.from_numpy(Domain(items), matrix[rng.integers(len(groceries), size=size)])
        for size in sizes
    ]
    print_header(
        "Seconds to score baskets drawn from groceries", "", *(f"{n:,} rows" for n in sizes)
    )
    for name, job in jobs.items():
        job(tables[0][:100])  # loads the kernels
        durations = []
        for table in tables:
            start = perf_counter()
            job(table)
            durations.append(perf_counter() - start)
        print_scores(name, *durations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA_DIRECTORY)
    parser.add_argument("--rows", type=int, default=1_000_000, help="row count for the part speed")
    parts = {
        "auc": benchmark_anomaly_auc,
        "accuracy": benchmark_accuracy,
        "calibration": benchmark_calibration,
        "shuffled": benchmark_shuffled_labels,
        "speed": lambda data_directory: benchmark_scoring_speed(data_directory, arguments.rows),
    }
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.data)


if __name__ == "__main__":
    main()
