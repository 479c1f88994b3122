"""Values in their plain form: without diacritics, without a web address's scheme, and blank where they mean nothing."""

import re
import unicodedata

import polars as pl

NO_VALUE = (
    r"^[\[(<]?(?:"
    r"(?i:n/a|n\.a\.?|#n/a|unknown|unk\.|missing|none|no data|no value|undefined|unspecified|unavailable|tbd|x{3,}"
    r"|not[ _](?:applicable|available|known|given|provided|specified|stated|recorded|listed|set)"
    r"|unbekannt|keine angabe|k\.a\.|inconnue?|non renseignée?|desconocid[oa]|desconhecid[oa]|sconosciut[oa]|onbekend"
    r"|none (?:given|provided)|неизвестно|未知|不详|不明|#[a-z/0]+[!?])"
    # Na, Nan, Nat, Nil and Null are also people's names.
    r"|na|NA|nan|NaN|NAN|NaT|nil|NIL|null|NULL|\\N|[-–—?._*\s]*"
    r")[\])>]?$"
)
"""What people, databases and spreadsheets write where a value is missing."""
_DEFAULT = (
    r"^(?:(?:0000-00-00|0001-01-01|1753-01-01|1899-12-3[01]|1900-01-01|9999-12-31|9999-99-99"
    r"|00[/.]00[/.]0000|0?1[/.]0?1[/.](?:0001|1900)|(?:31[/.]12|12/31|99[/.]99)[/.]9999)(?:[ T][\d:.+Z]+)?"
    r"|19000101|99991231|\(?0(?:[-() ]*0){4,}|\(?9(?:[-() ]*9){4,})$"
)
"""The first and last dates of databases and spreadsheets, and five or more zeros or nines."""
_DEFAULT_NUMBERS = [19000101, 99991231, *(10**digits - 1 for digits in range(5, 16))]
_WEB_ADDRESS = r"(?i)^(?:(?:https?:)?//(?:www\d?\.)?|www\d?\.)(\S+?)/?$|^(\S+\.[a-z]{2,})/$"


def _base_letters() -> dict[str, str]:
    """Return the plain spelling of the Latin letters that Unicode does not split into a letter and its marks."""
    spellings = {"ß": "ss", "æ": "ae", "œ": "oe", "þ": "th", "ð": "d", "ŋ": "n", "ə": "e", "ǝ": "e", "ɣ": "g"}
    for letter in map(chr, range(0xC0, 0x2B0)):
        named = re.fullmatch(r"LATIN SMALL LETTER (?:DOTLESS |OPEN )?(\w)(?: WITH .*| BAR)?", unicodedata.name(letter))
        if named and not unicodedata.decomposition(letter):
            spellings[letter] = named[1].lower()
    capitals = {letter.upper(): base.upper() for letter, base in spellings.items() if len(letter.upper()) == 1}
    return spellings | capitals


_BASE_LETTERS = _base_letters()


def has_diacritics(text: pl.Series) -> pl.Series:
    """Whether each value has a Latin letter beyond a to z, or a combining mark."""
    return text.str.contains(r"[\p{Latin}--a-zA-Z]|[\u0300-\u036f]")


def _without_diacritics(text: pl.Series) -> pl.Series:
    """Other scripts keep their marks, which there make another letter or a vowel."""
    bare = text.str.normalize("NFD").str.replace_all(r"(\p{Latin})[\u0300-\u036f]+", "${1}")
    return bare.str.replace_many(_BASE_LETTERS).str.normalize("NFC").zip_with(has_diacritics(text), text)


def blanked(column: pl.Series, is_blank: pl.Series) -> pl.Series:
    """Return the column with null where `is_blank` is true."""
    return column.set(is_blank.fill_null(False), None) if is_blank.any() else column


def plain(column: pl.Series) -> pl.Series:
    """Return each value's plain form, which depends on that value alone."""
    if column.dtype.is_numeric():
        return blanked(column, column.cast(pl.Float64).is_in(list(map(float, _DEFAULT_NUMBERS))))
    text = column.cast(pl.String).str.strip_chars()
    text = blanked(text, text.str.contains(f"{NO_VALUE}|{_DEFAULT}"))
    # One quick pass finds the few values that the slower steps can change.
    rows = text.str.contains(r"/|[wW]{3}|[\u00aa-\u036f\u1e00-\u1eff]").arg_true()
    if not len(rows):
        return text
    return text.scatter(rows, _without_diacritics(text.gather(rows).str.replace(_WEB_ADDRESS, "${1}${2}")))


def plain_table(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(map(plain, table))
