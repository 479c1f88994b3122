"""Ditto's serialisation, summarisation and MixDA, on tokens."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from rayem.matchers.deep.networks.examples import Examples, Inputs
from rayem.matchers.deep.networks.transformer import CrossEncoderNetwork, PairEncoder, PairTemplate
from rayem.ragged import Ragged

Record = list[np.ndarray]
"""A record is a list of each attribute's tokens."""
_MAX_SPAN = 3
_ALPHA = 0.8
"""MixDA draws the original pair's share from Beta(α, α) with this α."""


def summarised(record: Record, words: list[np.ndarray], idf: np.ndarray, budget: int) -> Record:
    """Keep the words with the highest IDF that fit in `budget` tokens, in their original order.

    `words` numbers each token's word within its value.
    """
    tokens = np.concatenate(record)
    if len(tokens) <= budget:
        return record
    starts = np.concatenate([np.diff(each, prepend=-1) != 0 for each in words])
    # Text without spaces is one long word to some tokenizers, so a word ends after eight tokens.
    place = np.arange(len(tokens))
    starts |= (place - np.maximum.accumulate(np.where(starts, place, 0))) % 8 == 0
    word = np.cumsum(starts) - 1
    order = np.argsort(-np.maximum.reduceat(idf[tokens], np.flatnonzero(starts)), kind="stable")
    keep = np.isin(word, order[np.cumsum(np.bincount(word)[order]) <= budget])
    return [
        value[kept]
        for value, kept in zip(record, np.split(keep, np.cumsum([len(each) for each in record])[:-1]), strict=True)
    ]


def augmented(left: Record, right: Record, rng: np.random.Generator) -> tuple[Record, Record]:
    """Apply one random augmentation to a pair.

    It swaps the records, deletes a short span, shuffles a short span, drops an attribute, or moves a value to another
    attribute.
    """
    kind = rng.integers(5)
    side = rng.integers(2)
    record = list((left, right)[side])
    filled = [place for place, value in enumerate(record) if len(value)]
    if kind == 0 or not filled or (kind >= 3 and len(filled) < 2):
        return right, left
    place = int(rng.choice(filled))
    value = record[place]
    start = rng.integers(len(record[place]))
    stop = start + rng.integers(1, _MAX_SPAN + 1)
    if kind <= 2:
        record[place] = np.concatenate(
            [value[:start], rng.permutation(value[start:stop]) if kind == 2 else value[:0], value[stop:]]
        )
    else:
        record[place] = value[:0]
    if kind == 4:
        target = int(rng.choice([each for each in filled if each != place]))
        record[target] = np.append(record[target], value)
    return (record, right) if side == 0 else (left, record)


@dataclass(frozen=True)
class SerialisedPairs(Examples):
    """Ditto's `Examples`: pairs whose records are written as `COL name VAL value` for each attribute."""

    template: PairTemplate
    headers: Record
    """The tokens of `COL name VAL` for each attribute."""
    attributes: list[Ragged]
    """The token ids of every value, by attribute and then by record."""
    left: np.ndarray
    right: np.ndarray
    mix: bool

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.sum([each.sizes(rows) for each in self.attributes for rows in (self.left, self.right)], axis=0)

    def _record(self, row: int) -> Record:
        return [each[row] for each in self.attributes]

    def _serialised(self, record: Record) -> np.ndarray:
        return np.concatenate([part for both in zip(self.headers, record, strict=True) for part in both])

    def inputs(self, chosen: np.ndarray, augment: np.random.Generator | None) -> Inputs:
        """In training with MixDA, each pair's augmented copy follows in the batch's second half."""
        pairs = [(self._record(self.left[each]), self._record(self.right[each])) for each in chosen]
        extra = {}
        if self.mix and augment is not None:
            pairs += [augmented(*pair, augment) for pair in pairs]
            extra = {"share": torch.from_numpy(augment.beta(_ALPHA, _ALPHA, (len(chosen), 1)).astype(np.float32))}
        return self.template.inputs(*([self._serialised(pair[side]) for pair in pairs] for side in (0, 1))) | extra


class MixingNetwork(CrossEncoderNetwork):
    """Ditto's network. With MixDA it classifies λ · original + (1 − λ) · augmented vector, where λ is `share`."""

    idf: torch.Tensor

    def __init__(self, pair: PairEncoder) -> None:
        super().__init__(pair)
        self.register_buffer("idf", torch.zeros(pair.encoder.config.vocab_size))

    def forward(self, share: torch.Tensor | None = None, **tokens: torch.Tensor) -> torch.Tensor:
        vectors = self.pair(**tokens)
        if share is not None:
            plain, changed = vectors.chunk(2)
            vectors = share * plain + (1 - share) * changed
        return self.head(vectors)
