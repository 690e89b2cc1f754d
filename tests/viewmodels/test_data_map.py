"""Tests of the data map's order and rendering against naive implementations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.patterns import Krimp
from orangecontrib.patterns.miners.mtv import MTV
from orangecontrib.patterns.viewmodels.data_map import DataMap

from ..support import baskets
from .support import create_final_step_view


def find_explaining_patterns(summary, row, items):
    """Return the indices of the patterns of `summary` that explain row `row` with `items`."""
    if hasattr(summary, "cover"):
        cover = summary.cover()[row]
        return [index for index, pattern in enumerate(summary.patterns) if pattern.items in cover]
    return [
        index for index, pattern in enumerate(summary.patterns) if set(pattern.items) <= set(items)
    ]


@given(baskets(max_rows=12), st.booleans(), st.data())
def test_each_pixel_is_mean_color_of_its_entries(rows, uses_mtv, data):
    summary = (MTV(max_patterns=4, penalty="bic") if uses_mtv else Krimp(1))(rows)
    colored_patterns = list(range(len(summary.patterns)))[:2]
    foreground_patterns = colored_patterns[1:] if data.draw(st.booleans()) else []
    data_map = DataMap(create_final_step_view(summary), colored_patterns)
    colors = np.array(
        [[1, 0, 0, 1], [0, 1, 0, 0.5]][: len(colored_patterns)] + [[0, 0, 1, 1], [1] * 4]
    )
    patterns_by_row = [
        find_explaining_patterns(summary, row, items) for row, items in enumerate(rows)
    ]

    def get_entry_color(item, row):
        label = summary.vocabulary.labels[data_map.item_order[item]]
        row = data_map.row_order[row]
        covering_patterns = [
            index for index in patterns_by_row[row] if label in summary.patterns[index].items
        ]
        color_indices = [
            index
            for index in (*foreground_patterns, *colored_patterns)
            if index in covering_patterns
        ] + [-2 if covering_patterns else -1]
        return colors[color_indices[0]] * (label in rows[row])

    def draw_range(size):
        start = data.draw(st.integers(0, size - 1))
        return range(start, data.draw(st.integers(start + 1, size)), data.draw(st.integers(1, 4)))

    item_range, row_range = draw_range(data_map.n_items), draw_range(len(rows))
    image = data_map.render_image(item_range, row_range, colors, foreground_patterns)
    assert sorted(data_map.row_order) == list(range(len(rows)))
    assert image.shape == (len(item_range), len(row_range), 4)
    for y, item in enumerate(item_range):
        for x, row in enumerate(row_range):
            entry_colors = np.array(
                [
                    get_entry_color(entry_item, entry_row)
                    for entry_item in range(item, min(item + item_range.step, item_range.stop))
                    for entry_row in range(row, min(row + row_range.step, row_range.stop))
                ]
            )
            alphas = entry_colors[:, 3]
            expected = [0] * 4
            if alphas.any():
                expected = [*np.average(entry_colors[:, :3], 0, alphas), max(alphas.mean(), 0.1)]
            assert image[y, x] == pytest.approx(255 * np.array(expected), abs=1)


@given(baskets())
def test_first_two_patterns_form_contiguous_blocks(rows):
    step_view = create_final_step_view(Krimp(1)(rows))
    summary = step_view.summary
    data_map = DataMap(step_view, range(min(len(summary.patterns), 5)))
    for index, itemset in enumerate(summary.itemsets[:2]):
        row_positions = np.flatnonzero(
            step_view.explanation_matrix.toarray()[data_map.row_order, index]
        )
        item_positions = np.flatnonzero(np.isin(data_map.item_order, itemset))
        assert set(np.diff(row_positions)) | set(np.diff(item_positions)) <= {1}
        assert (
            row_positions[-1] < data_map.n_colored_rows
            and item_positions[-1] < data_map.n_colored_items
        )
