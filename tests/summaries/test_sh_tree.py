"""The labeled SH-tree of a summary, on the examples of the SHrimp paper."""

from orangecontrib.patterns.summaries.codetable import CodeTableSummary
from orangecontrib.patterns.summaries.sh_tree import ROOT_NODE

TABLE_1 = [list(row) for row in ["abdefg", "abcdeg", "acef", "abcdef", "acegf", "abdeg"]]


def create_summary(*patterns):
    return CodeTableSummary.from_patterns(TABLE_1, [list(pattern) for pattern in patterns])


def format_tree(tree, node=ROOT_NODE):
    """Return the subtree of `node` as text: items (uppercase if inactive), row count, children."""
    inactive = tree.get_inactive_items(node)
    label = "".join(item.upper() if item in inactive else item for item in tree.get_items(node))
    children = " ".join(format_tree(tree, child) for child in tree.get_children(node))
    return f"{label}{tree.row_counts[node]}" + (f"({children})" if children else "")


def test_covers_match_table_1():
    covers = [sorted(map("".join, cover)) for cover in create_summary("bde", "ac", "ag").cover()]
    expected = ["bde ag f", "bde ac g", "ac e f", "bde ac f", "ac e g f", "bde ag"]
    assert covers == [sorted(cover.split()) for cover in expected]


def test_tree_matches_example_1():
    """Unlike the paper's tree, this has a node for each uncovered item of an inactive pattern."""
    tree = create_summary("bde", "ac", "ag").sh_tree()
    assert format_tree(tree) == "6(bde4(ac2(Ag1(g1) f1) ag2(f1)) ac2(Ag1(e1(g1(f1))) e1(f1)))"
    assert tree.find_row_indices(tree.get_children(ROOT_NODE)[1:]).tolist() == [2, 4]


def test_tree_matches_example_2():
    tree = create_summary("bde", "cef", "ac", "ag").sh_tree()
    assert format_tree(tree) == "6(bde4(cEf1(ac1(f1)) ac1(Ag1(g1)) ag2(f1)) cef2(aC2(ag1 a1)))"
