"""Reading of self-describing formats: Orange's .basket and .tab, and ARFF."""

import pytest
from Orange.data import Table

from orangecontrib.patterns import DataError

from ..preprocessing.support import convert_to_baskets
from .support import get_baskets, read_content


def test_basket_format_drops_zero_quantities(tmp_path):
    table = read_content(tmp_path, "fig=2, oat\nfig, yam=0\nsea salt\n", "data.basket").table
    assert get_baskets(table) == [["fig", "oat"], ["fig"], ["sea salt"]]


def test_basket_format_parses_classes_metas_and_comments(tmp_path):
    text = '# till 4\nfig=2, "a, b" | regular ; age=30\n\nyam=0, fig # again\nsea  salt | visitor\n'
    table = read_content(tmp_path, text, "data.basket").table
    assert get_baskets(table) == [["a, b", "fig"], ["fig"], ["sea salt"]]
    assert [str(row.get_class()) for row in table] == ["regular", "?", "visitor"]
    assert table.get_column("age").tolist() == [30, 0, 0]
    with pytest.raises(DataError, match="Line 2 is not in Orange's .basket format"):
        read_content(tmp_path, "fig\nsize=big\n", "data.basket")
    assert get_baskets(read_content(tmp_path, "a;b\n", "data.basket", separator=";").table) == [
        ["a", "b"]
    ]


@pytest.mark.parametrize("name", ["zoo.tab", "zoo.csv"])
def test_tables_saved_by_orange_keep_class_and_metas(tmp_path, name):
    Table("zoo").save(str(tmp_path / name))
    table = read_content(tmp_path, (tmp_path / name).read_bytes(), name).table
    assert get_baskets(table) == get_baskets(convert_to_baskets(Table("zoo")))
    assert table.domain.class_var.name == "type" and str(table[0]["name"]) == "aardvark"


ARFF_HEADER = """% It's a comment
@RELATION stall
@attribute note string
@attribute 'sea salt' {t}
@attribute fig numeric
@attribute size {low, high}
@attribute day date "yyyy-MM-dd"
@data
"""


@pytest.mark.parametrize(
    "rows",
    [
        "'5% off',t,2,low,2024-01-01\n?,?,0,high,?\nb,?,0,low,? % none\n",
        "{0 '5% off', 1 t, 2 2, 4 2024-01-01}\n{3 high}\n{}\n",
    ],
    ids=["dense", "sparse"],
)
def test_arff_is_parsed_and_errors_name_line(tmp_path, rows):
    table = read_content(tmp_path, ARFF_HEADER + rows, "data.txt").table
    assert get_baskets(table) == [["fig", "sea salt", "size=low"], ["size=high"], ["size=low"]]
    assert table.get_column("note")[:2].tolist() == ["5% off", ""]
    with pytest.raises(DataError, match="ARFF file cannot be read.*line 9"):
        read_content(tmp_path, ARFF_HEADER + rows.replace("t,", "u,"))
