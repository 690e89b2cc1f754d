"""Tests of the discriminative patterns of a classifier's classes."""

from Orange.data import Domain

from orangecontrib.patterns import KrimpLearner
from orangecontrib.patterns.analysis.contrast.class_patterns import find_class_patterns
from orangecontrib.patterns.core.monitor import Monitor
from orangecontrib.patterns.preprocessing import as_table

from ..classification.test_krimp import ZOO
from .test_group_design import generate_visits


def test_class_patterns_hold_across_subjects():
    table = as_table(generate_visits(0, effect=0.5))
    domain = table.domain
    attributes = [variable for variable in domain.attributes if variable.name.startswith("answer")]
    table = table.transform(Domain(attributes, domain["group"], [domain["patient_id"]]))
    patterns = find_class_patterns(KrimpLearner()(table), table, Monitor()).to_table()
    assert {str(row["Pattern"]) for row in patterns} == {"answer 0", "answer 0=no"}
    assert patterns.get_column("Subjects").max() <= 200


def test_class_patterns_are_enriched_in_their_class():
    patterns = find_class_patterns(KrimpLearner()(ZOO), ZOO, Monitor()).to_table()
    assert {("bird", "feathers"), ("mammal", "milk")} <= {
        (str(row["Class"]), str(row["Pattern"])) for row in patterns
    }
    assert (patterns.get_column("Rate (%)") > patterns.get_column("Overall (%)")).all()
    expected_columns = ["Class", "Length", "Support", "Support (%)", "Usage", "Bits saved"]
    assert [variable.name for variable in patterns.domain.attributes[:6]] == expected_columns
    (feathers_row,) = (row for row in patterns if row["Pattern"] == "feathers")
    assert (feathers_row["Support"], feathers_row["Support (%)"], feathers_row["Rate (%)"]) == (
        20,
        100,
        100,
    )
