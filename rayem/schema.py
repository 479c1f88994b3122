"""The names and table shapes that stored files promise."""

from collections.abc import Iterable
from typing import Any

import polars as pl

RECORD_ID = "record_id"
ENTITY_ID = "entity_id"
PREDICTED_ENTITY = "predicted_entity"
IMAGE = "image"
SOURCE = "source"
"""The column that names each record's table, where there are several."""
ENSEMBLE = "ensemble"
"""The matcher that an evaluation makes from the other matchers' scores."""

SCENARIOS = ("vanilla", "record-linking", "cluster-focused", "half-seen", "open")
"""The test sets, from the most like training to the least."""
TABLE_LINKS, TABLE_CLUSTERS = TABLE_SCENARIOS = ("table-links", "table-clusters")
"""The tests on a whole table: of its scored candidates, and of the clusters that they are merged into."""
GIVEN_CLUSTERS = "given"
"""The `clustering` of an audit whose clusters came ready-made, and so have no threshold."""
CROSS_FITTED, TEST_ENTITIES, REVIEWED_PAIRS = "cross-fitted", "test entities", "reviewed pairs"
"""What a whole table's figures were `tested` on: all labelled entities, a quarter of them, or a sample of pairs."""
MODEL_LABELLED_PAIRS = "model-labelled pairs"
ALL_SCENARIOS = (*SCENARIOS, *TABLE_SCENARIOS)
SETS = ("train", "valid", "valid-open", *SCENARIOS)
TABLES = (
    "results",
    "fairness",
    "curves",
    "thresholds",
    "sensitivity",
    "projections",
    "comparisons",
    "explanations",
    "mistakes",
    "pictures",
    "blocking",
    "ensemble",
    "ablation",
    "cascade",
    "leaks",
    "groups",
    "losses",
    "entities",
    "cluster_sizes",
    "costs",
    "unanswered",
    "slices",
    "changes",
    "changed_clusters",
    "compared",
)
"""The tables that a run may hold."""


def _schema(columns: dict[str, Any]) -> pl.Schema:
    return pl.Schema(columns)


PAIRS = pl.Schema({"left_id": pl.String, "right_id": pl.String, "label": pl.Int8, "min_ratio": pl.Int32})

KEYS = pl.Schema(
    {
        "trial": pl.String,
        "matcher": pl.String,
        "train_ratio": pl.Float64,
        "seed": pl.Int64,
        "scenario": pl.String,
        "test_ratio": pl.Float64,
        "policy": pl.String,
    }
)
CELLS = ("tp", "fp", "tn", "fn")
GROUP_KEYS = ("attribute", "lens", "group", "other_group", "side")
NO_GROUP = dict.fromkeys(GROUP_KEYS, pl.lit(None, pl.String))
"""Those columns in a row that is about all pairs."""

SLICE = "(slice)"
"""The `attribute` of the rows of `mistakes` that belong to a slice."""

RESULTS = _schema(
    {
        **KEYS,
        "selected": pl.Boolean,
        "transductive": pl.Boolean,
        "threshold": pl.Float64,
        **dict.fromkeys(CELLS, pl.Int64),
        **dict.fromkeys(("precision", "recall", "f1", "f1_low", "f1_high"), pl.Float64),
        "resampled_by": pl.String,
        **dict.fromkeys(("average_precision", "valid_f1", "best_f1", "worst_disparity"), pl.Float64),
        **dict.fromkeys(("quadrant", "validated_on"), pl.String),
        **dict.fromkeys(("precision_low", "precision_high", "recall_low", "recall_high"), pl.Float64),
        **dict.fromkeys(("bcubed_precision", "bcubed_recall", "bcubed_f1", "exact_entities"), pl.Float64),
        "largest_cluster": pl.Int64,
        "blocking_recall": pl.Float64,
        "neighbours": pl.Int64,
        "clustering": pl.String,
        "sampled": pl.Boolean,
        "short_threshold": pl.Float64,
        **dict.fromkeys(("share_seen", "unseen_decisions", "unseen_misses"), pl.Float64),
        "threshold_given": pl.Boolean,
        "tested": pl.String,
        "among_searched": pl.Boolean,
    }
)

FAIRNESS = _schema(
    {
        **KEYS,
        **dict.fromkeys(GROUP_KEYS, pl.String),
        "level": pl.Int64,
        **dict.fromkeys(CELLS, pl.Int64),
        "measure": pl.String,
        **dict.fromkeys(("rate", "rate_low", "rate_high"), pl.Float64),
        "support": pl.Int64,
        "reference": pl.String,
        "reference_rate": pl.Float64,
        "disparity_kind": pl.String,
        **dict.fromkeys(("disparity", "disparity_low", "disparity_high"), pl.Float64),
        "exceeds": pl.Boolean,
        "verdict": pl.String,
        **dict.fromkeys(("error_ratio", "error_ratio_low", "error_ratio_high", "outside_rate"), pl.Float64),
        "error_verdict": pl.String,
        "pairs_needed": pl.Int64,
        **dict.fromkeys(("balanced_rate", "balanced_reference_rate", "balanced_disparity"), pl.Float64),
        **dict.fromkeys(("balanced_disparity_low", "balanced_disparity_high"), pl.Float64),
        "balanced_exceeds": pl.Boolean,
        "balanced_verdict": pl.String,
    }
)

LEAKS = pl.Schema(
    {
        "set": pl.String,
        **dict.fromkeys(("ratio", "pairs", "matches", "entities", "records"), pl.Int64),
        **dict.fromkeys(("repeated", "mirrored", "self_pairs", "contradictory"), pl.Int64),
        **dict.fromkeys(("seen_entities", "seen_records"), pl.Float64),
        **dict.fromkeys(("leaked", "leaked_mirrored", "leaked_matches", "in_validation"), pl.Int64),
    }
)

COSTS = _schema(
    {
        **{name: KEYS[name] for name in ("trial", "matcher", "train_ratio", "seed")},
        "train_seconds": pl.Float64,
        "pairs": pl.Int64,
        **dict.fromkeys(("seconds_per_million", "tokens_per_million", "money_per_million"), pl.Float64),
        **dict.fromkeys(("answers", "unreadable_answers"), pl.Int64),
    }
)


def conform(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """`table` with exactly the schema's columns, in its order and types. Those that it lacks are null."""
    if not table.height:
        return pl.DataFrame(schema=schema)
    absent = [pl.lit(None).alias(name) for name in schema if name not in table.columns]
    return table.with_columns(absent).select(pl.col(name).cast(kind) for name, kind in schema.items())


def only(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Keep only these columns. `select` would read a user's names as patterns, and `table[[]]` keeps them all."""
    return pl.DataFrame([table[name] for name in names])


def ratio_name(ratio: float) -> str:
    return f"1:{ratio:g}"


def at_ratio(scenario: str, ratio: float) -> str:
    """The words that follow a scenario's name. A whole table has only its own ratio, which goes without saying."""
    return "" if scenario in TABLE_SCENARIOS else f" at {ratio_name(ratio)}"
