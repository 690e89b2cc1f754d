"""Tests of the Krimp classifier."""

import pickle
from collections import Counter, defaultdict
from math import log2

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from Orange.classification import LogisticRegressionLearner, NaiveBayesLearner
from Orange.data import DiscreteVariable, Domain, StringVariable, Table
from Orange.data.table import DomainTransformationError
from Orange.evaluation import AUC, CA, CrossValidation, LogLoss
from Orange.preprocess import Discretize

from benchmarks.applications import MAIN_DATASETS, load_labeled_dataset
from orangecontrib.patterns import DataError, Krimp, KrimpLearner, Slim, synthetic
from orangecontrib.patterns.analysis.scoring.apply_summary import PatternFeatures
from orangecontrib.patterns.core.monitor import OperationCancelled
from orangecontrib.patterns.data.dataset import Dataset
from orangecontrib.patterns.miners.mtv import MTV
from orangecontrib.patterns.preprocessing import as_table

from ...conftest import EXAMPLE_FACTOR
from ...support import baskets, require_shared_file

ZOO = Table("zoo")
HEART = Table("heart_disease")
IRIS = Table("iris")


def create_labeled_baskets(*groups, values=None):
    """Return a sparse basket table with one class for each of `groups`, named by `values`."""
    table = as_table([row for group in groups for row in group])
    target = DiscreteVariable("group", values or [f"g{index}" for index in range(len(groups))])
    labels = np.repeat(np.arange(len(groups), dtype=float), [len(group) for group in groups])
    return Table.from_numpy(Domain(table.domain.attributes, target), table.X, labels)


def compute_reference_row_bits(group, alphabet, row, blend):
    """Return the smoothed code length of `row` under Slim's code table of `group`, naively."""
    summary = Slim()(group)
    usages = Counter(code for cover in summary.cover() for code in cover)
    total_usage = usages.total() + len(summary.patterns) + len(alphabet)
    row = set(row) & alphabet
    uncovered_items, codes = set(row), []
    for index in summary.cover_order:
        if uncovered_items.issuperset(items := summary.patterns[index].items):
            uncovered_items -= set(items)
            codes.append(items)
    cover_bits = sum(
        log2(total_usage / (usages[code] + 1))
        for code in codes + [(item,) for item in uncovered_items]
    )
    supports = Counter(item for basket in group for item in basket)
    singleton_bits = sum(
        log2((supports.total() + len(alphabet)) / (supports[item] + 1)) for item in row
    )
    return (1 - blend) * cover_bits + blend * singleton_bits


def compute_reference_absence_bits(group, all_rows, row, blend):
    """Return the code length of what `row` lacks in the class `group` of `all_rows`, naively."""
    dataset = Dataset.from_data(all_rows)
    labels = dataset.vocabulary.labels
    columns = defaultdict(set)
    for label, column in zip(labels, dataset.exclusive_groups.column_by_item, strict=True):
        columns[column].add(label)
    optional_columns = [items for items in columns.values() if any(map(items.isdisjoint, all_rows))]
    if not optional_columns:
        return 0

    def estimate_mean(statistic):
        pooled_mean = sum(map(statistic, all_rows)) / len(all_rows)
        return (sum(map(statistic, group)) + 2 * pooled_mean) / (len(group) + 2)

    singleton_bits = -len(set(row) & set(labels)) * log2(estimate_mean(len)) - sum(
        log2(estimate_mean(items.isdisjoint)) for items in optional_columns if items.isdisjoint(row)
    )
    is_empty = set().union(*optional_columns).isdisjoint
    cover_bits = 0
    if any(map(is_empty, all_rows)):
        cover_bits = -log2(estimate_mean(lambda other: is_empty(other) == is_empty(row)))
    return (1 - blend) * cover_bits + blend * singleton_bits


@settings(max_examples=15 * EXAMPLE_FACTOR)
@given(baskets(max_rows=10), baskets(max_rows=10), baskets(10, 3), st.sampled_from([0, 0.5]))
def test_code_lengths_match_reference(first_group, second_group, new_rows, blend):
    model = KrimpLearner(blend=blend)(create_labeled_baskets(first_group, second_group))
    alphabet, n_rows = (
        set().union(*first_group, *second_group),
        len(first_group) + len(second_group),
    )
    expected = np.array(
        [
            [
                compute_reference_row_bits(group, alphabet, row, blend)
                + compute_reference_absence_bits(group, first_group + second_group, row, blend)
                + log2(n_rows / len(group))
                for group in (first_group, second_group)
            ]
            for row in new_rows
        ]
    )
    np.testing.assert_allclose(model.code_lengths(as_table(new_rows)), expected, atol=1e-9)
    odds = 2.0 ** (-model.calibration.inverse_temperature * expected) * np.exp(
        model.calibration.class_intercepts
    )
    np.testing.assert_allclose(
        model(as_table(new_rows), model.Probs), odds / odds.sum(1, keepdims=True)
    )


