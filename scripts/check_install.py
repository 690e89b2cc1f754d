"""Check an installed copy: Orange finds each widget with its icon and help, and an example runs.

Run it with the interpreter of the environment to check: `python -I scripts/check_install.py`.
"""

import sys
from pathlib import Path

from AnyQt.QtGui import QImageReader
from AnyQt.QtWidgets import QApplication
from Orange.canvas.config import Config
from orangecanvas.application.examples import workflows
from orangecanvas.help import HelpManager

from orangecontrib.patterns import widgets
from orangecontrib.patterns.tutorials import headless
from orangecontrib.patterns.widgets.base.miner import OWMiner

application = QApplication(["orange", "-platform", "offscreen"])
widgets_directory = Path(widgets.__file__).parent
assert widgets_directory.is_relative_to(sys.prefix), f"{widgets_directory} is not an installed copy"

registry = headless.get_widget_registry()
help_manager = HelpManager()
help_manager.set_registry(registry)
widget_descriptions = registry.widgets(widgets.NAME)
assert len(widget_descriptions) == len(list(widgets_directory.glob("ow*.py"))) > 0
for description in widget_descriptions:
    assert QImageReader(str(widgets_directory / description.icon)).canRead(), description.icon
    help_path = Path(help_manager.search({"id": description.qualified_name}).toLocalFile())
    assert f"<h1>{description.name}<" in help_path.read_text(encoding="utf-8"), help_path
    assert (help_path.parents[1] / "_images" / f"{help_path.stem}.png").exists(), help_path

registered_examples = {Path(example.resource).name for example in workflows(Config())}
assert headless.EXAMPLE_PATHS
assert registered_examples >= {path.name for path in headless.EXAMPLE_PATHS}
with headless.run_workflow(headless.EXAMPLE_PATHS[0]) as scheme:
    workflow_widgets = headless.get_widgets_by_title(scheme).values()
    miner_widget = next(widget for widget in workflow_widgets if isinstance(widget, OWMiner))
    sentence = miner_widget.summary.sentence()
print(
    f"{len(widget_descriptions)} widgets with icons and help; "
    f"{len(headless.EXAMPLE_PATHS)} examples. {sentence}"
)
