"""Open the first example in Orange or, with no display, run it and print its findings."""

import os
import sys
from unittest.mock import DEFAULT, patch

from AnyQt.QtWidgets import QApplication
from Orange.canvas import __main__ as canvas

from ..utils.formatting import format_estimate, join_items, pluralize
from ..widgets.base.miner import OWMiner
from .headless import EXAMPLE_PATHS, get_widgets_by_title, run_workflow


def open_canvas() -> None:
    """Open the first example workflow in Orange's canvas."""
    # Patching disables Orange's network requests without changing the user's preferences.
    network_functions = ("check_for_updates", "pull_notifications", "send_usage_statistics")
    with patch.multiple(canvas, **dict.fromkeys(network_functions, DEFAULT)):
        canvas.main(["orange", "--no-welcome", "--no-splash", str(EXAMPLE_PATHS[0])])


def print_findings() -> None:
    """Run the first example workflow offscreen, and print the findings of its miner."""
    application = QApplication(["orange", "-platform", "offscreen"])
    print(f"Running {EXAMPLE_PATHS[0].name}; the first run compiles for some seconds.", flush=True)
    with run_workflow(EXAMPLE_PATHS[0]) as scheme:
        widgets = get_widgets_by_title(scheme).values()
        miner = next(widget for widget in widgets if isinstance(widget, OWMiner))
        if miner.summary is None:
            sys.exit(f"The example gave no result: {miner.headline_label.text()}")
        print(f"{miner.summary.sentence()}\n\n  rows  by chance  finding")
        for finding in miner.summary.findings:
            variant_count = len(finding.variants)
            variants_text = f"  (+ {pluralize(variant_count, 'variant')})" if variant_count else ""
            supports_text = f"{finding.support:6}{format_estimate(finding.by_chance):>11}"
            print(f"{supports_text}  {join_items(finding.items)}{variants_text}")
    application.quit()


if __name__ == "__main__":
    has_display = sys.platform != "linux" or any(map(os.getenv, ["DISPLAY", "WAYLAND_DISPLAY"]))
    if has_display and os.getenv("QT_QPA_PLATFORM") != "offscreen":
        open_canvas()
    else:
        print_findings()
