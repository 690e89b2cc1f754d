"""Tests that the files saved by earlier releases still load and give the recorded results."""

import ast
import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from Orange.data import Table

from orangecontrib.patterns import MTV, Krimp, PatternFeatures, SHrimp, Slim
from orangecontrib.patterns.data.pattern_table import read_patterns
from orangecontrib.patterns.preprocessing.labels import argsort_natural

from .saved import SAVED_DIRECTORY, create_synthetic_table, version2

VERSION1_DIRECTORY = SAVED_DIRECTORY / "version1"
CURRENT_SETTING_NAMES = {
    "by": "group_column",
    "chance": "null_model",
    "charge_length": "use_mdl_penalty",
    "choices": "option_overrides",
    "count_no": "include_negative_items",
    "fit": "fit_to_window",
    "has_own_size": "use_custom_row_count",
    "ignored": "ignored_items",
    "inactive": "inactive_node_mode",
    "kind": "generation_mode",
    "least_confidence": "min_confidence_percent",
    "match": "match_mode",
    "opened": "expanded_nodes",
    "question": "itemset_query",
    "recent": "recent_entries",
    "rewound": "selected_step",
    "sends_former_names": "send_legacy_columns",
    "show_rest": "show_all_patterns",
    "side": "filter_side",
    "typed_known": "background_patterns",
}
"""Maps each legacy setting name in the saved workflows to the setting that must get its value."""


def convert_to_current_labels(pattern):
    """Return the text `pattern` with the current label of its integer range, in natural order."""
    items = pattern.replace("9≤spent<13", "spent=9–12").split(", ")
    return ", ".join(items[index] for index in argsort_natural(items))


@pytest.fixture(scope="module", name="results")
def load_results():
    """Open the saved files in a new process, and return the results that it prints as JSON."""
    command = [sys.executable, "-m", "tests.saved.reopen"]
    process = subprocess.run(
        command, cwd=SAVED_DIRECTORY.parents[1], capture_output=True, timeout=500
    )
    assert process.returncode == 0, process.stderr.decode()
    return json.loads(process.stdout.splitlines()[-1])


def test_saved_model_columns_and_workflow_give_recorded_results(results):
    expected = json.loads((SAVED_DIRECTORY / "expected.json").read_text())
    for name in ("probabilities", "scores"):
        np.testing.assert_allclose(results[name], expected[name], atol=1e-9)
    for name in ("explanations", "features"):
        assert results[name] == expected[name]
    assert results["workflow"] == {
        "metas": ["Surprise", "Explained by"],
        "has pattern columns": True,
        "learner": ["Flowers", "Krimp", 0.1],
        "classes with patterns": 3,
    }


def test_version_1_pickles_give_recorded_results(results):
    expected = json.loads((VERSION1_DIRECTORY / "expected.json").read_text())
    actual = results["version1"]
    np.testing.assert_allclose(actual["bits"], expected["bits"], atol=1e-9)
    for name in ("patterns", "items", "coded"):
        assert actual[name] == expected[name]
    # A preprocessor stores settings and mines again, so its output follows the current search.
    rows = create_synthetic_table()
    miners = [MTV(chance="items"), Krimp(5), SHrimp(5), Slim()]
    first_pattern_index = len(rows.domain.attributes)
    for miner, names, stored_names in zip(
        miners, actual["features"], expected["features"], strict=True
    ):
        assert names == [
            variable.name for variable in PatternFeatures(miner(rows))(rows).domain.attributes
        ]
        assert names[first_pattern_index] == convert_to_current_labels(
            stored_names[first_pattern_index]
        )


def assert_settings_are_kept(workflow_path, widgets):
    """Assert that `widgets` have every setting value stored in `workflow_path`, and no error."""
    root = ElementTree.parse(workflow_path).getroot()
    titles = {node.get("id"): node.get("title") for node in root.iter("node")}
    assert set(titles.values()) == set(widgets)
    for properties in root.iter("properties"):
        widget = widgets[titles[properties.get("node_id")]]
        settings = ast.literal_eval(properties.text)
        for name in settings.keys() - {"__version__", "savedWidgetGeometry"}:
            current_name = CURRENT_SETTING_NAMES.get(name, name)
            assert widget["settings"][current_name] == settings[name], name
        assert widget["errors"] == []


def assert_json_close(actual, expected, path="root"):
    """Assert that two JSON values are equal, with a relative tolerance of 1e-9 for floats."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), path
        for key, value in expected.items():
            assert_json_close(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_json_close(actual[index], value, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-9, nan_ok=True), path
    else:
        assert actual == expected, path


def test_version_1_workflow_keeps_settings_of_all_ten_widgets(results):
    assert len(results["widgets"]) == 10
    assert_settings_are_kept(VERSION1_DIRECTORY / "workflow.ows", results["widgets"])
    assert all(
        results["widgets"][title]["patterns"] for title in ("MTV", "Krimp", "SHrimp", "Slim")
    )


@pytest.fixture(scope="module", name="version2_expected")
def load_version2_expected():
    return json.loads((version2.DIRECTORY / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("key", ["version2", "version2 saved again"])
def test_version_2_pickles_give_recorded_results(results, version2_expected, key):
    assert_json_close(results[key], version2_expected["objects"])


def test_version_2_workflow_keeps_settings_and_outputs(results, version2_expected):
    assert len(results["version2 widgets"]) == 14  # all 13 kinds, with a second Basket File
    assert_settings_are_kept(version2.DIRECTORY / "workflow.ows", results["version2 widgets"])
    outputs, recorded = results["version2 outputs"], version2_expected["outputs"]
    assert {name: outputs[name] for name in recorded} == recorded
    assert all(name.endswith(": Findings") for name in outputs.keys() - recorded.keys())


def test_version_2_pattern_table_is_read_as_candidates(version2_expected):
    recorded = version2_expected["objects"]["summaries"]["Slim"]["patterns"]
    patterns = read_patterns(Table(str(version2.DIRECTORY / "Slim.tab")))
    assert sorted(patterns) == sorted(tuple(items) for items, _, _ in recorded)


@pytest.mark.parametrize("name", ["MTV", "Krimp"])
def test_version_1_pattern_table_is_read_as_candidates(name):
    table = Table(str(VERSION1_DIRECTORY / f"{name}.tab"))
    texts = set(Krimp(candidates=table)(create_synthetic_table()).to_table().get_column("Pattern"))
    assert texts and texts <= set(map(convert_to_current_labels, table.get_column("Pattern")))
    assert name == "MTV" or any("spent=9–12" in text for text in texts)
