"""Precompile every kernel: `python -m orangecontrib.patterns.preparing`.

Numba compiles a kernel for its argument types at the first call, so this runs each feature on tiny
data.
"""

import gc
import logging
import os
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
from Orange.data import Table

from . import MTV, Krimp, KrimpLearner, SHrimp, Slim, apply_summary, synthetic
from .core.jit.cache import CacheManifest
from .core.maxent.search.enumeration import create_leaf_nodes
from .core.maxent.search.node_budget import estimate_added_node_counts
from .core.monitor import Monitor
from .summaries.base import Summary
from .summaries.codetable import CodeTableSummary
from .viewmodels import summary as pages

ATTACHED_OPTION = "--attached"
"""With this option, the process ends when its standard input is closed."""

_ROWS = [list(row) for row in ["abc", "abcd", "de", "def", "af", "abcde", "b"] * 20]
_MANY_ROWS = np.array(list(product([False, True], repeat=10)))


def _compute_views(summary: Summary, *views: str) -> None:
    selection = [pattern.items for pattern in summary.patterns[:1]]
    for view in (pages.VIEW_DATA_MAP, *views):
        state = pages.SummaryViewState(len(summary.steps), selection, False, view, "a, b")
        pages.SummaryPresenter(summary, None).compute_view_data(state, Monitor())


def _run_classifier() -> None:
    data = Table("iris")[::5]
    KrimpLearner()(data)(data)


WARMUP_TASKS: dict[str, Callable[[], Any]] = {
    # The viewer is first, since Orange itself compiles the miner of an example opened at once.
    "Summary Viewer": lambda: _compute_views(CodeTableSummary.from_patterns(_ROWS, ["a, b, c"])),
    "Slim": lambda: _compute_views(Slim()(_ROWS)),
    "Krimp": lambda: _compute_views(Krimp()(_ROWS)),
    "Krimp on many rows": lambda: Krimp(0.2)(_MANY_ROWS),
    "MTV": lambda: _compute_views(MTV()(_ROWS), pages.VIEW_BLOCKS, pages.VIEW_SUPPORT_ESTIMATE),
    "MTV on baskets": lambda: _compute_views(MTV(chance="sizes")(_ROWS), pages.VIEW_BLOCKS),
    "MTV on a table": lambda: _compute_views(MTV()(Table("titanic")), pages.VIEW_BLOCKS),
    "MTV's large groups": lambda: estimate_added_node_counts(
        MTV()(Table("titanic")).model.groups[0], create_leaf_nodes([(0, 1)], [0]), 10
    ),
    "MTV's candidates": lambda: MTV(candidates=["a, b"])(_ROWS),
    "SHrimp": lambda: SHrimp()(_ROWS).sh_tree(),
    "Apply Summary": lambda: [apply_summary(miner()(_ROWS), _ROWS) for miner in (Slim, MTV)],
    "Rules and suggestions": lambda: Slim()(_ROWS).without_data().suggest(["a"]),
    "Missing values": lambda: Slim()(synthetic.survey(50, dropout=0.5)).findings,
    "Synthetic Data": lambda: MTV()(_ROWS).sample(10),
    "Krimp Classifier": _run_classifier,
}
"""In the order in which new users need them. Together they must call every kernel."""

CACHE_MANIFEST = CacheManifest([Path(__file__).read_text(encoding="utf-8")])


def compile_kernels() -> bool:
    """Run `WARMUP_TASKS`, record the manifest, and return whether all tasks succeeded."""
    has_failed = False
    for name, run_task in WARMUP_TASKS.items():
        try:
            run_task()
        except Exception:
            logging.getLogger(__name__).exception("The warm-up task %r failed", name)
            has_failed = True
    CACHE_MANIFEST.record_requested_kernels()
    return not has_failed


def _exit_when_stdin_closes() -> None:
    """Exit this process when its standard input closes, as it does even if the parent crashes."""
    # On Windows, a DLL can hang while it loads if a thread is reading the standard input itself.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def wait_for_eof() -> None:
        os.read(pipe, 1)
        os._exit(0)

    Thread(target=wait_for_eof, daemon=True).start()


if __name__ == "__main__":
    if ATTACHED_OPTION in sys.argv:
        _exit_when_stdin_closes()
    gc.freeze()  # the collection after each kernel then skips Orange's objects
    sys.exit(not compile_kernels())
