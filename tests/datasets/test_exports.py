"""Tables as Excel, Spark and Delta Lake store them. Spark 4.3 wrote `spark-defaults`, with no option set."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from deltalake import DeltaTable, convert_to_deltalake, write_deltalake

import rayem
from rayem import InputError
from rayem.datasets.formats import delimited
from rayem.datasets.formats.tables import read_table
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.record_sets import RecordFiles
from rayem.notices import Notices
from rayem.storage import Location

SPARK = Path(__file__).parent.parent / "cases" / "inputs" / "spark-defaults"
TITLES = [
    'Kettle "steel", 1.7 l',
    'screen 15"',
    r"C:\dir\new",
    r"\\server\share",
    r"a, b\c",
    "ends, with\\",
    'two\nlines "x"',
    '"quoted"',
    r"say \"hi\"",
    None,
    None,
    "plain\\",
]
PEOPLE = pl.DataFrame({"record_id": ["1", "2", "3", "4"], "entity_id": list("aabb"), "town": list("xxxy")})


def cells(path):
    return read_table(Location.of(path), ReadOptions(), lambda name: name.endswith("id")).table


def records(path):
    return RecordFiles([Location.of(path)]).read(Columns(), ReadOptions(), Notices()).table


def workbook(path, **columns):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for place, (name, values) in enumerate(columns.items()):
            sheet.write_column(0, place, [name, *values])
    return path


def test_excel_keeps_every_digit_of_a_score(tmp_path):
    scores = [0.9999999999991, 0.9999999999998, 1e-12, 1]
    file = workbook(tmp_path / "p.xlsx", label=[0, 1, 0, True], score=scores, code=["007", "0.50", 7, None])
    assert cells(file)["score"].cast(float).to_list() == scores
    assert cells(file)["code"].to_list() == ["007", "0.50", "7", None]
    run = rayem.audit(file, threshold=0.9999999999995, out=tmp_path / "out")
    assert run.results.select("tp", "fp", "fn", "tn").row(0) == (2, 0, 0, 2)


@pytest.mark.parametrize("ids", [[1234567890123456789, 7], [1234567890123450, 2234567890123450]])
def test_a_long_id_that_excel_holds_as_a_number_is_refused(tmp_path, ids):
    with pytest.raises(InputError, match="rounded as a number"):
        records(workbook(tmp_path / "r.xlsx", record_id=ids, entity_id=["a", "a"]))


@pytest.mark.parametrize("ids", [["1234567890123456768", "1234567890123456789"], [1234567890123456, 999999999999990]])
def test_a_long_id_that_excel_holds_whole_is_read(tmp_path, ids):
    file = workbook(tmp_path / "r.xlsx", record_id=ids, entity_id=["a", "a"])
    assert records(file)["record_id"].to_list() == list(map(str, ids))


def test_sparks_quotes_and_backslashes():
    assert cells(SPARK / "quotes.csv")["title"].to_list() == TITLES


def test_the_same_values_in_standard_csv(tmp_path):
    for number, title in enumerate(TITLES):
        table = pl.DataFrame({"record_id": ["1", "2"], "title": [title, "C:, D:\\"]})
        table.write_csv(tmp_path / f"{number}.csv")
        assert cells(tmp_path / f"{number}.csv").equals(table)


@pytest.mark.parametrize("padding", range(3))
def test_one_escaped_quote_far_down_a_file(tmp_path, monkeypatch, padding):
    start = "record_id,title\n" + "1,kettle\n" * 20_000 + '2,"screen 15'
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", len(start) + padding)
    (tmp_path / "r.csv").write_text(start + '\\""\n3,"lamp, red"\n')
    assert cells(tmp_path / "r.csv")["title"].tail(2).to_list() == ['screen 15"', "lamp, red"]


def test_sparks_last_date_in_parquet_and_in_delta(tmp_path):
    shutil.copy(SPARK / "int96.parquet", tmp_path)
    convert_to_deltalake(tmp_path)
    for path in (SPARK / "int96.parquet", tmp_path):
        assert records(path)["valid_to"].to_list() == ["9999-12-31 00:00:00.000000", "2020-05-06 07:08:09.123456"]


@pytest.mark.parametrize("settings", [{}, {"delta.columnMapping.mode": "name"}])
def test_a_delta_table_is_read_without_its_deleted_and_replaced_rows(tmp_path, settings):
    write_deltalake(tmp_path, PEOPLE.to_arrow(), partition_by=["town"], configuration=settings)
    DeltaTable(tmp_path).delete("record_id = '2'")
    DeltaTable(tmp_path).update({"entity_id": "'a'"}, predicate="record_id = '4'")
    assert records(tmp_path).sort("record_id").rows() == [("1", "a", "x"), ("3", "b", "x"), ("4", "a", "y")]
    assert rayem.inspect(tmp_path).records == 3


def test_a_delta_tables_deletion_vector_is_obeyed(tmp_path):
    """The vector is written into the log as Delta's protocol lays it out, since only Spark writes one."""
    write_deltalake(tmp_path, PEOPLE.to_arrow(), configuration={"delta.enableDeletionVectors": "true"})
    log = tmp_path / "_delta_log"
    actions = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    added = next(action["add"] for action in actions if "add" in action)
    second_row = {
        "storageType": "i",
        "pathOrInlineDv": "^Bg9^0rr910000000000iXQKl0rr91000005c8Xg0rr91",
        "sizeInBytes": 34,
        "cardinality": 1,
    }
    changes = [{"remove": {"path": added["path"], "dataChange": True}}, {"add": added | {"deletionVector": second_row}}]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, changes)))
    assert records(tmp_path)["record_id"].to_list() == ["1", "3", "4"]


def test_a_delta_table_has_the_same_order_each_time_but_none_to_join_by(tmp_path):
    for number in range(8):
        write_deltalake(tmp_path / "t", pl.DataFrame({"score": [number / 10]}).to_arrow(), mode="append")
    assert len({tuple(cells(tmp_path / "t")["score"]) for _ in range(5)}) == 1
    with pytest.raises(InputError, match="no order"):
        rayem.audit(pl.DataFrame({"label": [0, 1] * 4}), tmp_path / "t", out=tmp_path / "out")


def test_files_that_only_a_log_could_sort_out_are_refused(tmp_path):
    write_deltalake(tmp_path / "delta", PEOPLE.to_arrow(), partition_by=["town"])
    for folder, marker in (("hudi", "hudi/.hoodie/hoodie.properties"), ("ice/data", "ice/metadata/v1.metadata.json")):
        (Location.of(tmp_path / folder) / "part-0.parquet").write_table(PEOPLE)
        Location.of(tmp_path / marker).write(b"{}")
    for folder in ("delta/town=x", "hudi", "ice/data"):
        with pytest.raises(InputError, match="holds deleted rows too"):
            records(tmp_path / folder)
    next((tmp_path / "delta" / "_delta_log").glob("*.json")).write_text("{")
    with pytest.raises(InputError, match="this Delta table cannot be read"):
        records(tmp_path / "delta")
