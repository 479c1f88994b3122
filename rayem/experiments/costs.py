"""What matchers cost: the paid requests that a sweep may make, and each trial's cost for a million pairs."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rayem.datasets.values import readable
from rayem.experiments.design import TrialScores
from rayem.experiments.plan import Plan
from rayem.matchers.base import Matcher, Pairs, Records
from rayem.matchers.context import Context
from rayem.matchers.paid import notices
from rayem.matchers.paid.matcher import PaidMatcher
from rayem.notices import Notices
from rayem.schema import COSTS, conform, only
from rayem.scoring.engine import summed_cost

_SAMPLED = 200
_REQUESTS = pl.Schema(
    {"matcher": pl.String, "service": pl.String, "requests": pl.Int64, "tokens": pl.Int64, "money": pl.Float64}
)


def _sample(plan: Plan) -> Pairs:
    source, sample = plan.source, plan.source.sample()
    chosen = np.random.default_rng(0).permutation(len(sample.left))[:_SAMPLED]
    rows, sides = np.unique([sample.left[chosen], sample.right[chosen]], return_inverse=True)
    records = Records(readable(only(source.records[rows], source.attributes)))
    return Pairs(records, sides[0], sides[1], sample.match[chosen].astype(np.int8))


def planned_requests(plan: Plan) -> pl.DataFrame:
    """A row for each paid part of each trial. It counts every pair as new, and estimates the tokens from a sample."""
    paid = [(each, variant) for each, variant, _ in plan.variants if each.matcher.paid_parts]
    rows, sample = [], _sample(plan) if paid else None
    for each, variant in paid:
        assert sample is not None
        matcher: Matcher = type(each.matcher)(each.matcher.settings)
        for part, share in matcher.paid_parts.items():
            if part.fits_for_free:
                part.fit(sample, sample, Context())
            learns = type(part).fit is not Matcher.fit and not part.fits_for_free
            # A matcher that learns cannot be asked for its questions yet, so its records stand in for them.
            questions = PaidMatcher.record_pairs(sample) if learns else part.questions(sample)
            likely = [(PaidMatcher if learns else type(part)).likely_answer(part, each) for each in questions]
            requests = round(plan.design.scored_pairs(variant) * share)
            tokens = round(requests * np.mean([answer.input_tokens + answer.output_tokens for answer in likely]))
            money = requests * np.mean(list(map(part.settings.price_of, likely))) if part.settings.is_priced else None
            rows.append((each.name, part.recipient, requests, tokens, money))
    return pl.DataFrame(rows, schema=_REQUESTS, orient="row")


def paid_notices(plan: Plan) -> list[str]:
    """Who will receive the records, and about how much will be asked."""
    totals = planned_requests(plan).group_by("matcher", "service", maintain_order=True).sum()
    return [
        f"{matcher} sends the records of its pairs to {service}: up to about {requests:,} requests and {tokens:,} "
        f"tokens{f', which cost {money:,.2f}' * bool(money)}, less the answers that are kept from earlier runs. "
        "A model that thinks takes more tokens."
        for matcher, service, requests, tokens, money in totals.iter_rows()
    ]


def cost_table(scores: Sequence[TrialScores], worker_hour_price: float | None, told: Notices) -> pl.DataFrame:
    """Each trial's cost on its headline test. Answers that could not be read are counted over all its pairs."""
    rows = []
    for each in scores:
        trial, cost, total = each.trial, each.headline_job.cost, summed_cost(each.jobs())
        told.add(*notices.unreadable(trial.name, total))
        if not cost["pairs"]:
            continue
        paid, million = trial.matcher_class(trial.settings).paid_parts, 1e6 / cost["pairs"]
        # Vectors are made once for each record, and so are no part of a pair's seconds.
        money = cost["money"] + cost["seconds"] / 3600 * (worker_hour_price or 0)
        is_priced = all(part.settings.is_priced for part in paid) and bool(paid or worker_hour_price)
        rows.append(
            {"trial": trial.name, "matcher": trial.matcher, "train_ratio": trial.train_ratio, "seed": trial.seed}
            | {"train_seconds": trial.state.get("train_seconds"), "pairs": cost["pairs"]}
            | {
                "seconds_per_million": cost["seconds"] * million,
                "money_per_million": money * million if is_priced else None,
            }
            | ({"tokens_per_million": cost["tokens"] * million} if paid else {})
            | ({"answers": total["answers"], "unreadable_answers": total["unreadable"]} if paid else {})
        )
    return conform(pl.DataFrame(rows, infer_schema_length=None), COSTS)
