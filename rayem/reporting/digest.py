"""What every account of a run starts from: the headline test, the best matcher, and the worst-served groups."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl
import polars.selectors as cs

from rayem.evaluation.fairness.error_ratios import ERROR_OF
from rayem.evaluation.fairness.like_with_like import balanced
from rayem.evaluation.fairness.verdicts import is_summarised
from rayem.evaluation.headline import advised_measures, changes, ranked
from rayem.evaluation.options import AuditOptions
from rayem.reporting.wording import ESCAPES, Row, group_name, points, with_range
from rayem.schema import ENSEMBLE, GIVEN_CLUSTERS, KEYS, TABLE_SCENARIOS, ratio_name

_SCENARIO_MEANINGS = {
    "vanilla": "the usual test pairs",
    "record-linking": "new records linked to known ones",
    "cluster-focused": "new records of known entities",
    "half-seen": "entities of which training saw half",
    "open": "entities that training never saw",
    "table-links": "the whole table's links",
    "table-clusters": "the whole table's clusters",
}
_NAMES = cs.matches("(matcher|trial|attribute|group|slice|reference|_id|_source)$") & cs.string()
GROUP_ORDER = (
    "Groups that are shown to be treated unfairly come first. Next are those that are shown to do worse at all, and "
    "then the others whose estimate is above the limit. Within each part, the strongest evidence leads."
)
_OF_ERRORS = ("error_ratio", "error_ratio_low", "error_ratio_high", "outside_rate", "error_verdict", "pairs_needed")
_PLAINEST_FIRST = ("FPRP", "TPRP", "PPVP", "NPVP", "AP", "SP", "FNRP", "FDRP", "TNRP", "FORP", "EO")


@dataclass(frozen=True)
class Digest:
    stored: Callable[[str], pl.DataFrame]
    """It gives the run's tables by name."""
    options: AuditOptions
    chosen: str | None = None
    """The matcher that `best` describes, if it is not to be the best one."""
    read: list[Row] = field(default_factory=list)
    """How each input was read."""
    folder: str = "RUN"
    """Where the run is, for the commands that the answer advises."""
    _tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    _at_headline: dict[str, pl.DataFrame] = field(default_factory=dict)

    def of_matcher(self, matcher: str) -> "Digest":
        return replace(self, chosen=matcher)

    def table(self, name: str) -> pl.DataFrame:
        """One of the run's tables, with no terminal escape in any name, and with like compared with like."""
        if name not in self._tables:
            table = self.stored(name).with_columns(_NAMES.str.replace_many(ESCAPES))
            self._tables[name] = balanced(table) if name == "fairness" else table
        return self._tables[name]

    def at_headline(self, name: str) -> pl.DataFrame:
        """A table's rows for the selected trials on the headline test. A row about a group also has its `name`."""
        if name not in self._at_headline:
            table = self.table(name)
            if keys := [key for key in KEYS if key in table.columns]:
                table = table.join(self.top, on=keys, how="semi", nulls_equal=True, maintain_order="left")
            self._at_headline[name] = table.with_columns(name=group_name()) if "group" in table.columns else table
        return self._at_headline[name]

    def of_best(self, name: str) -> pl.DataFrame:
        """Those rows for the best matcher alone."""
        table = self.at_headline(name)
        return table.filter(trial=self.best["trial"]) if table.height else table

    @cached_property
    def top(self) -> pl.DataFrame:
        """A row for each matcher on the headline test, the best first."""
        return ranked(self.table("results"))

    @cached_property
    def best(self) -> Row:
        return self.top.row(0 if self.chosen is None else self.matchers.index(self.chosen), named=True)

    @property
    def matchers(self) -> list[str]:
        return self.top["matcher"].to_list()

    @cached_property
    def selected(self) -> pl.DataFrame:
        """Every test of the selected trials, under the headline's policy."""
        return self.table("results").filter("selected", policy=self.best["policy"])

    def results_like_best(self, *keys: str) -> pl.DataFrame:
        """The rows of `results` that have the best result's values in these columns."""
        return self.table("results").filter(**{key: self.best[key] for key in keys})

    def result_on(self, scenario: str) -> Row | None:
        """The best matcher's result in a scenario, at its largest ratio."""
        return first_row(self.selected.filter(trial=self.best["trial"], scenario=scenario).reverse())

    def meaning(self, scenario: str) -> str:
        return "the audited pairs" if self.is_audit and scenario == "vanilla" else _SCENARIO_MEANINGS[scenario]

    def test_of(self, result: Row) -> str:
        """A result's test in words, such as `entities that training never saw, at 1:100`."""
        at = "" if result["scenario"] in TABLE_SCENARIOS else f", at {ratio_name(result['test_ratio'])}"
        return self.meaning(result["scenario"]) + at

    @property
    def where(self) -> str:
        return self.test_of(self.best)

    @property
    def of_whole_table(self) -> bool:
        return self.best["scenario"] in TABLE_SCENARIOS

    @property
    def has_threshold(self) -> bool:
        """Clusters that came ready-made have none."""
        return self.best["clustering"] != GIVEN_CLUSTERS

    @property
    def is_audit(self) -> bool:
        """Whether the scores came from outside. Only a trial has a seed."""
        return self.best["seed"] is None if self.best["matcher"] != ENSEMBLE else not self.top["seed"].count()

    @cached_property
    def advice(self) -> tuple[tuple[str, ...], str]:
        """The measures to read first, and why."""
        return advised_measures(self.best, self.options)

    @cached_property
    def fairness(self) -> pl.DataFrame:
        """The rows that summaries read. A rate also has its complement's error ratio, and is unfair by that too."""
        rows = self.at_headline("fairness").filter(is_summarised(self.options))
        same_errors = ("trial", "lens", "name", pl.col("measure").replace(ERROR_OF))
        rows = rows.with_columns(pl.col(_OF_ERRORS).max().over(same_errors), disparity_verdict="verdict")
        has_more = (pl.col("error_verdict") == "unfair") & (pl.col("lens") == self.options.first_lens)
        rows = rows.with_columns(more_errors=has_more.fill_null(False))
        return rows.with_columns(verdict=pl.when("more_errors").then(pl.lit("unfair")).otherwise("verdict"))

    @cached_property
    def worst_served(self) -> pl.DataFrame:
        """Every matcher's groups on the advised measures, in `GROUP_ORDER`.

        A group that is unfair only on other measures also has a row for one of those.
        """
        is_advised, is_unfair = pl.col("measure").is_in(self.advice[0]), pl.col("verdict") == "unfair"
        others = self.fairness.filter(is_unfair, ~(is_advised & is_unfair).any().over("trial", "name"))
        others = others.sort(pl.col("measure").cast(pl.Enum(_PLAINEST_FIRST)), maintain_order=True)
        rows = self.fairness.filter(is_advised).vstack(
            others.unique(["trial", "name"], keep="first", maintain_order=True)
        )
        supported = pl.col("support") >= self.options.min_support
        is_worse = supported & ((pl.col("error_ratio_low") > 1) | (pl.col("disparity_low") > 0)).fill_null(False)
        above = pl.col("exceeds").fill_null(False)
        evidence = [pl.when(is_worse).then("error_ratio_low"), pl.when(supported).then("disparity_low")]
        order = [is_unfair, is_worse, above, *evidence, supported & (pl.col("disparity") > 0), "disparity", "support"]
        return rows.sort(order, descending=True, nulls_last=True, maintain_order=True)

    @cached_property
    def with_more_errors(self) -> pl.DataFrame:
        """The best matcher's groups that are shown to have more errors, each by its surest measure."""
        rows = self.fairness.filter(
            "more_errors", pl.col("measure").is_in(set(ERROR_OF.values())), trial=self.best["trial"]
        )
        rows = rows.sort("error_ratio_low", descending=True, maintain_order=True)
        return rows.unique("name", keep="first", maintain_order=True)

    @cached_property
    def too_small(self) -> pl.DataFrame:
        """The best matcher's groups that have too few matches to judge their misses, the smallest first."""
        rows = self._short_of_matches.filter(trial=self.best["trial"])
        return rows.filter(~pl.col("name").is_in(self.groups_that_are("unfair"))).sort("support", maintain_order=True)

    @property
    def _short_of_matches(self) -> pl.DataFrame:
        return self.fairness.filter(measure="FNRP", lens=self.options.first_lens).drop_nulls("pairs_needed")

    @cached_property
    def slices(self) -> pl.DataFrame:
        """The best matcher's confirmed slices, those that explain most errors first."""
        rows = self.of_best("slices")
        return rows.filter("confirmed") if rows.height else rows

    @property
    def served_by_best(self) -> pl.DataFrame:
        return self.worst_served.filter(trial=self.best["trial"])

    @cached_property
    def verdicts(self) -> pl.DataFrame:
        """One `verdict` for each matcher's groups, in `GROUP_ORDER`.

        A fair group is fair on each advised measure, and is not too small to judge.
        """
        group = ("matcher", "name")
        judged = self.worst_served.select(*group, "verdict")
        doubts = self._short_of_matches.select(*group, verdict=pl.lit("uncertain"))
        return judged.vstack(doubts).group_by(group, maintain_order=True).agg(_joint_verdict())

    @property
    def unlisted_groups(self) -> list[str]:
        """The groups of a further lens that only other matchers are unfair to. They have no examples for this one."""
        return sorted(set(self.verdicts["name"]) - set(self.served_by_best["name"]))

    @property
    def flawless_groups(self) -> list[str]:
        """The groups in which the best matcher makes no mistake that the labels can see."""
        return self.served_by_best.filter(fp=0, fn=0)["name"].unique(maintain_order=True).to_list()

    @cached_property
    def matcher_verdicts(self) -> dict[str, str]:
        return dict(self.verdicts.group_by("matcher").agg(_joint_verdict()).rows())

    def groups_that_are(self, verdict: str) -> list[str]:
        return self.verdicts.filter(matcher=self.best["matcher"], verdict=verdict)["name"].to_list()

    @property
    def disparity_unit(self) -> str:
        """A disparity by difference is in points. One by ratio is a share of the larger rate."""
        return " points" if self.options.disparity == "difference" else "%"

    @property
    def limit(self) -> str:
        return points(self.options.limit).removesuffix(".0") + self.disparity_unit

    def disparity(self, row: Row) -> str:
        return with_range(row, "disparity", self.disparity_unit)

    def comparison(self, first: str, second: str) -> Row | None:
        """Of the two matchers' F1 on the headline test, the first minus the second, as `difference`."""
        rows = self.at_headline("comparisons")
        return first_row(changes(rows, first, second).filter(measure="f1")) if rows.height else None


def _joint_verdict() -> pl.Expr:
    unfair = (pl.col("verdict") == "unfair").any()
    fair = (pl.col("verdict") == "fair").all()
    return (
        pl.when(unfair)
        .then(pl.lit("unfair"))
        .when(fair)
        .then(pl.lit("fair"))
        .otherwise(pl.lit("uncertain"))
        .alias("verdict")
    )


def first_row(rows: pl.DataFrame) -> Row | None:
    return rows.row(0, named=True) if rows.height else None
