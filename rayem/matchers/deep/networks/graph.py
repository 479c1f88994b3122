"""GNEM: each pair is judged beside the other candidates of each of its records."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn

from rayem.matchers.deep.networks.examples import Inputs, on_device
from rayem.matchers.deep.networks.layers import attention, logit_head
from rayem.matchers.deep.networks.transformer import PairEncoder, TokenPairs

_EDGE_WIDTH = 16


def candidate_sets(left: np.ndarray, right: np.ndarray, most: int | None = None) -> list[np.ndarray]:
    """Return for each record the indices of the pairs that it is in, split into parts of up to `most` pairs.

    The sets do not depend on the order of the pairs.
    """
    apart = np.flatnonzero(left != right)
    pair = np.append(np.arange(len(left)), apart)
    record = np.append(left, right[apart])
    partner = np.append(right, left[apart])
    order = np.lexsort((partner, record))
    sets = np.split(pair[order], np.flatnonzero(np.diff(record[order])) + 1)
    return sets if most is None else [part for each in sets for part in np.array_split(each, -(-len(each) // most))]


@dataclass(frozen=True)
class CandidateSets:
    """GNEM's `Examples`: each is a candidate set, whose pairs must stay together in one batch."""

    of_pairs: TokenPairs
    sets: list[np.ndarray]

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array([self.of_pairs.lengths[each].max() for each in self.sets])

    def pairs(self, chosen: np.ndarray) -> np.ndarray:
        return np.concatenate([self.sets[each] for each in chosen])

    def inputs(self, chosen: np.ndarray, augment: np.random.Generator | None) -> Inputs:
        sets = torch.from_numpy(np.repeat(chosen, [len(self.sets[each]) for each in chosen]))
        return self.of_pairs.inputs(self.pairs(chosen), augment) | {"sets": sets}


class GraphNetwork(nn.Module):
    """A cross-encoder and a graph convolution. The nodes are pairs, and those of one candidate set are all linked."""

    def __init__(self, pair: PairEncoder) -> None:
        super().__init__()
        self.pair = pair
        self.keys = nn.Linear(pair.width, _EDGE_WIDTH)
        self.edge = nn.Sequential(
            nn.Linear(_EDGE_WIDTH, _EDGE_WIDTH), nn.ReLU(), nn.Linear(_EDGE_WIDTH, 1), nn.Flatten(-2)
        )
        self.message = nn.Linear(pair.width, pair.width)
        self.gate = nn.Linear(2 * pair.width, pair.width)
        self.head = logit_head(pair.width)

    def forward(self, sets: torch.Tensor, **tokens: torch.Tensor) -> torch.Tensor:
        return self.propagate(self.pair(**tokens), sets)

    def propagate(self, nodes: torch.Tensor, sets: torch.Tensor) -> torch.Tensor:
        """Apply one gated graph convolution over the complete graph of each set, and return a logit for each node."""
        keys = self.keys(nodes)
        messages = self.message(nodes).tanh()
        places = torch.arange(len(nodes), device=nodes.device)
        received = []
        for rows in places.split(256):
            linked = (sets[rows, None] == sets) & (rows[:, None] != places)
            received.append(attention(self.edge((keys[rows, None] - keys).abs()), linked) @ messages)
        gathered = torch.cat(received)
        return self.head(nodes + self.gate(torch.cat([nodes, gathered], dim=-1)).sigmoid() * gathered)

    @torch.inference_mode()
    def probabilities(self, pairs: TokenPairs, batch_size: int, device: torch.device) -> np.ndarray:
        """Score the pairs. Each is encoded once and judged in both its records' whole sets, and the logits averaged."""
        self.eval()
        nodes = torch.empty(len(pairs.left), self.pair.width)
        order = np.argsort(pairs.lengths, kind="stable")
        for batch in np.array_split(order, -(-len(order) // batch_size)):
            nodes[batch] = self.pair(**on_device(pairs.inputs(batch, None), device)).float().cpu()
        total, count = np.zeros((2, len(nodes)))
        for each in candidate_sets(pairs.left, pairs.right):
            logits = self.propagate(nodes[each].to(device), torch.zeros(len(each), device=device))
            total[each] += logits.float().cpu().numpy()
            count[each] += 1
        return torch.sigmoid(torch.from_numpy(total / count)).numpy()
