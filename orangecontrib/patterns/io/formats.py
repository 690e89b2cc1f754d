"""Readers for self-describing formats: Orange's .basket and .tab, ARFF and SPMF."""

import csv
import io
import os
import re
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table
from Orange.data._io import sparse_read_float
from Orange.data.io import CSVReader
from sklearn.externals import _arff as arff  # vendored liac-arff, which publishes no wheel

from ..core.monitor import Monitor
from ..exceptions import DataError
from ..preprocessing.adapters import create_incidence_matrix
from ..preprocessing.basket_grouping import BasketData
from ..preprocessing.categorical_column import CategoricalColumn, normalize_text
from .basket_parser import MAX_METADATA_COLUMN_COUNT, read_basket_lines, read_fimi_integers
from .delimited import SCAN_WINDOW_BYTES, DelimitedText, SkippedLines

ORANGE_HEADER_LINE_COUNT = 3
"""Orange's header has one line each for names, types and flags."""

_ARFF_RELATION = re.compile(rb"^[ \t]*@relation\s", re.IGNORECASE | re.MULTILINE)
_ARFF_DATE = re.compile(r"^(\s*@attribute\s+(?:'[^']*'|\"[^\"]*\"|\S+)\s+)date\b.*", re.I | re.M)
_ARFF_COMMENT = re.compile(r"""('(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")|(?<![^\s'"}])%.*""")
_ARFF_SPARSE_DATA = re.compile(r"^@data\s*\{", re.IGNORECASE | re.MULTILINE)
_ARFF_SPARSE_ROW = re.compile(r"^ *\{", re.MULTILINE)
_SPMF_ITEM_NAME = re.compile(rb"^@ITEM=(\d+)=(.*)", re.MULTILINE)
_SPMF_METADATA_LINE = re.compile(rb"^[@#%].*\n?", re.MULTILINE)
_SPMF_SAMPLE_LINE_COUNT = 100
"""Lines that must match an SPMF variant; trades false positives against time."""
_SPMF_VARIANTS = {  # line pattern: (pattern of the non-item markup, note for the user)
    rb"[-0-9 <>\[\]]* -1 +-2( +SUtility:[0-9.]+)?": (
        rb"-[12]\b|<\d+>|\[\d+\]|SUtility:\S+",
        "An SPMF file of sequences: each sequence is a basket, without its order.",
    ),
    rb"[0-9 ]+:-?[0-9.]+:[-0-9. ]+(:\d+)?": (
        rb":.*",
        "An SPMF file of utilities: the items were read, and their utilities were not.",
    ),
}
_ORANGE_HEADER_KEYWORDS = {"continuous", "discrete", "string", "time", "class", "meta"}
_ORANGE_FLAGGED_NAME = re.compile(r"([cimw][CDST]?|[CDST][cimw]?)#.+")


def _relabel_items(matrix: sp.csr_array, labels: Iterable[str]) -> tuple[sp.csr_array, list[str]]:
    """Merge the columns of `matrix` whose normalized `labels` are equal.

    Returns the merged matrix and its distinct labels.
    """
    items = CategoricalColumn.from_texts("", list(labels))
    shape = len(items.codes), len(items.values)
    return matrix @ create_incidence_matrix(np.arange(shape[0]), items.codes, shape), items.values


