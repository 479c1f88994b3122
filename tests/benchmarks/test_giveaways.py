import polars as pl
import pytest

from rayem.benchmarks.giveaways import choose_attributes, sample_without
from rayem.datasets.options import Columns
from tests.cases.value_tables import ERRORS, people

ENTITY = pl.col("entity_id").rank("dense")
ROW = pl.int_range(pl.len())
IS_LABELLED = ENTITY % 3 == 0


def left_out(records):
    sample = sample_without(records, records.filter(pl.col("entity_id").is_null())[["record_id"]])
    return set(records.columns[2:]) - set(choose_attributes(records, sample, Columns(), "").names)


def test_clean_evidence_is_read_and_a_copy_of_the_label_is_not():
    code = (ENTITY * 7919 % 100_003).cast(pl.String)
    with_gaps = pl.when(ROW % 10 > 0).then(code)
    records = people(1, ERRORS | {"born": 0, "postcode": 0}, blank=0).rename({"born": "a", "postcode": "b"})
    evidence = {"account": with_gaps, "contact": code + "@mail.example", "PhoneNumber": code}
    copies = {"ref": code, "product_name": "Thing " + code, "cluster_label": with_gaps}
    copies["unique_id"] = pl.format("Q{}-{}", code, ROW.over("entity_id"))
    assert left_out(records.with_columns(**evidence, **copies)) == set(copies)


def test_a_table_of_exact_copies_keeps_its_columns():
    records = people(1, dict.fromkeys(ERRORS, 0), blank=0)
    assert left_out(records.select("record_id", "entity_id", title=pl.concat_str("first", "last"))) == set()


def test_the_addresses_of_pictures_are_left_out_and_other_addresses_are_not():
    address = "https://shop.example/" + pl.col("record_id")
    assert left_out(people(1).with_columns(page=address, large=address + ".jpg", photo=address)) == {"large", "photo"}


@pytest.mark.parametrize(
    "marker",
    [
        pl.when(IS_LABELLED).then(pl.lit("yes")).otherwise(pl.lit("no")),
        IS_LABELLED.cast(pl.Int64),
        pl.when(IS_LABELLED).then(pl.format("note {}", ROW)),
        pl.when(IS_LABELLED).then(pl.format("reviewer {}", ROW % 7)).otherwise(pl.lit("nobody")),
        pl.when(IS_LABELLED).then(ROW).otherwise(ROW + 5000),
    ],
)
def test_a_column_that_marks_the_labelled_records_is_left_out(marker):
    records = people(1).with_columns(reviewed=marker, entity_id=pl.when(IS_LABELLED).then("entity_id"))
    assert left_out(records) == {"reviewed"}


def test_the_values_of_large_labelled_entities_are_no_markers():
    records = pl.concat([people(1)] * 20).with_columns(record_id=ROW.cast(pl.String))
    assert left_out(records.with_columns(entity_id=pl.when(ENTITY % 20 == 0).then("entity_id"))) == set()
