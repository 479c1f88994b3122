"""Make clusters obey a reviewer's answers, which are pairs of rows, `left` and `right`, with a true or false `label`.

Each yes joins its records' two clusters. A cluster that then holds a no is clustered anew, with must-link and
cannot-link constraints: it starts from the records that the yeses join, and skips each merge that a no forbids. Other
clusters stay as they are.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from rayem.resolution.clustering import Hierarchy, Method, source_bits
from rayem.resolution.equal_rows import collapsed
from rayem.resolution.links import LinkArrays
from rayem.text import connected_rows

if TYPE_CHECKING:
    from rayem.resolution.resolution import Clustering


def pairs_with(label: bool, answers: pl.DataFrame) -> np.ndarray:
    """Return the left rows above the right rows, of the answers with this label."""
    return answers.filter(label=label).select("left", "right").to_numpy().T.astype(np.int64)


def obeyed(clustering: "Clustering", threshold: float, answers: pl.DataFrame) -> np.ndarray:
    """Return each record's cluster under answers that do not contradict each other.

    With `one_to_one`, two records of one source share a cluster only where yeses join those very records.
    """
    links, clusters = clustering.linked, clustering.at(threshold)
    yes, no = pairs_with(True, answers), pairs_with(False, answers)
    joined = connected_rows(clusters[yes[0]], clusters[yes[1]], links.records)[clusters]
    no = no[:, joined[no[0]] == joined[no[1]]]
    doubted = np.append(no[0], yes[0]) if clustering.one_to_one else no[0]
    rows = np.flatnonzero(np.isin(joined, joined[doubted]))
    if len(rows):
        bits = _bits_of_noes(no, joined, rows)
        if clustering.one_to_one and links.sources is not None:
            bits = np.hstack([bits, source_bits(links.sources[rows])])
        groups = connected_rows(yes[0], yes[1], links.records)[rows]
        for own, method in _steps(clustering, threshold):
            groups = _merged(groups, bits, _within(own, joined, rows), threshold, method, links.floor)
        joined[rows] = links.records + groups
    return np.unique(joined, return_inverse=True)[1]


def _steps(clustering: "Clustering", threshold: float) -> list[tuple[Iterable[LinkArrays], Method]]:
    """Return what joins records, in the order in which it does: equal rows, links and bridges."""

    def as_links(merges: Hierarchy) -> list[LinkArrays]:
        return [LinkArrays(merges.records, merges.first, merges.second, merges.height)]

    return [
        (as_links(clustering.copies), "components"),
        (clustering.linked, clustering.method),
        (as_links(clustering.standing(threshold)[1]), "components"),
    ]


def _bits_of_noes(no: np.ndarray, clusters: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return a row of bytes for each of the `rows`. Each no sets a bit for its two records, its own in that cluster."""
    turn = pl.DataFrame({"cluster": clusters[no[0]]}).select(pl.int_range(pl.len()).over("cluster")).to_numpy()[:, 0]
    return _combined(source_bits(np.tile(turn, 2)), np.searchsorted(rows, no.ravel()), len(rows))


def _combined(bits: np.ndarray, owners: np.ndarray, count: int) -> np.ndarray:
    """Return a row of bytes for each of `count` owners, with all the bits of the rows that it owns."""
    combined = np.zeros((count, bits.shape[1]), np.uint8)
    np.bitwise_or.at(combined, owners, bits)
    return combined


def _within(shards: Iterable[LinkArrays], clusters: np.ndarray, rows: np.ndarray) -> LinkArrays:
    """Return the links within the clusters of these rows, with each record as its place among the rows."""
    is_chosen = np.zeros(len(clusters), bool)
    is_chosen[rows] = True
    parts = []
    for links in shards:
        own = is_chosen[links.left] & (clusters[links.left] == clusters[links.right])
        parts.append((rows.searchsorted(links.left[own]), rows.searchsorted(links.right[own]), links.score[own]))
    left, right, score = map(np.concatenate, zip(*parts, strict=True))
    return LinkArrays(len(rows), left, right, score)


def _merged(
    groups: np.ndarray, bits: np.ndarray, links: LinkArrays, threshold: float, method: Method, floor: float
) -> np.ndarray:
    """Return each record's group, once the groups have merged along the links wherever they share no bit."""
    _, starts, places = np.unique(groups, return_index=True, return_inverse=True)
    first = starts[places]
    merges = Hierarchy.of(collapsed(links, first), threshold, method, _combined(bits, first, len(first)), floor)
    return np.asarray(merges.clusters(threshold)[first])
