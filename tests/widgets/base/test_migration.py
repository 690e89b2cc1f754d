"""Tests of the migration of stored widget settings."""

import ast
import pkgutil
from importlib import import_module
from xml.etree import ElementTree

import pytest
from orangewidget.workflow.discovery import widget_desc_from_module

from orangecontrib.patterns import widgets
from orangecontrib.patterns.tutorials.headless import EXAMPLE_PATHS
from orangecontrib.patterns.widgets.owmtv import OWMTV
from orangecontrib.patterns.widgets.owsummaryviewer import OWSummaryViewer


def find_widget_classes():
    """Return the classes of all widgets in the add-on, by qualified name."""
    widget_classes = {}
    for module_info in pkgutil.iter_modules(widgets.__path__):
        if module_info.name.startswith("ow"):
            module = import_module(f"{widgets.__name__}.{module_info.name}")
            qualified_name = widget_desc_from_module(module).qualified_name
            widget_classes[qualified_name] = getattr(module, qualified_name.split(".")[-1])
    return widget_classes


WIDGET_CLASSES = find_widget_classes()


@pytest.mark.parametrize("widget_class", WIDGET_CLASSES.values())
def test_renames_map_unused_names_to_declared_settings(widget_class):
    declared_names = widget_class.settingsHandler.known_settings.keys()
    renamed_settings = widget_class.collect_renamed_settings()
    assert set(renamed_settings.values()) <= declared_names
    assert declared_names.isdisjoint(renamed_settings)


def test_renames_of_base_classes_are_applied():
    settings = {"chance": "sizes", "ignored": "bag", "show_rest": True, "shortlist": 3}
    OWMTV.migrate_settings(settings, 2)
    assert settings == {
        "null_model": "sizes",
        "ignored_items": "bag",
        "show_all_patterns": True,
        "shortlist": 3,
    }


@pytest.mark.parametrize("widget_class", [OWMTV, OWSummaryViewer])
@pytest.mark.parametrize(
    ("version", "settings", "expected"),
    [(1, {}, True), (2, {"sends_former_names": True}, True), (2, {}, False)],
)
def test_legacy_columns_are_enabled_by_version_1(widget_class, version, settings, expected):
    settings = dict(settings)
    widget_class.migrate_settings(settings, version)
    assert settings.get("send_legacy_columns", False) == expected


@pytest.mark.parametrize("path", EXAMPLE_PATHS, ids=lambda path: path.stem)
def test_examples_store_current_setting_names_and_versions(path):
    root = ElementTree.parse(path).getroot()
    class_names = {node.get("id"): node.get("qualified_name") for node in root.iter("node")}
    for properties in root.iter("properties"):
        if widget_class := WIDGET_CLASSES.get(class_names[properties.get("node_id")]):
            settings = ast.literal_eval(properties.text)
            assert settings.pop("__version__") == widget_class.settings_version
            assert settings.keys() <= widget_class.settingsHandler.known_settings.keys()
