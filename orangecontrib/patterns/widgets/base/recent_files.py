"""The recent-file list that a workflow stores.

Entries are plain dicts, because pickled settings make Orange show a security prompt. An entry has
either `sample`, the name of a bundled file, or `path` and `relative`, the absolute path and the
path relative to the workflow's directory. It may also have `options`, the user's overrides of the
detected read options.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

RecentFileEntry = dict[str, Any]

DATASETS_DIRECTORY = Path(__file__).parents[2] / "datasets"
ORANGE_SAMPLE_TITLES = {
    "zoo": "Orange's zoo",
    "titanic": "Orange's Titanic",
    "heart_disease": "Orange's heart disease",
}
"""Data sets bundled with Orange. A workflow that uses its File widget raises a security prompt."""
SAMPLE_TITLES = {
    "synthetic-shop.csv": "Synthetic shop",
    "six-rows.basket": "Six rows",
} | ORANGE_SAMPLE_TITLES
_MAX_ENTRY_COUNT = 12
"""Trades the length of the history against the length of the file combo box."""


def resolve_entry_path(entry: RecentFileEntry, workflow_directory: str | None) -> Path:
    """Return the path of the file that `entry` refers to.

    An existing path relative to `workflow_directory` takes precedence over the absolute path, so
    that a directory with a workflow and its data can be moved or copied.
    """
    if "sample" in entry:
        return DATASETS_DIRECTORY / entry["sample"]
    if workflow_directory and "relative" in entry:
        resolved_path = Path(os.path.normpath(Path(workflow_directory, entry["relative"])))
        if os.path.exists(resolved_path) or "path" not in entry:
            return resolved_path
    return Path(entry.get("path") or entry.get("relative", ""))


def rebase_entry(
    entry: RecentFileEntry, old_directory: str | None, new_directory: str | None
) -> RecentFileEntry:
    """Return `entry` with its paths updated for a workflow that is now in `new_directory`.

    The file is resolved against `old_directory`, or against `new_directory` if that is None. An
    entry for a sample or for a missing file is returned unchanged.
    """
    path = resolve_entry_path(entry, old_directory or new_directory)
    if "sample" in entry or not os.path.exists(path):
        return entry
    entry = {**entry, "path": os.path.abspath(path)}
    entry.pop("relative", None)
    if new_directory:
        with suppress(ValueError):  # The file is on another Windows drive.
            entry["relative"] = Path(os.path.relpath(path, new_directory)).as_posix()
    return entry


def format_entry_title(entry: RecentFileEntry) -> str:
    """Return the display name of `entry`: the sample's title or the file name."""
    if "sample" in entry:
        return f"Sample: {SAMPLE_TITLES.get(entry['sample'], entry['sample'])}"
    return resolve_entry_path(entry, None).name


def move_entry_to_front(
    entries: list[RecentFileEntry], entry: RecentFileEntry
) -> list[RecentFileEntry]:
    """Return a copy of `entries` that starts with `entry`, truncated to `_MAX_ENTRY_COUNT`.

    `entry` replaces the entries with the same path, and inherits the keys that it lacks, such as
    `options`, from the first of them.
    """
    path = resolve_entry_path(entry, None)
    duplicates = [other for other in entries if resolve_entry_path(other, None) == path]
    merged_entry = {**(duplicates[0] if duplicates else {}), **entry}
    other_entries = [other for other in entries if other not in duplicates]
    return [merged_entry, *other_entries][:_MAX_ENTRY_COUNT]


def add_sample_entries(entries: list[RecentFileEntry]) -> list[RecentFileEntry]:
    """Return `entries` followed by an entry for each sample that it does not contain."""
    listed_samples = {entry.get("sample") for entry in entries}
    return [*entries, *({"sample": name} for name in SAMPLE_TITLES if name not in listed_samples)]
