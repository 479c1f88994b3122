"""A matcher's worst mistakes as the report shows them: two records side by side, with what differs marked."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from itertools import compress, groupby
from operator import itemgetter

import polars as pl
from rapidfuzz.distance import Prefix

from rayem.reporting.digest import Digest
from rayem.reporting.tables import ENTITIES, entity_mistake
from rayem.reporting.wording import Row, counted, score_label
from rayem.schema import SLICE, TABLE_CLUSTERS

_SHOWN, _CONTEXT = 300, 80
"""The most characters of a value that are shown, and how many of them come before a difference that lies far in."""
_OF_EACH_KIND = 2
"""The false matches, and the misses, that are shown for a group."""
_MANY_GROUPS = 30
"""Past this many groups, each shows one mistake of each kind."""
_ALL = "all pairs"
TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]+|\s+|.")
Piece = tuple[str, str]
"""Some text and its kind: `same`, `differs`, or `cut` for the mark that stands where text is left out."""


def compared(text: str, other: str) -> list[Piece]:
    """Cut a value to the part around its first difference from the other, and mark the words that the other lacks."""
    start, tokens = _shown_tokens(text, other)
    others = set(TOKEN.findall(other[: start + 10 * _SHOWN]))
    differs = [each[0] not in others and not each[0].isspace() for each in tokens]
    if text != other and not any(differs) and len(text) >= len(other):
        # The two differ only in the order of their words, in a repeat or in spaces.
        first = Prefix.similarity(text, other)
        differs = [each.start() <= first < each.end() for each in tokens]
    return _pieces(text, start, tokens, differs)


def set_apart(text: str, others: list[str]) -> list[Piece]:
    """Mark the words that none of the other values has, in any case. Blanks set nothing apart."""
    filled = list(filter(None, others))
    start, tokens = _shown_tokens(text, filled[0] if filled else text)
    known = {word.casefold() for other in filled for word in TOKEN.findall(other[: start + 10 * _SHOWN])}
    differs = [bool(filled) and each[0].casefold() not in known and not each[0].isspace() for each in tokens]
    return _pieces(text, start, tokens, differs)


def _shown_tokens(text: str, other: str) -> tuple[int, list[re.Match[str]]]:
    """Return where the shown part of a value starts, and its tokens. It holds the first difference from the other."""
    first = Prefix.similarity(text, other)
    lies_far_in = text != other and first > _SHOWN - _CONTEXT and max(len(text), len(other)) > _SHOWN
    start = first - _CONTEXT if lies_far_in else 0
    end = start + _SHOWN
    tokens = TOKEN.finditer(text[: end + _CONTEXT])
    return start, [each for each in tokens if each.end() > start and each.start() < end]


def _pieces(text: str, start: int, tokens: list[re.Match[str]], differs: list[bool]) -> list[Piece]:
    end = start + _SHOWN
    pieces = [("[…] ", "cut")] if start else []
    for marked, run in groupby(zip(differs, tokens, strict=True), itemgetter(0)):
        own = "".join(text[max(token.start(), start) : min(token.end(), end)] for _, token in run)
        pieces.append((own, "differs" if marked else "same"))
    if len(text) > end:
        pieces.append((" […]", "cut"))
    return pieces


def mistakes(digest: Digest) -> Iterator[Row]:
    """Yield each pair once, with the `groups` that it is among the worst of. The worst-served groups' come first."""
    rows = digest.of_best("mistakes")
    if not rows.height:
        return
    names = [_ALL, *digest.verdicts.filter(matcher=digest.best["matcher"])["name"]]
    order = pl.DataFrame({"name": names}).with_row_index("order")
    rows = rows.join(order, on="name", maintain_order="left").sort("order", maintain_order=True)
    ids = pl.concat_list(pl.concat_str(f"^{side}_(source|id)$", separator=":") for side in ("left", "right"))
    pair = pl.when(pl.col("left_id").is_null()).then(pl.col("row").cast(pl.String))
    rows = rows.with_columns(pair=pair.otherwise(ids.list.sort().list.join("\0")))
    rows = rows.with_columns(groups=pl.col("name").unique(maintain_order=True).implode().over("pair"))
    most = pl.when(pl.col("order") <= _MANY_GROUPS).then(_OF_EACH_KIND).otherwise(1)
    rows = rows.filter((pl.col("order") == 0) | (pl.int_range(pl.len()).over("name", "mistake") < most))
    yield from _cards(digest, rows.filter(pl.col("pair").is_first_distinct()))


