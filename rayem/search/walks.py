"""Describe each record by the records that it reaches in one or two steps along its nearest neighbours.

With W each record's heaviest edges, made symmetric, and D its row sums, a step is A = D^-½ W D^-½ plus a little of the
identity. A profile is a row of √(A + A²), at unit length, where A and A² keep `_WIDTH` entries a row. This is diffusion
on the neighbour graph, as in Iscen et al., "Efficient Diffusion on Region Manifolds", 2017.
"""

from functools import partial

import numpy as np
from scipy import sparse

from rayem.rounding import power
from rayem.search.shared_rows import SharedRows
from rayem.search.sparse_rows import entry_rows, largest_entries, largest_products, unit_rows, with_entries
from rayem.workspace import Workspace, spans

_WIDTH = 30
_STAYING = 0.15
_WALKS_AT_ONCE = 1 << 14


def walk_profiles(workspace: Workspace, edges: SharedRows, title: str) -> SharedRows:
    cut = spans(edges.shape[0], _WALKS_AT_ONCE)
    with workspace.scratch() as scratch:
        both_ways = edges.transposed(scratch, scratch.one(edges.column_counts, title), partial(_plus, edges), title)
        scale = scratch.one(partial(_scale, both_ways, cut), title)
        step = SharedRows.made(scratch, partial(_step, both_ways, scale), cut, edges.shape, title)
        return SharedRows.made(workspace, partial(_profiles, step), cut, edges.shape, title)


def _plus(edges: SharedRows, turned: sparse.csr_array, span: slice) -> sparse.csr_array:
    return edges.mapped().between(span) + turned


def _scale(edges: SharedRows, cut: list[slice]) -> np.ndarray:
    rows = edges.mapped()
    return np.concatenate([power(rows.between(span).sum(axis=1) + np.float32(1e-3), -0.5) for span in cut])


def _step(edges: SharedRows, scale: np.ndarray, span: slice) -> sparse.csr_array:
    own = edges.mapped().between(span)
    scaled = with_entries(own, scale[span][entry_rows(own)] * own.data * scale[own.indices])
    staying = _STAYING * sparse.eye_array(*own.shape, k=span.start, dtype=np.float32, format="csr")
    return largest_entries(scaled + staying, _WIDTH)


def _profiles(step: SharedRows, span: slice) -> sparse.csr_array:
    steps = step.mapped()
    own = steps.between(span)
    return unit_rows((own + largest_products(own, steps, _WIDTH)).sqrt())
