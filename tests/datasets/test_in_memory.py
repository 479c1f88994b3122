"""Tables in memory serve wherever files do."""

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rayem
from rayem.datasets.generators.demo import generate_demo

FORMS = {
    "polars": lambda table: table,
    "lazy": pl.DataFrame.lazy,
    "arrow": pl.DataFrame.to_arrow,
    "pandas": pl.DataFrame.to_pandas,
    "pandas, indexed": lambda table: table.to_pandas().set_index(table.columns[0]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_gives_what_its_file_gives(form, tmp_path):
    records, flags = generate_demo(400), {"matches": 10, "test_ratios": 3}
    records.write_parquet(tmp_path / "records.parquet")
    filed = rayem.build(tmp_path / "records.parquet", tmp_path / "filed", **flags)
    given = rayem.build(FORMS[form](records), tmp_path / "given", **flags)
    assert given.manifest["shards"] == filed.manifest["shards"]
    assert_frame_equal(given.records(), filed.records())
    pairs = filed.pairs("open").with_columns(score=pl.int_range(pl.len()) / pl.len())
    pairs.write_csv(tmp_path / "pairs.csv")
    first = rayem.audit(
        tmp_path / "pairs.csv", records=tmp_path / "records.parquet", group="market", out=tmp_path / "a"
    )
    for scores in (None, pairs["score"], pairs["score"].to_list(), pairs["score"].to_pandas()):
        second = rayem.audit(
            FORMS[form](pairs), scores, records=FORMS[form](records), group="market", out=tmp_path / "b"
        )
        assert_frame_equal(first.fairness, second.fairness)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pl.DataFrame({"record_id": [1]}), "^the records table: no column 'entity_id'"),
        (pd.DataFrame({"record_id": [1, "a"]}), "Give each column one type"),
        ({"record_id": [1]}, "records is a dict"),
    ],
)
def test_a_bad_table_is_named_as_the_user_knows_it(given, message):
    with pytest.raises(rayem.InputError, match=message):
        rayem.inspect(given)