@pytest.mark.parametrize("miner", [Slim(), Krimp(2)])
def test_patterns_separate_classes_with_equal_item_frequencies(miner):
    data = create_labeled_baskets([["a", "b"], ["c", "d"]] * 10, [["a", "c"], ["b", "d"]] * 10)
    model = KrimpLearner(miner)(data)
    assert (model(data) == data.Y).all()
    actual = {
        (str(row["Class"]), str(row["Pattern"]), row["Support"] + 0) for row in model.to_table()
    }
    assert actual == {
        ("g0", "a, b", 10),
        ("g0", "c, d", 10),
        ("g1", "a, c", 10),
        ("g1", "b, d", 10),
    }


def create_boolean_table(cells, labels, weights=None):
    """Return a synthetic table of the yes/no columns `cells`, with the binary class `labels`."""
    columns = [DiscreteVariable(f"s{index}", ("no", "yes")) for index in range(cells.shape[1])]
    domain = Domain(columns, DiscreteVariable("state", ("healthy", "ill")))
    return Table.from_numpy(domain, cells.astype(float), labels.astype(float), W=weights)


@pytest.mark.parametrize("blend", [0, 0.5, 1])
@pytest.mark.parametrize("column_count", [1, 5])
def test_rows_of_only_no_values_get_the_minority_class(column_count, blend):
    rng = np.random.default_rng(0)
    is_ill = np.arange(200) < 130
    cells = (rng.random((200, column_count)) < 0.5) & is_ill[:, None]
    cells[np.arange(200), rng.integers(column_count, size=200)] = is_ill
    data = create_boolean_table(cells, is_ill)
    assert (KrimpLearner(blend=blend)(data)(data) == data.Y).all()


def test_no_value_is_evidence_beside_categorical_columns():
    noise, is_ill = synthetic.columns(400, 3), np.arange(400) < 340
    symptom = create_boolean_table(is_ill[:, None], is_ill)
    domain = Domain(noise.domain.attributes + symptom.domain.attributes, symptom.domain.class_var)
    data = Table.from_numpy(domain, np.hstack([noise.X, symptom.X]), symptom.Y)
    assert (KrimpLearner()(data)(data) == data.Y).all()


def test_missing_cell_or_column_is_not_a_no_value():
    is_ill = np.arange(200) < 130
    model = KrimpLearner()(create_boolean_table(np.c_[is_ill, np.arange(200) % 2], is_ill))
    data = create_boolean_table(np.array([[0, 0], [np.nan, 0], [np.nan, np.nan]]), np.zeros(3))
    assert model(data).tolist() == [0, 1, 1]
    assert model(data.transform(Domain(data.domain.attributes[1:]))).tolist() == [1, 1, 1]


def test_sampling_weights_set_the_class_priors():
    labels = np.arange(400) < 200
    data = create_boolean_table(np.arange(400)[:, None] % 2, labels, np.where(labels, 0.5, 1.5))
    model = KrimpLearner()(data)
    np.testing.assert_allclose(model(data, model.Probs)[:, 1], 0.25, atol=0.01)


def test_rows_with_a_blank_class_value_are_omitted():
    data = create_labeled_baskets([["a"]] * 5, [["b"]] * 5, [["c"]] * 5, values=["x", "", "y"])
    assert list(KrimpLearner()(data).code_tables) == [0, 2]


def test_class_and_metas_are_not_encoded_as_items():
    leaking_meta = StringVariable("items")
    texts = np.array(
        [[f"{row.get_class()}, x" + ", y" * (index % 2)] for index, row in enumerate(ZOO)]
    )
    domain = Domain(ZOO.domain.attributes, ZOO.domain.class_var, [leaking_meta])
    model = KrimpLearner()(Table.from_numpy(domain, ZOO.X, ZOO.Y, texts.astype(object)))
    names = {variable.name for variable in ZOO.domain.attributes}
    assert {label.split("=")[0] for label in model.encoder.labels} <= names


def test_single_list_meta_is_encoded_as_items():
    domain = Domain([], DiscreteVariable("y", ("p", "q")), [StringVariable("items")])
    texts = np.array([["tea, milk"], ["tea, milk, jam"], ["beer, nuts"], ["beer"]] * 5, object)
    data = Table.from_numpy(domain, np.empty((20, 0)), np.tile([0.0, 0, 1, 1], 5), texts)
    assert (KrimpLearner()(data)(data) == data.Y).all()


def test_prediction_accepts_other_domains_and_input_types():
    model = KrimpLearner()(HEART)
    expected = model(HEART, model.Probs)
    reordered = HEART.transform(Domain(HEART.domain.attributes[::-1]))
    np.testing.assert_allclose(model(reordered, model.Probs), expected)
    np.testing.assert_allclose(model(HEART.X, model.Probs), expected)
    np.testing.assert_allclose(model(HEART[3], model.Probs), expected[3])
    assert model(HEART[:0]).shape == (0,)
    column_subset = HEART.transform(Domain(HEART.domain.attributes[2:]))
    assert np.mean(model(column_subset) == HEART.Y) > 0.75
    with pytest.raises(DomainTransformationError):
        model(IRIS.transform(Domain(IRIS.domain.attributes)))


