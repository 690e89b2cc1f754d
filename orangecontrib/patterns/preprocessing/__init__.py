"""Conversion of table columns to binary items: layout detection, grouping and encoding."""

from .adapters import as_table
from .column_inference import EncoderOptions, fit_encoder
from .conversion import ensure_basket_rows, group_and_encode_table
from .item_encoder import EncodedData, ItemEncoder
from .label_resolver import LabelResolver

__all__ = [
    "EncodedData",
    "EncoderOptions",
    "ItemEncoder",
    "LabelResolver",
    "ensure_basket_rows",
    "as_table",
    "group_and_encode_table",
    "fit_encoder",
]
