"""Candidate itemsets for a group comparison: mined from the rows, or read from a summary."""

import numpy as np
import scipy.sparse as sp

from ...core.contrast.screening import ContrastSearchContext
from ...core.matching import Itemset
from ...core.monitor import Monitor
from ...data.dataset import Dataset
from ...exceptions import DataError
from ...miners.codetable import Slim
from ...significance.findings import Finding
from ...summaries.base import Summary
from .group_counts import GroupCounts

_MAX_POOLED_PATTERN_COUNT = 1000
"""Slim's pattern limit on all rows together; trades recall against mining time."""
_MAX_GROUP_PATTERN_COUNT = 200
"""Slim's pattern limit on one group; lower, because it runs once for each group."""
_MIN_MINED_GROUP_ROW_COUNT = 30
"""A smaller group is not mined separately; trades recall in small groups against mining time."""
_MAX_MINED_GROUP_FRACTION = 0.75
"""A group with a larger fraction of the rows is not mined separately: it dominates the pool."""
_POOLED_MINING_PROGRESS = 0.6
"""The fraction of the progress range for mining all rows; the rest is for the groups."""


def mine_contrast_candidates(
    group_counts: GroupCounts, comparison_count: int, monitor: Monitor
) -> tuple[ContrastSearchContext, list[Itemset]]:
    """Mine candidate itemsets from the pooled rows and, for baskets, from each group.

    Groups are mined separately because a pattern of a small group may be missed in the pool.

    Args:
        group_counts: the rows and their groups.
        comparison_count: the number of one-vs-rest comparisons, for the Bonferroni correction.
        monitor: receives the progress, and can cancel the mining.

    Returns:
        The search context over all candidates, and the itemsets of the pooled findings.
    """
    dataset = group_counts.contrast_data.dataset
    subject_column = group_counts.contrast_data.table_design.subject_column
    pooled_findings = _mine_findings(
        Slim(_MAX_POOLED_PATTERN_COUNT, subject_column=subject_column),
        dataset,
        monitor.create_subrange(0, _POOLED_MINING_PROGRESS),
    )
    group_findings = _mine_group_findings(
        group_counts, monitor.create_subrange(_POOLED_MINING_PROGRESS, 1)
    )

    to_itemset = dataset.vocabulary.to_itemset
    pooled_itemsets = [to_itemset(finding.core) for finding in pooled_findings]
    variant_itemsets = [
        to_itemset(variant.core) for finding in pooled_findings for variant in finding.variants
    ]
    group_itemsets = [to_itemset(finding.core) for finding in group_findings]
    context = group_counts.contrast_data.create_search_context(
        pooled_itemsets + variant_itemsets, group_itemsets, comparison_count, monitor
    )
    return context, pooled_itemsets


def _mine_findings(miner: Slim, dataset: Dataset, monitor: Monitor) -> list[Finding]:
    """Run `miner` on `dataset`, and return its findings."""
    summary = miner.mine_dataset(dataset, monitor)
    monitor.raise_if_stopped()
    return summary.findings


def _mine_group_findings(group_counts: GroupCounts, monitor: Monitor) -> list[Finding]:
    """Return the findings of each group within the size limits; none for tabular data."""
    dataset = group_counts.contrast_data.dataset
    if dataset.is_table:
        return []
    is_mined = (group_counts.group_sizes >= _MIN_MINED_GROUP_ROW_COUNT) & (
        group_counts.group_sizes <= _MAX_MINED_GROUP_FRACTION * len(group_counts.group_codes)
    )
    groups = np.flatnonzero(is_mined).tolist()
    encoder = dataset.vocabulary.encoder
    ranked_matrix = dataset.matrix
    encoder_indices = dataset.vocabulary.encoder_indices[ranked_matrix.indices]
    matrix = sp.csr_array(
        (ranked_matrix.data, encoder_indices, ranked_matrix.indptr),
        (ranked_matrix.shape[0], len(encoder.labels)),
    )
    findings: list[Finding] = []
    for index, group in enumerate(groups):
        group_matrix = matrix[group_counts.group_codes == group]
        if group_matrix.nnz:
            group_monitor = monitor.create_subrange(index / len(groups), (index + 1) / len(groups))
            group_dataset = Dataset.from_matrix(encoder, group_matrix)
            findings += _mine_findings(Slim(_MAX_GROUP_PATTERN_COUNT), group_dataset, group_monitor)
    return findings


def extract_summary_itemsets(
    summary: Summary, dataset: Dataset, excluded_labels: set[str]
) -> list[Itemset]:
    """Return the findings of `summary` as distinct itemsets of `dataset`.

    Items in `excluded_labels` are removed from each finding. A finding is then skipped if it is
    empty, or has an item that is not in `dataset`.
    """
    if not summary.findings:
        raise DataError("The summary has no findings to compare. Disconnect it to search afresh.")
    vocabulary = dataset.vocabulary
    itemsets = []
    for finding in summary.findings:
        labels = [label for label in finding.items if label not in excluded_labels]
        if labels and all(label in vocabulary.rank_by_label for label in labels):
            itemsets.append(vocabulary.to_itemset(labels))
    return list(dict.fromkeys(itemsets))
