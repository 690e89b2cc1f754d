"""Open the saved files, and print their results as JSON."""

import gzip
import json
import pickle

from AnyQt.QtWidgets import QApplication

from orangecontrib.patterns.tutorials.headless import get_widgets_by_title, run_workflow

from . import (
    SAVED_DIRECTORY,
    compute_model_outputs,
    compute_version1_outputs,
    create_synthetic_table,
    version2,
)


def describe_widgets(scheme):
    return {
        title: {
            "settings": widget.settingsHandler.pack_data(widget),
            "errors": [str(message) for message in widget.Error.active],
            "patterns": len(getattr(getattr(widget, "summary", None), "patterns", ())),
        }
        for title, widget in get_widgets_by_title(scheme).items()
    }


if __name__ == "__main__":
    application = QApplication(["orange", "-platform", "offscreen"])
    results = compute_model_outputs(
        *(
            pickle.loads((SAVED_DIRECTORY / name).read_bytes())
            for name in ("model.pkcls", "columns.pkl")
        )
    )
    with run_workflow(SAVED_DIRECTORY / "workflow.ows") as scheme:
        widgets = get_widgets_by_title(scheme)
        domain = widgets["Apply Summary"].apply_result.table.domain
        classifier = widgets["Krimp Classifier"]
        learner = classifier.create_learner()
        results["workflow"] = {
            "metas": [variable.name for variable in domain.metas],
            "has pattern columns": len(domain.attributes) > 4,
            "learner": [learner.name, type(learner.miner).__name__, learner.miner.min_support],
            "classes with patterns": len(set(classifier.patterns.get_column("Class"))),
        }
    version1_directory, names = (
        SAVED_DIRECTORY / "version1",
        ("summaries", "baskets", "preprocessors"),
    )
    results["version1"] = compute_version1_outputs(
        *(pickle.loads((version1_directory / f"{n}.pkl").read_bytes()) for n in names)
    )
    with run_workflow(version1_directory / "workflow.ows") as scheme:
        results["widgets"] = describe_widgets(scheme)
    objects = pickle.loads(gzip.decompress((version2.DIRECTORY / "objects.pkl.gz").read_bytes()))
    results["version2"] = version2.describe_objects(objects, create_synthetic_table())
    results["version2 saved again"] = version2.describe_objects(
        pickle.loads(pickle.dumps(objects)), create_synthetic_table()
    )
    with (
        version2.record_output_tables() as tables,
        run_workflow(version2.DIRECTORY / "workflow.ows") as scheme,
    ):
        results["version2 outputs"] = version2.describe_outputs(tables)
        results["version2 widgets"] = describe_widgets(scheme)
    print(json.dumps(results))
