"""What is kept of each record's neighbourhood, and the features that a pair gathers from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from rayem.matchers.neighbourhood.regions import record_vectors, regions
from rayem.matchers.neighbourhood.spaces import NEIGHBOURS, SPACES, circles, explore
from rayem.schema import only

_RANKS = (0, 1, 3, 7, 13)
_FAR = np.array([1, NEIGHBOURS], np.float32)


@dataclass(frozen=True, eq=False)
class Survey:
    neighbours: np.ndarray
    """Spaces by records by ranks."""
    similarity: np.ndarray
    place: np.ndarray
    """Each record's, among the leaves of an average-linkage tree."""
    joins: np.ndarray
    """Per place, the height and the size of the cluster that joins it to the next place."""
    region: np.ndarray

    @cached_property
    def _circles(self) -> list[list[sparse.csr_array]]:
        found = [[circles(neighbours, size) for size in (5, 10, 20)] for neighbours in self.neighbours]
        return [[*each, each[-1].minimum(each[-1].T).tocsr()] for each in found]

    @cached_property
    def _density(self) -> np.ndarray:
        return np.stack([self.similarity[..., :size].mean(axis=-1) for size in (1, 5, 20)], axis=1) + 1e-6

    @cached_property
    def _crowding(self) -> list[np.ndarray]:
        """Per record, signs of how many others its entity has: how fast similarity falls, for it and around it."""
        found = [*self._density[0], *(np.diff(each[-1].indptr) for each in self._circles)]
        plain = self.similarity[0]
        found += [plain[:, rank] for rank in _RANKS]
        for space in map(SPACES.index, ("projected", "projected again")):
            own, near = self.similarity[space], self.neighbours[space, :, :8]
            found += [own[:, rank] for rank in _RANKS]
            found.append((own[:, :30] - own[:, 1:31]).argmax(axis=1))
            found += [values[near].mean(axis=1) for values in (plain[:, 0], plain[:, 4], own[:, 7])]
        return found

    def features(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """A row per pair, the same with the sides swapped."""
        found = [each for space in range(len(SPACES)) for each in self._in_space(space, left, right)]
        for values in self._crowding:
            found += _unordered(values[left], values[right])
        return np.array([*found, *self._meeting(left, right).T], np.float32).T

    def _in_space(self, space: int, left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
        ranks, similarity = [], np.zeros(len(left), np.float32)
        for own, other in ((left, right), (right, left)):
            listed = self.neighbours[space, own] == other[:, None]
            rank, known = listed.argmax(axis=1), listed.any(axis=1)
            ranks.append(np.where(known, rank, NEIGHBOURS))
            similarity = np.maximum(similarity, self.similarity[space, own, rank] * known)
        yield similarity
        yield from _unordered(*ranks)
        for density in self._density[space]:
            yield from _unordered(similarity / density[left], similarity / density[right])
        for circle in self._circles[space]:
            shared, sizes = np.diff(circle[left].multiply(circle[right]).indptr), np.diff(circle.indptr)
            yield shared / (sizes[left] + sizes[right] - shared)

    def _meeting(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The height and size of the smallest cluster with both records: the greatest of the joins between them."""
        first, last = _unordered(self.place[left], self.place[right])
        near = np.flatnonzero(last - first <= NEIGHBOURS)
        between = np.minimum(first[near, None] + np.arange(NEIGHBOURS), last[near, None] - 1)
        found = np.tile(_FAR, (len(left), 1))
        found[near] = self.joins[between].max(axis=1)
        return found


def _unordered(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.minimum(first, second), np.maximum(first, second)


def _tree(similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = len(similarity)
    place, joins = np.zeros(count, np.int64), np.tile(_FAR, (count, 1))
    if count < 2:
        return place, joins
    merges = hierarchy.linkage(np.maximum(1 - squareform(similarity, checks=False), 0), "average")
    place[hierarchy.leaves_list(merges)] = np.arange(count)
    last_place = place.tolist()
    for first, second, height, size in merges:
        joins[last_place[int(first)]] = height, size
        last_place.append(last_place[int(second)])
    return place, np.minimum(joins, _FAR)


@dataclass(frozen=True)
class Surveyor:
    """A value, so that every model that reads these columns of one table shares one survey."""

    columns: tuple[str, ...]

    def __call__(self, records: pl.DataFrame) -> Survey:
        records, count = only(records, self.columns), records.height
        # By content, so that the order of the table has no say.
        order = records.select(pl.struct(pl.all()).struct.json_encode()).to_series().arg_sort().to_numpy()
        vectors, shape, done = record_vectors(records[order]), (len(SPACES), count, NEIGHBOURS), 0
        place, region = np.zeros((2, count), np.int64)
        found = Survey(np.zeros(shape, np.int32), np.zeros(shape, np.float32), place, np.zeros((count, 2)), region)
        for number, part in enumerate(regions(vectors)):
            rows, (spaces, similarity) = order[part], explore(vectors[part])
            for space, (neighbours, values) in enumerate(spaces):
                found.neighbours[space, rows], found.similarity[space, rows] = rows[neighbours], values
            places, found.joins[done : done + len(rows)] = _tree(similarity)
            place[rows], region[rows] = places + done, number
            done += len(rows)
        return found
