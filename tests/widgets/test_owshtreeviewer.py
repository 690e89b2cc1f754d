"""Tests of the SH-Tree Viewer widget."""

from importlib.resources import files

import numpy as np
from AnyQt.QtCore import QPoint, Qt
from AnyQt.QtGui import QPalette
from AnyQt.QtWidgets import QApplication
from Orange.widgets.tests.utils import simulate

from orangecontrib.patterns import Krimp, read_baskets
from orangecontrib.patterns.miners.mtv import MTV
from orangecontrib.patterns.summaries.codetable import CodeTableSummary
from orangecontrib.patterns.widgets.owshtreeviewer import OWSHTreeViewer
from orangecontrib.patterns.widgets.views.tree_items import CollapsedChildrenItem, TreeEdgeItem

from .viewer_support import EDGE_CASE_LABELS, ViewerTest


class TestSHTreeViewer(ViewerTest):
    @classmethod
    def setUpClass(cls):
        """Create the data of Table 1 and the code table of Example 1 in the SHrimp paper."""
        super().setUpClass()
        cls.data = read_baskets(str(files("orangecontrib.patterns") / "datasets/six-rows.basket"))
        cls.example_summary = CodeTableSummary.from_patterns(
            cls.data, map(list, ["bde", "ac", "ag"])
        )

    def setUp(self):
        self.open_viewer(OWSHTreeViewer, self.example_summary)

    def get_node_items(self):
        """Return the scene's node items by path, such as "bde ac"."""
        tree = self.widget.view_data.tree
        items = self.widget.scene.node_items
        return {" ".join(map("".join, tree.get_path(node))): item for node, item in items.items()}

    def click_item(self, item, modifier=Qt.NoModifier):
        view = self.widget.tree_view
        self.click_viewport(view, view.mapFromScene(item.sceneBoundingRect().center()), modifier)

    def get_selected_rows(self):
        return self.get_output_row_indices(self.widget.Outputs.selected, self.data)

    def test_tree_matches_example_1_of_paper(self):
        node_items = self.get_node_items()
        assert {path: item.n_rows for path, item in node_items.items()} == {
            **{"": 6, "bde": 4, "bde ac": 2, "bde ac ag": 1, "bde ac f": 1, "bde ag": 2},
            **{"bde ag f": 1, "ac": 2, "ac ag": 1, "ac ag e": 1, "ac ag e g": 1},
            **{"ac e": 1, "ac e f": 1, "bde ac ag g": 1},
        }
        assert {path for path, item in node_items.items() if item.is_inactive} == {
            "bde ac ag",
            "ac ag",
        }
        assert "#2" in node_items["bde ac ag g"].toPlainText()
        assert "#6 ends here" in node_items["bde ag"].toPlainText()
        edges = [item for item in self.widget.scene.items() if isinstance(item, TreeEdgeItem)]
        assert (
            len(edges) == 13 and np.ptp([edge.width / edge.node2.n_rows for edge in edges]) < 1e-9
        )

    def test_nodes_do_not_overlap(self):
        for direction in (self.widget.TOP_DOWN, self.widget.LEFT_TO_RIGHT):
            simulate.combobox_activate_index(self.widget.controls.direction, direction)
            node_items = self.get_node_items()
            rects = [item.mapRectToScene(item.rect()) for item in node_items.values()]
            assert sum(rect.intersects(other) for rect in rects for other in rects) == len(rects)
            assert (node_items["ac"].y() == node_items["bde"].y()) == (
                direction == self.widget.TOP_DOWN
            )

    def test_clicking_nodes_sends_their_rows(self):
        self.click_item(self.get_node_items()["bde ag"])
        assert self.get_selected_rows() == [0, 5]
        self.click_item(self.get_node_items()["ac"], Qt.ControlModifier)
        assert self.get_selected_rows() == [0, 2, 4, 5]
        selection_flags = self.wait_for_output(self.widget.Outputs.annotated).get_column("Selected")
        assert selection_flags.tolist() == [1, 0, 1, 0, 1, 1]
        self.click_viewport(self.widget.tree_view, QPoint(3, 3))
        assert self.get_selected_rows() is None

    def test_nodes_collapse_and_expand(self):
        widget = self.widget
        self.click_item(self.get_node_items()["bde ac"])
        self.click_item(self.get_node_items()["bde"].droplet)
        assert "bde ac" not in self.get_node_items()
        assert "6 nodes folded" in self.get_node_items()["bde"].toPlainText()
        assert self.get_selected_rows() == [1, 3]
        self.click_item(self.get_node_items()["bde"].droplet)
        assert self.get_node_items()["bde ac"].isSelected()

        widget.controls.depth.setValue(1)
        self.wait_until_idle()
        assert set(self.get_node_items()) == {"", "bde", "ac"}
        assert "2 of 14 nodes shown, 12 folded away" in widget.details_label.text()
        widget.controls.min_rows.setValue(3)
        self.wait_until_idle()
        (collapsed_item,) = (
            item for item in widget.scene.items() if isinstance(item, CollapsedChildrenItem)
        )
        assert collapsed_item.toPlainText() == "+ 1 more: 2 rows"
        self.click_item(collapsed_item)
        assert set(self.get_node_items()) == {"", "bde", "ac"}

    def test_hiding_inactive_nodes_restores_their_items(self):
        simulate.combobox_activate_index(
            self.widget.controls.inactive_node_mode, self.widget.INACTIVE_HIDDEN
        )
        self.wait_until_idle()
        assert not any(item.is_inactive for item in self.get_node_items().values())
        self.click_item(self.get_node_items()["bde ac g"])
        assert self.get_selected_rows() == [1]
        self.click_item(self.get_node_items()["ac e"])
        assert self.get_selected_rows() == [2, 4]

    def test_selection_and_collapsed_nodes_persist_across_inputs_and_saving(self):
        self.click_item(self.get_node_items()["ac ag"])
        self.click_item(self.get_node_items()["bde"].droplet)
        self.send_summary(None)
        assert self.get_selected_rows() is None and not self.widget.scene.items()
        self.reopen_viewer(self.example_summary)
        assert self.get_selected_rows() == [4]
        assert self.get_node_items()["ac ag"].isSelected() and "bde ac" not in self.get_node_items()

    def test_summaries_without_tree_or_patterns_show_message(self):
        for summary in (MTV()(self.data), self.example_summary.without_data()):
            self.send_summary(summary)
            assert "no tree" in str(self.widget.Error.invalid_input)
            assert self.wait_for_output(self.widget.Outputs.annotated) is None
        empty_summary = Krimp()([["a"], ["b"]])
        self.send_summary(empty_summary)
        assert empty_summary.sentence() in self.widget.details_label.text()
        assert not self.widget.Error.active and set(self.get_node_items()) == {"", "a", "b"}

    def test_text_color_follows_palette(self):
        palette = QPalette(self.widget.palette())
        palette.setColor(QPalette.Text, Qt.white)
        self.addCleanup(QApplication.setPalette, QApplication.palette())
        QApplication.setPalette(palette)
        self.wait_until_idle()
        assert self.get_node_items()["bde"].defaultTextColor().name() == "#ffffff"

    def test_labels_are_html_escaped_and_images_are_exported(self):
        self.send_summary(Krimp(2)([EDGE_CASE_LABELS] * 9 + [["y"]]))
        node = self.widget.scene.node_items[
            self.widget.view_data.tree.find_node([EDGE_CASE_LABELS])
        ]
        assert EDGE_CASE_LABELS[0] in node.toPlainText() and "&lt;b&gt;x" in node.toolTip()
        assert node.rect().width() < 400
        assert "<img" in self.get_report_html()
        self.assert_exports_images(self.widget.scene)
