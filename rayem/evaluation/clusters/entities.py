"""How well whole entities are recovered, and which are merged or split worst."""

from functools import partial

import numpy as np
import polars as pl

from rayem.datasets.record_keys import SEPARATOR
from rayem.evaluation.clusters.links import ScoredLinks, TestedLinks
from rayem.evaluation.clusters.truth import TableTruth

WORST = 10
_SHOWN_RECORDS = 6
_LINK_COLUMNS = {"link_left": pl.List(pl.Int64), "link_right": pl.List(pl.Int64), "link_scores": pl.List(pl.Float64)}


def _overlaps(truth: TableTruth, clusters: np.ndarray) -> pl.DataFrame:
    """A row for each tested `entity` and each `cluster` that holds some of it, with the `common` records' number."""
    places = truth.tested
    records = {"entity": truth.entity[places], "cluster": clusters[places], "weight": truth.weight[places]}
    table = pl.DataFrame(records | {"place": places}).group_by("entity", "cluster")
    overlaps = table.agg(pl.first("weight", "place"), common=pl.len().cast(pl.Int64))
    return overlaps.with_columns(
        cluster_size=np.bincount(clusters)[overlaps["cluster"]], entity_size=pl.sum("common").over("entity")
    )


def cluster_figures(truth: TableTruth, clusters: np.ndarray) -> dict[str, float]:
    """B-cubed (Bagga and Baldwin, 1998), and the share of entities recovered exactly.

    A record of the entity E in the cluster C has the precision |C ∩ E| / |C| and the recall |C ∩ E| / |E|. B-cubed
    takes their means over the tested records. An entity is recovered exactly where C = E.
    """
    common, cluster_size, entity_size, weight = map(pl.col, ("common", "cluster_size", "entity_size", "weight"))
    exact = (common == cluster_size) & (common == entity_size)
    precision, recall, exact_entities = (
        _overlaps(truth, clusters)
        .select(
            precision=(weight * common**2 / cluster_size).sum() / (weight * common).sum(),
            recall=(weight * common**2 / entity_size).sum() / (weight * common).sum(),
            exact=(weight * exact).sum() / (weight * common / entity_size).sum(),
        )
        .row(0)
    )
    return {
        "bcubed_precision": precision,
        "bcubed_recall": recall,
        "bcubed_f1": 2 * precision * recall / (precision + recall),
        "exact_entities": min(exact_entities, 1),
    }


def cluster_sizes(truth: TableTruth, clusters: np.ndarray) -> pl.DataFrame:
    """Compare the sizes of the clusters with those of the true entities, in the bands 1, 2, 3 to 4, 5 to 8 and so on.

    `clusters` counts the whole table's. The two shares are of the tested records: those whose cluster has such a size,
    and those whose entity has.
    """

    def band(sizes: np.ndarray) -> np.ndarray:
        return np.ceil(np.log2(sizes)).astype(np.int64)

    sizes, places = np.bincount(clusters), truth.tested
    own = {
        "share_in_clusters": sizes[clusters[places]],
        "share_in_entities": np.bincount(truth.entity)[truth.entity[places]],
    }
    count, weight = (
        max(band(each).max() for each in (sizes.max(keepdims=True), *own.values())) + 1,
        truth.weight[places],
    )
    most = 2 ** np.arange(count)
    return pl.DataFrame(
        {"least": most // 2 + 1, "most": most, "clusters": np.bincount(band(sizes[sizes > 0]), minlength=count)}
        | {name: np.bincount(band(each), weight, count) / weight.sum() for name, each in own.items()}
    )


def worst_entities(
    truth: TableTruth, links: TestedLinks | None, clusters: np.ndarray, show_records: bool
) -> pl.DataFrame:
    """The clusters that set a tested entity beside the most other records, and the tested entities most torn apart.

    For a `merged` cluster, `entity_id` is its largest tested entity, and `parts` its number of entities, with all
    unreviewed records taken as one. For a `split` entity, `parts` is its number of clusters.
    """
    overlaps, common, rows = _overlaps(truth, clusters).sort("common", "entity", "cluster"), pl.col("common"), []
    for mistake, whole, size, outer, inner in (
        ("merged", "cluster", "cluster_size", clusters, truth.entity),
        ("split", "entity", "entity_size", truth.entity, clusters),
    ):
        wrong = (
            overlaps.filter(common < pl.col(size))
            .group_by(whole)
            .agg(pl.last("place"), harm=(common * (pl.col(size) - common)).sum())
        )
        worst = wrong.sort(-pl.col("harm"), "place").head(WORST)
        near = links.where(partial(_is_among, np.isin(outer, worst[whole]))) if links and worst.height else None
        for number, place in worst[whole, "place"].rows():
            members = pl.DataFrame({"place": (places := np.flatnonzero(outer == number)), "part": inner[places]})
            across = _links_across(near, places, inner)
            shown = _shown(members, across)
            about = {"mistake": mistake, "entity_id": truth.entity_ids[place], "records": members.height}
            rows.append(about | {"parts": members["part"].n_unique()} | _described(truth, shown, show_records))
            rows[-1] |= _described_links(across, shown["place"])
    return pl.DataFrame(rows, schema_overrides=_LINK_COLUMNS) if rows else pl.DataFrame()


def _is_among(records: np.ndarray, links: ScoredLinks) -> np.ndarray:
    return np.asarray(records[links.left] & records[links.right])


def _links_across(links: ScoredLinks | None, places: np.ndarray, part: np.ndarray) -> pl.DataFrame:
    """The strongest link between each two parts of these records, the strongest of all first."""
    left, right, score = links or (places[:0], places[:0], np.zeros(0))
    is_member = np.zeros(len(part), bool)
    is_member[places] = True
    kept = is_member[left] & is_member[right]
    left, right, score = left[kept], right[kept], score[kept]
    low, high = np.sort([part[left], part[right]], axis=0)
    table = pl.DataFrame({"left": left, "right": right, "score": score, "low": low, "high": high}).filter(low != high)
    return table.sort(-pl.col("score"), "left", "right").unique(["low", "high"], keep="first", maintain_order=True)


def _shown(members: pl.DataFrame, across: pl.DataFrame) -> pl.DataFrame:
    """The records of the strongest links across parts, and then a record of each part in turn."""
    ends = across.head(_SHOWN_RECORDS // 2).select("left", "right").to_numpy().ravel().tolist()
    turn = pl.int_range(pl.len()).over("part")
    return members.sort(~pl.col("place").is_in(ends), turn, "part").head(_SHOWN_RECORDS).sort("part", "place")


def _described_links(across: pl.DataFrame, shown: pl.Series) -> dict[str, list]:
    """The links among the shown records, whose ends are counted from 0 in the order of the examples."""
    number = {place: at for at, place in enumerate(shown)}
    rows = across.filter(pl.col("left").is_in(list(number)), pl.col("right").is_in(list(number)))
    ends = {f"link_{side}": [number[place] for place in rows[side]] for side in ("left", "right")}
    return ends | {"link_scores": rows["score"].to_list()}


def _described(truth: TableTruth, shown: pl.DataFrame, show_records: bool) -> dict[str, list]:
    rows, text = truth.rows[shown["place"]], truth.population.text
    described = {
        "example_ids": truth.population.ids.gather(rows).str.replace(SEPARATOR, ":").to_list(),
        "example_parts": shown["part"].rank("dense").to_list(),
    }
    if show_records and text.width:
        described["example_records"] = text[rows].select(pl.struct(pl.all()).struct.json_encode()).to_series().to_list()
    return described
