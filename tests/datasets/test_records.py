"""One contract over every reader: a file as people save it gives what a clean one gives, or a message."""

import gzip
import json

import polars as pl
import pytest
import xlsxwriter

from rayem import InputError
from rayem.datasets.formats import tables
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.record_sets import RecordFiles
from rayem.notices import Notices
from rayem.storage import Location

CLEAN = pl.DataFrame(
    {
        "record_id": ["007", "9007199254740993123", "7"],
        "entity_id": ["NA", "NA", "e2"],
        "title": ['Kettle, 1.7 l; "steel"', "水壶", None],
        "price": [1234.5, 20.0, None],
    }
)
CSV = CLEAN.write_csv()
SEMICOLONS = CLEAN.write_csv(separator=";", decimal_comma=True)
JSON_LINES = "".join(json.dumps(row) + "\n" for row in CLEAN.to_dicts())
SAVED = {
    "clean.csv": CSV,
    "tabs.tsv": CLEAN.write_csv(separator="\t"),
    "semicolons.csv": SEMICOLONS,
    "thousands.csv": SEMICOLONS.replace("1234,5", "1.234,50"),
    "hint.csv": "sep=;\n" + SEMICOLONS,
    "bom.csv": "\ufeff" + CSV,
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "empty-rows.csv": "\n" + CSV.replace("\n", "\n\n,,,\n  \n"),
    "title.csv": "Catalogue, exported in May\n\n" + CSV,
    "padded-title.csv": "Catalogue;;;\n;;;\n" + SEMICOLONS,
    "index.csv": CLEAN.to_pandas().to_csv(),
    "unnamed.csv": CLEAN.with_row_index("Unnamed: 0").write_csv(),
    "upper.CSV": CSV.replace("record_id,entity_id", "Record_ID, ENTITY_ID "),
    "lines.jsonl": JSON_LINES,
    "bom.jsonl": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "lines.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "packed.csv.gz": gzip.compress(CSV.encode()),
}


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return RecordFiles([Location.of(path)]).read(Columns(), ReadOptions(**options), Notices()).table


@pytest.mark.parametrize("name", SAVED)
def test_saved_files_read_like_the_clean_one(tmp_path, name):
    assert read(tmp_path / name, SAVED[name]).to_dicts() == CLEAN.to_dicts()


def test_parquet_by_uri(tmp_path):
    CLEAN.write_parquet(tmp_path / "r.parquet")
    assert read((tmp_path / "r.parquet").as_uri()).equals(CLEAN)


def test_excel_with_a_title_and_a_sheet_of_notes(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "r.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "exported in May")
        sheet = book.add_worksheet("data")
        sheet.write(0, 0, "Catalogue")
        for number, row in enumerate([CLEAN.columns, *CLEAN.rows()]):
            sheet.write_row(2 + number, 0, row)
    assert read(tmp_path / "r.xlsx").to_dicts() == CLEAN.to_dicts()


def test_numeric_ids_become_the_text_that_a_csv_would_hold(tmp_path):
    pl.DataFrame({"record_id": [9007199254740993123, 2], "entity_id": [1.0, 2.0]}).write_parquet(tmp_path / "r.parquet")
    assert read(tmp_path / "r.parquet").rows() == [("9007199254740993123", "1"), ("2", "2")]


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16"])
def test_another_encoding_names_the_setting_that_reads_it(tmp_path, encoding):
    with pytest.raises(InputError, match=r"read: \{encoding"):
        read(tmp_path / "r.csv", CSV.encode(encoding))
    assert read(tmp_path / "r.csv", encoding=encoding).equals(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("record_id,entity_id\na,1\nb,1\na,2\n", "1 of 3 rows have a repeated record id; in row 3, 'record_id' is 'a'"),
        ("record_id,entity_id\na,1\nb,\nc,\n", "2 of 3 rows have no entity id; in row 2"),
        ("record_id,entity_id\n1.23457E+18,1\n", "rounded as a number"),
        ("record_id,entity\na,1\n", "Name it with --entity. Did you mean 'entity'"),
        ("record_id,entity_id,t\na,1,x\nb,1,x,y\nc,1,z\n", "1 rows do not have the header's 3 cells"),
        ('record_id,entity_id,t\na,1,"x\nb,1,y\n', "never closed"),
        ("record_id,entity_id,t,t\na,1,x,y\n", "names 't' twice"),
        ("record_id,entity_id\n", "no rows"),
        ("", "empty"),
        ("record_id,entity_id,t\na,1," + "x" * (tables.MAX_FIELD_BYTES + 1), "limit of 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files_get_a_message(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "r.csv", content)


@pytest.mark.parametrize("name", ["r.parquet", "r.xlsx", "r.jsonl", "r.csv.gz", "r.pdf"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read(tmp_path / name, "not a table")


def test_the_size_limit_counts_decompressed_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_FILE_BYTES", 5000)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path / "r.csv.gz", gzip.compress((CSV + "\n" * 10_000).encode()))
