"""Benchmarks of rules, recommendation, imputation and anomaly explanation against baselines.

python -m benchmarks.actions [rules] [next] [fill] [reasons] [time] [--data groceries] [--no-peers]

The rule counts of Orange3-Associate require that add-on to be importable.
"""

import argparse
import warnings
from functools import partial
from time import process_time

import numpy as np
import scipy.sparse as sp
from Orange.classification import SimpleTreeLearner
from Orange.data import DiscreteVariable, Domain, Table
from Orange.preprocess import Impute, impute

from orangecontrib.patterns import MTV, Krimp, Slim, apply_summary, synthetic

from .findings import load_dataset
from .measure import print_header, print_row

MINERS = {"Slim": Slim, "MTV": MTV}
BASELINE_PARAMETERS = {"groceries": (20, 300), "retail": (10, 30)}
"""Minimum support of the all-rules baseline and EASE's lambda, both tuned on an inner split."""
PROBABILITY_BIN_EDGES = [0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1]
EASE_ITEM_COUNT = 4000
"""EASE inverts a dense item-by-item matrix, so it uses only this many most frequent items."""


def benchmark_rule_counts(options):
    """Print the number of rules on groceries, per miner and for Orange3-Associate."""
    data = load_dataset("groceries")
    print_header("Rules on groceries", "Source", "Rules")
    for miner in (Slim, Krimp, MTV):
        print_row(miner.__name__, len(miner()(data).rules()))
    if options.peers:
        from orangecontrib.associate import fpgrowth

        rows = [row.tolist() for row in np.split(data.X.indices, data.X.indptr[1:-1])]
        for support, confidences in ((0.01, (0.9, 0.5, 0.1)), (0.001, (0.9, 0.5))):
            itemsets = dict(fpgrowth.frequent_itemsets(rows, support))
            for confidence in confidences:
                n_rules = sum(1 for _ in fpgrowth.association_rules(itemsets, confidence))
                print_row(f"Associate, support {support:.1%}, confidence {confidence:.0%}", n_rules)


def intersect_tidlists(tidlist, rows):
    """Return the `rows` that the sorted `tidlist` contains."""
    return rows[np.searchsorted(tidlist, rows, "right") > np.searchsorted(tidlist, rows)]


def score_with_all_rules(train, test, min_support):
    """Return a (row, item) array with the highest confidence of any rule that applies in `test`.

    All rules with `min_support` in `train` are used. Ties go to the more frequent item.
    """
    supports = np.bincount(train.indices)
    n_items = np.count_nonzero(supports >= min_support)
    max_candidate_count = 5 + np.diff(test.indptr).max()
    scores = np.tile((1e-9 * supports[:n_items]).astype(np.float32), (test.shape[0], 1))
    train, test = train[:, :n_items], test[:, :n_items]
    train_tidlists, test_tidlists = (
        np.split(matrix.indices, matrix.indptr[1:-1]) for matrix in (train.tocsc(), test.tocsc())
    )
    baskets = np.split(train.indices, train.indptr[1:-1])
    stack = [(item, 1, train_tidlists[item], test_tidlists[item]) for item in range(n_items)]
    while stack:
        last_item, length, train_rows, test_rows = stack.pop()
        if len(test_rows):
            counts = np.bincount(np.concatenate([baskets[row] for row in train_rows]))
            consequents = np.flatnonzero(counts >= min_support)
            top_items = consequents[
                np.argsort(-counts[consequents])[: max_candidate_count + length]
            ]
            entries = np.ix_(test_rows, top_items)
            scores[entries] = np.maximum(scores[entries], counts[top_items] / len(train_rows))
            for item in consequents[consequents < last_item]:
                item_test_rows = intersect_tidlists(test_tidlists[item], test_rows)
                if len(item_test_rows):
                    item_train_rows = intersect_tidlists(train_tidlists[item], train_rows)
                    stack.append((item, length + 1, item_train_rows, item_test_rows))
    return scores


def score_with_ease(train, test, penalty):
    """Return the EASE scores (Steck 2019) of `test`, fitted to `train` with L2 `penalty`."""
    train, test = (matrix[:, :EASE_ITEM_COUNT].astype(np.float32) for matrix in (train, test))
    gram = (train.T @ train).toarray()
    inverse = np.linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32))
    return test @ (-inverse / np.diag(inverse))