def slice_mistakes(digest: Digest, row: Row) -> Iterator[Row]:
    """Yield the worst mistakes of a row of `slices`."""
    rows = digest.of_best("mistakes")
    mistake = "miss" if row["measure"] == "FNRP" else "false match"
    yield from _cards(digest, rows.filter(attribute=SLICE, group=row["slice"], mistake=mistake).head(_OF_EACH_KIND))


def _text(value: object) -> str:
    return "" if value is None else str(value)


def _cards(digest: Digest, rows: pl.DataFrame) -> Iterator[Row]:
    pictures = {(each.get("source"), each["record_id"]): each["jpeg"] for each in digest.table("pictures").to_dicts()}
    for row in rows.iter_rows(named=True):
        keys = [(row.get(f"{side}_source"), row[f"{side}_id"]) for side in ("left", "right")]
        left, right = (json.loads(row.get(f"{side}_record") or "{}") for side in ("left", "right"))
        texts = {name: (_text(left[name]), _text(right[name])) for name in left}
        yield {
            "title": _title(row),
            "groups": [name for name in row.get("groups", ()) if name != _ALL],
            "ids": [" ".join(filter(None, key)) for key in keys],
            "pictures": [base64.b64encode(pictures.get(key, b"")).decode() for key in keys],
            "values": {name: (compared(a, b), compared(b, a)) for name, (a, b) in texts.items() if a or b},
        }


def compared_across(records: list[Row], parts: Sequence[object]) -> dict[str, list[list[Piece]]]:
    """Return each column's values, with the words marked that set a record apart from those of the other parts."""
    rivals = [[other != own for other in parts] for own in parts]
    texts = {name: [_text(record[name]) for record in records] for name in (records[0] if records else ())}
    return {
        name: [set_apart(text, list(compress(own, rival))) for text, rival in zip(own, rivals, strict=True)]
        for name, own in texts.items()
        if any(own)
    }


def entities(digest: Digest) -> Iterator[Row]:
    """Yield the worst merged clusters and split entities."""
    rows = digest.of_best("entities")
    if not rows.height:
        return
    for row in rows.filter(pl.int_range(pl.len()).over("mistake") < ENTITIES).iter_rows(named=True):
        ids, parts = row["example_ids"], row["example_parts"]
        records = [json.loads(each) for each in row.get("example_records") or ()]
        links = zip(*(row.get(f"link_{name}") or () for name in ("left", "right", "scores")), strict=True)
        kind = "entity" if row["mistake"] == "merged" else "cluster"
        yield {
            "title": f"{row['entity_id']} is {entity_mistake(row)}",
            "ids": ids,
            "parts": (kind, parts),
            "values": compared_across(records, parts),
            "links": [f"{ids[left]} with {ids[right]}, score {score_label(score)}" for left, right, score in links],
            "is_merged": row["mistake"] == "merged",
        }


def _title(row: Row) -> str:
    if row["scenario"] == TABLE_CLUSTERS:
        why = "in different clusters" if row["mistake"] == "miss" else "in one cluster"
        if (row.get("harm") or 0) > 1:
            why += f", as are {counted(row['harm'] - 1, 'more pair')} between these two sets of records"
    else:
        why = "never a candidate" if row["score"] is None else f"score {score_label(row['score'])}"
    return f"{row['mistake'].capitalize()}, {why}" + (f", row {row['row']:,}" if row["row"] else "")
