"""Formats names and numbers as plain text for messages."""

from collections.abc import Iterable, Sequence


def quote_names(names: Iterable[str], max_count: int = 5) -> str:
    """Return up to `max_count` of `names` for a sentence, such as “a”, “b” and 3 more."""
    all_names = list(names)
    quoted_names = [
        f"“{name if len(name) <= 40 else name[:39] + '…'}”" for name in all_names[:max_count]
    ]
    if len(all_names) > max_count:
        quoted_names.append(f"{len(all_names) - max_count:,} more")
    return " and ".join(filter(None, [", ".join(quoted_names[:-1]), *quoted_names[-1:]]))


def pluralize(count: int, noun: str) -> str:
    """Return `count` with `noun` in the right number: '1 row', '9,835 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def join_items(items: Sequence[str], max_length: int | None = None) -> str:
    """Return `items` joined by commas on one line, truncated to `max_length` characters."""
    text = " ".join(", ".join(items).split())
    return text if max_length is None or len(text) <= max_length else text[: max_length - 1] + "…"


def format_estimate(value: float) -> str:
    """Return `value` as an integer from 10 up, and otherwise with one decimal."""
    if 0 < value < 0.05:
        return "< 0.1"
    return f"{value:,.0f}" if abs(value) >= 9.95 else f"{value:.1f}".removesuffix(".0")


def format_ratio(ratio: float) -> str:
    """Return `ratio` with about two significant digits: '0.04×', '1.3×', '27×', '> 999×'."""
    if ratio >= 999.5:
        return "> 999×"
    return f"{ratio:.0f}×" if ratio >= 9.95 or ratio == 0 else f"{ratio:.{1 + (ratio < 1.2)}f}×"


def format_p_value(p_value: float) -> str:
    """Return 'p = 0.012', or by convention 'p < 0.001' for a small `p_value`."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def format_percent(fraction: float) -> str:
    """Return `fraction` as a percentage that is 0% or 100% only if it is exactly that."""
    if 0 < fraction < 0.001:
        return "under 0.1%"
    if 0.999 < fraction < 1:
        return "over 99.9%"
    return f"{fraction:.1%}" if 0 < fraction < 0.095 or 0.99 < fraction < 1 else f"{fraction:.0%}"
