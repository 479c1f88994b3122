"""Collapse the records that are equal in every compared attribute into one, which carries their number as a weight."""

from dataclasses import replace

import numpy as np
import polars as pl

from rayem.resolution.links import LinkArrays
from rayem.text import first_equal_rows


def first_copies(attributes: pl.DataFrame, links: LinkArrays, accepted: np.ndarray) -> np.ndarray:
    """Return, for each record, the first row that equals it, if the matcher has `accepted` a link between two such.

    Any other record is its own first copy. Equal rows are each other's nearest neighbours, so they have such a link
    unless they say nothing.
    """
    rows = np.arange(links.records)
    if not attributes.width:
        return rows
    first = first_equal_rows(attributes)
    left, right = first[links.left[accepted]], first[links.right[accepted]]
    return np.where(np.isin(first, left[left == right]), first, rows)


def collapsed(links: LinkArrays, first: np.ndarray) -> LinkArrays:
    """Return the links between first copies. Each has the mean score of the links between their copies."""
    sizes = np.bincount(first, minlength=links.records)
    left, right = first[links.left], first[links.right]
    has_copies = (sizes[left] > 1) | (sizes[right] > 1)
    ends = {"left": np.minimum(left, right), "right": np.maximum(left, right), "score": links.score}
    pairs = pl.DataFrame(ends).filter(left != right, has_copies)
    means = pairs.group_by("left", "right", maintain_order=True).mean()
    left, right, score = (np.append(own[~has_copies], means[name]) for name, own in ends.items())
    return replace(links, left=left, right=right, score=score, similarity=np.full(len(score), np.nan), sizes=sizes)
