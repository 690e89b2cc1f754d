"""Tests of label elision."""

from orangecontrib.patterns.viewmodels.text_elision import elide_label


def test_elision_preserves_distinguishing_words():
    labels = ["ALARM CLOCK BAKELIKE RED", "ALARM CLOCK BAKELIKE GREEN", "RED TEACUP AND SAUCER"]
    elided = [elide_label(label, labels, lambda text: len(text) <= 14) for label in labels]
    assert elided[:2] == ["ALARM … RED", "ALARM … GREEN"] and len(elided[2]) <= 14
