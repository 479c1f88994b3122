"""Collapse the records that are equal in every compared attribute into one, which carries their number as a weight."""

from dataclasses import replace

import numpy as np
import polars as pl

from rayem.resolution.links import LinkArrays, LinkedTable
from rayem.text import first_equal_rows


def first_copies(attributes: pl.DataFrame, linked: LinkedTable, threshold: float) -> np.ndarray | None:
    """Return, for each record, the first row that equals it, if a link between two such is above the threshold.

    Any other record is its own first copy. Equal rows are each other's nearest neighbours, so they have such a link
    unless they say nothing. The result is None where no two rows are equal.
    """
    if not attributes.width:
        return None
    # Only the few rows whose hash repeats are compared in full.
    hashes = attributes.hash_rows().to_numpy()
    rising = np.sort(hashes)
    repeats = pl.Series(hashes).is_in(pl.Series(rising[1:][rising[1:] == rising[:-1]]).implode()).arg_true().to_numpy()
    if not len(repeats):
        return None
    rows = np.arange(linked.records, dtype=np.int32)
    first = rows.copy()
    first[repeats] = repeats[first_equal_rows(attributes[repeats])]
    is_accepted = np.zeros(linked.records, bool)
    for links in linked:
        left = first[links.left]
        is_accepted[left[(left == first[links.right]) & (links.score > threshold)]] = True
    return np.where(is_accepted[first], first, rows)


def collapsed(links: LinkArrays, first: np.ndarray) -> LinkArrays:
    """Return the links between first copies. Each has the mean score of the links between their copies."""
    sizes = np.bincount(first, minlength=links.records)
    left, right = first[links.left], first[links.right]
    has_copies = (sizes[left] > 1) | (sizes[right] > 1)
    ends = {"left": np.minimum(left, right), "right": np.maximum(left, right), "score": links.score}
    pairs = pl.DataFrame(ends).filter(left != right, has_copies)
    means = pairs.group_by("left", "right", maintain_order=True).mean()
    left, right, score = (np.append(own[~has_copies], means[name]) for name, own in ends.items())
    return replace(links, left=left, right=right, score=score, sizes=sizes)
