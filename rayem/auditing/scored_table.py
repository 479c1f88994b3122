"""An audit of a tool's scored candidates as a whole table: its links, and the clusters that they would make."""

import numpy as np
import polars as pl

from rayem.auditing.pair_records import PairRecords
from rayem.auditing.pair_sets import PairSet
from rayem.benchmarks.roles import FEWEST_MATCHED, TEST, VALID, deal, matched
from rayem.errors import InputError
from rayem.evaluation.evaluator import Evaluator
from rayem.evaluation.findings import Findings
from rayem.evaluation.inputs import NOT_PROPOSED, MatcherScores, Validation
from rayem.evaluation.whole_table.truth import TableTruth, sampling_weights
from rayem.invocation.config import Config
from rayem.notices import Notices
from rayem.resolution.clustering import Method
from rayem.resolution.evaluating import table_sets
from rayem.resolution.links import Links


def evaluate_table(
    candidates: PairSet, known: PairRecords, sources: np.ndarray | None, config: Config, notices: Notices
) -> Findings:
    """Tune on half of the labelled entities, and test on the others. With `sources`, only pairs across them count."""
    origin, options, entities = candidates.pairs.origin, config.audit, known.entity_ids
    methods: tuple[Method, ...] = config.resolution.clustering or ("components",)
    method, *more = methods
    if more:
        raise InputError("An audit takes one method of --clustering. Run it once for each.")
    apart = known.sources() if config.columns.one_to_one else None
    if config.columns.one_to_one and apart is None:
        raise InputError("--one-to-one needs sources. Give a table for each, or name their column with --source.")
    roles, weights = deal(entities, {VALID: 1, TEST: 1}, config.build.seed), sampling_weights(entities, options.drawn)
    with_match = entities.is_in(matched(entities, sources).implode())
    counts = [entities.filter(with_match & (roles == role)).n_unique() for role in (VALID, TEST)]
    if not sum(counts):
        raise InputError(f"{origin}: no two reviewed records match, so there is nothing to find. Check --entity.")
    if tuned := min(counts) >= FEWEST_MATCHED:
        tested = [weights * (roles == role).fill_null(False).to_numpy() for role in (VALID, TEST)]
        split = f"half of the entities for validation, and half for the test, by the seed {config.build.seed}"
    else:
        tested, split = [weights], "none"
        notices.add(
            f"Only {sum(counts):,} entities have a match, so all are tested and no threshold is tuned. That needs "
            f"{2 * FEWEST_MATCHED}, with {FEWEST_MATCHED} in each half."
        )
    truths = [TableTruth(known.population, known.record_rows, entities, each, sources) for each in tested]
    notices.read(
        "the whole table", **truths[-1].reading(config.columns.source, options.drawn), split=split, clustering=method
    )
    notices.announce()
    pairs, matchers = pl.concat(candidates.batches), []
    assert known.population.records is not None
    for place, name in enumerate(candidates.names):
        own = pairs.filter(pl.col(f"score {place}") > NOT_PROPOSED)
        left, right = (known.population.records[own[side].to_numpy()] for side in ("left", "right"))
        score, unknown = own[f"score {place}"].to_numpy(), np.full(own.height, np.nan, np.float32)
        links = Links(len(entities), left, right, score, unknown, apart[1] if apart else None)
        *held_out, tests = table_sets(links, truths, method, apart is not None, options)
        validation = {test: Validation(own, name="valid-open") for test, own in held_out[0].items()} if tuned else {}
        matchers.append(MatcherScores(name, name, tests, validation, about={"clustering": method}))
    return Evaluator(known.population, options, findings=Findings(notices), examined=[]).run(matchers)
