import pytest

import rayem
from rayem.datasets.options import Columns, ReadOptions, TableReading
from rayem.datasets.record_sets import RecordFiles
from rayem.notices import Notices
from rayem.storage import Location

RECORDS = """id,person,source,date,age,year,code
1,a,army,18620811,18,,007
2,a,census,,,1844,007
3,b,army,18640502,,,x
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "records.csv").write_text(RECORDS)
    files = RecordFiles([Location.of(tmp_path / "records.csv")])

    def table(derived, **more):
        columns = Columns.parse({"entity": "person", "derived": derived}, "The settings")
        return files.read(columns, ReadOptions(), Notices(), **more).table

    return table


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("FLOOR(date / 10000) - age", [1844, None, None]),
        ("CAST(SUBSTR(date, 1, 4) AS INT) - age", [1844, None, None]),
        ("UPPER(code) -- a comment", ["007", "007", "X"]),
        ("CASE WHEN age IN (17, 18) THEN 'young' END", ["young", None, None]),
        ("'any'", ["any"] * 3),
        ({"ARMY": "FLOOR(date / 10000) - age"}, [1844, 1844, None]),
    ],
)
def test_expressions(expression, values, read):
    assert read({"year": expression})["year"].to_list() == values


def test_an_expression_reads_earlier_results(read):
    assert read({"next": "year + 1", "last": "next + 1"})["last"].to_list() == [None, 1846, None]


@pytest.mark.parametrize(
    ("derived", "message"),
    [
        ({"x": "person"}, "no id of a record or an entity"),
        ({"x": "entity_id"}, "no id of a record or an entity"),
        ({"x": "age +"}, "columns.derived.x failed"),
        ({"x": "CAST(code AS INT)"}, "TRY_CAST"),
        ({"x": "ROW_NUMBER() OVER ()"}, "other rows"),
        ({"x": "COUNT(*) OVER (PARTITION BY code)"}, "other rows"),
        ({"x": "age IN (SELECT age FROM read_csv('FILE'))"}, "only its record's columns"),
        ({"x": {"army": "age) FROM READ_CSV/**/('FILE') --"}}, "only its record's columns"),
        ({"x": "age) AS \"(value)\" FROM 'FILE' --"}, "columns.derived.x failed"),
        ({"x": {"navy": "age"}}, "source 'navy'.*army, census"),
        ({"person": "age"}, "holds ids"),
    ],
)
def test_refusals(derived, message, read, tmp_path):
    def placed(expression):
        if isinstance(expression, dict):
            return {key: placed(each) for key, each in expression.items()}
        return expression.replace("FILE", str(tmp_path / "records.csv"))

    with pytest.raises(rayem.InputError, match=message):
        read(placed(derived))


def test_a_model_refuses_sources_that_it_cannot_tell_from_its_own(read):
    trained = TableReading(derived={"year": {"navy": "age"}}, derived_for=("navy", "census"))
    with pytest.raises(rayem.InputError, match="'army' is none of them"):
        read({}, trained=trained)
