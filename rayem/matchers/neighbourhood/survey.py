"""The nearest neighbours of every record in a table, and the features that a pair gets from them."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from rayem.matchers.neighbourhood.regions import regions, view_vectors
from rayem.matchers.neighbourhood.spaces import NEIGHBOURS, SPACES, Nearest, circles, explore
from rayem.text import as_json
from rayem.work import Mapper, in_process

IDF_POWER = 0.5
"""A token weighs its IDF to this power. Under the full IDF, one seller's rare words link that seller's records."""
_RANKS = (0, 1, 3, 7, 13)
_FAR = np.array([1, NEIGHBOURS], np.float32)
"""The cluster height and size that stand for two records far apart in the dendrogram. They cap all others too."""


@dataclass(frozen=True, eq=False)
class Survey:
    """Every record's nearest neighbours in each of `SPACES`, and a hierarchical clustering of each region."""

    neighbours: np.ndarray
    """The rows of each record's nearest neighbours, shaped (spaces, records, ranks).

    `similarity` has that shape too.
    """
    similarity: np.ndarray
    place: np.ndarray
    """Each record's position among the leaves of an average-linkage dendrogram."""
    joins: np.ndarray
    """For each leaf position, the height and the size of the cluster that joins it to the next position."""
    region: np.ndarray

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def _neighbour_sets(self) -> list[list[sparse.csr_array]]:
        """For each space, every record's 5, 10 and 20 nearest neighbours, and the mutual ones among the 20."""
        by_space = [[circles(neighbours, size) for size in (5, 10, 20)] for neighbours in self.neighbours]
        return [[*each, each[-1].minimum(each[-1].T).tocsr()] for each in by_space]

    @cached_property
    def _density(self) -> np.ndarray:
        """Each record's mean similarity to its 1, 5 and 20 nearest neighbours, in each space."""
        return np.stack([self.similarity[..., :size].mean(axis=-1) for size in (1, 5, 20)], axis=1) + 1e-6

    @cached_property
    def _crowding(self) -> list[np.ndarray]:
        """Signs of how many other records each record's entity has.

        They measure how fast similarity falls with rank, for the record and for its nearest neighbours.
        """
        signs = [*self._density[0], *(np.diff(each[-1].indptr) for each in self._neighbour_sets)]
        plain = self.similarity[0]
        signs += [plain[:, rank] for rank in _RANKS]
        for space in map(SPACES.index, ("projected", "projected again")):
            projected = self.similarity[space]
            near = self.neighbours[space, :, :8]
            signs += [projected[:, rank] for rank in _RANKS]
            signs.append((projected[:, :30] - projected[:, 1:31]).argmax(axis=1))
            signs += [values[near].mean(axis=1) for values in (plain[:, 0], plain[:, 4], projected[:, 7])]
        return signs

    def features(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return a matrix of pairs by features, which is the same with the two records swapped."""
        columns = [each for space in range(len(SPACES)) for each in self._in_space(space, left, right)]
        for values in self._crowding:
            columns += _unordered(values[left], values[right])
        return np.array([*columns, *self._common_cluster(left, right).T], np.float32).T

    def _in_space(self, space: int, left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
        ranks = []
        similarity = np.zeros(len(left), np.float32)
        for record, other in ((left, right), (right, left)):
            listed = self.neighbours[space, record] == other[:, None]
            rank = listed.argmax(axis=1)
            known = listed.any(axis=1)
            ranks.append(np.where(known, rank, NEIGHBOURS))
            similarity = np.maximum(similarity, self.similarity[space, record, rank] * known)
        yield similarity
        yield from _unordered(*ranks)
        for density in self._density[space]:
            yield from _unordered(similarity / density[left], similarity / density[right])
        for sets in self._neighbour_sets[space]:
            shared = np.diff(sets[left].multiply(sets[right]).indptr)
            sizes = np.diff(sets.indptr)
            yield shared / (sizes[left] + sizes[right] - shared)

    def _common_cluster(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the height and size of the smallest cluster with both records: the greatest join between them."""
        first, last = _unordered(self.place[left], self.place[right])
        near = np.flatnonzero(last - first <= NEIGHBOURS)
        between = np.minimum(first[near, None] + np.arange(NEIGHBOURS), last[near, None] - 1)
        clusters = np.tile(_FAR, (len(left), 1))
        clusters[near] = self.joins[between].max(axis=1)
        return clusters


def _unordered(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.minimum(first, second), np.maximum(first, second)


def _dendrogram(similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    count = len(similarity)
    place = np.zeros(count, np.int64)
    joins = np.tile(_FAR, (count, 1))
    if count < 2:
        return place, joins
    merges = hierarchy.linkage(np.maximum(1 - squareform(similarity, checks=False), 0), "average")
    place[hierarchy.leaves_list(merges)] = np.arange(count)
    last_place = place.tolist()
    for first, second, height, size in merges:
        joins[last_place[int(first)]] = height, size
        last_place.append(last_place[int(second)])
    return place, np.minimum(joins, _FAR)


def _explored(task: tuple[int, sparse.csr_array]) -> tuple[int, list[Nearest], tuple[np.ndarray, np.ndarray]]:
    """Return a region's number, its records' nearest neighbours in each space, and its dendrogram."""
    spaces, similarity = explore(task[1])
    return task[0], spaces, _dendrogram(similarity)


def survey_of(records: pl.DataFrame, mapper: Mapper = in_process, idf_power: float = IDF_POWER) -> Survey:
    """Survey a table by all its columns. The `mapper` explores the regions."""
    # By content, so that the order of the table has no say.
    order = as_json(records).arg_sort().to_numpy()
    count = records.height
    vectors = view_vectors(records[order], idf_power)
    shape = (len(SPACES), count, NEIGHBOURS)
    place, region = np.zeros((2, count), np.int64)
    survey = Survey(np.zeros(shape, np.int32), np.zeros(shape, np.float32), place, np.zeros((count, 2)), region)
    parts = regions(vectors, mapper)
    starts = np.cumsum([0, *map(len, parts)])
    tasks = [(number, vectors[part]) for number, part in enumerate(parts)]
    for number, spaces, (places, joins) in mapper(_explored, tasks, "Surveying"):
        rows = order[parts[number]]
        for space, (neighbours, values) in enumerate(spaces):
            survey.neighbours[space, rows] = rows[neighbours]
            survey.similarity[space, rows] = values
        survey.joins[starts[number] : starts[number + 1]] = joins
        place[rows] = places + starts[number]
        region[rows] = number
    return survey
