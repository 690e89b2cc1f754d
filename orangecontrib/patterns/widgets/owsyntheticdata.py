"""The Synthetic Data widget."""

import numpy as np
from Orange.data import DiscreteVariable, Domain, Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.widget import Input, Output

from ..core.monitor import Monitor
from ..data.dataset import Dataset
from ..exceptions import DataError
from ..preprocessing.domain import replace_table_arrays
from ..preprocessing.labels import reserve_unique_name
from ..preprocessing.table_columns import FROM_SUMMARY_ATTRIBUTE
from ..summaries.maxent import MaxEntSummary
from ..summaries.sampling import shuffle_in_original_domain
from ..utils.formatting import pluralize
from .base.jobs import STATUS_LABEL_WIDTH_CHARS, OWJob
from .base.signals import Summary
from .views.style import create_plain_label

MODE_SAMPLE, MODE_SHUFFLE = range(2)


def _add_synthetic_flag(table: Table) -> Table:
    """Return `table` with a meta column "Synthetic" that is "yes" in every row.

    A column is used because a table's name is lost when it is saved to a file.
    """
    domain = table.domain
    flag_name = reserve_unique_name("Synthetic", {variable.name for variable in domain})
    flag_variable = DiscreteVariable(flag_name, ("yes",))
    flag_variable.attributes[FROM_SUMMARY_ATTRIBUTE] = "mark"
    extended_domain = Domain(domain.attributes, domain.class_vars, [flag_variable, *domain.metas])
    return replace_table_arrays(
        table, extended_domain, metas=np.column_stack([np.zeros(len(table)), table.metas])
    )


class OWSyntheticData(OWJob):
    """Samples rows from an MTV model, or shuffles the items of a data set among its rows."""

    name = "Synthetic Data"
    description = "Draw made-up rows from MTV's model, or deal the same data out by chance."
    icon = "icons/SyntheticData.svg"
    priority = 320
    keywords = "synthetic data, sample, generate, simulate, shuffle, randomize, chance, null model"

    class Inputs:
        summary = Input("Summary", Summary)
        data = Input("Data", Table)

    class Outputs:
        data = Output("Synthetic Data", Table)

    want_main_area = False
    resizing_enabled = False
    can_keep_partial_result = False

    settings_version = 2
    renamed_settings = {"kind": "generation_mode", "has_own_size": "use_custom_row_count"}

    generation_mode: int = Setting(MODE_SAMPLE)
    """The user's selection. Without a model to sample from, `active_mode` is `MODE_SHUFFLE`."""
    use_custom_row_count = Setting(False)
    n_rows = Setting(1000)
    seed = Setting(0)

    def __init__(self) -> None:
        super().__init__()
        self.summary: Summary | None = None
        self.data: Table | None = None
        self.active_mode = self.generation_mode

        box = gui.radioButtons(
            self.controlArea, self, "active_mode", box="Make", callback=self._on_mode_changed
        )
        self.sample_button = gui.appendRadioButton(box, "Rows drawn from MTV's model")
        self.sample_button.setToolTip("<p>They have the summary's patterns, and no others.</p>")
        self.row_count_box = gui.indentedBox(box)
        self.add_spin_box(
            self.row_count_box,
            "n_rows",
            minimum=1,
            maximum=10**7,
            label="Rows:",
            checked="use_custom_row_count",
        )
        self.row_count_box.setToolTip("<p>Otherwise as many as were mined.</p>")
        gui.appendRadioButton(box, "The same data by chance").setToolTip(
            "<p>Each item is as common as before, each basket as large, and each column has the "
            "same values; what goes with what is left to chance.</p>"
        )
        box = gui.hBox(self.controlArea, "Draw")
        self.add_spin_box(
            box,
            "seed",
            minimum=0,
            maximum=10**9,
            label="Seed:",
            tooltip="The same seed gives the same rows.",
        )
        gui.button(box, self, "Draw Again", self._increment_seed, autoDefault=False)
        self.status_label = create_plain_label()
        self.status_label.setFixedWidth(
            STATUS_LABEL_WIDTH_CHARS * self.fontMetrics().averageCharWidth()
        )
        gui.vBox(self.controlArea, "Result").layout().addWidget(self.status_label)
        self.add_stop_and_apply_buttons()
        self.commit.now()

    @Inputs.summary
    def set_summary(self, summary: Summary | None) -> None:
        self.summary = summary

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data

    def handleNewSignals(self) -> None:
        has_input = self.summary is not None or self.data is not None
        can_sample = isinstance(self.summary, MaxEntSummary) or not has_input
        self.sample_button.setEnabled(can_sample)
        self.active_mode = self.generation_mode if can_sample else MODE_SHUFFLE
        self.invalidate_result()

    def invalidate_result(self) -> None:
        self.row_count_box.setEnabled(self.active_mode == MODE_SAMPLE)
        super().invalidate_result()

    def _on_mode_changed(self) -> None:
        self.generation_mode = self.active_mode
        self.invalidate_result()

    def _increment_seed(self) -> None:
        self.seed += 1
        self.invalidate_result()

    @gui.deferred
    def commit(self) -> None:
        """Start a job that samples or shuffles rows, according to `active_mode`."""
        summary = self.summary
        data = self.data
        if summary is None and data is None:
            self._clear_result("Connect MTV's Summary to draw from it, or any data to shuffle.")
            return
        seed = self.seed
        mode = self.active_mode
        n_rows = self.n_rows if self.use_custom_row_count else None

        def generate_table(monitor: Monitor) -> Table:
            if mode == MODE_SAMPLE and isinstance(summary, MaxEntSummary):
                return _add_synthetic_flag(summary.sample(n_rows, seed, monitor=monitor))
            mined_dataset = None if summary is None else summary.dataset
            dataset = mined_dataset if data is None else Dataset.from_data(data, monitor)
            if dataset is None:
                raise DataError("This summary holds no rows. Connect the data to shuffle.")
            return _add_synthetic_flag(shuffle_in_original_domain(dataset, seed, monitor))

        self.start_job(generate_table)
        self.status_label.setText("Working…")

    def on_done(self, table: Table) -> None:
        text = f"{pluralize(len(table), 'synthetic row')}, "
        if self.active_mode == MODE_SAMPLE:
            assert self.summary is not None
            text += f"drawn from a model with {pluralize(len(self.summary.patterns), 'pattern')}."
        else:
            text += "with the same items dealt out by chance."
            if self.summary is not None and not self.sample_button.isEnabled():
                text += " Only MTV's summary is a model to draw from."
        self.status_label.setText(text)
        self.Outputs.data.send(table)

    def _clear_result(self, status: str) -> None:
        self.status_label.setText(status)
        self.Outputs.data.send(None)

    def send_report(self) -> None:
        self.report_items([("Result", self.status_label.text()), ("Seed", self.seed)])
