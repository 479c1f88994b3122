"""Render `report.html`, a single file that works offline."""

from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

import jinja2
from markupsafe import Markup

from rayem.notices import reading_in_words
from rayem.reporting import tables
from rayem.reporting.answer import answer
from rayem.reporting.digest import GROUP_ORDER, Digest
from rayem.reporting.mistakes import mistakes
from rayem.reporting.wording import harmless
from rayem.storage import Location, cache_folder

_ENTITIES = 3
"""The worst merged clusters that are shown, and the worst split entities."""
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rayem.reporting"),
    autoescape=True,
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: value if isinstance(value, Markup) else harmless(value),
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
    from rayem.reporting.charts import OF_ALL_MATCHERS, figures

    finished = bool(digest.top.height)
    return _TEMPLATES.get_template("report.html").render(
        digest=digest,
        manifest=manifest,
        name=Location(manifest["data"]["name"]),
        readings=list(map(reading_in_words, manifest.get("read", []))),
        answer=answer(digest),
        matchers=tables.matcher_table(digest) if finished else None,
        groups=digest.verdicts["name"].unique(maintain_order=True).to_list() if finished else [],
        group_order=GROUP_ORDER,
        details=[_details(digest.of_matcher(each)) for each in digest.matchers],
        figures=figures(digest, OF_ALL_MATCHERS),
        leaks=tables.leak_table(digest),
        costs=tables.cost_table(digest),
        unfinished=[trial for trial in manifest["trials"] if trial["status"] != "finished"],
        vega=Markup(_vega()),
    )


def _details(digest: Digest) -> dict[str, Any]:
    """Gather what the page shows while this digest's matcher is the chosen one."""
    from rayem.reporting.charts import OF_ONE_MATCHER, figures

    groups = tables.group_table(digest, digest.worst_served.filter(trial=digest.best["trial"]))
    return {
        "matcher": digest.chosen,
        "answer": answer(digest),
        "figures": figures(digest, OF_ONE_MATCHER),
        "groups": groups.drop("matcher", strict=False),
        "losses": tables.loss_table(digest),
        "entities": tables.entity_table(digest, _ENTITIES, with_records=True),
        "cascade": tables.cascade_table(digest),
        "explanations": tables.explanation_table(digest),
        "mistakes": list(mistakes(digest)),
    }
