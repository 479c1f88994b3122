"""The model and the clusters that a journal's answers teach, and what its checks say of them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from rayem.auditing.reviewed import answered_rows, reviewed_scores
from rayem.datasets.answers import CHECK, TEACH
from rayem.datasets.options import Columns
from rayem.errors import InputError
from rayem.evaluation.inputs import MatcherScores
from rayem.evaluation.options import AuditOptions
from rayem.experiments.answers_design import AnswerScores, AnswersDesign
from rayem.labelling.journal import NO, YES, Answer, Journal
from rayem.notices import Notices
from rayem.resolution.answered import Answered
from rayem.resolution.blocking import find_candidates
from rayem.resolution.resolution import GivenClusters, Resolution
from rayem.storage import Location
from rayem.training.configured import ConfiguredMatcher

_MOST_WITHOUT_A_NO = 40
_ASSUMED_NON_MATCHES = 20


@dataclass(frozen=True, eq=False)
class Version:
    taught: list[tuple[int, int, bool]]
    resolution: Resolution
    scores: AnswerScores | None
    """There is no model where no answer is yes. Every record is then alone."""


def taught_by(answers: list[Answer]) -> list[tuple[int, int, bool]]:
    teaching = (each for each in answers if each.question.purpose == TEACH and each.label in (YES, NO))
    return sorted((*each.question.pair, each.label == YES) for each in teaching)


def learn(design: AnswersDesign, matcher: ConfiguredMatcher, taught: list[tuple[int, int, bool]], seed: int) -> Version:
    table = design.table
    candidates = find_candidates(table, design.blocker)
    pairs = pl.DataFrame(taught, {"left": pl.Int32, "right": pl.Int32, "label": pl.Boolean}, orient="row")
    if not pairs["label"].any():
        links = candidates.map(lambda own: own.with_columns(score=pl.col("similarity").clip(0).cast(float) ** 3 / 2))
        return Version(taught, Resolution(table, links, GivenClusters(np.arange(table.height))), None)
    if pairs["label"].all():
        if pairs.height >= _MOST_WITHOUT_A_NO or pairs.height * 2 >= candidates.height:
            raise InputError(
                f"All {pairs.height:,} answers are yes, even for the least similar candidates, so no matcher can be "
                "learned. They are kept. If some are wrong, change them in the page or in labels.csv."
            )
        least_alike = partial(pl.DataFrame.bottom_k, k=_ASSUMED_NON_MATCHES, by="similarity")
        unlike = least_alike(candidates.map(least_alike).gathered()).select("left", "right", label=False)
        pairs = pl.concat([pairs, unlike.join(pairs, on=["left", "right"], how="anti")])
        table.compute.notices.add("No answer is no yet, so the least similar candidates are taken for non-matches.")
    design.answered = Answered(table, pairs.with_columns(purpose=pl.lit(TEACH)))
    scores = design.trial(matcher, design.variants(matcher.matcher)[0], seed)
    return Version(taught, scores.fitted(AuditOptions()).resolve(table), scores)


def judged(version: Version, journal: Journal, checked: Location) -> MatcherScores:
    """Judge the version by all checks. `checked` has the clusters of each version that checks were drawn from."""
    table = version.resolution.table
    name = version.scores.trial.name if version.scores else "no matcher"
    clusters = {name: version.resolution.numbers}
    for file in checked.children():
        if not np.array_equal(numbers := file.read_table()["cluster"].to_numpy(), clusters[name]):
            clusters[file.name] = numbers
    rows, drawn_from = pl.DataFrame(schema={"purpose": pl.String}), {}
    if any(each.question.purpose == CHECK and each.label in (YES, NO) for each in journal.answers):
        answers = journal.as_read(Notices())
        rows, drawn_from = answered_rows(answers, table, Columns()), answers.drawn_from
    scores = reviewed_scores(rows, drawn_from, table, clusters)[name]
    return version.scores.described(scores, AuditOptions()) if version.scores else replace(scores, seed=0)
