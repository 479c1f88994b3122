"""Features that look for one record's model numbers, quantities and words anywhere in the other record's text.

Sellers place spaces and hyphens as they like, and name a product in one field or another, so sets of tokens miss that
`SH 11` is `SH11`. Two variants of a product also share nearly every token, and differ in a letter of the model number.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from rayem.matchers.features.column_kinds import Column
from rayem.text import codes, folded

_START, _MOST_TOKENS = 200, 24
"""Tokens come from this many characters at the start of a value, and at most this many of each kind are sought."""
_MOST_RIVALS = 6
_VARIED = 0.8
"""A naming column has at least this share of the distinct values of the column that has the most."""
_QUANTITY = r'\d+(?:[.,]\d+)?[ -]?(?:[a-z]{1,5}\b|["”″%])'


def naming_column(records: pl.DataFrame, columns: list[Column]) -> Column | None:
    """Return the column that names the records, such as a title.

    Of the columns of free text that most records fill with a value of their own, it is the one with the shortest.
    """
    free = [each for each in columns if each.kind in ("short", "long") and not each.amounts]
    values = {each.name: records[each.name].cast(pl.String).drop_nulls().unique() for each in free}
    most = max(map(len, values.values()), default=0)
    varied = [each for each in free if len(values[each.name]) >= _VARIED * most]
    return min(varied, key=lambda each: values[each.name].str.len_chars().to_numpy().mean(), default=None)


def has_model_numbers(names: pl.Series) -> bool:
    """Tell whether a quarter of these names have a word of letters and digits, as those of products do."""
    return bool(folded(names).str.contains(r"[a-z]-?\d|\d[a-z]").sum() >= len(names) / 4)


def _prepared(records: pl.DataFrame, main: str, texts: list[str]) -> pl.DataFrame:
    name = folded(pl.col(main)).str.head(_START)
    tokens = {
        "codes": codes(name),
        "numbers": name.str.extract_all(r"\d+"),
        "words": name.str.extract_all(r"[\p{L}--\p{Han}]{2,}|\p{Han}{2}"),
        "quantities": name.str.extract_all(_QUANTITY).list.eval(
            pl.element().str.replace_all("[ -]", "").str.replace(",", ".", literal=True)
        ),
    }
    return records.select(
        text=pl.concat_str(folded(pl.col(each)) for each in texts).str.replace_all(r"[\W_]+", ""),
        **{kind: each.list.unique(maintain_order=True).list.head(_MOST_TOKENS) for kind, each in tokens.items()},
    ).with_columns(units=pl.col("quantities").list.eval(pl.element().str.strip_chars_start("0123456789.")))


def _sought(tokens: pl.Series, texts: pl.Series) -> tuple[np.ndarray, pl.DataFrame]:
    """Look for each pair's tokens in its text. Return four rows of figures, and each `token` that was not found.

    The figures are the number of missing tokens, the length of the longest missing and of the longest found one, and
    the share of the tokens' characters that were found.
    """
    flat = tokens.alias("token").to_frame().with_row_index("pair").explode("token", empty_as_null=False)
    pair = flat["pair"].to_numpy()
    length = flat["token"].str.len_chars().to_numpy().astype(np.float32)
    found = flat.select(pl.lit(texts.gather(pair)).str.contains(pl.col("token"), literal=True)).to_series().to_numpy()
    figures = np.zeros((4, len(tokens)), np.float32)
    figures[0] = np.bincount(pair, ~found, len(tokens))
    np.maximum.at(figures[1], pair, length * ~found)
    np.maximum.at(figures[2], pair, length * found)
    total = np.bincount(pair, length, len(tokens))
    figures[3] = np.bincount(pair, length * found, len(tokens)) / np.where(total > 0, total, np.nan)
    return figures, flat.filter(~found)


def _nearest_miss(missing: list[pl.DataFrame], count: int) -> np.ndarray:
    """Return the greatest likeness of two codes that each only one record has. Near 1, they name two variants."""
    left, right = (side.group_by("pair").head(_MOST_RIVALS) for side in missing)
    pair, *rivals = left.join(right, on="pair")
    likeness = np.full(count, np.nan, np.float32)
    lists = (side.to_list() for side in rivals)
    np.fmax.at(likeness, pair.to_numpy(), process.cpdist(*lists, scorer=Levenshtein.normalized_similarity))
    return likeness


def model_number_features(
    table: pl.DataFrame, left: np.ndarray, right: np.ndarray, main: str, texts: list[str]
) -> Iterator[np.ndarray]:
    """Yield features that are the same with the two records swapped. `main` is sought in all of `texts`."""
    distinct, places = np.unique([left, right], return_inverse=True)
    prepared = _prepared(table[texts][distinct], main, texts)
    one, other = (prepared[side] for side in places)
    for kind in ("codes", "numbers", "words"):
        forth, not_in_other = _sought(one[kind], other["text"])
        back, not_in_one = _sought(other[kind], one["text"])
        yield from np.fmin(forth, back)
        yield from np.fmax(forth, back)
        if kind == "codes":
            yield _nearest_miss([not_in_other, not_in_one], len(left))
    agreeing, units = (
        one[kind].list.set_intersection(other[kind]).list.len().to_numpy().astype(np.float32)
        for kind in ("quantities", "units")
    )
    yield agreeing
    yield units - agreeing
