"""Warnings about free text among the items."""

import random

import pytest

from ..support import (
    PRODUCTS,
    RANDOM_BASKETS,
    get_baskets,
    read_content,
)

FREE_TEXTS = ["Customer asked for a refund", "will pick it up on Monday", "left at the back door"]


@pytest.mark.parametrize(("width", "expected_prefix"), [(4, "“Column 5”"), (0, "The last cells")])
def test_free_text_warning_names_column(tmp_path, width, expected_prefix):
    rows = [basket + [""] * (width - len(basket)) for basket in RANDOM_BASKETS]
    rows = [[*row, FREE_TEXTS[n % 3]] if n % 4 == 0 else row for n, row in enumerate(rows)]
    result = read_content(tmp_path, "\n".join(map(",".join, rows)) + "\n")
    assert get_baskets(result.table) == [sorted(filter(None, row)) for row in rows]
    [warning] = result.warnings
    assert warning.startswith(expected_prefix) and FREE_TEXTS[0] in warning


def test_long_labels_in_varying_columns_emit_no_warning(tmp_path):
    names = PRODUCTS + [f"{kind} tea in a gift box" for kind in ("green", "black", "mint")]
    lines = [",".join(random.Random(n).sample(names, 2 + n % 3)) for n in range(60)]
    assert not read_content(tmp_path, "\n".join(lines) + "\n").warnings
