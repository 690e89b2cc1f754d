"""Tests of the installed widgets in workflows: the bundled examples, and stress tests."""

import subprocess
import sys
from random import Random

import numpy as np
from AnyQt.QtTest import QTest
from Orange.data import Table
from orangecanvas.scheme import SchemeLink, SchemeNode
from orangewidget.tests.base import GuiTest

from orangecontrib.patterns import MTV, Krimp, SHrimp, Slim
from orangecontrib.patterns.core import thread_pool
from orangecontrib.patterns.tutorials.headless import (
    EXAMPLE_PATHS,
    get_widget_registry,
    get_widgets_by_title,
    run_workflow,
    wait_until_idle,
)

from ..support import ROOT_DIRECTORY, create_intractable_data

MINER_CLASSES = {"MTV": MTV, "Krimp": Krimp, "SHrimp": SHrimp, "Slim": Slim}
PASTA_ITEMS = ("parmesan", "pasta", "tomato sauce")


def run_example(number):
    """Return a context manager that runs the example workflow with the 1-based `number`."""
    return run_workflow(EXAMPLE_PATHS[number - 1])


def get_pattern_items(widget):
    return [pattern.items for pattern in widget.summary.patterns]


def get_input_table(data_table):
    return data_table.input.table


class TestExamples(GuiTest):
    def test_examples_run_without_pickled_settings_errors_or_warnings(self):
        assert len(EXAMPLE_PATHS) >= 6
        for path in EXAMPLE_PATHS:
            assert "pickle" not in path.read_text(encoding="utf-8")
            with run_workflow(path) as scheme:
                assert scheme.annotations and scheme.description
                for widget in get_widgets_by_title(scheme).values():
                    assert not [*widget.Error.active, *widget.Warning.active]

    def test_shop_example_sends_rows_of_selected_finding(self):
        with run_example(1) as scheme:
            widgets = get_widgets_by_title(scheme)
            findings = {finding.items: finding for finding in widgets["Slim"].summary.findings}
            assert len(findings) == 10
            assert (
                len(get_input_table(widgets["Matching Baskets"])) == findings[PASTA_ITEMS].support
            )

    def test_shuffled_data_has_patterns_but_no_findings(self):
        with run_workflow(EXAMPLE_PATHS[0].with_name("090-shuffle.ows")) as scheme:
            widgets = get_widgets_by_title(scheme)
            shuffled = widgets["Slim, Shuffled"].summary
            assert list(shuffled.vocabulary.supports) == list(
                widgets["Slim"].summary.vocabulary.supports
            )
            assert shuffled.patterns and not shuffled.findings

    def test_background_patterns_are_not_reported(self):
        with run_example(2) as scheme:
            widgets = get_widgets_by_title(scheme)
            assert PASTA_ITEMS in get_pattern_items(widgets["MTV"])
            assert PASTA_ITEMS not in get_pattern_items(widgets["MTV, Told Three Habits"])
            last_finding = widgets["MTV, Told Three Habits"].summary.findings[-1]
            assert (last_finding.items, last_finding.direction) == (
                ("Bubbly cola", "Fizzo cola"),
                "apart",
            )

    def test_krimp_and_shrimp_agree_on_six_rows(self):
        with run_example(3) as scheme:
            widgets = get_widgets_by_title(scheme)
            assert get_pattern_items(widgets["Krimp"]) == get_pattern_items(widgets["SHrimp"]) != []

    def test_anomaly_example_ranks_rare_items_first(self):
        with run_example(4) as scheme:
            widget = get_widgets_by_title(scheme)["Baskets by Surprise"]
            baskets = get_input_table(widget)
            model = widget.view.model()
            top_rows = baskets[model.mapToSourceRows(range(5))]
            assert all(top_rows.get_column(item).any() for item in ("shovel", "caviar", "birdseed"))
            assert np.diff(baskets[baskets.get_column("Surprise") > 3].X.indptr).min() > 1
            assert baskets.domain.metas[0].name == "Surprise"
            assert all(baskets.get_column("Explained by")) and not widget.show_attribute_labels

    def test_rules_example_sends_violating_rows_and_recommendations(self):
        with run_workflow(EXAMPLE_PATHS[0].with_name("070-rules-and-offers.ows")) as scheme:
            widgets = get_widgets_by_title(scheme)
            violating_rows = get_input_table(widgets["Pasta Without Sauce"])
            assert violating_rows.get_column("pasta").all()
            assert not violating_rows.get_column("tomato sauce").any()
            assert widgets["What Next?"].view_data.content[0][0].item == "tomato sauce"
            assert "Suggestion 3" in get_input_table(widgets["Offers"]).domain

    def test_imputation_example_imputes_and_samples_rows(self):
        with run_workflow(EXAMPLE_PATHS[0].with_name("080-filled-and-synthetic.ows")) as scheme:
            widgets = get_widgets_by_title(scheme)
            imputed = get_input_table(widgets["Filled"])
            assert not imputed.has_missing() and sum(imputed.get_column("Filled") != "nothing") == 6
            assert len(get_input_table(widgets["Made-Up Patients"])) == 100

    def test_classification_example_is_accurate(self):
        with run_example(5) as scheme:
            results = get_widgets_by_title(scheme)["Confusion Matrix"].results
            assert np.mean(results.predicted[0] == results.actual) > 0.85

    def test_demo_prints_patterns_without_a_display(self):
        command = [sys.executable, "-m", "orangecontrib.patterns.tutorials"]
        assert ", ".join(PASTA_ITEMS) in subprocess.check_output(command, text=True)


