"""The description of a `Summary` signal in status bars and on workflow links.

Import `Summary` from this module before declaring a signal of that type: Orange requires the
`summarize` handler to be registered first.
"""

from html import escape

from orangewidget.utils.signals import PartialSummary, summarize

from ...summaries.base import Summary
from ...utils.formatting import pluralize

__all__ = ["Summary"]


@summarize.register(Summary)
def _summarize_signal(summary: Summary) -> PartialSummary:
    """Return the count and HTML details shown for `summary`.

    The count is of findings if significance was tested, and of patterns otherwise.
    """
    vocabulary = summary.vocabulary
    size = f"{pluralize(vocabulary.n_rows, 'row')}, {pluralize(len(vocabulary.labels), 'item')}"
    suffix = " (partial)" if summary.partial else ""
    details = (
        f"<b>{summary.method_name} summary{suffix}</b> of {size}<br>{escape(summary.sentence())}"
    )
    return PartialSummary(
        len(summary.findings if summary.significance_results else summary.patterns), details
    )
