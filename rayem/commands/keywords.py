"""The keywords of the public functions. Type checkers, `help()` and the command line all read them from here.

A keyword has the name of its setting in docs/configuration.md. One with a `Flag` is also a flag of the command.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter, signature
from os import PathLike
from typing import Annotated, Any, Protocol, TypedDict, TypeVar, get_args, get_type_hints

Function = TypeVar("Function", bound=Callable[..., Any])


class _ArrowTable(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class _LazyTable(Protocol):
    def collect(self) -> Any: ...


Path = str | PathLike[str]
Table = Path | _ArrowTable | _LazyTable
Tables = Table | Sequence[Table] | Mapping[str, Table]
Section = Mapping[str, Any]
Names = str | Sequence[str]
Numbers = float | str | Sequence[float]
Matchers = str | type | Section | Sequence[str | type | Section]
Groups = str | Section | Sequence[str | Section]


@dataclass(frozen=True)
class Flag:
    """How `--help` shows a keyword. A flag without a `value` is a switch."""

    value: str
    help: str
    repeats: bool = False


class Reading(TypedDict, total=False):
    """How records are read."""

    read: Section
    columns: Section
    id: Annotated[str | None, Flag("COLUMN", "The record id. Default: record_id, or as a model was trained.")]
    delimiter: Annotated[str | None, Flag("C", "What separates the cells of a text file. Default: from the file.")]
    encoding: Annotated[str, Flag("NAME", "The text files' encoding. Default: utf-8.")]
    source: Annotated[str | None, Flag("COLUMN", "For linkage: every pair joins two different values of this column.")]
    aliases: Section
    derived: Section
    decimal: str | None
    sheet: str | None


class Blanks(TypedDict, total=False):
    blanks: Section


class PairIds(TypedDict, total=False):
    left_id: Annotated[str | None, Flag("COLUMN", "A pair's left record id. Default: left_id.")]
    right_id: Annotated[str | None, Flag("COLUMN", "A pair's right record id. Default: right_id.")]


class LabelledPairs(PairIds, total=False):
    label: Annotated[str | None, Flag("COLUMN", "A pair's label. Default: label.")]


class EntityColumn(TypedDict, total=False):
    entity: Annotated[str | None, Flag("COLUMN", "The entity id. Default: entity_id.")]


class Labelled(Reading, EntityColumn, LabelledPairs, total=False):
    """How records and their labels are read."""

    blank_entity: Annotated[
        str | None, Flag("alone|unknown", "A record with no entity id matches nothing, or is unreviewed.")
    ]
    truth: Annotated[
        Table | None, Flag("MATCHES", "A list of every matching pair. Its first ids are the first table's.")
    ]
    id_spaces: Annotated[str | None, Flag("one|two", "Whether a pair file's two sides share their ids.")]
    placeholders: Names | None


class OneToOne(TypedDict, total=False):
    one_to_one: Annotated[bool, Flag("", "No cluster holds two records of one source.")]


class WithinSources(TypedDict, total=False):
    within_sources: Annotated[bool, Flag("", "With several sources, also pair and count the records of one source.")]


class Drawing(TypedDict, total=False):
    audit: Section
    drawn: Annotated[str, Flag("entities|records", "What was drawn at random for review. Default: entities.")]


class Pictures(TypedDict, total=False):
    build: Section
    images: Annotated[Path | None, Flag("DIR", "The folder of the records' pictures. Default: images, beside them.")]


class Writing(TypedDict, total=False):
    out: Annotated[Path | None, Flag("PATH", "Where to write.")]


class Tracking(TypedDict, total=False):
    tracking_uri: Annotated[str | None, Flag("URI", "MLflow's server or database.")]
    experiment: str


class Building(Labelled, Blanks, WithinSources, Pictures, total=False):
    resources: Section
    generate: Section
    text: Annotated[Names | None, Flag("A,B", "The attributes that matchers read and that make a pair hard.")]
    ignore: Names
    train_ratios: Annotated[Numbers | None, Flag("3,10", "Non-matches per match in training. Default: 3.")]
    test_ratios: Annotated[Numbers | None, Flag("3,100", "Non-matches per match in the tests. Default: 3,100.")]
    train_entities: Annotated[int | None, Flag("N", "Default: 250, or as many as the matches need.")]
    open_entities: Annotated[int | None, Flag("N", "Default: 100, or as many as the matches need.")]
    matches: Annotated[int | None, Flag("N", "Matches per test scenario. Default: 500.")]
    train_matches: int | None
    negatives: Annotated[str | None, Flag("mixed|hard|random", "How non-matches are picked. Default: mixed.")]
    seed: Annotated[int, Flag("N", "The builder's seed. Default: 0.")]
    held_out: float
    scenarios: Annotated[Names | None, Flag("A,B", "The scenarios to test. Default: all.")]


class Blocking(TypedDict, total=False):
    resolution: Section
    neighbours: Annotated[Numbers | None, Flag("K", "The nearest neighbours of each record. Default: 20.")]
    text_model: Annotated[
        str | None, Flag("MODEL", "Find the neighbours by this sentence-embedding model, not TF-IDF.")
    ]


class OwnCandidates(TypedDict, total=False):
    candidates: Annotated[Table | None, Flag("PAIRS", "Your own blocker's pairs, in place of the nearest neighbours.")]


class PairLabels(TypedDict, total=False):
    labels: Annotated[
        Tables | None,
        Flag("FILE", "Answers about pairs, from `rayem label` or a filled sheet. Repeat it to pool.", True),
    ]


class Fitting(Building, PairLabels, Blocking, OwnCandidates, OneToOne, Drawing, Writing, Tracking, total=False):
    picture_model: str
    whole_table: Annotated[bool, Flag("", "Forecast production: block, score and cluster the whole table.")]
    clustering: Annotated[Names | None, Flag("average,components", "How links are merged. Default: average.")]
    second_stage: bool
    seeds: Annotated[Numbers, Flag("0,1", "A trial for each. Default: 0.")]
    asha_grace_epochs: int | None
    folds: str
    train_size: str


class Grouping(TypedDict, total=False):
    audit: Section
    group: Annotated[Groups, Flag("COLUMN", "An attribute whose values are groups. Repeat it for intersections.", True)]
    groups: Groups
    set_separator: Annotated[str | None, Flag("TEXT", "Split each value into a set of groups at this.")]
    level: int | None


class Auditing(Grouping, Drawing, total=False):
    threshold: Annotated[float, Flag("X", "The fixed threshold. Default: 0.5.")]
    measures: Annotated[Names, Flag("TPRP,PPVP", "Default: all 11.")]
    disparity: Annotated[str, Flag("difference|ratio", "Default: difference.")]
    reference: Annotated[str | None, Flag("GROUP", "Compare with this group, not with all pairs.")]
    harm: Annotated[str, Flag("miss|match", "Which outcome harms. Default: miss.")]
    project_to: Annotated[Numbers, Flag("100,1000", "Project precision and F1 to these ratios. Default: 100.")]
    show_records: Annotated[bool, Flag("", "Write the text of the worst mistakes.")]
    lenses: Annotated[Names, Flag("A,B", "Default: single,pairwise.")]
    limit: float
    min_support: int
    thresholds: Numbers | None
    fair_measures: Names
    accurate_f1: float
    ensemble_min_matches: int


class Clusters(TypedDict, total=False):
    predicted: Annotated[
        Names | Mapping[str, Path] | None,
        Flag("[NAME=]COLUMN", "A tool's clusters: a column of cluster ids, a FILE, or FILE:COLUMN. Repeat it.", True),
    ]


class SweepKeywords(Fitting, Auditing, Clusters, total=False):
    matchers: Annotated[Matchers, Flag("A,B", "Names, or package.module:Class. Default: boosted.")]
    worker_hour_price: float | None
    blank_attributes: Annotated[bool, Flag("", "Measure the F1 that each group loses without each attribute.")]


class TrainKeywords(Fitting, total=False):
    matchers: Matchers


class BuildKeywords(Building, total=False):
    per: Annotated[str | None, Flag("COLUMN", "Also build a benchmark for each value.")]


class InspectKeywords(Labelled, Grouping, total=False):
    train_size: str
    build: Section
    generate: Section


class ScoreKeywords(Reading, LabelledPairs, Pictures, Writing, total=False):
    resources: Section


class CandidatesKeywords(Reading, Blanks, WithinSources, EntityColumn, Pictures, Blocking, Writing, total=False):
    picture_model: str
    text: Annotated[Names | None, Flag("A,B", "The attributes to search by. Default: all.")]
    ignore: Names
    resources: Section


class ResolveKeywords(
    Reading, Blanks, WithinSources, LabelledPairs, Pictures, OwnCandidates, OneToOne, Writing, total=False
):
    previous: Annotated[Path | None, Flag("DIR", "An earlier resolution, whose entity ids are kept. It may be --out.")]
    labels: Annotated[Tables | None, Flag("FILE", "Answers about pairs. Each yes and no is obeyed. Repeat it.", True)]
    threshold: Annotated[float | None, Flag("X", "Where the clusters are cut. Default: as the model was tested.")]
    export: Annotated[Path | None, Flag("FILE", "Also write your columns by cluster, as .csv, .xlsx or .parquet.")]
    fail_on_drift: Annotated[bool, Flag("", "Exit with status 1, and store nothing, if the table has drifted.")]
    resolve: Section
    resources: Section
    resolution: Section
    neighbours: Annotated[
        int | None, Flag("K", "The nearest neighbours of each record. Default: as the model was tested.")
    ]


class AuditKeywords(Labelled, PairLabels, WithinSources, OneToOne, Writing, Tracking, Auditing, Clusters, total=False):
    build: Section
    tune_ratio: Annotated[float | None, Flag("N", "Tune thresholds for this ratio. Default: that of --valid.")]
    weight: Annotated[str | None, Flag("COLUMN", "The pairs' sampling weights. Default: sampling_weight, if any.")]
    whole_table: Annotated[bool, Flag("", "Take the pairs as a whole table's candidates, and cluster them too.")]
    clustering: Annotated[str | None, Flag("average|components", "How links are merged. Default: components.")]
    seed: Annotated[int, Flag("N", "The seed of the split into validation and test entities. Default: 0.")]
    resolution: Section
    score: Annotated[str | None, Flag("COLUMN", "The scores or decisions. Default: score.")]
    resources: Section


class SampleKeywords(Reading, WithinSources, EntityColumn, PairIds, Writing, Blocking, Clusters, total=False):
    size: Annotated[int, Flag("N", "The number of pairs to review. Default: 400.")]
    seed: Annotated[int, Flag("N", "Default: 0.")]
    beyond_blocking: Annotated[
        bool, Flag("", "Add near neighbours that the tool never proposed, to estimate its misses.")
    ]
    score: Annotated[str | None, Flag("COLUMN", "The scores or decisions. Default: score.")]
    threshold: Annotated[float, Flag("X", "The score above which the tool calls a pair a match. Default: 0.5.")]
    group: Annotated[Groups, Flag("COLUMN", "An attribute whose every value gets enough pairs. Repeat it.", True)]
    groups: Groups
    set_separator: Annotated[str | None, Flag("TEXT", "Split each value into a set of groups at this.")]
    text: Annotated[Names | None, Flag("A,B", "The attributes to show. Default: all.")]
    ignore: Names
    sample: Section
    audit: Section
    resources: Section


class LabelKeywords(
    Reading, Blanks, WithinSources, EntityColumn, Pictures, Blocking, OneToOne, Grouping, Writing, Tracking, total=False
):
    teach: Annotated[int, Flag("N", "The questions that teach the matcher. Default: 400.")]
    check: Annotated[int, Flag("N", "The questions that estimate how good the clusters are. Default: 400.")]
    entities: Annotated[int, Flag("N", "The entities to complete, for `rayem sweep`. Default: none.")]
    port: Annotated[int, Flag("P", "The page's port. Default: any free one.")]
    seed: Annotated[int, Flag("N", "Default: 0.")]
    text: Annotated[Names | None, Flag("A,B", "The attributes to compare. Default: all.")]
    show_records: Annotated[bool, Flag("", "Write the text of the worst mistakes.")]
    ignore: Names
    teacher: Matchers | None
    teacher_checks: bool
    resources: Section


class CompareKeywords(Reading, Writing, Grouping, total=False):
    pass


class ExplainKeywords(TypedDict):
    """An explanation has no settings of its own."""


class CheckKeywords(Tracking, total=False):
    out: Annotated[Path | None, Flag("PATH", "A folder where sweeps will write. Nothing is left there.")]
    matchers: Annotated[Matchers, Flag("A,B", "Also check that every node reaches these matchers' pretrained models.")]
    resources: Section


class ReportKeywords(TypedDict):
    """A report has no settings of its own."""


class GateKeywords(TypedDict, total=False):
    gate: Section
    matcher: Annotated[str | None, Flag("NAME", "Default: every matcher of the run.")]
    min_f1: Annotated[float | None, Flag("X", "The least F1, from 0 to 1.")]
    min_f1_low: Annotated[float | None, Flag("X", "The least lower end of F1's 95% interval.")]
    min_precision: Annotated[float | None, Flag("X", "The least precision.")]
    min_recall: Annotated[float | None, Flag("X", "The least recall.")]
    min_bcubed_f1: Annotated[float | None, Flag("X", "The least B-cubed F1 of the clusters.")]
    min_exact_entities: Annotated[float | None, Flag("X", "The least share of entities recovered exactly.")]
    min_blocking_recall: Annotated[float | None, Flag("X", "The least share of matches that are candidates.")]
    max_cluster_size: Annotated[int | None, Flag("N", "The most records in any cluster.")]
    max_error_ratio: Annotated[
        float | None, Flag("X", "The most for any group's errors over the other pairs', at its interval's upper end.")
    ]
    max_disparity: Annotated[
        float | None, Flag("X", "The most for any group's disparity, at its interval's upper end.")
    ]
    max_changed: Annotated[float | None, Flag("X", "For a comparison: the largest share of records that may change.")]
    baseline: Annotated[str | None, Flag("MATCHER", "The earlier version to compare with, on the same pairs.")]
    max_drop: Annotated[float | None, Flag("X", "The most that F1, or a group's precision or recall, may fall.")]
    scenario: Annotated[str | None, Flag("NAME", "Default: the one least like training.")]
    test_ratio: Annotated[float | None, Flag("N", "Default: the largest.")]
    policy: Annotated[str | None, Flag("fixed|tuned|fair", "Default: tuned where the run has it.")]
    measures: Annotated[Names | None, Flag("TPRP,PPVP", "Default: TPRP,PPVP.")]
    lens: Annotated[str, Flag("LENS", "Default: single.")]
    allow_uncertain: Annotated[bool, Flag("", "Judge disparities by point estimates, and skip groups that have none.")]


class DataKeywords(TypedDict, total=False):
    out: Annotated[Path | None, Flag("DIR", "The folder to write.")]
    generate: Section
    size: Annotated[int | None, Flag("N", "The number of records for demo, or of people for the other two.")]
    seed: Annotated[int, Flag("N", "Default: 0.")]
    pictures: Annotated[bool, Flag("", "Give each record of demo a generated picture.")]
    source: Annotated[Path | None, Flag("FILE", "A copy of the names to draw from, in place of the download.")]
    edits: int
    train_share: float
    valid_share: float
    countries: Section
    dropped: Section
    passengers: int
    listed: int
    passenger_shares: Section
    listed_shares: Section


def flags_of(keywords: type) -> dict[str, Flag]:
    hints = get_type_hints(keywords, include_extras=True)
    return {name: flag for name, hint in hints.items() for flag in get_args(hint) if isinstance(flag, Flag)}


def shows(keywords: type) -> Callable[[Function], Function]:
    """Make `help()` and notebooks list these keywords in place of the function's `**keywords`."""

    def decorate(function: Function) -> Function:
        named = [each for each in signature(function).parameters.values() if each.kind != Parameter.VAR_KEYWORD]
        more = {name: hint for name, hint in get_type_hints(keywords).items() if name not in [p.name for p in named]}
        named += [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hint) for name, hint in more.items()]
        function.__signature__ = signature(function).replace(parameters=named)  # type: ignore[attr-defined]
        return function

    return decorate
