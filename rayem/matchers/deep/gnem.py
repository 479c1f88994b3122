"""`gnem`: a cross-encoder whose pairs inform each other through a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rayem.matchers.base import Pairs
from rayem.matchers.deep.cross_encoder import SMALL_ENGLISH, CrossEncoder, CrossEncoderSettings
from rayem.matchers.encoders import ModelName

if TYPE_CHECKING:
    from rayem.matchers.deep.networks.graph import CandidateSets, GraphNetwork
    from rayem.matchers.deep.networks.transformer import PairEncoder


class GnemSettings(CrossEncoderSettings):
    model: ModelName = SMALL_ENGLISH
    mark_shared: bool = False
    epochs: PositiveInt = 3
    batch_size: PositiveInt = 8
    """The number of candidate sets in a batch. A candidate set holds all the pairs of one record."""
    learning_rate: PositiveFloat = 1e-4
    max_candidates: PositiveInt = 32
    """In training, a set with more pairs than this is split to fit in memory. Scoring keeps every set whole."""


class Gnem(CrossEncoder):
    settings_type = GnemSettings
    settings: GnemSettings
    network: GraphNetwork
    needs_candidates = True

    def around(self, pair: PairEncoder) -> GraphNetwork:
        from rayem.matchers.deep.networks.graph import GraphNetwork

        return GraphNetwork(pair)

    def examples(self, pairs: Pairs) -> CandidateSets:
        from rayem.matchers.deep.networks.graph import CandidateSets, candidate_sets

        sets = candidate_sets(pairs.left_rows, pairs.right_rows, self.settings.max_candidates)
        return CandidateSets(self.token_pairs(pairs), sets)

    def probabilities(self, pairs: Pairs) -> np.ndarray:
        return self.network.probabilities(self.token_pairs(pairs), self.settings.score_batch_size, self.device)
