"""Benchmark of the viewers: the latency of each action, and the longest GUI stall during it.

The targets are about 1 s to open a view and 0.2 s per stall. An action ends when its result is
painted and its outputs are sent.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from AnyQt.QtCore import QEventLoop, Qt, QTimer
from AnyQt.QtWidgets import QApplication

from orangecontrib.patterns import Krimp, Slim, read_baskets
from orangecontrib.patterns.miners.mtv import MTV
from orangecontrib.patterns.summaries.base import Summary
from orangecontrib.patterns.viewmodels.protocols import SupportsFrequencyEstimation, SupportsSHTree
from orangecontrib.patterns.widgets.base.viewer import OWViewer
from orangecontrib.patterns.widgets.owshtreeviewer import OWSHTreeViewer
from orangecontrib.patterns.widgets.owsummaryviewer import OWSummaryViewer

from .measure import print_header, print_row, write_fimi_file

CASES = {
    "retail": ("retail", Krimp(20)),
    "connect": ("connect", Slim()),
    "connect-mtv": ("connect", MTV(max_patterns=10)),
    "soybean": ("soybean", Krimp(30)),
    "soybean-mtv": ("soybean", MTV(max_patterns=5)),
}
WARM_UP_CASES = "soybean", "soybean-mtv"
SETTLE_SECONDS = 0.1
"""Time to keep measuring after the first paint, to include redraws that a timer defers."""

Actions = Iterator[tuple[str, Callable[[], object]]]


def measure_action_latency(widget: OWViewer, action: Callable[[], object]) -> tuple[float, float]:
    """Run `action`; return the seconds until `widget` is painted, and the longest GUI stall."""
    loop = QEventLoop()
    tick_times = [perf_counter()]
    paint_times = []

    def on_tick() -> None:
        tick_times.append(perf_counter())
        if len(tick_times) == 2:
            action()
        elif not paint_times and widget.task is None:
            widget.repaint()
            paint_times.append(perf_counter())
        elif paint_times and tick_times[-1] > paint_times[0] + SETTLE_SECONDS:
            loop.quit()

    timer = QTimer(interval=2, timerType=Qt.PreciseTimer, timeout=on_tick)
    timer.start()
    loop.exec()
    timer.stop()
    if widget.Error.active:
        raise RuntimeError(*map(str, widget.Error.active))
    return paint_times[0] - tick_times[1], max(
        later - earlier for earlier, later in pairwise(tick_times)
    )


def generate_summary_viewer_actions(widget: OWSummaryViewer, summary: Summary) -> Actions:
    """Yield the name and callback of each action on `widget`, starting with sending `summary`."""
    table = widget.pattern_panel.table
    slider = widget.step_slider.slider
    select_tab = widget.tabs.setCurrentWidget

    def send_inputs(data: object) -> None:
        widget.set_summary(summary)
        widget.set_data(data)
        widget.handleNewSignals()

    def require_all_patterns() -> None:
        widget.match_mode = widget.MATCH_ALL
        widget.refresh_view()

    yield "open, with the findings", partial(send_inputs, None)
    yield "open the data map", partial(select_tab, widget.map_pane)
    yield "list all patterns", table.show_all_check_box.click
    yield "zoom in", partial(widget.map_pane.plot.zoom, 4)
    yield "show all", widget.map_pane.plot.reset_zoom
    yield "select the first pattern", partial(table.selectRow, 0)
    yield "select the last pattern", partial(table.selectRow, len(summary.patterns) - 1)
    yield "select all", table.selectAll
    yield "rows with all of them", require_all_patterns
    yield "sort by pattern", partial(table.horizontalHeader().sectionClicked.emit, 1)
    yield "filter", partial(widget.pattern_panel.filter_edit.setText, summary.patterns[0].items[0])
    yield "clear the filter", widget.pattern_panel.filter_edit.clear
    yield "clear the selection", table.clearSelection
    yield "go back a step, on the map", partial(slider.setValue, slider.maximum() - 1)
    yield "copy the map", widget.copy_to_clipboard
    yield "report", widget.create_report_html
    yield "open Progress", partial(select_tab, widget.progress_pane)
    yield "go back halfway", partial(slider.setValue, slider.maximum() // 2)
    yield "go to the last step", partial(slider.setValue, slider.maximum())
    yield "open Explain a row", partial(select_tab, widget.row_pane)
    yield (
        "sort rows by bits",
        partial(widget.row_pane.table.horizontalHeader().sectionClicked.emit, 2),
    )
    yield "explain another row", partial(widget.row_pane.table.selectRow, 5)
    if isinstance(summary, SupportsFrequencyEstimation):
        yield "open Blocks", partial(select_tab, widget.blocks_pane)
        yield "open How often?", partial(select_tab, widget.estimate_pane)
        yield (
            "ask",
            partial(
                widget.estimate_pane.itemset_edit.setText, ", ".join(summary.patterns[0].items[:3])
            ),
        )
    yield "back to the map", partial(select_tab, widget.map_pane)
    yield "connect other data", partial(send_inputs, summary.data.copy())


def generate_tree_viewer_actions(widget: OWSHTreeViewer, summary: Summary) -> Actions:
    """Yield the name and callback of each action on `widget`, starting with sending `summary`.

    Each callback must have run before the next action is requested.
    """

    def hide_inactive_nodes() -> None:
        widget.inactive_node_mode = widget.INACTIVE_HIDDEN
        widget.refresh_view()

    yield "open the tree", partial(widget.set_summary, summary)
    first_node = widget.view_data.visible_subtree.root.children[0]
    yield "select a node", partial(widget.scene.node_items[first_node.node_index].setSelected, True)
    yield "expand", partial(widget.scene.expand_requested.emit, first_node)
    yield "collapse", partial(widget.scene.collapse_requested.emit, first_node)
    yield "copy the tree", widget.copy_to_clipboard
    yield "depth 8", partial(widget.controls.depth.setValue, 8)
    yield "as many nodes as are drawn", partial(widget.controls.min_rows.setValue, 1)
    yield "zoom", partial(widget.controls.zoom.setValue, 30)
    yield "hide inactive nodes", hide_inactive_nodes


def measure_viewer_actions(summary: Summary) -> Iterator[tuple[str, float, float]]:
    """Yield the name, latency and longest stall of each action in each viewer of `summary`."""
    viewers = [(OWSummaryViewer, generate_summary_viewer_actions)]
    if isinstance(summary, SupportsSHTree):
        viewers.append((OWSHTreeViewer, generate_tree_viewer_actions))
    for viewer_class, generate_actions in viewers:
        widget = viewer_class()
        widget.show()
        widget.resize(1280, 720)
        measure_action_latency(widget, widget.update)
        for name, action in generate_actions(widget, summary):
            yield name, *measure_action_latency(widget, action)
        widget.close()
        widget.onDeleteWidget()


def mine_case(case: str) -> Summary:
    """Return the summary for the entry `case` of `CASES`."""
    name, miner = CASES[case]
    with TemporaryDirectory() as directory:
        return miner(read_baskets(write_fimi_file(name, Path(directory))[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default_cases = [case for case in CASES if case not in WARM_UP_CASES]
    parser.add_argument(
        "cases", nargs="*", default=default_cases, help=f"any of {', '.join(CASES)}"
    )
    cases = parser.parse_args().cases
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication([])
    for case in WARM_UP_CASES:  # loads the kernels and the fonts
        list(measure_viewer_actions(mine_case(case)))
    for case in cases:
        summary = mine_case(case)
        title = f"{case}: {summary.method_name}, {len(summary.patterns):,} patterns"
        print_header(title, "Action", "Seconds", "Longest stall (s)")
        for name, seconds, stall in measure_viewer_actions(summary):
            print_row(name, f"{seconds:.2f}", f"{stall:.3f}")
    application.quit()


if __name__ == "__main__":
    main()
