"""The productivity test of itemsets, and the grouping of redundant significant itemsets."""
