"""Tests for the conversion of input types by `as_table`."""

from unittest.mock import MagicMock

import pandas as pd
import pytest
import scipy.sparse as sp
from Orange.data import Table
from Orange.data.sql.table import SqlTable

from orangecontrib.patterns import DataError
from orangecontrib.patterns.preprocessing import as_table

from .support import encode_to_item_labels


@pytest.mark.parametrize("data", ["shop.csv", ["fig", "oat"], 3])
def test_unsupported_input_raises_data_error(data):
    with pytest.raises(DataError, match="list of"):
        as_table(data)


def test_sql_table_is_downloaded():
    iris = Table("iris")
    sql_table = MagicMock(SqlTable, domain=iris.domain, X=iris.X, Y=iris.Y, metas=iris.metas)
    sql_table.copy.return_value = sql_table
    assert encode_to_item_labels(sql_table) == encode_to_item_labels(iris)
    sql_table.download_data.assert_called_once_with()


def test_sparse_data_frame_converts_to_sparse_table():
    frame = pd.DataFrame({"fig": [True, False], "oat": [True, True]})
    table = as_table(frame.astype(pd.SparseDtype(bool)))
    assert sp.issparse(table.X)
    assert encode_to_item_labels(table) == [["fig", "oat"], ["oat"]]
