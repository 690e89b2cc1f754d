"""Selection of the feature columns for a model, and alignment of new data with its domain."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import Domain, Table, Variable

from ..exceptions import DataError
from . import EncodedData, ItemEncoder, ensure_basket_rows, fit_encoder
from .table_columns import FROM_SUMMARY_ATTRIBUTE


def replace_table_arrays(table: Table, domain: Domain, **arrays: Any) -> Table:
    """Return the rows of `table` with `domain`, and with any of X, Y and metas set from `arrays`.

    `Table.transform` would convert each column separately, and would densify a matrix whose
    variables are not flagged as sparse.
    """
    result = type(table).from_table_rows(table, ...)
    with result.unlocked_reference():
        result.domain = domain
        for name, array in arrays.items():
            setattr(result, name, array)
    return result


def drop_columns(table: Table, names: Collection[str]) -> Table:
    """Return `table` without the attributes and metas in `names`, or itself if it has none."""
    domain = table.domain
    variables_by_array = {"X": domain.attributes, "metas": domain.metas}
    arrays = {}
    for array_name, variables in list(variables_by_array.items()):
        kept_indices = [
            index for index, variable in enumerate(variables) if variable.name not in names
        ]
        if len(kept_indices) < len(variables):
            variables_by_array[array_name] = [variables[index] for index in kept_indices]
            arrays[array_name] = getattr(table, array_name)[:, np.array(kept_indices, int)]
    if not arrays:
        return table
    return replace_table_arrays(
        table,
        Domain(variables_by_array["X"], domain.class_vars, variables_by_array["metas"]),
        **arrays,
    )


def get_generated_column_names(domain: Domain) -> set[str]:
    """Return the names of the variables in `domain` that a summary generated."""
    return {variable.name for variable in domain if FROM_SUMMARY_ATTRIBUTE in variable.attributes}


def get_target_labels(targets: Iterable[Variable]) -> set[str]:
    """Return all column names and item labels that can encode one of `targets`."""
    labels = set()
    for target in targets:
        labels.update([target.name, f"{target.name}=missing"])
        labels.update(f"{target.name}={value}" for value in getattr(target, "values", ()))
    return labels


def select_feature_columns(table: Table, targets: Iterable[Variable] = ()) -> Table:
    """Return `table` without its class variables and the columns that encode them or `targets`.

    Metas are kept only if there are no attributes, as when the items are in a list column.
    """
    domain = table.domain
    excluded_names = get_target_labels([*domain.class_vars, *targets])
    excluded_names |= {
        variable.name
        for variable in domain.metas
        if domain.attributes or FROM_SUMMARY_ATTRIBUTE in variable.attributes
    }
    features = drop_columns(table, excluded_names)
    feature_domain = Domain(features.domain.attributes, metas=features.domain.metas)
    return replace_table_arrays(features, feature_domain, Y=np.empty((len(table), 0)))


def encode_training_data(table: Table) -> tuple[ItemEncoder, EncodedData]:
    """Fit an encoder to `table`, a result of `select_feature_columns`, and encode each row.

    Raises `DataError` if there are no rows or no items.
    """
    if len(table) == 0:
        raise DataError("The data has no rows to learn from.")
    encoder, encoded = fit_encoder(table)
    if encoded.matrix.nnz == 0:
        message = "Apart from the target, the data has no usable items."
        raise DataError(" ".join([message, *encoded.notes]))
    return encoder, encoded


def check_rows_are_baskets(table: Table, encoder: ItemEncoder) -> None:
    """Raise `DataError` if `table` must be grouped into baskets before `encoder` can encode it.

    Orange expects one result for each input row, so a model cannot group the rows itself.
    """
    if ensure_basket_rows(table, encoder)[0] is not table:
        raise DataError(
            "The data has a row for each purchase, not for each basket. "
            "Group it with Make Baskets first."
        )


def align_to_domain(domain: Domain, data: Table) -> Table:
    """Return `data` with columns that a model fitted on `domain` can match by name.

    Derived variables of `domain`, such as those of Discretize, are computed for `data`.
    """
    derived_names = {
        variable.name
        for variable in domain
        if variable.compute_value is not None
        and variable not in data.domain
        and _can_compute_variable(variable, data)
    }
    if not derived_names:
        return drop_columns(
            data, {name for name in get_generated_column_names(data.domain) if name not in domain}
        )

    def resolve_variables(variables: Iterable[Variable]) -> list[Variable]:
        """Return those of `variables` that are derived, and the matches by name of the others."""
        return [
            variable if variable.name in derived_names else data.domain[variable.name]
            for variable in variables
            if variable.name in derived_names or variable.name in data.domain
        ]

    attributes = resolve_variables(domain.attributes)
    metas = resolve_variables(domain.class_vars + domain.metas)
    string_variables = [variable for variable in attributes if variable.is_string]
    attributes = [variable for variable in attributes if not variable.is_string]
    return data.transform(Domain(attributes, metas=metas + string_variables))


def _can_compute_variable(variable: Variable, data: Table) -> bool:
    """Return whether `variable` is in `data` or can be derived from it by its `compute_value`."""
    if variable in data.domain:
        return True
    if variable.compute_value is None:
        return False
    source_variable = getattr(variable.compute_value, "variable", None)
    if isinstance(source_variable, Variable):
        return _can_compute_variable(source_variable, data)
    is_already_encoded = variable.sparse and sp.issparse(data.X)
    return FROM_SUMMARY_ATTRIBUTE in variable.attributes or not is_already_encoded