@pytest.mark.parametrize("preprocessor", [Discretize(), None])
def test_derived_columns_are_computed_for_new_rows(preprocessor):
    preprocessor = preprocessor or PatternFeatures(Slim()(IRIS))
    preprocessed = preprocessor(IRIS)
    expected = KrimpLearner()(preprocessed).code_lengths(preprocessed)
    for model in (KrimpLearner()(preprocessed), KrimpLearner(preprocessors=preprocessor)(IRIS)):
        np.testing.assert_allclose(model.code_lengths(IRIS), expected)


def test_classes_without_labeled_rows_have_zero_probability():
    data = create_labeled_baskets([["a", "b"]] * 8, [], [[]] * 9, [["c"]] * 3)
    with data.unlocked(data.Y):
        data.Y[-3:] = np.nan
    model = KrimpLearner()(data)
    predictions, probabilities = model(as_table([["a", "b"], [], ["c"]]), model.ValueProbs)
    assert predictions.tolist() == [0, 2, 2]
    assert (probabilities[:, [1, 3]] == 0).all()
    assert sp.issparse(data.X)


def test_invalid_input_raises_data_error():
    with pytest.raises(DataError, match="categorical target"):
        KrimpLearner()(Table("housing"))
    with pytest.raises(DataError, match="No row has a value"):
        KrimpLearner()(ZOO[:0])
    with pytest.raises(DataError, match="no usable items"):
        KrimpLearner()(ZOO.transform(Domain([], ZOO.domain.class_var)))
    with pytest.raises(DataError, match="code table"):
        KrimpLearner(MTV())


def test_fit_reports_progress_and_can_be_canceled():
    fractions = []
    KrimpLearner()(ZOO, lambda fraction, *_: fractions.append(fraction))
    assert fractions[-1] == 1 and any(0.2 < fraction < 0.9 for fraction in fractions)
    with pytest.raises(OperationCancelled):
        KrimpLearner()(ZOO, should_stop=lambda: True)


def test_pickled_model_contains_no_training_rows():
    small, large = (KrimpLearner(Slim(3))(ZOO[np.arange(n_rows) % 101]) for n_rows in (1010, 10100))
    assert len(pickle.dumps(large)) < 1.1 * len(pickle.dumps(small))
    assert b"aardvark" not in pickle.dumps(small)
    assert (pickle.loads(pickle.dumps(small))(ZOO) == small(ZOO)).all()


def test_log_loss_is_comparable_to_logistic_regression():
    results = CrossValidation(k=10)(
        HEART, [KrimpLearner(), LogisticRegressionLearner(max_iter=2000)]
    )
    krimp_loss, logistic_loss = LogLoss(results)
    assert krimp_loss < 1.2 * logistic_loss


def test_probabilities_equal_class_priors_on_noise():
    noise, target = synthetic.columns(3000, 20), DiscreteVariable("left", ("no", "yes"))
    labels = np.random.default_rng(0).random(3000) < 0.16
    data = Table.from_numpy(Domain(noise.domain.attributes, target), noise.X, labels)
    model = KrimpLearner()(data[:2000])
    probabilities = model(data[2000:], model.Probs)[:, 1]
    assert abs(probabilities.mean() - 0.16) < 0.03 and probabilities.std() < 0.05
    assert probabilities.mean() == pytest.approx(labels[:2000].mean(), abs=0.005)


def test_model_is_invariant_to_row_order():
    model, reversed_model = KrimpLearner()(HEART), KrimpLearner()(HEART[::-1])
    np.testing.assert_allclose(
        model(HEART, model.Probs), reversed_model(HEART, reversed_model.Probs)
    )


def test_auc_is_near_one_half_for_shuffled_labels():
    data = Table.from_numpy(HEART.domain, HEART.X, np.random.default_rng(0).permutation(HEART.Y))
    assert abs(AUC(CrossValidation(k=10)(data, [KrimpLearner()]))[0] - 0.5) < 0.1


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_mean_accuracy_is_at_least_that_of_naive_bayes():
    data_directory = require_shared_file("data")
    learners = [KrimpLearner(), NaiveBayesLearner()]
    scores = {
        name: CA(CrossValidation(k=10)(load_labeled_dataset(data_directory, name), learners))
        for name in MAIN_DATASETS
    }
    krimp_accuracy, bayes_accuracy = np.mean(list(scores.values()), axis=0)
    assert krimp_accuracy >= bayes_accuracy
    assert scores["mushroom"][0] >= 0.99


def test_thread_and_dask_backends_match_serial_fit():
    expected = KrimpLearner()(HEART).code_lengths(HEART)
    np.testing.assert_array_equal(KrimpLearner(n_jobs=2)(HEART).code_lengths(HEART), expected)
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client, parallel_config(backend="dask"):
        model = KrimpLearner()(HEART)
        task_names = client.run_on_scheduler(
            lambda dask_scheduler: list(dask_scheduler.task_prefixes)
        )
    assert any("fit_class" in name for name in task_names)
    np.testing.assert_array_equal(model.code_lengths(HEART), expected)
