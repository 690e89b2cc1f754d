"""Paths, data generators and process helpers that tests share."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from orangecontrib.patterns.preprocessing import as_table

ROOT_DIRECTORY = Path(__file__).parents[1]
PACKAGE_DIRECTORY = ROOT_DIRECTORY / "orangecontrib" / "patterns"
INPUTS_DIRECTORY = ROOT_DIRECTORY / "tests" / "inputs"
SHARED_DIRECTORY = ROOT_DIRECTORY.parent / "shared"


def require_shared_file(name):
    """Return the path of the public benchmark file `name`, or skip the test if it is absent."""
    path = SHARED_DIRECTORY / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{name}")
    return path


@st.composite
def baskets(draw, max_items=8, max_rows=30):
    """Draw a small data set in which each row is a few planted itemsets and some noise."""
    labels = st.sampled_from([f"i{item}" for item in range(draw(st.integers(2, max_items)))])
    planted = draw(st.lists(st.frozensets(labels, min_size=2), min_size=1, max_size=4))
    row = st.builds(
        lambda parts, noise: sorted(noise.union(*parts)),
        st.lists(st.sampled_from(planted), max_size=2),
        st.frozensets(labels, max_size=2),
    )
    repeated = st.lists(st.tuples(row, st.integers(1, 5)), min_size=1, max_size=max_rows)
    return [sorted(planted[0])] + [
        row for row, repeat_count in draw(repeated) for _ in range(repeat_count)
    ]


@st.composite
def wide_baskets(draw, **limits):
    """Draw `baskets`, sometimes with more frequent items that move others past the 64th rank.

    The extra items each occur alone in their rows, so they add no itemsets.
    """
    rows = draw(baskets(**limits))
    counts = sorted(Counter(label for row in rows for label in row).values())
    repeat_count = draw(st.sampled_from(counts))
    return (
        rows
        + [[f"x{item:02}"] for item in range(draw(st.sampled_from([0, 61, 64])))] * repeat_count
    )


def create_intractable_data():
    """Return dense synthetic rows on which a search at support 1 finds patterns but never ends."""
    random = np.random.default_rng(0)
    cells = random.random((3000, 40)) < np.where(random.random((3000, 1)) < 0.5, 0.9, 0.3)
    return as_table([np.flatnonzero(row).tolist() for row in cells])


def run_python(*arguments, cwd=ROOT_DIRECTORY, **environment):
    """Run Python in a new process with extra `environment` variables, and return its output."""
    process = subprocess.run(
        [sys.executable, *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()
