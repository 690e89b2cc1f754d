"""Elision of labels to a width, preserving the words that distinguish them."""

import re
from collections.abc import Callable, Sequence

_MAX_WORD_COUNT = 40
"""Later words are discarded, which bounds the number of width measurements."""


def elide_label(label: str, other_labels: Sequence[str], is_fitting: Callable[[str], bool]) -> str:
    """Replace words of `label` by an ellipsis until `is_fitting` accepts it or one word remains.

    The words that it shares with the most similar of `other_labels` are removed first, from the
    last to the first.
    """
    if is_fitting(label):
        return label
    words = _split_words(label)[:_MAX_WORD_COUNT]
    word_set = {word.strip() for word in words}
    shared_words = max(
        (
            word_set.intersection(map(str.strip, _split_words(other_label)))
            for other_label in other_labels
            if other_label != label
        ),
        key=len,
        default=set(),
    )
    removal_order = sorted(
        range(len(words)), key=lambda index: (words[index].strip() not in shared_words, -index)
    )
    for index in removal_order[:-1]:
        words[index] = "… "
        label = re.sub(r"(… )+", "… ", "".join(words)).strip()
        if is_fitting(label):
            break
    return label


def _split_words(label: str) -> list[str]:
    """Split `label` into words, each with its trailing spaces or equals sign."""
    return re.findall(r"[^\s=]+[\s=]*|[\s=]+", label)