def read_basket_format(content: bytes) -> tuple[BasketData, list[str]]:
    """Parse `content` in Orange's .basket format, such as `fig=2, oat | class ; meta=1`.

    Returns the baskets, and the names of the metadata columns that are class variables.
    """
    with tempfile.TemporaryDirectory() as directory:  # Orange's parser requires a UTF-8 file
        with open(path := os.path.join(directory, "baskets"), "wb") as file:
            file.write(content)
        try:
            items, classes, metas, *name_indices = sparse_read_float(os.fsencode(path))
        except ValueError as error:
            message = re.sub(r".*?:(\d+):\d+:? ", r"\1\n", str(error), count=1)
            line_number, _, reason = message.partition("\n")
            raise DataError(
                f"Line {line_number} is not in Orange's .basket format ({reason}). Put names that "
                "have = | ; or # in quotes, or choose a layout to read the file as plain text."
            ) from None
    item_names, class_names, meta_names = (
        [name.decode() for name in sorted(index_by_name, key=index_by_name.get)]
        for index_by_name in name_indices
    )
    if items is None:
        return BasketData(sp.csr_array((0, 0), dtype=bool), [], []), []
    metadata_columns = []
    if class_names and (classes.data == 1).all() and classes.getnnz(axis=1).max() == 1:
        # The class columns are a one-hot encoding of one categorical variable.
        codes = classes @ np.arange(1, len(class_names) + 1) - 1
        codes[codes < 0] = np.nan
        class_variable = DiscreteVariable("class", class_names)
        metadata_columns.append(CategoricalColumn.from_variable(class_variable, codes))
        class_names = []
    if len(class_names) + len(meta_names) > MAX_METADATA_COLUMN_COUNT:
        raise DataError(
            f"More than {MAX_METADATA_COLUMN_COUNT} names stand after | or ; where Orange's "
            ".basket format has classes and metas. If they are items, choose the separator."
        )
    target_names = [column.name for column in metadata_columns] + class_names
    for names, matrix in ((class_names, classes), (meta_names, metas)):
        for column_index, name in enumerate(names):
            values = matrix[:, column_index].toarray().ravel()
            column = CategoricalColumn.from_variable(ContinuousVariable(name), values)
            metadata_columns.append(column)
    item_matrix, labels = _relabel_items(sp.csr_array(items > 0), item_names)
    return BasketData(item_matrix, labels, metadata_columns), target_names


def read_spmf(content: bytes, monitor: Monitor) -> BasketData | None:
    """Parse `content` as SPMF. Return None if it has no SPMF names, sequences or utilities."""
    prefix = content[:SCAN_WINDOW_BYTES]
    lines = [line.strip() for line in _SPMF_METADATA_LINE.sub(b"", prefix).split(b"\n")]
    if len(prefix) == SCAN_WINDOW_BYTES:
        lines.pop()  # the last line may be truncated
    lines = list(filter(None, lines))[:_SPMF_SAMPLE_LINE_COUNT]
    variants = [
        variant
        for line_pattern, variant in _SPMF_VARIANTS.items()
        if lines and all(re.fullmatch(line_pattern, line) for line in lines)
    ]
    if not (variants or prefix.startswith(b"@CONVERTED_FROM") or _SPMF_ITEM_NAME.search(prefix)):
        return None
    name_by_id = {
        item_id.decode(): name.decode() for item_id, name in _SPMF_ITEM_NAME.findall(content)
    }
    content = _SPMF_METADATA_LINE.sub(b"", content)
    for markup_pattern, _ in variants:
        content = re.sub(markup_pattern, b"", content)
    content = re.sub(rb"\n\s*\n", b"\n", content.replace(b"\t", b" ")).strip()
    baskets = read_fimi_integers(content, monitor) if content else None
    if baskets is None:
        text = DelimitedText(content, " ")
        baskets = read_basket_lines(
            text, [], [], None, SkippedLines(), monitor, keep_blank_lines=False
        )
    names = (name_by_id.get(item_id, item_id) for item_id in baskets.labels)
    matrix, labels = _relabel_items(baskets.matrix, names)
    return replace(baskets, matrix=matrix, labels=labels, notes=[note for _, note in variants])


def is_arff(content: bytes) -> bool:
    """Return whether `content` has an ARFF `@relation` line near its start."""
    return _ARFF_RELATION.search(content, 0, SCAN_WINDOW_BYTES) is not None


def read_arff(content: bytes) -> Table:
    """Parse dense or sparse ARFF `content` into a table. Date attributes are read as strings."""
    text = _ARFF_DATE.sub(r"\1string", content.decode().replace("\t", " "))
    text = _ARFF_COMMENT.sub(r"\1", text)  # liac-arff supports only whole-line comments
    if text.startswith("\n"):
        text = f"%{text}"  # liac-arff would omit leading blank lines from its line numbers
    is_sparse = _ARFF_SPARSE_DATA.search(text) is not None
    try:
        document = arff.loads(text, True, arff.COO if is_sparse else arff.DENSE)
        n_sparse_rows = len(_ARFF_SPARSE_ROW.findall(text)) if is_sparse else None
        return _create_arff_table(document, n_sparse_rows)
    except (arff.ArffException, ValueError) as error:
        raise DataError(f"The ARFF file cannot be read: {str(error).rstrip('.')}.") from None


