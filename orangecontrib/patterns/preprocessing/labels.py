"""Natural sorting and deduplication of item labels and column names."""

import re
from collections.abc import Sequence

_INTEGER_PATTERN = re.compile(r"0*([0-9]+)")


def argsort_natural(labels: Sequence[str]) -> list[int]:
    """Return the indices that sort `labels` case-insensitively, with 10 after 9.

    Labels with equal sort keys, such as 007 and 7, are ordered as strings.
    """
    # Build all sort keys in one string, in which each integer is prefixed with its digit count.
    parts = _INTEGER_PATTERN.split(
        "\0".join([label.replace("\0", "\1") for label in labels]).casefold()
    )
    parts[1::2] = [f"\1{chr(len(digits) + 1)}{digits}" for digits in parts[1::2]]
    sort_keys = "".join(parts).split("\0")
    order = list(range(len(labels)))
    if len(set(sort_keys)) < len(sort_keys):
        order.sort(key=labels.__getitem__)
    return sorted(order, key=sort_keys.__getitem__)


def reserve_unique_name(name: str, used_names: set[str]) -> str:
    """Return `name`, with a numeric suffix if it is in `used_names`, and add the result to them."""
    unique_name, suffix = name, 1
    while unique_name in used_names:
        suffix += 1
        unique_name = f"{name} ({suffix})"
    used_names.add(unique_name)
    return unique_name
