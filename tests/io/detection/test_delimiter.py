"""Detection of basket id prefixes such as `T1:`."""

import pytest

from ..support import RANDOM_BASKETS, get_baskets, read_lines


@pytest.mark.parametrize("title", [[], ["Exercise 3"]])
@pytest.mark.parametrize("name", ["T{}".format, lambda n: f"Pupil {n * 7 % 61} b"])
def test_id_prefix_becomes_meta_column(tmp_path, title, name):
    lines = [f"{name(n)}: {', '.join(basket)}" for n, basket in enumerate(RANDOM_BASKETS)]
    table = read_lines(tmp_path, *title, *lines)
    assert get_baskets(table) == RANDOM_BASKETS and table.metas[5, 0] == name(5)


@pytest.mark.parametrize(
    "text", ["T1: {a, b}\nT2: {b}\nT3: {a, c}", "1: a b\n2: b\n3: a c", "1. a, b\n2. b\n3. a, c"]
)
def test_id_prefix_variants_are_removed(tmp_path, text):
    assert get_baskets(read_lines(tmp_path, text)) == [["a", "b"], ["b"], ["a", "c"]]


def test_colon_in_item_label_is_not_id_prefix(tmp_path):
    baskets = [[f"aisle {len(item)}: {item}" for item in basket] for basket in RANDOM_BASKETS]
    assert get_baskets(read_lines(tmp_path, *map(",".join, baskets))) == list(map(sorted, baskets))
