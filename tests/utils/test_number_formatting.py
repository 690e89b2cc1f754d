"""Tests of the formatting of estimates and percentages."""

from orangecontrib.patterns.utils.formatting import format_estimate, format_percent


def test_extreme_values_are_not_rounded_to_zero_or_hundred_percent():
    assert list(map(format_estimate, [0, 0.01, 2.04, 9.96, 1234.4])) == [
        "0",
        "< 0.1",
        "2",
        "10",
        "1,234",
    ]
    fractions = [0, 1e-5, 0.015, 0.9999, 1]
    assert list(map(format_percent, fractions)) == [
        "0%",
        "under 0.1%",
        "1.5%",
        "over 99.9%",
        "100%",
    ]
