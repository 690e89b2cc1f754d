"""Helpers for the tests of findings."""


def get_reported_findings(summary):
    """Return the findings of `summary`, each followed by its variants."""
    return [entry for finding in summary.findings for entry in (finding, *finding.variants)]
