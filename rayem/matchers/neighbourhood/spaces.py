"""Ever better similarities within one region, learned from its own graph of neighbours and from no label."""

import numpy as np
from scipy import linalg, sparse

from rayem.matchers.neighbourhood.regions import unit_rows

NEIGHBOURS = 64
_MOST_DIMENSIONS, _SHRINKAGE = 1500, 0.05
Nearest = tuple[np.ndarray, np.ndarray]
"""Per record, its neighbours and its similarities to them, the nearest first."""


def nearest(similarity: np.ndarray) -> Nearest:
    """In a small region, a record's list is filled up with itself at similarity 0."""
    count, rows = len(similarity), np.arange(len(similarity))[:, None]
    width = min(NEIGHBOURS, count - 1)
    own = similarity.diagonal().copy()
    np.fill_diagonal(similarity, -np.inf)
    found = np.concatenate([np.argpartition(-part, width)[:, :width] for part in np.array_split(similarity, 16)])
    np.fill_diagonal(similarity, own)
    found = np.take_along_axis(found, np.lexsort((found, -similarity[rows, found])), axis=1)
    return (
        np.hstack([found, np.repeat(rows, NEIGHBOURS - width, axis=1)]).astype(np.int32),
        np.pad(similarity[rows, found], ((0, 0), (0, NEIGHBOURS - width))),
    )


def circles(neighbours: np.ndarray, size: int) -> sparse.csr_array:
    """A row of ones for each record: itself and its `size` nearest."""
    count = len(neighbours)
    members = np.column_stack([np.arange(count, dtype=np.int32), neighbours[:, :size]])
    places = (np.repeat(members[:, 0], size + 1), members.ravel())
    return sparse.csr_array((np.ones(members.size, np.float32), places), shape=(count, count)).sign()


def _edges(neighbours: np.ndarray, size: int) -> sparse.csr_array:
    """From each record to its nearest, weighted by the neighbours that the two share."""
    near = circles(neighbours, size)
    edges = near.multiply(near @ near.T).tocsr()
    edges.setdiag(1e-3)
    return edges


def _cosines(vectors: sparse.csr_array) -> np.ndarray:
    """Common tokens are quicker as a dense product, and rare ones as a sparse one."""
    common = np.bincount(vectors.indices, minlength=vectors.shape[1]) > vectors.shape[0] / 40
    dense, rare = vectors[:, common].toarray(), vectors[:, ~common]
    found: np.ndarray = (rare @ rare.T).toarray()
    found += dense @ dense.T
    return found


def _coordinates(cosines: np.ndarray) -> np.ndarray:
    """Unit vectors whose products are near the cosines, by a randomised Nyström approximation."""
    width = min(_MOST_DIMENSIONS, len(cosines) // 4 + 1)
    probe = np.random.default_rng(0).standard_normal((len(cosines), width), np.float32)
    basis = linalg.qr(cosines @ probe, mode="economic", check_finite=False)[0]
    image = cosines @ basis
    root = linalg.cholesky(basis.T @ image + 1e-2 * np.eye(width, dtype=np.float32), lower=True)
    return _unit(linalg.solve_triangular(root, image.T, lower=True).T)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))


def _agreeing(coordinates: np.ndarray, edges: sparse.csr_array) -> np.ndarray:
    """Cosines along the directions in which neighbours agree most: LDA, with the graph's edges in place of labels."""
    edges, width = (edges + edges.T) / 2, coordinates.shape[1]
    weighted = coordinates * np.sqrt(edges.sum(axis=1))[:, None]
    total = weighted.T @ weighted
    total += (_SHRINKAGE * total.trace() / width + 1e-6) * np.eye(width, dtype=np.float32)
    agreement, directions = linalg.eigh(coordinates.T @ (edges @ coordinates), total, check_finite=False)
    kept = slice(-(width // 3 + 1), None)
    vectors = _unit(coordinates @ (directions[:, kept] * np.maximum(agreement[kept], 0) ** 2))
    return np.asarray(vectors @ vectors.T)


def _walks(edges: sparse.csr_array) -> np.ndarray:
    """The likeness of where two records' five-step walks go."""
    at = visits = steps = edges.multiply(1 / edges.sum(axis=1)[:, None]).tocsr()
    for length in range(1, 5):
        at = at @ steps
        at = at.multiply(at > 1e-3).tocsr()
        visits = visits + 0.8**length * at
    profiles = unit_rows(visits.sqrt())
    return np.asarray((profiles @ profiles.T).toarray())


SPACES = ("plain", "reduced", "narrow", "projected", "projected again", "walks")


def explore(vectors: sparse.csr_array) -> tuple[list[Nearest], np.ndarray]:
    """The neighbours in each of `SPACES`, and the mean of the three projections' similarities."""
    similarity = _cosines(vectors)
    coordinates = _coordinates(similarity)
    found = [nearest(similarity), nearest(coordinates @ coordinates.T)]
    coordinates -= coordinates.mean(axis=0)
    mean = np.zeros_like(similarity)
    for space, size in (("reduced", 6), ("reduced", 12), ("projected", 20)):
        similarity = _agreeing(coordinates, _edges(found[SPACES.index(space)][0], size))
        found.append(nearest(similarity))
        mean += similarity / 3
    return [*found, nearest(_walks(_edges(nearest(mean)[0], 14)))], mean
