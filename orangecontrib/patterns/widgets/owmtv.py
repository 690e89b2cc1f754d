"""The MTV widget."""

from typing import Any

from AnyQt.QtCore import QSize, QStringListModel
from AnyQt.QtWidgets import QComboBox, QDialog, QLabel, QVBoxLayout, QWidget
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input

from ..data.pattern_table import read_patterns
from ..miners.base import Miner
from ..miners.mtv import MAX_NODE_BUDGET, MTV
from ..summaries.base import Summary
from ..summaries.maxent import MaxEntSummary
from ..utils.formatting import pluralize
from .base.miner import MinerResult, OWSupportMiner
from .views.pattern_edit import PatternEdit, PatternListEdit

TERMINATION_MESSAGES = {
    "score": "No further pattern is worth its cost.",
    "max_patterns": "There may be more: raise the number of patterns to go on.",
    "budget": "A limit ended the search; there may be more.",
    "user": "Stopped early.",
}
NULL_MODEL_LABELS = {
    "auto": "Automatic",
    "columns": "One value in each column",
    "sizes": "The sizes of the baskets",
    "items": "Item frequencies only (paper)",
}
DIRECTION_LABELS = {
    "both": "Both kinds",
    "together": "What goes together",
    "apart": "What keeps apart",
}


def _add_labeled_row(box: QWidget, label: str, control: QWidget) -> None:
    row_layout = gui.hBox(box).layout()
    row_layout.addWidget(QLabel(label))
    row_layout.addWidget(control, 1)


