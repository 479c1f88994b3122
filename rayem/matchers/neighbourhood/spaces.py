"""Nearest neighbours within one region, in a series of ever better similarity spaces.

The spaces are learned from the region's own nearest-neighbour graph, and from no label.
"""

import numpy as np
from scipy import linalg, sparse

from rayem.matchers.neighbourhood.regions import unit_rows
from rayem.search.sparse_rows import column_counts
from rayem.text import incidence

NEIGHBOURS = 64
_MOST_DIMENSIONS = 1500
_SHRINKAGE = 0.05
Nearest = tuple[np.ndarray, np.ndarray]
"""Each record's nearest neighbours and its similarities to them, as two matrices with the nearest in column 0."""


def nearest(similarity: np.ndarray) -> Nearest:
    """Find each record's `NEIGHBOURS` nearest neighbours in a square matrix of similarities.

    In a region too small for that, a record's list is filled up with itself at similarity 0.
    """
    count = len(similarity)
    rows = np.arange(len(similarity))[:, None]
    width = min(NEIGHBOURS, count - 1)
    diagonal = similarity.diagonal().copy()
    np.fill_diagonal(similarity, -np.inf)
    closest = np.concatenate([np.argpartition(-part, width)[:, :width] for part in np.array_split(similarity, 16)])
    np.fill_diagonal(similarity, diagonal)
    closest = np.take_along_axis(closest, np.lexsort((closest, -similarity[rows, closest])), axis=1)
    return (
        np.hstack([closest, np.repeat(rows, NEIGHBOURS - width, axis=1)]).astype(np.int32),
        np.pad(similarity[rows, closest], ((0, 0), (0, NEIGHBOURS - width))),
    )


def circles(neighbours: np.ndarray, size: int) -> sparse.csr_array:
    """Return a binary matrix in which each record's row marks the record and its `size` nearest neighbours."""
    count = len(neighbours)
    members = np.column_stack([np.arange(count, dtype=np.int32), neighbours[:, :size]])
    return incidence(np.repeat(members[:, 0], size + 1), members.ravel(), (count, count)).sign()


def _edges(neighbours: np.ndarray, size: int) -> sparse.csr_array:
    """Link each record to its `size` nearest neighbours, and weigh each edge by the neighbours that its ends share."""
    near = circles(neighbours, size)
    edges = near.multiply(near @ near.T).tocsr()
    edges.setdiag(1e-3)
    return edges


def _cosines(vectors: sparse.csr_array) -> np.ndarray:
    """Return the cosine of every two rows. A dense product is quicker for common tokens, a sparse one for rare ones."""
    common = column_counts(vectors) > vectors.shape[0] / 40
    dense = vectors[:, common].toarray()
    rare = vectors[:, ~common]
    cosines = (rare @ rare.T).toarray()
    cosines += dense @ dense.T
    return cosines


def _coordinates(cosines: np.ndarray) -> np.ndarray:
    """Return unit vectors whose dot products are near the cosines, by a randomised Nyström approximation.

    For the cosines K and an orthonormal basis Q of K times a Gaussian matrix, K ≈ KQ (QᵀKQ + εI)⁻¹ QᵀK.
    """
    width = min(_MOST_DIMENSIONS, len(cosines) // 4 + 1)
    probe = np.random.default_rng(0).standard_normal((len(cosines), width), np.float32)
    basis = linalg.qr(cosines @ probe, mode="economic", check_finite=False)[0]
    image = cosines @ basis
    root = linalg.cholesky(basis.T @ image + 1e-2 * np.eye(width, dtype=np.float32), lower=True)
    return _unit(linalg.solve_triangular(root, image.T, lower=True).T)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)


def _lda_cosines(coordinates: np.ndarray, edges: sparse.csr_array) -> np.ndarray:
    """Return the cosines along the directions in which neighbours agree most.

    This is linear discriminant analysis (LDA), with the graph's edges in place of labels. For coordinates X, edge
    weights W and degrees D, the directions are the top third of the solutions of XᵀWX v = λ (XᵀDX + εI) v, each scaled
    by λ².
    """
    edges = (edges + edges.T) / 2
    width = coordinates.shape[1]
    weighted = coordinates * np.sqrt(edges.sum(axis=1))[:, None]
    total = weighted.T @ weighted
    total += (_SHRINKAGE * total.trace() / width + 1e-6) * np.eye(width, dtype=np.float32)
    agreement, directions = linalg.eigh(coordinates.T @ (edges @ coordinates), total, check_finite=False)
    kept = slice(-(width // 3 + 1), None)
    vectors = _unit(coordinates @ (directions[:, kept] * np.maximum(agreement[kept], 0) ** 2))
    return vectors @ vectors.T


def _walk_similarity(edges: sparse.csr_array) -> np.ndarray:
    """Return the similarity of where two records' five-step random walks on the graph go.

    It is the Bhattacharyya coefficient Σ √(pᵢ qᵢ) of their shares of visits, with later steps discounted.
    """
    reached = visits = steps = edges.multiply(1 / edges.sum(axis=1)[:, None]).tocsr()
    for length in range(1, 5):
        reached = reached @ steps
        reached = reached.multiply(reached > 1e-3).tocsr()
        visits = visits + 0.8**length * reached
    profiles = unit_rows(visits.sqrt())
    return (profiles @ profiles.T).toarray()


SPACES = ("plain", "reduced", "narrow", "projected", "projected again", "walks")
"""The similarity spaces, in the order in which they are made.

`plain` is the TF-IDF cosine, and `reduced` its low-rank approximation. The next three are LDA projections: on the graph
of 6 neighbours in `reduced`, of 12 in `reduced`, and of 20 in `projected`. `walks` compares random walks on the graph
of the three projections' mean similarity.
"""


def explore(vectors: sparse.csr_array) -> tuple[list[Nearest], np.ndarray]:
    """Return the nearest neighbours in each of `SPACES`, and the mean of the three projections' similarities."""
    similarity = _cosines(vectors)
    coordinates = _coordinates(similarity)
    by_space = [nearest(similarity), nearest(coordinates @ coordinates.T)]
    coordinates -= coordinates.mean(axis=0)
    mean = np.zeros_like(similarity)
    for space, size in (("reduced", 6), ("reduced", 12), ("projected", 20)):
        similarity = _lda_cosines(coordinates, _edges(by_space[SPACES.index(space)][0], size))
        by_space.append(nearest(similarity))
        mean += similarity / 3
    return [*by_space, nearest(_walk_similarity(_edges(nearest(mean)[0], 14)))], mean
