"""Files that version 0.2.0 (commit eb22a3e) saved, and the results that it computed from them.

`expected.json` has what these functions returned under that commit, so they use only the names that
the manual shows.
"""

from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from Orange.data import Table
from orangewidget.utils.signals import Output

DIRECTORY = Path(__file__).parent
BASKETS = [["pasta", "tomato sauce"], ["beer", "crisps", "caviar"], ["bread"]]


def describe_finding(finding):
    return {
        "items": finding.items,
        "core": finding.core,
        "direction": finding.direction,
        "counts": [finding.support, finding.index],
        "measures": [finding.by_chance, finding.ratio, *finding.interval, finding.p_value],
        "revenue": finding.revenue,
        "variants": [describe_finding(variant) for variant in finding.variants],
    }


def describe_table(table):
    rows = table[:8].to_dense()
    return {
        "columns": [variable.name for variable in table.domain],
        "values": [rows.X.tolist(), rows.metas.tolist()],
    }


def describe_summary(summary, rows, basket):
    """Return the results of `summary`, with code lengths for `rows` and offers for `basket`."""
    return {
        "sentence": summary.sentence(),
        "patterns": [
            [pattern.items, pattern.support, pattern.bits_saved] for pattern in summary.patterns
        ],
        "bits": [summary.bits, summary.baseline_bits, summary.at_step(1).bits],
        "row_bits": summary.row_bits(rows).tolist(),
        "findings": [describe_finding(finding) for finding in summary.findings],
        "rules": [
            [rule.given, rule.then, rule.support, rule.confidence, rule.lift, rule.revenue]
            for rule in summary.rules()
        ],
        "offers": [
            [offer.item, offer.chance, offer.given, offer.confidence]
            for offer in summary.offers(basket)
        ],
    }


def describe_objects(objects, table):
    """Return the results of the unpickled `objects`; `table` is the table that they were fit on."""
    shop, rows = objects["shop"], table[:8]
    summaries = {
        name: describe_summary(summary, BASKETS, ["pasta"])
        for name, summary in objects["basket summaries"].items()
    } | {
        name: describe_summary(summary, rows, ["tea"])
        for name, summary in objects["table summaries"].items()
    }
    model, maxent = objects["model"], objects["basket summaries"]["MTV"]
    saved_findings = objects["basket summaries"]["Slim"].findings
    new_revenues = {entry.items: entry.revenue for entry in objects["miners"][0](shop).findings}
    return {
        "summaries": summaries,
        "estimate": maxent.frequency(["pasta", "parmesan"]),
        "blocks": [[block.observed, block.expected] for block in maxent.blocks()],
        "sample": describe_table(maxent.sample(8, seed=1)),
        "cover": objects["basket summaries"]["Slim"].cover(BASKETS),
        "shop": describe_table(shop),
        "miners": [[type(miner).__name__, miner.ignore] for miner in objects["miners"]],
        "revenues": [new_revenues[finding.items] for finding in saved_findings[:3]],
        "probabilities": model(rows, model.Probs).tolist(),
        "code lengths": model.code_lengths(rows).tolist(),
        "learner": objects["learner"](table)(rows).tolist(),
        "columns": [describe_table(rows.transform(domain)) for domain in objects["domains"]],
        "features": describe_table(objects["preprocessor"](table))["columns"],
        "applied": describe_table(
            objects["function"](objects["table summaries"]["Slim table"]).table
        ),
    }


@contextmanager
def record_output_tables():
    """Yield a dict that gets the last Table of each widget output, by “title: signal name”."""
    tables, send = {}, Output.send

    def record_and_send(output, value, *args):
        if isinstance(value, Table):
            tables[f"{output.widget.captionTitle}: {output.name}"] = value
        send(output, value, *args)

    with patch.object(Output, "send", record_and_send):
        yield tables


def describe_outputs(tables):
    return {
        name: {"row_count": len(table), "columns": [variable.name for variable in table.domain]}
        for name, table in tables.items()
    }
