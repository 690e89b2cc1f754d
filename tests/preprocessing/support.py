"""Table factories and decoding functions for the preprocessing tests."""

import numpy as np
import pandas as pd
from Orange.data import Domain, Table

from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.preprocessing import EncoderOptions, as_table, fit_encoder
from orangecontrib.patterns.preprocessing.conversion import BasketConverter, ConversionOptions


def decode_rows(encoder, encoded):
    """Return the sorted item labels of each row of `encoded`."""
    return [sorted(encoder.labels[item] for item in row) for row in encoded.matrix.tolil().rows]


def encode_to_item_labels(data, **options):
    """Fit an encoder to `data` with `options`, and return the sorted item labels of each row."""
    return decode_rows(*fit_encoder(as_table(data), EncoderOptions(**options)))


def convert_to_baskets(table, **options):
    """Return the basket table that `BasketConverter` creates from `table` with `options`."""
    return BasketConverter(ConversionOptions(**options)).convert_table(table, Monitor()).table


def create_table(**columns):
    """Return a Table with a column for each keyword argument."""
    return as_table(pd.DataFrame(columns))


def create_single_column_table(variable, values):
    """Return a Table with `values` as the column of `variable`, preserving infinities."""
    table = Table.from_domain(Domain([variable]), len(values))
    with table.unlocked():
        table.X[:, 0] = values  # `from_numpy` would replace infinities with NaN
    return table


def create_survey_table(**overrides):
    """Return a four-row table of mixed types with missing cells. `overrides` replace columns."""
    columns = {
        "vote": ["y", "n", None, "y"],
        "ticked": ["x", None, "x", None],
        "sure": [1, 0, 0, 1],
        "town": ["Elm", "Oak", "Elm", None],
        "size": [0.5, None, 2.5, 0.5],
    }
    return create_table(**columns | overrides)


def merge_duplicate_rows(table):
    """Return the distinct rows of `table`, each weighted by its number of occurrences."""
    rows = np.column_stack([table.X, table.Y])
    _, indices, counts = np.unique(rows, axis=0, return_index=True, return_counts=True)
    return Table.from_numpy(
        table.domain, table.X[indices], table.Y[indices], W=counts.astype(float)
    )