def add_miners(scheme):
    """Connect all four miners to the first node of `scheme`.

    Returns that node's Data output, and the miner widgets by name.
    """
    source = scheme.nodes[0]
    miners = {}
    scheme.signal_manager.set_max_active(8)  # Orange's default depends on the CPU count.
    for name in MINER_CLASSES:
        widget_description = get_widget_registry().widget(
            f"orangecontrib.patterns.widgets.ow{name.lower()}.OW{name}"
        )
        node = SchemeNode(widget_description, title=f"New {name}")
        scheme.add_node(node)
        scheme.add_link(
            SchemeLink(source, source.output_channel("Data"), node, node.input_channel("Data"))
        )
        miners[name] = scheme.widget_for_node(node)
    return scheme.widget_for_node(source).Outputs.data, miners


def start_long_running_jobs(scheme):
    """Send intractable data to new miners in `scheme`; wait until Krimp and SHrimp are running."""
    source, miners = add_miners(scheme)
    for name in ("Krimp", "SHrimp"):
        miners[name].controls.support_rows.setValue(1)
    source.send(create_intractable_data())
    while not all(miners[name].progressBarValue > 0 for name in ("Krimp", "SHrimp")):
        QTest.qWait(20)


def get_running_kernel_tasks():
    return list(thread_pool._active_tasks)


class TestStress(GuiTest):
    def test_miners_give_correct_results_after_rapid_changes(self):
        random = Random(0)
        tables = [None, *map(Table, ["zoo", "titanic", "heart_disease"])]
        with run_example(3) as scheme:
            source, miners = add_miners(scheme)
            for _ in range(100):
                source.send(random.choice(tables))
                QTest.qWait(random.choice([0, 1, 30]))
                name = random.choice(["MTV", "Krimp", "SHrimp"])
                miners[name].controls.support_rows.setValue(random.randint(2, 30))
                random.choice(list(miners.values())).request_stop()
            source.send(tables[1])
            wait_until_idle(scheme)
            for name, widget in miners.items():
                miner = Slim() if name == "Slim" else MINER_CLASSES[name](widget.support_rows)
                assert widget.summary.patterns == miner(tables[1]).patterns

    def test_deleting_running_widgets_stops_their_kernels(self):
        with run_example(3) as scheme:
            start_long_running_jobs(scheme)
            running_tasks = get_running_kernel_tasks()
            for node in scheme.nodes[1:]:
                scheme.remove_node(node)
            while get_running_kernel_tasks():
                QTest.qWait(20)
            assert running_tasks and get_widgets_by_title(scheme)["Basket File"].task is None

    def test_process_exits_cleanly_while_jobs_are_running(self):
        script = (
            "from tests.widgets.test_canvas import *\n"
            "GuiTest.setUpClass()\n"
            "with run_example(3) as scheme: start_long_running_jobs(scheme)"
        )
        process = subprocess.run([sys.executable, "-c", script], cwd=ROOT_DIRECTORY, timeout=400)
        assert process.returncode == 0
