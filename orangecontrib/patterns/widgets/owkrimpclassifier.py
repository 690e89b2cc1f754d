"""The Krimp Classifier widget."""

from AnyQt.QtCore import QSize
from Orange.data import Table
from Orange.preprocess.preprocess import Preprocess
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Msg, Output, OWWidget

from ..analysis.classification.krimp import KrimpLearner, KrimpModel
from ..analysis.contrast.class_patterns import find_class_patterns
from ..core.monitor import Monitor
from ..data.pattern_table import PatternTable
from ..miners.codetable import Krimp, Slim
from ..utils.formatting import pluralize, quote_names
from .base.jobs import OWPatternJob

_FIT_PROGRESS_FRACTION = 0.7
"""The part of the progress bar for fitting; the rest is for finding the class patterns."""


class OWKrimpClassifier(OWPatternJob):
    """Fits one code table per class, and shows the patterns that are characteristic of each.

    It does not derive from `OWBaseLearner`, which fits on the GUI thread and attaches the training
    rows to the model.
    """

    name = "Krimp Classifier"
    description = "Find each class's patterns, and give a row the class that describes it best."
    icon = "icons/KrimpClassifier.svg"
    priority = 310
    keywords = "krimp classifier, slim, mdl, compression, classification, model, learner"

    class Inputs:
        data = Input("Data", Table)
        preprocessor = Input("Preprocessor", Preprocess)

    class Outputs:
        learner = Output("Learner", KrimpLearner, dynamic=False)
        model = Output("Model", KrimpModel, dynamic=False)
        patterns = Output("Patterns", Table)

    class Warning(OWWidget.Warning):
        single_class = Msg("All rows have the same class, so the model can predict no other.")

    METHOD_SLIM, METHOD_KRIMP = range(2)

    learner_name = Setting("", schema_only=True)
    method = Setting(METHOD_SLIM)
    limit_support = Setting(False)
    support_percent = Setting(5.0)

    def __init__(self) -> None:
        super().__init__()
        self.data: Table | None = None
        self.preprocessor: Preprocess | None = None
        self.patterns: Table | None = None

        self.name_edit = gui.lineEdit(
            self.controlArea,
            self,
            "learner_name",
            box="Name",
            placeholderText=self.name,
            tooltip="The name of the model in other widgets.",
            callback=self.invalidate_result,
        )
        box = gui.radioButtons(
            self.controlArea,
            self,
            "method",
            ["Slim", "Krimp"],
            box="Find each class's patterns with",
            callback=self.invalidate_result,
        )
        self.support_box = gui.indentedBox(box)
        self.add_spin_box(
            self.support_box,
            "support_percent",
            minimum=0.001,
            maximum=100,
            spinType=float,
            decimals=3,
            label="Minimum support (%):",
            checked="limit_support",
            tooltip="<p>In what share of its class's rows a pattern must be. "
            "Otherwise it is chosen from the data.</p>",
        )
        gui.rubber(self.controlArea)
        self.add_stop_and_apply_buttons()
        self.handleNewSignals()

    def sizeHint(self) -> QSize:
        return QSize(1000, 480)

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data

    @Inputs.preprocessor
    def set_preprocessor(self, preprocessor: Preprocess | None) -> None:
        self.preprocessor = preprocessor

    def handleNewSignals(self) -> None:
        self.cancel()
        self._clear_result("")
        self.commit.now()

    def invalidate_result(self) -> None:
        self.Outputs.learner.send(None)
        super().invalidate_result()

    def create_learner(self) -> KrimpLearner:
        """Return a learner for the current settings and the input preprocessor."""
        # The 3 decimals of the percentage are 5 decimals of the fraction.
        min_support = round(self.support_percent / 100, 5) if self.limit_support else None
        miner = Slim() if self.method == self.METHOD_SLIM else Krimp(min_support)
        learner = KrimpLearner(miner, n_jobs=-1, preprocessors=self.preprocessor)
        learner.name = self.learner_name or self.name
        return learner

    @gui.deferred
    def commit(self) -> None:
        """Send the learner, and start a job that fits it if there is input data."""
        learner = self.create_learner()
        data = self.data
        self.Outputs.learner.send(learner)
        if data is None:
            self._clear_result("Connect data with a target to see what marks each class.")
            return

        def fit_model(monitor: Monitor) -> tuple[KrimpModel, PatternTable]:
            fit_monitor = monitor.create_subrange(0, _FIT_PROGRESS_FRACTION)
            model = learner(
                data,
                lambda fraction, *_: fit_monitor.report_progress(fraction),
                monitor.should_stop,
            )
            pattern_monitor = monitor.create_subrange(_FIT_PROGRESS_FRACTION, 1)
            return model, find_class_patterns(model, data, pattern_monitor)

        self.start_job(fit_model)
        self.headline_label.setText("Searching…")

    def on_done(self, result: tuple[KrimpModel, PatternTable]) -> None:
        """Display and send the model and the class patterns in `result`."""
        model, pattern_table = result
        self.patterns = pattern_table.to_table()
        class_var = model.domain.class_var
        n_classes = len(model.code_tables)
        classes_text = "1 class" if n_classes == 1 else f"{n_classes:,} classes"
        n_rows = sum(code_table.n_rows for code_table in model.code_tables.values())
        self.headline_label.setText(
            f"What marks each class: {pluralize(len(self.patterns), 'pattern')} for {classes_text}."
        )
        details = f"Learnt from {pluralize(n_rows, 'row')} to predict “{class_var.name}”."
        class_names = [class_var.values[class_index] for class_index in model.code_tables]
        names_with_patterns = {str(row["Class"]) for row in self.patterns}
        names_without_patterns = [name for name in class_names if name not in names_with_patterns]
        if names_without_patterns:
            details += f" Nothing clearly marks {quote_names(names_without_patterns)}."
        self.details_label.setText(" ".join([details, *model.notes]))
        self.patterns_view.show_pattern_table(pattern_table)
        self.Warning.single_class(shown=n_classes == 1)
        self.Information.encoding_notes(" ".join(model.notes), shown=bool(model.notes))
        self.Outputs.model.send(model)
        self.Outputs.patterns.send(self.patterns)

    def on_stopped(self) -> None:
        self._clear_result("Stopped. A model needs the patterns of every class.")

    def _clear_result(self, status: str) -> None:
        self.patterns = None
        super()._clear_result(status)
        self.support_box.setEnabled(self.method == self.METHOD_KRIMP)
        self.Outputs.model.send(None)

    def send_report(self) -> None:
        support = f"{self.support_percent:g}%" if self.limit_support else "automatic"
        miner = "Slim" if self.method == self.METHOD_SLIM else f"Krimp, minimum support {support}"
        self.report_items([("Name", self.learner_name or self.name), ("Miner", miner)])
        if self.patterns is not None:
            self.report_paragraph(
                "Result", f"{self.headline_label.text()} {self.details_label.text()}"
            )
        self.patterns_view.write_report(self)