def compute_recall(scores, test, hidden_items):
    """Return recall@5 of `scores` for `hidden_items`. Masks the items of `test` in `scores`."""
    scores[test[:, : scores.shape[1]].nonzero()] = -np.inf
    top_items = np.array([np.argpartition(-row, 5)[:5] for row in scores])
    return (top_items == hidden_items[:, None]).any(axis=1).mean()


def create_holdout_split(data, seed):
    """Split `data` 80:20 using `seed`, and remove one random item from each test basket.

    Returns the training table, the test table and the labels of the removed items.
    """
    rng = np.random.default_rng(seed)
    train, test = (
        data[rows] for rows in np.split(rng.permutation(len(data)), [4 * len(data) // 5])
    )
    test = test[np.diff(test.X.indptr) > 1]
    matrix = sp.csr_matrix(test.X, copy=True)
    hidden_entries = matrix.indptr[:-1] + rng.integers(np.diff(matrix.indptr))
    hidden_labels = [data.domain.attributes[item].name for item in matrix.indices[hidden_entries]]
    matrix.data[hidden_entries] = 0
    matrix.eliminate_zeros()
    return train, Table.from_numpy(Domain(data.domain.attributes), matrix), hidden_labels


def benchmark_recommendation(options):
    """Print recall@5 for a held-out item, and the calibration of Slim's probabilities."""
    for name in options.data or BASELINE_PARAMETERS:
        results, probabilities, outcomes = {}, [], []
        for seed in range(n_splits := 5 if name == "groceries" else 1):
            train, test, hidden_labels = create_holdout_split(load_dataset(name), seed)
            for title, miner in MINERS.items():
                summary = miner()(train)
                model = summary.get_recommender()
                test_rows = summary.encode_data(test)
                hidden_items = np.array(
                    [summary.vocabulary.rank_by_label.get(label, -2) for label in hidden_labels]
                )
                items, item_probabilities = model.predict_next_items(
                    model.item_index.encode_rows(test_rows), 5
                )
                is_hit = items == hidden_items[:, None]
                results.setdefault(title, []).append(is_hit.any(axis=1).mean())
                if miner is Slim:
                    probabilities.append(item_probabilities.ravel())
                    outcomes.append(is_hit.ravel())
            if options.peers:
                baselines = {"all_rules": score_with_all_rules, "ease": score_with_ease}
                for (title, score_items), parameter in zip(
                    baselines.items(), BASELINE_PARAMETERS[name], strict=True
                ):
                    scores = score_items(summary.dataset.matrix, test_rows.matrix, parameter)
                    results.setdefault(title, []).append(
                        compute_recall(scores, test_rows.matrix, hidden_items)
                    )
                    del scores
        print_header(f"Recall@5 on {name}, over {n_splits} split(s)", *results)
        print_row(*(f"{np.mean(recalls):.4f}" for recalls in results.values()))
        print_reliability_table(np.concatenate(probabilities), np.concatenate(outcomes))


def print_reliability_table(probabilities, outcomes):
    """Print the mean of `probabilities` and of the boolean `outcomes` in each probability bin."""
    print_header("Slim's chances", "Bin", "Cases", "Mean probability", "Observed frequency")
    for low, high in zip(PROBABILITY_BIN_EDGES, PROBABILITY_BIN_EDGES[1:], strict=False):
        if (in_bin := (probabilities > low) & (probabilities <= high)).any():
            print_row(
                f"{low}-{high}",
                in_bin.sum(),
                f"{probabilities[in_bin].mean():.3f}",
                f"{outcomes[in_bin].mean():.3f}",
            )


def load_categorical_dataset(name):
    """Return the dataset `name` with all its categorical columns, class included, as attributes."""
    data = load_dataset(name) if name == "mushroom" else Table(name)
    if name != "mushroom":
        return data.transform(Domain(data.domain.variables))
    dataset = Slim(1)(data).dataset
    columns = list(dataset.exclusive_groups.items_by_column.values())
    variables = [
        DiscreteVariable(f"column {index}", list(map(str, items)))
        for index, items in enumerate(columns)
    ]
    codes = [dataset.matrix[:, items] @ np.arange(len(items)) for items in columns]
    # The results of the baselines include the file's constant item as a column.
    variables.append(DiscreteVariable("veil", ("p",)))
    return Table.from_numpy(Domain(variables), np.column_stack([*codes, 0 * codes[0]]))


def benchmark_imputation(options):
    """Print the accuracy of imputing a random 10% of the cells."""
    imputers = {
        title: lambda table, miner=miner: miner()(table).fill(table)
        for title, miner in MINERS.items()
    }
    if options.peers:
        imputers["Orange's imputer"] = Impute(impute.Model(SimpleTreeLearner()))
    print_header("Hidden cells that were filled rightly", "Data", *imputers)
    mean_accuracies = []
    for name in options.data or ["zoo", "titanic", "mushroom"]:
        data, results = load_categorical_dataset(name), []
        for seed in range(1 if name == "mushroom" else 5):
            is_hidden = np.random.default_rng(seed).random(data.X.shape) < 0.1
            masked_data = Table.from_numpy(data.domain, np.where(is_hidden, np.nan, data.X))
            results.append(
                [
                    (imputer(masked_data).X == data.X)[is_hidden].mean()
                    for imputer in imputers.values()
                ]
            )
        mean_accuracies.append(np.mean(results, axis=0))
        print_row(
            f"{name} ({data.X.shape[1]} columns)", *(f"{mean:.3f}" for mean in mean_accuracies[-1])
        )
    print_row("Mean", *(f"{mean:.3f}" for mean in np.mean(mean_accuracies, axis=0)))


def benchmark_explanations(_):
    """Print how often explanations name a corrupted cell, and how often they flag a valid row.

    Column 2 is a function of column 1 in 97% of the rows, and is corrupted in 100 of those.
    """
    print_header(
        "Reasons, over five draws", "Miner", "Swapped rows that name it", "Others with one"
    )
    for title, miner in MINERS.items():
        results = []
        for seed in range(5):
            data = synthetic.columns(seed=seed)
            rng = np.random.default_rng(seed)
            values = data.X.copy()
            n_values = len(data.domain[1].values)
            follows_rule = rng.random(len(data)) < 0.97
            values[follows_rule, 1] = values[follows_rule, 0] % n_values
            rows = rng.choice(np.flatnonzero(follows_rule), 100, replace=False)
            values[rows, 1] = (values[rows, 1] + rng.integers(1, n_values, 100)) % n_values
            summary = miner()(Table.from_numpy(data.domain, values))
            texts = apply_summary(summary).table.get_column("Reason")
            follows_rule[rows] = False
            detection_rate = np.mean(["column 2=" in text for text in texts[rows]])
            results.append((detection_rate, np.mean(texts[follows_rule] != "nothing stands out")))
        print_row(title, *(f"{mean:.3f}" for mean in np.mean(results, axis=0)))


def benchmark_cpu_time(options):
    """Print the CPU time of rule mining, recommender fitting, recommendation and explanation."""

    def measure_cpu_seconds(job):
        start = process_time()
        job()
        return process_time() - start

    apply_summary(warm_up_summary := Slim()(load_dataset("zoo")), suggestions=1)
    warm_up_summary.rules()
    titles = "Rules", "Their time", "Fit", "One suggestion, ms", "100,000 rows", "Their reasons"
    print_header("CPU seconds, with Slim's summary", "Data", *titles)
    for name in options.data or ["telco", "groceries", "retail", "online-retail", "connect"]:
        data = load_dataset(name)
        summary = Slim()(data)
        large_data = data[np.arange(100_000) % len(data)]
        summary.sentence()
        rows = summary.encode_data().matrix[:500]
        get_labels = summary.vocabulary.get_labels
        baskets = [get_labels(row) for row in np.split(rows.indices, rows.indptr[1:-1])]
        disabled_outputs = dict.fromkeys(("bits", "surprise", "explanation", "reason"), False)
        durations = [
            measure_cpu_seconds(summary.rules),
            measure_cpu_seconds(summary.get_recommender),
            measure_cpu_seconds(partial(list, map(summary.suggest, baskets))) * 1000 / len(baskets),
            *(
                measure_cpu_seconds(
                    partial(apply_summary, summary, large_data, **(disabled_outputs | outputs))
                )
                for outputs in ({"suggestions": 5}, {"reason": True})
            ),
        ]
        print_row(name, len(summary.rules()), *(f"{duration:.2f}" for duration in durations))


if __name__ == "__main__":
    parts = {
        "rules": benchmark_rule_counts,
        "next": benchmark_recommendation,
        "fill": benchmark_imputation,
        "reasons": benchmark_explanations,
        "time": benchmark_cpu_time,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", nargs="+")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for part in options.parts:
        parts[part](options)
