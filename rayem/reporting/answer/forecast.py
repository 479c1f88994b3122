"""The sentences about a whole table: its forecast, and the steps at which its matches are lost."""

from collections.abc import Iterator

from rayem.reporting.answer.accuracy import precision_and_recall, spread_over_seeds, with_threshold
from rayem.reporting.digest import Digest, first_row
from rayem.reporting.wording import Row, counted, percent, points, with_range
from rayem.schema import CROSS_FITTED, MODEL_LABELLED_PAIRS, REVIEWED_PAIRS, TABLE_CLUSTERS, TABLE_LINKS, TEST_ENTITIES


def accuracy(digest: Digest) -> Iterator[str]:
    best = digest.best
    clustered = digest.best["scenario"] == TABLE_CLUSTERS
    tested = "the tested entities" if digest.is_audit else "entities that training never saw"
    if best["tested"] in (REVIEWED_PAIRS, MODEL_LABELLED_PAIRS):
        tested = "the whole table, by a sample of its pairs"
    yield f"On {digest.where}{with_threshold(digest, best)}, its F1 is {with_range(best, 'f1')} for {tested}."
    yield from precision_and_recall(best, "that it puts in one cluster" if clustered else "that it links")
    yield from spread_over_seeds(digest)
    if best["seed"] is not None and best["tested"] == CROSS_FITTED:
        yield (
            "Every labelled entity was tested, by cross-fitting. The model that ships was tested on the quarter that "
            "it never saw, and the others by models and thresholds that were fitted without them."
        )
    elif best["seed"] is not None and best["tested"] == TEST_ENTITIES:
        yield "The model that ships was tested on a quarter of the labelled entities, which it never saw."
    if not clustered:
        yield "These links were not merged into clusters, where one false link can join two entities."
        return
    if best["bcubed_f1"] is None:
        yield f"Its largest cluster has {counted(best['largest_cluster'], 'record')}."
        return
    yield (
        f"It recovers {percent(best['exact_entities'])} of the entities exactly, its B-cubed F1 is "
        f"{points(best['bcubed_f1'])}, and its largest cluster has {counted(best['largest_cluster'], 'record')}."
    )
    if links := digest.result_on(TABLE_LINKS):
        yield f"Before clustering{with_threshold(digest, links)}, its links have an F1 of {with_range(links, 'f1')}."


def overall_losses(digest: Digest) -> Row | None:
    """The row of all pairs, which comes before those of the groups."""
    return first_row(digest.of_best("losses"))


def losses(digest: Digest) -> Iterator[str]:
    row = overall_losses(digest)
    if not row:
        return
    causes = {"blocking": "never became candidates", "scoring": "scored too low"}
    if digest.best["scenario"] == TABLE_CLUSTERS:
        causes["clustering"] = "scored high enough, but ended apart"
    for step, cause in causes.items():
        lost = row[f"lost_to_{step}"]
        own = cause.replace("candidates", "a candidate") if lost == 1 else cause
        yield f"{step.capitalize()} loses " + (f"{counted(lost, 'true match')}, which {own}." if lost else "none.")
    if "clustering" in causes and (gained := row["found_without_a_link"]):
        yield f"Clustering also finds {counted(gained, 'true match')} with no link above the threshold."
