import polars as pl
import pytest

from rayem import InputError
from rayem.datasets.formats.published import find_layout, read_layout
from rayem.datasets.options import Columns, ReadOptions
from rayem.notices import Notices
from rayem.storage import Location

ROWS = [
    ("1", "red kettle", "2", "red kettle xl", 1),
    ("1", "red kettle", "3", "blue tent", 0),
    ("3", "blue tent", "4", "tent", 1),
]


def read(folder):
    return read_layout(find_layout(Location.of(folder), "medium"), Columns(), ReadOptions(), Notices())


def write_sets(folder, text, suffix="csv"):
    for name in ("train", "valid", "test"):
        (folder / f"{name}.{suffix}").write_text(text)


def titled(data):
    title = dict(data.records.select("record_id", "title").rows())
    return [(title[left], title[right], label) for left, right, label, _ in data.sets["vanilla"].rows()]


EXPECTED = [(left, right, label) for _, left, _, right, label in ROWS]


@pytest.mark.parametrize(
    "header",
    [
        "left_id,left_title,right_id,right_title,label",
        "ltable_id,ltable_title,rtable_id,rtable_title,label",
        "id_left,title_left,id_right,title_right,label",
        "unique_id_l,title_l,unique_id_r,title_r,label",
        "LEFT_ID,Left_title,Right_Id,RIGHT_TITLE,Label",
    ],
)
@pytest.mark.parametrize("labels", [("0", "1"), ("0.0", "1.0"), ("FALSE", "TRUE"), ("no", "Yes")])
def test_every_naming_of_sides_and_labels(tmp_path, header, labels):
    write_sets(tmp_path, header + "\n" + "".join(f"{a},{b},{c},{d},{labels[label]}\n" for a, b, c, d, label in ROWS))
    data = read(tmp_path)
    assert titled(data) == EXPECTED
    assert data.records["entity_id"].to_list().count("1") == 2
    assert data.records["entity_id"].n_unique() == 2
    assert "derived from the matches" in data.notices[0]


def test_ditto_text(tmp_path):
    write_sets(
        tmp_path,
        "".join(
            f"COL title VAL {b} COL price VAL \tCOL title VAL {d} COL price VAL 2.5 \t{y}\r\n" for _, b, _, d, y in ROWS
        ),
        "txt",
    )
    data = read(tmp_path)
    assert titled(data) == EXPECTED
    assert set(data.records["price"]) == {None, 2.5}


def test_magellan_tables_number_their_records_apart(tmp_path):
    (tmp_path / "tableA.csv").write_text("id,title\n0,red kettle\n1,blue tent\n")
    (tmp_path / "tableB.csv").write_text("id,title\n0,red kettle xl\n1,blue tent\n2,tent\n")
    write_sets(tmp_path, "ltable_id,rtable_id,label\n0,0,1\n0,1,0\n1,2,1\n")
    assert titled(read(tmp_path)) == EXPECTED
    (tmp_path / "test.csv").write_text("ltable_id,rtable_id,label\n0,0,1\n2,1,0\n")
    with pytest.raises(InputError, match=r"1 of 2 rows have an id that tableA\.csv lacks; in row 2"):
        read(tmp_path)


def test_one_number_on_both_sides_may_be_two_records(tmp_path):
    write_sets(tmp_path, "left_id,left_title,right_id,right_title,label\n1,a,2,b,1\n2,c,1,d,0\n2,c,2,b,0\n")
    assert titled(read(tmp_path)) == [("a", "b", 1), ("c", "d", 0), ("c", "b", 0)]


@pytest.mark.parametrize(("label", "message"), [("0", "has no matches"), ("maybe", "unknown label; in row 1")])
def test_bad_labels(tmp_path, label, message):
    write_sets(tmp_path, f"left_title,right_title,label\na,b,{label}\na,c,0\n")
    with pytest.raises(InputError, match=message):
        read(tmp_path)


def test_ember_keeps_every_row(real_data):
    data = read(real_data / "ember" / "all")
    original = pl.read_parquet(real_data / "ember" / "all" / "test_iom.parquet")
    kept = data.sets["open"].filter(min_ratio=99).select("left_id", "right_id", "label")
    assert kept.rows() == original.select(pl.col("id_left", "id_right").cast(pl.String), "label").rows()
    assert list(data.sets) == ["train", "valid", "vanilla", "record-linking", "cluster-focused", "open"]


def test_wdc_products_has_three_tests_and_no_pair_level_attributes(real_data):
    data = read(real_data / "wdc-products")
    assert {name: pairs.height for name, pairs in data.sets.items()} == {
        "train": 6000,
        "valid": 3500,
        "vanilla": 4500,
        "half-seen": 4500,
        "open": 4500,
    }
    assert data.records.columns == ["record_id", "entity_id", "brand", "title", "description", "price", "priceCurrency"]
