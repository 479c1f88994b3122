"""Render `report.html`, a single file that works offline."""

from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from rayem.notices import reading_in_words
from rayem.reporting import changes, mistakes, tables
from rayem.reporting.answer import answer
from rayem.reporting.digest import GROUP_ORDER, Digest
from rayem.reporting.wording import harmless
from rayem.storage import Location, cache_folder

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rayem.reporting"),
    autoescape=True,
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else harmless(value),
)
_TEMPLATES.globals.update(
    answer=answer, tables=tables, mistakes=mistakes, group_order=GROUP_ORDER, reading_in_words=reading_in_words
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


def summary_html(answers: list[tuple[str, str]], figures: pl.DataFrame) -> str:
    """Render what a notebook shows: the answer and a table, with no script."""
    return _TEMPLATES.get_template("summary.html").render(answers=answers, figures=figures)


def changes_html(counts: pl.DataFrame, clusters: pl.DataFrame, manifest: dict[str, Any]) -> str:
    page = _TEMPLATES.get_template("changes.html")
    return page.render(changes=changes, counts=counts, clusters=clusters, manifest=manifest)


def report_html(digest: Digest, manifest: dict[str, Any]) -> str:
    from rayem.reporting import charts

    return _TEMPLATES.get_template("report.html").render(
        digest=digest,
        manifest=manifest,
        name=Location(manifest["data"]["name"]),
        charts=charts,
        vega=Markup(_vega()),
    )