class OWMTV(OWSupportMiner):
    """Mines a maximum-entropy summary with MTV, with optional background patterns."""

    name = "MTV"
    description = "Find the few patterns that are most surprising, each given those before it."
    icon = "icons/MTV.svg"
    priority = 100
    keywords = "mtv, maximum entropy, surprising, informative, itemsets, patterns"

    class Inputs(OWSupportMiner.Inputs):
        known = Input("Known Patterns", Table, explicit=True)
        candidates = Input("Candidates", Table, explicit=True)

    renamed_settings = {
        "typed_known": "background_patterns",
        "chance": "null_model",
        "charge_length": "use_mdl_penalty",
    }

    limit_patterns = Setting(True)
    max_patterns = Setting(MTV.max_patterns)
    must_contain = Setting("", schema_only=True)
    background_patterns: list[str] = Setting([], schema_only=True)
    """The background patterns entered in the widget, used with those of `background_table`."""
    null_model = Setting("auto")
    direction = Setting("both")
    singletons = Setting(True)
    use_mdl_penalty = Setting(True)
    shortlist = Setting(MTV.shortlist)
    max_nodes = Setting(MTV.max_nodes)

    background_table: Table | None = None
    candidates: Table | None = None

    def sizeHint(self) -> QSize:
        return QSize(1200, 620)

    def add_controls(self) -> None:
        self.completion_model = QStringListModel(self)
        self.combo_boxes: dict[str, QComboBox] = {}
        self._add_pattern_controls()
        self.add_support_controls()
        box = gui.vBox(self.controlArea, "What I already know")
        box.setToolTip("<p>These patterns go into the model first, and are not reported.</p>")
        self.background_editor = PatternListEdit(self.completion_model, self.background_patterns)
        self.background_editor.changed.connect(self._set_background_patterns)
        box.layout().addWidget(self.background_editor)
        self._add_method_controls()

    def _add_combo_box(
        self, box: QWidget, setting_name: str, label: str, value_labels: dict, tooltip: str
    ) -> None:
        """Add a combo box to `box` that stores a key of `value_labels` in `setting_name`."""

        def select_value(index: int) -> None:
            setattr(self, setting_name, list(value_labels)[index])
            self.invalidate_result()

        combo_box = self.combo_boxes[setting_name] = QComboBox(toolTip=f"<p>{tooltip}</p>")
        combo_box.addItems(value_labels.values())
        combo_box.setCurrentText(value_labels[getattr(self, setting_name)])
        combo_box.currentIndexChanged.connect(select_value)
        _add_labeled_row(box, label, combo_box)

    def _add_pattern_controls(self) -> None:
        """Add the "Patterns" box: count and length limits, required items and null model."""
        box = gui.vBox(self.controlArea, "Patterns")
        self.add_spin_box(
            box,
            "max_patterns",
            minimum=1,
            maximum=10_000,
            label="Find at most:",
            checked="limit_patterns",
            tooltip="<p>Without a limit, the search goes on while patterns are worth their cost. "
            "Raising the limit continues the search where it ended.</p>",
        )
        self.add_length_control(box)
        edit = self.required_items_edit = PatternEdit("any items", self.completion_model)
        edit.setText(self.must_contain)
        edit.setToolTip("<p>Look only at patterns that have all these items.</p>")
        edit.editingFinished.connect(self._update_required_items)
        _add_labeled_row(box, "Must contain:", edit)
        tooltip = "Items can be together more often than expected, or less often."
        self._add_combo_box(box, "direction", "Look for:", DIRECTION_LABELS, tooltip)
        tooltip = (
            "What counts as no news. In a table, a row has one value in each column. Among "
            "baskets, big ones have more of everything. Automatic picks by the data."
        )
        self._add_combo_box(box, "null_model", "Allow for:", NULL_MODEL_LABELS, tooltip)

    def _add_method_controls(self) -> None:
        """Add a separate dialog for the advanced settings, which assume knowledge of the paper."""
        self.method_dialog = QDialog(self, windowTitle="MTV: Method")
        self.method_dialog.setLayout(QVBoxLayout())
        box = gui.vBox(self.method_dialog)
        gui.button(self.buttonsArea, self, "Method…", self.method_dialog.show, autoDefault=False)
        self.add_check_box(
            box,
            "singletons",
            "Start from each item's frequency",
            "Otherwise every item is first expected in half of the rows, and single "
            "items can be patterns.",
        )
        self.add_check_box(
            box,
            "use_mdl_penalty",
            "Guard against chance patterns",
            "Charge each pattern for naming its items (MDL). Without this, the score "
            "is the paper's BIC, which can accept noise.",
        )
        self.add_spin_box(
            box,
            "shortlist",
            minimum=1,
            maximum=200,
            label="Compare at each step:",
            tooltip="<p>How many promising patterns are fitted before the best is taken. "
            "The paper takes 1.</p>",
        )
        self.add_spin_box(
            box,
            "max_nodes",
            minimum=1000,
            maximum=MAX_NODE_BUDGET,
            step=1000,
            label="Model size limit:",
            tooltip="<p>Patterns that overlap make the model large and slow. One that would take "
            "it past this many nodes is passed over.</p>",
        )

    @Inputs.known
    def set_background_table(self, table: Table | None) -> None:
        self.background_table = table

    @Inputs.candidates
    def set_candidates(self, candidates: Table | None) -> None:
        self.candidates = candidates

    def handleNewSignals(self) -> None:
        super().handleNewSignals()
        self._update_completions()

    def _set_background_patterns(self, patterns: list[str]) -> None:
        self.background_patterns = patterns
        self.invalidate_result()

    def _update_required_items(self) -> None:
        if self.required_items_edit.text() != self.must_contain:
            self.must_contain = self.required_items_edit.text()
            self.invalidate_result()

    def create_miner(self) -> Miner:
        table = self.background_table
        input_patterns = [] if table is None else read_patterns(table)
        return MTV(
            min_support=self.get_min_support(),
            chance=self.null_model if self.singletons else "items",
            direction=self.direction,
            max_patterns=self.max_patterns if self.limit_patterns else None,
            max_length=self.get_max_length(),
            penalty="mdl" if self.use_mdl_penalty else "bic",
            shortlist=self.shortlist,
            background=input_patterns + read_patterns(self.background_patterns),
            candidates=self.candidates,
            must_contain=self.must_contain,
            singletons=self.singletons,
            max_nodes=self.max_nodes,
        )

    def on_running_changed(self, is_running: bool) -> None:
        super().on_running_changed(is_running)
        self._update_completions()

    def _update_completions(self) -> None:
        """Fill `completion_model` with the item labels, which exist once a job encoded the data."""
        dataset = self._miner_input and self._miner_input.dataset
        labels = list(dataset.vocabulary.labels) if dataset else []
        if labels != self.completion_model.stringList():
            self.completion_model.setStringList(labels)

    def on_done(self, result: MinerResult) -> None:
        super().on_done(result)
        if self.support_mode == self.SUPPORT_MODE_AUTOMATIC:
            self.auto_support_label.setText("any")

    def format_min_support(self) -> str:
        if self.support_mode == self.SUPPORT_MODE_AUTOMATIC:
            return "any"
        return super().format_min_support()

    def describe_result(self, summary: Summary) -> str:
        assert isinstance(summary, MaxEntSummary)
        sentences = [super().describe_result(summary)]
        if summary.background:
            sentences.append(f"{pluralize(len(summary.background), 'pattern')} taken as known.")
        if summary.patterns:
            sentences.append(TERMINATION_MESSAGES[summary.ended_by])
        return " ".join(sentences)

    def get_report_settings(self) -> list[tuple[str, Any]]:
        background_texts = list(self.background_patterns)
        if self.background_table is not None:
            background_texts.append("those from the input")
        return [
            ("Minimum support", self.format_min_support()),
            ("Most patterns", self.max_patterns if self.limit_patterns else "no limit"),
            ("Longest pattern (items)", self.get_max_length() or "no limit"),
            ("Must contain", self.must_contain or "any items"),
            ("Looked for", DIRECTION_LABELS[self.direction]),
            ("Allowed for", NULL_MODEL_LABELS[self.null_model]),
            ("Known patterns", "; ".join(background_texts) or "none"),
            ("Candidates", "all itemsets" if self.candidates is None else "from the input"),
            ("Starts from item frequencies", "yes" if self.singletons else "no"),
            ("Score", "MDL" if self.use_mdl_penalty else "BIC"),
            ("Shortlist", self.shortlist),
            ("Model size limit", pluralize(self.max_nodes, "node")),
        ]
