"""Files that released versions saved. Add files for each new format, and replace none.

Those here and in `version1` are from 0.1.0 (commit 71bd3b2).
"""

from pathlib import Path

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

SAVED_DIRECTORY = Path(__file__).parent


def create_synthetic_table():
    """Return a table of yes/no, categorical and numeric columns, with two classes."""
    row = np.arange(240)
    label = row % 2
    tea = (label == 0) ^ (row % 7 == 0)
    cells = [tea, tea ^ (row % 11 == 0), (row // 2 % 2 + label) % 3, row % 13 + 9 * label]
    attributes = [
        DiscreteVariable("tea", ("no", "yes")),
        DiscreteVariable("milk", ("no", "yes")),
        DiscreteVariable("shop", ("north", "centre", "south")),
        ContinuousVariable("spent"),
    ]
    domain = Domain(attributes, DiscreteVariable("time", ("morning", "evening")))
    return Table.from_numpy(domain, np.column_stack(cells).astype(float), label.astype(float))


def compute_model_outputs(model, domains):
    """Return the outputs of a saved `model` and of saved Apply Summary `domains` for eight rows."""
    rows = create_synthetic_table()[:8]
    tables = [rows.transform(domain) for domain in domains]
    return {
        "probabilities": model(rows, model.Probs).tolist(),
        "scores": [table.metas[:, :2].tolist() for table in tables],
        "explanations": [table.metas[:, 2].tolist() for table in tables],
        "features": [table.X.tolist() for table in tables],
    }


def compute_version1_outputs(summaries, baskets, preprocessors):
    """Return the outputs of saved `summaries`, a Make Baskets table and `preprocessors`."""
    rows = create_synthetic_table()
    return {
        "patterns": [
            [[list(p.items), p.support] for p in summary.patterns] for summary in summaries
        ],
        "bits": [
            [summary.bits, summary.at_step(1).bits, *summary.row_bits(rows[:8])]
            for summary in summaries
        ],
        "items": [variable.name for variable in baskets.domain.attributes],
        "coded": rows[:8].transform(baskets.domain).X.toarray().tolist(),
        "features": [
            [v.name for v in preprocess(rows).domain.attributes] for preprocess in preprocessors
        ],
    }
