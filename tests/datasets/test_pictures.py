import io
import struct
import zlib

import numpy as np
import polars as pl
import pytest
from PIL import Image

from rayem import InputError
from rayem.datasets.generators.demo import generate_demo
from rayem.datasets.options import Columns, ReadOptions
from rayem.datasets.pictures import BROKEN, MISSING, TOO_LARGE, Pictures, folder_near, pictures_of
from rayem.datasets.record_sets import RecordFiles
from rayem.notices import Notices
from rayem.storage import Location

UPRIGHT = Image.fromarray(np.repeat([[[0] * 3] * 16 + [[255] * 3] * 32], 24, axis=0).astype(np.uint8))


def saved(picture, kind="PNG", **options):
    content = io.BytesIO()
    picture.save(content, kind, **options)
    return content.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(UPRIGHT.rotate(90, expand=True), "JPEG", exif=exif, quality=100)


def see_through():
    picture = Image.new("RGBA", UPRIGHT.size, (0, 0, 0, 0))
    picture.paste((0, 0, 0, 255), (0, 0, 16, 24))
    return picture


def claiming(width, height):
    """A PNG whose header states this size."""
    content = saved(UPRIGHT)
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


FORMS = {
    "jpeg": saved(UPRIGHT, "JPEG", quality=100),
    "webp": saved(UPRIGHT, "WEBP", lossless=True),
    "grey": saved(UPRIGHT.convert("L")),
    "16-bit": saved(Image.fromarray(np.asarray(UPRIGHT.convert("L")).astype(np.uint16) * 255 + 200)),
    "palette": saved(UPRIGHT.convert("P")),
    "cmyk": saved(UPRIGHT.convert("CMYK"), "JPEG", quality=100),
    "transparent": saved(see_through()),
    "exif": turned(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_decodes_to_the_same_picture(form):
    found = Pictures(pl.Series([FORMS[form]])).decoded(0)
    assert (found.mode, found.size) == ("RGB", UPRIGHT.size)
    assert np.abs(np.asarray(found, int) - np.asarray(UPRIGHT)).max() <= 3


def test_problems_are_told_apart_without_decoding():
    values = [FORMS["jpeg"], None, b"<html>", saved(UPRIGHT, "TIFF"), claiming(9000, 9000), claiming(90_000, 90_000)]
    pictures = Pictures(pl.Series(values))
    assert pictures.survey()["problem"].to_list() == [None, MISSING, BROKEN, BROKEN, TOO_LARGE, TOO_LARGE]
    assert [pictures.decoded(row) is None for row in range(6)] == [False] + [True] * 5
    assert Pictures(pl.Series([FORMS["jpeg"][:-60]])).decoded(0) is None


def test_names_ids_uris_and_bytes_find_the_same_picture(tmp_path):
    (tmp_path / "images" / "sub").mkdir(parents=True)
    for name in ("007.jpg", "sub/a b.jpg"):
        (tmp_path / "images" / name).write_bytes(FORMS["jpeg"])
    pl.DataFrame({"id": ["x"], "image": [{"bytes": FORMS["jpeg"], "path": "p"}]}).write_parquet(tmp_path / "r.parquet")
    file = Location.of(tmp_path / "r.parquet")
    tables = [
        pl.DataFrame({"record_id": ["007"]}),
        pl.DataFrame({"Image": ["sub\\a b.jpg"]}),
        RecordFiles([file]).read(Columns(), ReadOptions(), Notices(), "ignored").table,
    ]
    for folder in (folder_near(file), Location((tmp_path / "images").as_uri())):
        assert {pictures_of(table, folder, "").content(0) for table in tables} == {FORMS["jpeg"]}
    absent = pictures_of(pl.DataFrame({"image": ["no.jpg", "sub", None]}), folder_near(file), "")
    assert absent.survey()["problem"].to_list() == [MISSING] * 3


@pytest.mark.parametrize("name", ["../a.jpg", "a/../../b", "/a.jpg", "..\\a.jpg", "C:\\a.jpg", "file:///a.jpg"])
@pytest.mark.parametrize("column", ["image", "record_id"])
def test_a_name_cannot_leave_the_folder(tmp_path, name, column):
    with pytest.raises(InputError, match="1 of 2 rows have a picture outside the pictures folder"):
        pictures_of(pl.DataFrame({column: ["a..b.jpg", name]}), Location.of(tmp_path), "r.csv")


def test_the_demo_keeps_its_text_when_it_gains_pictures():
    first, second = (generate_demo(120, pictures=True) for _ in range(2))
    assert first.equals(second)
    assert first.drop("image").equals(generate_demo(120))
    assert first["image"].n_unique() == 120
