"""Imports go down the layers, and the public interface is documented."""

import ast
import inspect
import re
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from orangecontrib import patterns

from .support import PACKAGE_DIRECTORY, ROOT_DIRECTORY

PACKAGE = "orangecontrib.patterns"
LAYERS = [  # from the bottom up
    *("exceptions", "utils", "core", "preprocessing", "synthetic", "io", "data", "significance"),
    *("prediction", "summaries", "miners", "analysis", "stored", "__init__", "viewmodels"),
    *("preparing", "widgets", "tutorials"),
]
QT_PACKAGES = ("AnyQt", "PyQt", "pyqtgraph", "Orange.widgets", "orangewidget", "orangecanvas")
MODULE_PATHS = {
    ".".join(path.relative_to(ROOT_DIRECTORY).with_suffix("").parts): path
    for path in PACKAGE_DIRECTORY.rglob("*.py")
}
PUBLIC_NAMES = [name for name in patterns.__all__ if name not in ("DataError", "stored")]


def parse_module(module):
    return ast.parse(MODULE_PATHS[module].read_text(encoding="utf-8"))


def find_imports(module):
    """Yield the name of each module that `module` imports."""
    for node in ast.walk(parse_module(module)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            for alias in node.names:
                names = f"{source}.{alias.name}", f"{source}.__init__"
                yield next((name for name in names if name in MODULE_PATHS), source)


def get_layer(module):
    return module.split(".")[2]


def get_core_package(module):
    """Return the package directly in `core` that contains `module`, or None for `core` itself."""
    parts = module.split(".")[3:]
    return parts[0] if len(parts) > 1 else None


def is_import_allowed(module, imported):
    layer = get_layer(module)
    if imported.startswith(PACKAGE):
        if layer == get_layer(imported) == "core":  # the sources in the key of a kernel's cache
            return get_core_package(imported) in (None, "jit", get_core_package(module))
        return LAYERS.index(get_layer(imported)) <= LAYERS.index(layer)
    if layer in ("widgets", "tutorials"):
        return not imported.startswith("PyQt")
    if layer == "viewmodels" and imported == "Orange.widgets.utils.annotated_data":
        return True
    forbidden = (*QT_PACKAGES, "Orange", "pandas") if layer == "core" else QT_PACKAGES
    return not imported.startswith(forbidden)


def test_imports_go_down_the_layers():
    pairs = [(module, imported) for module in MODULE_PATHS for imported in find_imports(module)]
    assert pairs and [pair for pair in pairs if not is_import_allowed(*pair)] == []


def test_import_graph_is_acyclic():
    graph = {module: set(find_imports(module)) & set(MODULE_PATHS) for module in MODULE_PATHS}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULE_PATHS)


def test_class_names_are_unique():
    counts = Counter(
        node.name.lstrip("_")
        for module in MODULE_PATHS
        for node in parse_module(module).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("name", PUBLIC_NAMES)
def test_public_functions_document_their_parameters(name):
    public = getattr(patterns, name)
    is_module = inspect.ismodule(public)
    functions = [getattr(public, member) for member in getattr(public, "__all__", ())]
    for function in functions if is_module else [public]:
        if function is not patterns.CodeTableSummary:  # created by miners and by `from_patterns`
            words = set(re.findall(r"\w+", inspect.getdoc(function)))
            assert set(inspect.signature(function).parameters) <= words


@pytest.mark.parametrize("name", ["Slim", "MTV", "CodeTableSummary", "KrimpLearner"])
def test_source_of_stored_classes_is_inspectable(name):
    assert f"class {name}(" in inspect.getsource(getattr(patterns, name))