def _create_arff_table(document: dict[str, Any], n_sparse_rows: int | None) -> Table:
    """Convert liac-arff's `document` to a table. `n_sparse_rows` is None for dense data."""
    is_sparse = n_sparse_rows is not None
    variables = []
    for name, arff_type in document["attributes"]:
        name = normalize_text(name)
        if isinstance(arff_type, list) and not (is_sparse and len(arff_type) == 1):
            variables.append(DiscreteVariable(name, [value or "?" for value in arff_type]))
        elif arff_type == "STRING":
            variables.append(StringVariable(name))
        else:
            variables.append(ContinuousVariable(name))
    is_string = np.array([variable.is_string for variable in variables], bool)
    if is_sparse:
        values, row_indices, column_indices = (np.array(data, object) for data in document["data"])
        row_indices, column_indices = row_indices.astype(int), column_indices.astype(int)
        is_single_valued = np.array(
            [
                isinstance(arff_type, list) and len(arff_type) == 1
                for _, arff_type in document["attributes"]
            ]
        )
        # The only value of a nominal type such as `{t}` has code 0, but means present.
        values[is_single_valued[column_indices] & (values == 0)] = 1
        shape = n_sparse_rows or 0, len(variables)
        is_numeric = ~is_string[column_indices]
        coordinates = row_indices[is_numeric], column_indices[is_numeric]
        x = sp.csr_matrix((values[is_numeric].astype(float), coordinates), shape)[:, ~is_string]
        metas = np.full((shape[0], is_string.sum()), "", object)
        meta_indices = (np.cumsum(is_string) - 1)[column_indices[~is_numeric]]
        metas[row_indices[~is_numeric], meta_indices] = values[~is_numeric]
    else:
        values = np.array(document["data"], object).reshape(-1, len(variables))
        x = values[:, ~is_string].astype(float)
        metas = values[:, is_string]
    metas[np.equal(metas, None)] = ""  # type: ignore[call-overload]
    domain = Domain(
        [variable for variable in variables if not variable.is_string],
        metas=[variable for variable in variables if variable.is_string],
    )
    return Table.from_numpy(domain, x, metas=metas)


def is_valid_orange_header(names: list[str], types: list[str], flags: list[str]) -> bool:
    """Return whether Orange parses the rows `names`, `types` and `flags` as a three-line header."""
    return len(CSVReader.parse_headers([names, types, flags])[0]) == ORANGE_HEADER_LINE_COUNT


def has_orange_header(content: bytes, separator: str, is_tab_file: bool) -> bool:
    """Return whether `content` starts with Orange's three-line header or with names like `mS#id`.

    Unless `is_tab_file`, a three-line header must contain a keyword, or have only one-letter
    types and empty flags.
    """
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    try:
        names, types, flags = (
            next(csv.reader(stream, delimiter=separator), [])
            for _ in range(ORANGE_HEADER_LINE_COUNT)
        )
    except csv.Error:
        return False
    flagged_name_count = sum(bool(_ORANGE_FLAGGED_NAME.fullmatch(name)) for name in names)
    if flagged_name_count * 2 >= max(2, len(names)):
        return True
    # Orange accepts single letters and texts with spaces as types, but they could also be items.
    has_letter_types = flags and not any(flags) and set(types) <= set("cdst")
    is_unambiguous = (
        is_tab_file or has_letter_types or _ORANGE_HEADER_KEYWORDS.intersection(types + flags)
    )
    return bool(any(types) and is_unambiguous) and is_valid_orange_header(names, types, flags)


def read_orange_table(
    text: DelimitedText, column_names: list[str] | None, monitor: Monitor
) -> Table:
    """Parse `text` with Orange's table reader.

    If `column_names` is None, `text` must start with Orange's header.
    """
    rows = (list(map(normalize_text, cells)) for _, cells in text.iter_records(monitor))
    try:
        return CSVReader.data_table(rows, [column_names] if column_names else None)
    except DataError:
        raise
    except (ValueError, IndexError) as error:
        raise DataError(f"Orange cannot read this table: {str(error).rstrip('.')}.") from None
