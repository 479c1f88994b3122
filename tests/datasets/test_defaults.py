import polars as pl
import pytest

from rayem.datasets.defaults import without_defaults
from rayem.datasets.options import Columns, TableReading
from rayem.datasets.records import RecordSet
from rayem.notices import Notices
from tests.cases.value_tables import people

ENTITY = pl.col("entity_id").rank("dense")
SOME_RECORDS = pl.int_range(pl.len()) % 4 == 0
SOME_ENTITIES = ENTITY % 2 == 0


def blanks(place, columns=None, trained=None):
    records = people(1).with_columns(place=place.otherwise(pl.format("Village {}", ENTITY % 301)))
    given = without_defaults(RecordSet(records, "people"), Columns(**columns or {}), Notices(), trained)
    assert not given.table["place"].is_in(given.blanks.get("place", [])).any()
    return given.blanks


def test_a_value_that_a_duplicate_does_not_share_is_a_default():
    assert blanks(pl.when(SOME_RECORDS).then(pl.lit("Head office"))) == {"place": ("Head office",)}


@pytest.mark.parametrize("value", ["NOSCHOLARPAGE", "no fixed abode", "12345", "1111111", "test@test.example"])
def test_a_common_value_that_looks_made_up_is_a_default_in_whole_entities_too(value):
    assert blanks(pl.when(SOME_ENTITIES).then(pl.lit(value))) == {"place": (value,)}


def test_the_town_of_half_the_table_is_no_default_in_one_spelling_or_two():
    assert blanks(pl.when(SOME_ENTITIES).then(pl.lit("Norwich"))) == {}
    is_first = pl.col("entity_id").is_first_distinct()
    assert (
        blanks(pl.when(SOME_ENTITIES & is_first).then(pl.lit("New York")).when(SOME_ENTITIES).then(pl.lit("NY"))) == {}
    )


def test_the_setting_and_the_model_decide_before_the_table():
    place = pl.when(SOME_RECORDS).then(pl.lit("Head office"))
    types = dict.fromkeys(["place", "last", "born"], "String")
    assert blanks(place, {"blanks": {"place": ["Village 1"]}}) == {"place": ("Village 1",)}
    assert blanks(place, trained=TableReading(types=types, blanks={"place": ()})) == {"place": ()}
    assert blanks(place, trained=TableReading(types=types)) == {}
    stored = TableReading(types=types, blanks={"place": ("Village 1",)})
    assert blanks(place, trained=stored) == {"place": ("Village 1", "Head office")}
