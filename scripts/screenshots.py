"""Regenerate the manual's screenshots from bundled data: `make screenshots`."""

import os
from importlib import import_module
from pathlib import Path

from AnyQt.QtCore import QRectF, Qt
from AnyQt.QtGui import QImage, QPainter
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication
from Orange.data import Table
from orangecanvas.canvas.scene import CanvasScene

from orangecontrib.patterns import MTV, SHrimp, Slim, read_baskets
from orangecontrib.patterns.summaries.codetable import CodeTableSummary
from orangecontrib.patterns.tutorials import headless

DOC_DIRECTORY = Path(__file__).parents[1] / "doc"
DATASETS_DIRECTORY = headless.EXAMPLE_PATHS[0].parents[1] / "datasets"
RENDER_DELAY_MS = 300  # lets Qt process pending layout, timer and paint events
POLL_INTERVAL_MS = 50  # between checks for the end of a widget's background task


def capture_widget(widget, size):
    """Return an image of `widget` at `size` (width, height) after its task ends, and close it."""
    widget.show()
    widget.resize(*size)
    QTest.qWait(RENDER_DELAY_MS)
    while widget.task is not None:
        QTest.qWait(POLL_INTERVAL_MS)
    QTest.qWait(RENDER_DELAY_MS)
    image = widget.grab().toImage()
    widget.close()
    return image


def create_widget(name, settings=None, **inputs):
    """Return the widget `OW<name>`, initialized with the stored `settings` and sent `inputs`."""
    module = import_module(f"orangecontrib.patterns.widgets.ow{name.lower()}")
    widget_class = getattr(module, f"OW{name}")
    widget = widget_class.__new__(widget_class, stored_settings=settings)
    widget.__init__()
    for input_name, value in inputs.items():
        getattr(widget, getattr(widget.Inputs, input_name).handler)(value)
    widget.handleNewSignals()
    return widget


def capture_workflow():
    """Return an image of the first example's canvas above its Summary Viewer."""
    with headless.run_workflow(headless.EXAMPLE_PATHS[0]) as scheme:
        scene = CanvasScene()
        scene.set_registry(headless.get_widget_registry())
        scene.set_scheme(scheme)
        viewer_image = capture_widget(
            headless.get_widgets_by_title(scheme)["Summary Viewer"], (1200, 680)
        )
        scene.clearSelection()
        scene_rect = scene.itemsBoundingRect()
        image = QImage(
            viewer_image.width(),
            viewer_image.height() + int(scene_rect.height()),
            QImage.Format_RGB32,
        )
        image.fill(Qt.white)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.Antialiasing)
            left = (image.width() - scene_rect.width()) / 2
            scene.render(
                painter, QRectF(left, 0, scene_rect.width(), scene_rect.height()), scene_rect
            )
            painter.drawImage(0, int(scene_rect.height()), viewer_image)
        scene.clear_scene()
    return image


def main():
    """Capture all screenshots and save them under `DOC_DIRECTORY`."""
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    application = QApplication(["orange"])
    zoo, heart = Table("zoo"), Table("heart_disease")
    shop = read_baskets(DATASETS_DIRECTORY / "synthetic-shop.csv")
    six_rows = read_baskets(DATASETS_DIRECTORY / "six-rows.basket")
    six_row_summary = CodeTableSummary.from_patterns(six_rows, ["b, d, e", "a, c", "a, g"])
    screenshots = {
        "basket-file": (create_widget("BasketFile"), (1050, 600)),
        "make-baskets": (create_widget("MakeBaskets", data=heart), (1050, 560)),
        "mtv": (create_widget("MTV", data=zoo), (1200, 600)),
        "krimp": (create_widget("Krimp", data=shop), (1200, 440)),
        "shrimp": (create_widget("SHrimp", data=zoo), (1280, 440)),
        "slim": (create_widget("Slim", data=shop), (1200, 440)),
        "summary-viewer": (
            create_widget("SummaryViewer", {"view": "map"}, summary=Slim()(shop)),
            (1280, 680),
        ),
        "sh-tree-viewer": (create_widget("SHTreeViewer", summary=SHrimp()(zoo)), (1280, 680)),
        "sh-tree-example": (
            create_widget("SHTreeViewer", {"depth": 6}, summary=six_row_summary),
            (1000, 480),
        ),
        "what-next": (
            create_widget(
                "SummaryViewer",
                {"view": "next", "basket": "pasta, parmesan, tea"},
                summary=Slim()(shop),
            ),
            (1280, 520),
        ),
        "rules": (
            create_widget("Rules", {"selection": [["jam", "butter"]]}, summary=Slim()(shop)),
            (1280, 620),
        ),
        "rules-graph": (create_widget("Rules", {"view": 1}, summary=Slim()(shop)), (1280, 620)),
        "compare-groups": (
            create_widget(
                "CompareGroups", {"selection": [["chest pain=asymptomatic"]]}, data=heart
            ),
            (1280, 480),
        ),
        "synthetic-data": (create_widget("SyntheticData", summary=MTV()(zoo)), (1, 1)),
        "apply-summary": (create_widget("ApplySummary", summary=Slim()(shop)), (1, 1)),
        "krimp-classifier": (create_widget("KrimpClassifier", data=zoo), (1200, 440)),
    }
    for name, (widget, size) in screenshots.items():
        capture_widget(widget, size).save(str(DOC_DIRECTORY / "widgets" / "images" / f"{name}.png"))
    capture_workflow().save(str(DOC_DIRECTORY / "images" / "workflow.png"))
    application.quit()


if __name__ == "__main__":
    main()
