import polars as pl
import pytest

from rayem.comparing.information import says_nothing
from rayem.comparing.plain import plain


@pytest.mark.parametrize(
    ("written", "bare"),
    [
        ("Nguyễn Đức", "Nguyen Duc"),
        ("Łódź, Søren, Þór", "Lodz, Soren, THor"),
        ("Straße, Cæsar, œuvre", "Strasse, Caesar, oeuvre"),
        ("İstanbul Işık, Əliyev", "Istanbul Isik, Eliyev"),
        ("Ħamrun, ɗaki, Ɔsɛi", "Hamrun, daki, Osei"),
        ("Jose\u0301", "Jose"),
        ("é Йод हिंदी がぎ 한국", "e Йод हिंदी がぎ 한국"),
        ("https://www.acme.example/", "acme.example"),
        ("HTTP://acme.example/shop", "acme.example/shop"),
        ("acme.example/", "acme.example"),
        ("www.acme.example", "acme.example"),
    ],
)
def test_plain_forms(written, bare):
    assert plain(pl.Series([written, None])).to_list() == [bare, None]


def test_words_for_nothing_and_defaults_are_blank():
    words = ["unknown", "N/A", "[Unknown]", " ", "--", "?", "NULL", "Not provided", "xxxx", "#REF!"]
    defaults = ["1900-01-01", "1900-01-01 00:00:00", "01/01/1900", "31.12.9999", "99999", "(000) 000-0000"]
    assert plain(pl.Series(words + defaults)).count() == 0
    assert plain(pl.Series([99999, 19000101, 9999, 0])).to_list() == [None, None, 9999, 0]


def test_true_values_that_resemble_them_are_kept():
    values = ["Nan", "Na", "Null", "Unknown Pleasures", "999.99", "0", "1900-01-02", "90999", "XX", "No"]
    assert plain(pl.Series(values)).to_list() == values


def test_a_record_with_only_a_category_says_nothing():
    names = [f"name {number}" for number in range(500)] + ["a large firm"] * 300 + [None] * 200
    table = pl.DataFrame({"name": names, "country": ["es", "fr"] * 500})
    assert says_nothing(table).tolist() == [name is None for name in names]
    assert not says_nothing(table.select("country")).any()
