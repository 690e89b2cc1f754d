"""Tests for label collisions and missing-value items."""

import pandas as pd
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.patterns.preprocessing import fit_encoder

from .support import create_survey_table, decode_rows, encode_to_item_labels


def test_label_collisions_are_resolved_independently_of_column_order():
    columns = {"a": ["b=c", "d"], "a=b": ["c", "e"], "a=d": [True, False]}
    for names in (list(columns), list(columns)[::-1]):
        assert encode_to_item_labels(pd.DataFrame(columns)[names]) == [
            ["a=b=c", "a=b=c (2)", "a=d"],
            ["a=b=e", "a=d (2)"],
        ]


def test_missing_values_produce_separate_item():
    encoder, encoded = fit_encoder(create_survey_table())
    assert decode_rows(encoder, encoded)[1:3] == [
        ["size=missing", "town=Oak"],
        ["size=2.5", "ticked", "town=Elm", "vote=missing"],
    ]
    assert encoder.get_missing_value_items() == {
        name: f"{name}=missing" for name in ("size", "town", "vote")
    }
    assert encoder.get_column_items()["vote"] == ("vote", "vote=missing")
    assert encoder.get_column_items()["ticked"] == ("ticked",)


def test_sparse_boolean_column_produces_missing_value_item():
    domain = Domain([DiscreteVariable("vote", ("n", "y"))])
    table = Table.from_numpy(domain, sp.csr_matrix(create_survey_table()[:, "vote"].X))
    assert encode_to_item_labels(table) == [["vote"], [], ["vote=missing"], ["vote"]]
