"""Resolution of the item names that users type or have saved, in any form that is displayed."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self

from .categorical_column import normalize_text
from .detection.lexicon import is_false_token, is_true_token
from .discretization import parse_integer_range_label

_SEPARATOR_PATTERN = re.compile(r"\s*([≡→])\s*")
"""Views join equivalent items with ≡, and the two sides of a rule with →."""
_ABBREVIATION_PATTERN = re.compile(r"[0-9,]+ more")
_PUNCTUATION_PATTERN = re.compile(r" ?([,=<>]) ?")
_ASCII_TRANSLATION = str.maketrans({"–": "-", "−": "-", "≤": "<=", "≥": ">="})


class LabelMatch(NamedTuple):
    """A name in the user's input, and the labels that it can denote."""

    text: str
    labels: tuple[str, ...]
    """Empty if `text` is unknown. Several labels mean that it is ambiguous."""
    includes_equivalents: bool = False
    """Whether the name is followed by an abbreviation such as `≡ 2 more`."""


def _create_lookup_key(text: str) -> str:
    """Return `text` casefolded, with ASCII operators and no spaces around punctuation."""
    text = " ".join(normalize_text(text).casefold().translate(_ASCII_TRANSLATION).split())
    return _PUNCTUATION_PATTERN.sub(r"\1", text)


class LabelResolver:
    """Matches names to `labels`. An exact match takes precedence over all others.

    Args:
        labels: the labels to match.
        aliases: a mapping from alternative spellings to labels.
        column_items: by column, the labels of its mutually exclusive items.
    """

    def __init__(
        self,
        labels: Iterable[str],
        aliases: Mapping[str, str],
        column_items: Mapping[str, Sequence[str]],
    ) -> None:
        self._label_by_name = {**aliases, **{label: label for label in labels}}
        self._column_items = column_items

    @classmethod
    def from_labels(cls, labels: Collection[str]) -> Self:
        """Return a resolver for `labels` that takes the text before a “=” as the column name."""
        column_items: dict[str, list[str]] = {}
        for label in labels:
            column_items.setdefault(label.rpartition("=")[0] or label, []).append(label)
        return cls(labels, {}, column_items)

    @cached_property
    def _labels_by_key(self) -> dict[str, dict[str, None]]:
        """By lookup key, its labels as an ordered set."""
        labels_by_key: dict[str, dict[str, None]] = {}
        for name, label in self._label_by_name.items():
            labels_by_key.setdefault(_create_lookup_key(name), {})[label] = None
        return labels_by_key

    @cached_property
    def _column_items_by_key(self) -> dict[str, Sequence[str]]:
        return {_create_lookup_key(name): labels for name, labels in self._column_items.items()}

    @cached_property
    def _max_comma_count(self) -> int:
        return max((name.count(",") for name in self._label_by_name), default=0)

    def match_names(self, names: Iterable[object]) -> list[LabelMatch]:
        """Return a match for each item in `names`, the comma-separated parts of a pattern.

        A name can join several items with ≡. Views do not quote a label that contains commas, so
        consecutive names are also matched as one label.
        """
        parts: list[str] = []
        abbreviated_indices = set()
        for name in map(str, names):
            if not _SEPARATOR_PATTERN.search(name) or self.find_labels(name):
                parts.append(name)
                continue
            tokens = ["", *_SEPARATOR_PATTERN.split(name)]
            for separator, part in zip(tokens[::2], tokens[1::2], strict=True):
                if separator == "≡" and _ABBREVIATION_PATTERN.fullmatch(part):
                    abbreviated_indices.add(len(parts) - 1)
                elif part:
                    parts.append(part)
        return [
            match._replace(includes_equivalents=last_index in abbreviated_indices)
            for last_index, match in self._segment_parts(parts)
        ]

    def _segment_parts(self, parts: list[str]) -> list[tuple[int, LabelMatch]]:
        """Join consecutive `parts` so that the fewest stay unknown, by dynamic programming.

        Returns each match with the index of its last part. Ties prefer separate parts.
        """
        matches = [LabelMatch(part, self.find_labels(part)) for part in parts]
        if all(match.labels for match in matches) or not self._max_comma_count:
            return list(enumerate(matches))
        # For each prefix of `parts`: the minimum number of unknown parts, and its segmentation.
        solutions: list[tuple[int, list[tuple[int, LabelMatch]]]] = [(0, [])]
        for index, match in enumerate(matches):
            options = [(solutions[index][0] + (not match.labels), index, match)]
            for start in range(max(0, index - self._max_comma_count), index):
                text = ", ".join(parts[start : index + 1])
                if labels := self.find_labels(text):
                    options.append((solutions[start][0], start, LabelMatch(text, labels)))
            unknown_count, start, last_match = min(options, key=lambda option: option[0])
            solutions.append((unknown_count, [*solutions[start][1], (index, last_match)]))
        return solutions[-1][1]

    def find_labels(self, name: str) -> tuple[str, ...]:
        """Return the labels that the single item `name` can denote."""
        for spelling in (name, normalize_text(name)):
            if spelling in self._label_by_name:
                return (self._label_by_name[spelling],)
        key = _create_lookup_key(name)
        if key in self._labels_by_key:
            return tuple(self._labels_by_key[key])
        column_name, separator, value = name.rpartition("=")
        if not separator:
            return ()
        return self._find_boolean_labels(column_name, value) or self._find_range_labels(key)

    def normalize_name(self, name: str) -> str:
        """Return the label that `name` denotes, or `name` if it is unknown or ambiguous."""
        return labels[0] if len(labels := self.find_labels(name)) == 1 else name

    def _find_boolean_labels(self, column_name: str, value: str) -> tuple[str, ...]:
        """Return the item of the yes/no column `column_name` for a `value` such as “Yes”."""
        key = _create_lookup_key(column_name)
        if value.strip()[:1].isdigit() and key not in self._column_items_by_key:
            return ()  # for a quantity, 1 does not mean presence
        if is_false_token(value):
            return tuple(self._labels_by_key.get(f"{key}=no", ()))
        if not is_true_token(value):
            return ()
        if column_name in self._label_by_name:
            return (self._label_by_name[column_name],)
        return tuple(self._labels_by_key.get(key, ()))

    def _find_range_labels(self, key: str) -> tuple[str, ...]:
        """Return the item that has the same rows as the integer range `key`, such as `a=3-6`.

        Versions before 0.3.0 extended a range to values that do not occur in its column.
        """
        if (parsed := parse_integer_range_label(key)) is None:
            return ()
        column_key, low, high = parsed
        matches = []
        for label in self._column_items_by_key.get(column_key, ()):
            if (item_range := parse_integer_range_label(label)) is None:
                if label.endswith("=missing"):
                    continue
                return ()
            _, item_low, item_high = item_range
            if item_low <= high and low <= item_high:
                if item_low < low or high < item_high:
                    return ()
                matches.append(label)
        return tuple(matches) if len(matches) == 1 else ()
