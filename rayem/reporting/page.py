"""Render `report.html`, a single file that works offline."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from rayem.notices import reading_in_words
from rayem.reporting import tables
from rayem.reporting.answer import answer
from rayem.reporting.digest import Digest, Row, group_name
from rayem.storage import Location, cache_folder

_MISTAKES, _SHOWN_CHARACTERS, _ROWS = 24, 300, 25
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rayem.reporting"), autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
)


@cache
def _vega() -> str:
    """Return Vega, Vega-Lite and Vega-Embed as one script. Bundling takes a second, so the result is cached on disk."""
    cached = Location.of(cache_folder() / f"vega-{metadata.version('vl-convert-python')}.js")
    with suppress(OSError):
        return cached.read().decode()
    import vl_convert

    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):
        cached.write(script.encode())
    return script


def summary_html(digest: Digest) -> str:
    """Render what a notebook shows: the answer and the table of F1, with no script."""
    return _TEMPLATES.get_template("summary.html").render(answer=answer(digest), f1=tables.f1_table(digest))


def report_html(digest: Digest, manifest: dict[str, Any]) -> str:
    from rayem.reporting.charts import figures

    drawn, named_tables = figures(digest), {}
    if digest.top.height:
        named_tables = {
            "matchers": tables.matcher_table(digest),
            "costs": tables.cost_table(digest),
            "f1": tables.f1_table(digest),
            "losses": tables.loss_table(digest).head(_ROWS),
            "entities": tables.entity_table(digest, _ROWS),
            "cascade": tables.cascade_table(digest).head(_ROWS),
            "explanations": tables.explanation_table(digest).head(_ROWS),
            "leaks": tables.leak_table(digest),
        }
    return _TEMPLATES.get_template("report.html").render(
        digest=digest,
        manifest=manifest,
        name=Location(manifest["data"]["name"]),
        readings=list(map(reading_in_words, manifest.get("read", []))),
        answer=answer(digest),
        figures=drawn,
        specs={name: figure.chart.to_dict(validate=False) for name, figure in drawn.items()},
        tables={name: table for name, table in named_tables.items() if table.height},
        mistakes=list(_mistakes(digest)) if digest.options.show_records and digest.top.height else [],
        unfinished=[trial for trial in manifest["trials"] if trial["status"] != "finished"],
        vega=Markup(_vega()),
    )


def _mistakes(digest: Digest) -> Iterator[Row]:
    """Yield the best matcher's worst mistakes: first those over all pairs, then those in its worst-served groups."""
    if not (rows := digest.at_headline("mistakes")).height:
        return
    rows = rows.filter(pl.col("attribute").is_null() | (pl.col("lens") == digest.lens), trial=digest.best["trial"])
    rows = rows.with_columns(name=group_name()).sort(pl.col("attribute").is_not_null(), maintain_order=True)
    ids = pl.concat_list(pl.concat_str(f"^{side}_(source|id)$", separator=":") for side in ("left", "right"))
    pair = (
        pl.when(pl.col("left_id").is_null())
        .then(pl.col("row").cast(pl.String))
        .otherwise(ids.list.sort().list.join("\0"))
    )
    rows = rows.filter(pair.is_first_distinct())
    rows = rows.filter(pl.col("attribute").is_null() | (pl.int_range(pl.len()).over("name", "mistake") < 2))
    pictures = {(each.get("source"), each["record_id"]): each["jpeg"] for each in digest.table("pictures").to_dicts()}

    def side(row: Row, which: str) -> Row:
        key = row.get(f"{which}_source"), row[f"{which}_id"]
        values = json.loads(row.get(f"{which}_record") or "{}")
        text = {name: str(value)[:_SHOWN_CHARACTERS] for name, value in values.items() if value is not None}
        picture = base64.b64encode(pictures.get(key, b"")).decode()
        return {"id": " ".join(filter(None, key)) or None, "text": text, "picture": picture}

    for row in rows.head(_MISTAKES).iter_rows(named=True):
        yield row | {"sides": [side(row, "left"), side(row, "right")]}
