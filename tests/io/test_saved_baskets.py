"""The round trip of baskets through the CSV and xlsx writers and the reader."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st
from Orange.data import ContinuousVariable, Domain, StringVariable, Table

from orangecontrib.patterns import DataError, read_baskets
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.io.options import ReadOptions
from orangecontrib.patterns.io.reader import BasketReader
from orangecontrib.patterns.preprocessing.adapters import as_table
from orangecontrib.patterns.preprocessing.basket_writers import (
    ITEMS_HEADER,
    WRITERS_BY_EXTENSION,
)
from orangecontrib.patterns.preprocessing.categorical_column import normalize_text

from .support import get_baskets, get_column_texts, read_content

SPECIAL_LABELS = [
    *("red wine", "white wine", "red", "Red", "007", "7", "1,5", "NA", "?", "Total", "=1+1"),
    *("'=1+1", "legs=4", "fig*2", "[]", "[a]", "T1: fig", "#", "@relation x", ITEMS_HEADER),
]
LABELS = st.sampled_from(SPECIAL_LABELS) | st.text(
    "aB1 ,;|\"'\n\t*=-@[]{}?\\éж", min_size=1, max_size=5
).map(normalize_text).filter(bool)
WEIGHTS = st.sampled_from([None, st.integers(0, 2000), st.floats(1e-9, 1e6)])


@st.composite
def generate_weighted_baskets(draw):
    """Return baskets of which at least one has an item, and their weights or None."""
    labels = draw(st.lists(LABELS, min_size=1, max_size=6, unique=True))
    basket = st.sets(st.sampled_from(labels), max_size=draw(st.sampled_from([1, 4]))).map(sorted)
    baskets = draw(st.lists(basket, min_size=1, max_size=12).filter(any))
    if (weight := draw(WEIGHTS)) is None:
        return baskets, None
    return baskets, [draw(weight) for _ in baskets]


def save_and_read(table, path):
    WRITERS_BY_EXTENSION[path.suffix].write_file(str(path), table)
    return BasketReader(path, ReadOptions()).read(Monitor()).table


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@settings(max_examples=2 * settings().max_examples)
@given(generate_weighted_baskets(), st.none() | LABELS.filter(lambda text: text != "?"))
@example(([["red wine"], ["white wine"], ["red wine"], ["red"], ["white"]], None), None)
@example(([[], ["fig"], [], []], None), None)
@example(([["fig"], ["oat"]], [2, 3]), None)
@example(([["fig"], ["oat"]], [0.001, 1.234]), "=1+1")
def test_saved_baskets_round_trip(tmp_path, name, weighted_baskets, remark):
    baskets, weights = weighted_baskets
    table = as_table(baskets)
    if remark:
        remarks = [f"{remark} x"] * len(table)
        table = table.add_column(StringVariable("=remark"), remarks, to_metas=True)
    if weights:
        with table.unlocked_reference():
            table.W = np.array(weights, float)
    loaded = save_and_read(table, tmp_path / name)
    assert get_baskets(loaded) == baskets
    assert loaded.W.ravel().tolist() == pytest.approx(weights or [], rel=1e-14)
    assert [variable.name for variable in loaded.domain.metas] == ["=remark"] * bool(remark)
    if remark:
        assert get_column_texts(loaded, "=remark") == remarks


@pytest.mark.parametrize("name", ["Weight", "Row weight", "row_weight"])
def test_meta_column_does_not_become_row_weights(tmp_path, name):
    table = as_table([["fig"], ["oat"]])
    table = table.add_column(ContinuousVariable(name), [2.5, 4], to_metas=True)
    loaded = save_and_read(table, tmp_path / "out.csv")
    assert not loaded.has_weights() and loaded.metas.tolist() == [[2.5], [4]]


def test_quantities_are_read_as_presence(tmp_path):
    domain = Domain([ContinuousVariable("fig"), ContinuousVariable("oat, rolled")])
    table = Table.from_numpy(domain, sp.csr_matrix([[2, 1e-7], [np.nan, 1], [-1, 0]]))
    loaded = save_and_read(table, tmp_path / "out.csv")
    assert get_baskets(loaded) == [["fig", "oat, rolled"], ["oat, rolled"], []]


def test_dense_baskets_round_trip(tmp_path):
    baskets = [["fig"], [], ["fig", "oat"]]
    assert get_baskets(save_and_read(as_table(baskets).to_dense(), tmp_path / "a.csv")) == baskets


@pytest.mark.parametrize(
    "header", [f"Row weight;{ITEMS_HEADER}", "ROW_WEIGHT;items_comma_separated"]
)
def test_edited_file_is_read(tmp_path, header):
    lines = ["Sales", header, "0,5;red wine, fig", "", "2;[]", "2,5;"]
    result = read_content(tmp_path, "\n".join(lines))
    assert get_baskets(result.table) == [["fig", "red wine"], []]
    assert result.table.W.tolist() == [0.5, 2]
    assert [line_number for line_number, _, _ in result.skipped_lines] == [1, 4, 6]


@pytest.mark.parametrize("weight", ["", "-1", "many"])
def test_invalid_weight_is_rejected(tmp_path, weight):
    (path := tmp_path / "a.csv").write_text(f"Row weight,{ITEMS_HEADER}\n1,fig\n{weight},oat\n")
    with pytest.raises(DataError, match=f"line 3 has “{weight}”"):
        read_baskets(path)
