"""Tests of `apply_summary` and `PatternFeatures`."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from Orange.classification import (
    IsolationForestLearner,
    LogisticRegressionLearner,
    NaiveBayesLearner,
    TreeLearner,
)
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table
from Orange.evaluation import AUC, CA, CrossValidation
from Orange.preprocess import Discretize
from sklearn.metrics import roc_auc_score

from benchmarks.applications import inject_random_baskets
from orangecontrib.patterns import DataError, Krimp, KrimpLearner, Slim, read_baskets
from orangecontrib.patterns.analysis.scoring import apply_summary as apply_summary_module
from orangecontrib.patterns.analysis.scoring.apply_summary import PatternFeatures, apply_summary
from orangecontrib.patterns.core.monitor import Monitor, OperationCancelled
from orangecontrib.patterns.data.pattern_table import parse_pattern
from orangecontrib.patterns.miners.mtv import MTV
from orangecontrib.patterns.preprocessing import as_table

from ...support import baskets, require_shared_file
from ..classification.test_krimp import HEART, IRIS, ZOO, create_labeled_baskets

SHOP_BASKETS = (
    [["tea", "milk"]] * 30 + [["beer", "nuts", "salt"]] * 20 + [["tea"], ["salt"], []] * 3
)


def to_dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def assert_tables_equal(actual, expected):
    assert actual.domain == expected.domain
    np.testing.assert_array_equal(to_dense(actual.X), to_dense(expected.X))
    np.testing.assert_array_equal(actual.metas, expected.metas)


def get_added_attributes(table, source):
    return [variable for variable in table.domain.attributes if variable.name not in source.domain]


@given(baskets(max_rows=12), baskets(10, 5))
def test_added_columns_match_reference(mined_rows, new_rows):
    summary, data = Slim()(mined_rows), as_table(new_rows)
    table = apply_summary(summary, data, patterns=True).table
    assert sp.issparse(table.X)
    np.testing.assert_array_equal(to_dense(table.X)[:, : data.X.shape[1]], to_dense(data.X))
    expected_occurrences = [
        [set(pattern.items) <= set(row) for pattern in summary.patterns] for row in new_rows
    ]
    assert to_dense(table.X)[:, data.X.shape[1] :].tolist() == expected_occurrences
    np.testing.assert_allclose(table.get_column("Bits"), summary.row_bits(new_rows))
    assert np.isfinite(table.get_column("Surprise")).all()
    for text, cover in zip(table.get_column("Explained by"), summary.cover(new_rows), strict=True):
        explained_patterns = {
            tuple(pattern_text[1:-1].split(" & "))
            for pattern_text in text.split(" + ")
            if pattern_text != "no pattern"
        }
        assert explained_patterns == {items for items in cover if len(items) > 1}


@pytest.mark.parametrize("miner", [Slim(), MTV(max_patterns=4)])
@pytest.mark.parametrize(
    "data", [as_table(SHOP_BASKETS), HEART, ZOO], ids=["sparse", "heart", "zoo"]
)
def test_domain_transform_reproduces_added_columns(miner, data, monkeypatch):
    monkeypatch.setattr(apply_summary_module, "_BATCH_ROW_COUNT", 25)
    table = apply_summary(miner(data), patterns=True).table
    assert sp.issparse(table.X) == sp.issparse(data.X) and get_added_attributes(table, data)
    assert (table.ids == data.ids).all() and table.domain.class_vars == data.domain.class_vars
    unpickled_domain = pickle.loads(pickle.dumps(table.domain))
    assert_tables_equal(data.transform(unpickled_domain), table)
    reordered = data.transform(Domain(data.domain.attributes[::-1], metas=data.domain.class_vars))
    meta_indices = [0, 1, -1]
    score_domain = Domain([], metas=[unpickled_domain.metas[index] for index in meta_indices])
    np.testing.assert_array_equal(
        reordered.transform(score_domain).metas, table.metas[:, meta_indices]
    )


def test_score_columns_are_ignored_by_downstream_miner():
    summary = Slim()(ZOO)
    assert Slim()(apply_summary(summary).table).patterns == summary.patterns


def test_existing_pattern_columns_are_not_encoded_as_items():
    first = apply_summary(Slim()(SHOP_BASKETS), patterns=True).table
    second = apply_summary(Slim()(SHOP_BASKETS), first, patterns=True)
    assert not second.mismatch_warnings
    np.testing.assert_array_equal(second.table.get_column("Bits (2)"), first.get_column("Bits"))


@pytest.mark.parametrize("miner", [Slim(), MTV()])
def test_unseen_items_and_missing_columns_produce_warnings(miner):
    result = apply_summary(miner(SHOP_BASKETS), [["tea", "milk"], ["tea", "caviar"], []])
    assert "caviar" in " ".join(result.mismatch_warnings)
    assert np.isfinite(result.anomaly_scores).all() and result.anomaly_scores.argmax() == 1
    subset_result = apply_summary(miner(IRIS), IRIS.transform(Domain(IRIS.domain.attributes[1:])))
    assert (
        "sepal length" in " ".join(subset_result.mismatch_warnings)
        and np.isfinite(subset_result.anomaly_scores).all()
    )
    assert len(apply_summary(miner(IRIS), IRIS[:0], patterns=True).table) == 0


def test_unseen_item_in_known_column_produces_warning():
    data = as_table([*SHOP_BASKETS, ["caviar"]])
    (warning,) = apply_summary(Slim()(data[:-1]), data).mismatch_warnings
    assert "1 row" in warning


def test_raw_rows_are_preprocessed_like_mined_rows():
    summary = Slim()(Discretize()(IRIS))
    result = apply_summary(summary, IRIS)
    assert not result.mismatch_warnings
    np.testing.assert_allclose(result.table.get_column("Bits"), summary.row_bits())


def test_long_format_is_grouped_by_apply_summary_but_rejected_by_transform():
    domain = Domain([], metas=[StringVariable("order id"), StringVariable("item")])
    purchases = Table.from_list(domain, [["1", "tea"], ["1", "milk"], ["2", "beer"]])
    table = apply_summary(Slim()(SHOP_BASKETS), purchases).table
    assert table.get_column("Explained by").tolist() == ["(milk & tea)", "no pattern"]
    with pytest.raises(DataError, match="Make Baskets"):
        purchases.transform(table.domain)


@pytest.mark.filterwarnings("ignore:.*should define __eq__")
@pytest.mark.parametrize("miner", [Slim(), MTV()])
def test_anomaly_score_outperforms_isolation_forest_on_random_baskets(miner):
    data, is_random = inject_random_baskets(
        read_baskets(require_shared_file("data/groceries.csv")), 0, False
    )
    forest = IsolationForestLearner(random_state=0)(data)
    forest_scores = -forest.skl_model.score_samples(forest.data_to_model_domain(data).X)
    scores = apply_summary(miner(data)).anomaly_scores
    assert roc_auc_score(is_random, scores) > max(0.85, roc_auc_score(is_random, forest_scores))
    assert abs(np.corrcoef(scores, data.X.getnnz(axis=1))[0, 1]) < 0.05


def test_cancellation_raises_operation_cancelled():
    summary = Slim()(ZOO)
    with pytest.raises(OperationCancelled):
        apply_summary(summary, monitor=Monitor(should_stop=lambda: True))


def test_dense_cell_limit_raises_data_error(monkeypatch):
    summary = Slim()(ZOO)
    monkeypatch.setattr(apply_summary_module, "MAX_DENSE_CELLS", 100)
    with pytest.raises(DataError, match="fewer patterns"):
        apply_summary(summary, patterns=True)


def test_pickled_domain_contains_no_mined_rows():
    domains = [
        apply_summary(Slim(3)(ZOO[np.arange(n_rows) % 101]), patterns=True).table.domain
        for n_rows in (1010, 10100)
    ]
    small, large = map(pickle.dumps, domains)
    assert len(large) < 1.1 * len(small) and b"aardvark" not in small


@pytest.mark.parametrize("data", [HEART, Table("housing")], ids=["categorical", "numeric"])
@pytest.mark.parametrize("is_target_set_after_mining", [False, True])
def test_pattern_columns_are_independent_of_target(data, is_target_set_after_mining):
    shuffled = Table.from_numpy(data.domain, data.X, np.random.default_rng(0).permutation(data.Y))
    tables = []
    for rows in (data, shuffled):
        summary = Slim(15)(
            rows.transform(Domain(rows.domain.variables)) if is_target_set_after_mining else rows
        )
        result = apply_summary(summary, rows, patterns=True)
        assert "mining again" in result.notes[0]
        tables += [result.table, PatternFeatures(summary)(rows)]
    assert get_added_attributes(tables[0], data)
    for table in tables[1:]:
        np.testing.assert_array_equal(table.X, tables[0].X)


def test_preprocessor_mines_only_training_rows():
    train = HEART[:150]
    preprocessor = PatternFeatures(Slim()(HEART))
    expected = Slim()(train.transform(Domain(train.domain.attributes)))
    with_old_columns = apply_summary(Slim()(HEART), train, patterns=True).table
    for rows in (train, with_old_columns):
        names = [
            parse_pattern(variable.name)
            for variable in get_added_attributes(preprocessor(rows), HEART)
        ]
        assert names == [pattern.items for pattern in expected.patterns]


def test_auc_is_near_one_half_for_shuffled_labels():
    data = Table.from_numpy(HEART.domain, HEART.X, np.random.default_rng(0).permutation(HEART.Y))
    learners, summary = [NaiveBayesLearner()], Slim()(data)
    for results in (
        CrossValidation(k=5)(data, learners, PatternFeatures(summary)),
        CrossValidation(k=5)(apply_summary(summary, patterns=True).table, learners),
    ):
        assert abs(AUC(results)[0] - 0.5) < 0.1


def test_orange_learners_use_pattern_features_of_sparse_baskets():
    # The class is the XOR of the two items.
    data = create_labeled_baskets([["a", "b"]] * 120 + [[]] * 40, [["a"], ["b"]] * 20)
    original_features = to_dense(data.X)
    learners = [LogisticRegressionLearner(), NaiveBayesLearner(), TreeLearner(), KrimpLearner()]
    preprocessor = PatternFeatures(Krimp(2)(data))
    results = CrossValidation(k=4)(data, learners, preprocessor, suppresses_exceptions=False)
    assert CA(results)[[0, 2, 3]].tolist() == [1, 1, 1]  # Naive Bayes cannot represent XOR
    np.testing.assert_array_equal(to_dense(data.X), original_features)
    model = pickle.loads(pickle.dumps(learners[0](preprocessor(data))))
    assert model(as_table([["b", "a", "new"], ["a"]])).tolist() == [0, 1]


def test_sparse_table_without_sparse_variables_stays_sparse():
    domain = Domain([ContinuousVariable(name) for name in "abc"], DiscreteVariable("y", ("p", "q")))
    matrix = sp.csr_matrix(np.tile([[1.0, 1, 0], [0, 0, 1]], (10, 1)))
    data = Table.from_numpy(domain, matrix, np.tile([0.0, 1], 10))
    table = apply_summary(Slim()(data), patterns=True).table
    assert sp.issparse(table.X) and table.X.shape == (20, 4)


@pytest.mark.parametrize("data", [as_table(SHOP_BASKETS), ZOO], ids=["sparse", "dense"])
def test_miner_excludes_columns_generated_by_summary(data):
    summary = Slim()(data)
    second_summary = Slim()(apply_summary(summary, data, patterns=True).table)
    assert second_summary.patterns == summary.patterns
    assert "made by a summary" in " ".join(second_summary.dataset.notes)


@pytest.mark.parametrize("data", [ZOO, HEART], ids=["zoo", "heart"])
def test_missing_target_does_not_raise_anomaly_scores(data):
    summary = Slim()(data)
    labeled = apply_summary(summary).table
    unlabeled = Table.from_numpy(data.domain, data.X, np.full(len(data), np.nan), data.metas)
    for rows in (unlabeled, data.transform(Domain(data.domain.attributes))):
        scored = apply_summary(summary, rows).table
        assert (scored.get_column("Bits") <= labeled.get_column("Bits") + 1e-9).all()
        assert np.mean(scored.get_column("Surprise") > 3) < 0.03
