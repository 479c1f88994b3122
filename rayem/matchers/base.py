"""The interface that every matcher implements, rayem's and the user's."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np
import polars as pl

from rayem.datasets.pictures import Pictures
from rayem.matchers.columns import ColumnSettings, chosen_columns
from rayem.matchers.context import Context
from rayem.matchers.encoders import Content, Embedder, Encoder, TextEncoder
from rayem.matchers.hub import Pretrained, model_revision
from rayem.matchers.steps import Arrays, Step, TableStep
from rayem.ragged import Ragged
from rayem.settings import Settings
from rayem.text import connected_rows

if TYPE_CHECKING:
    from rayem.matchers.paid.broker import Broker
    from rayem.matchers.paid.ledger import Account
    from rayem.matchers.paid.matcher import PaidMatcher

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Records:
    """The attributes that a matcher may read: no ids, and rows in an order that says nothing about entities."""

    table: pl.DataFrame
    known_pictures: Pictures | None = None
    known_vectors: np.ndarray | None = None
    stored: Callable[[Step | TableStep], Arrays | None] | None = None
    """It finds a step's result, if that was prepared for these records."""
    _derived: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def __getitem__(self, rows: np.ndarray) -> "Records":
        pictures = self.known_pictures
        vectors = self.known_vectors
        return Records(
            self.table[rows] if self.table.width else self.table,
            None if pictures is None else pictures[rows],
            None if vectors is None else vectors[rows],
            self.stored and partial(_for_rows, self.stored, rows),
        )

    @property
    def pictures(self) -> Pictures:
        if self.known_pictures is None:
            raise AttributeError("only a matcher with a picture_encoder is given pictures")
        return self.known_pictures

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result of `compute`, which is kept with these records under `key`."""
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]

    def prepared(self, step: Step | TableStep) -> Arrays:
        """The step's arrays, with a row for each record. They may be mapped from a file, so never write to them."""
        key = step if step.depends_on is None else (step.name, step.depends_on)
        return self.once(key, lambda: (self.stored and self.stored(step)) or step.run(self.table))

    def derive(self, compute: Callable[[pl.DataFrame], T]) -> T:
        """The result of `compute`, which receives `table`: a Polars table with a row for each record.

        Each process works it out once, if every batch passes the same function or method. `prepared` does better.
        """
        return self.once(compute, lambda: compute(self.table))


def _for_rows(
    stored: Callable[[Step | TableStep], Arrays | None], rows: np.ndarray, step: Step | TableStep
) -> Arrays | None:
    """Only a result that depends on no model and on no other record serves for some of the records."""
    arrays = stored(step) if isinstance(step, Step) and step.depends_on else None
    return arrays and {
        name: each.take(rows) if isinstance(each, Ragged) else each[rows] for name, each in arrays.items()
    }


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs as row numbers into `records`. Only pairs given to `fit` have labels."""

    records: Records
    left_rows: np.ndarray
    right_rows: np.ndarray
    known_labels: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.left_rows)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Pairs":
        labels = None if self.known_labels is None else self.known_labels[chosen]
        return replace(self, left_rows=self.left_rows[chosen], right_rows=self.right_rows[chosen], known_labels=labels)

    @property
    def labels(self) -> np.ndarray:
        if self.known_labels is None:
            raise AttributeError("pairs that are being scored have no labels")
        return self.known_labels

    @property
    def left(self) -> pl.DataFrame:
        return self.records.table[self.left_rows]

    @property
    def right(self) -> pl.DataFrame:
        return self.records.table[self.right_rows]

    @property
    def entities(self) -> np.ndarray:
        """A number for each record, which those that these pairs' matches connect have in common."""
        matches = self[self.labels == 1]
        return connected_rows(matches.left_rows, matches.right_rows, self.records.table.height)

    @property
    def distinct_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows of these pairs' records, each once, and the places among them of the left and the right records."""
        return np.unique([self.left_rows, self.right_rows], return_inverse=True)

    @property
    def distinct_records(self) -> pl.DataFrame:
        """Each record of these pairs once: what to fit vocabularies and statistics on."""
        return self.records.table[np.union1d(self.left_rows, self.right_rows)]

    def batches(self, size: int) -> list["Pairs"]:
        """These pairs, `size` at a time. No pairs make one empty batch."""
        return [self[start : start + size] for start in range(0, max(len(self), 1), size)]


@dataclass(frozen=True)
class Needs:
    """What a matcher asks of the cluster and of the sweep. These are independent of each other."""

    workers: int | None = None
    """The most Ray Train workers that `fit` can keep busy. With None, `fit` runs in one process, without Ray Train."""
    gpu: bool = False
    """Whether it trains and scores on a GPU, where the cluster has one."""
    epochs: int = 0
    """The epochs that `fit` reports, each with `valid_average_precision`. With any, ASHA may stop a trailing trial."""
    costly_to_fit: bool = False
    """Whether three more fits for folds are too dear, unless the sweep says `folds: always`."""
    gigabytes: float = 0.6
    """The memory of each process that trains or scores it, beside the prepared records that a node shares."""
    gpu_workers: int | None = None
    """The most workers that `fit` can keep busy on GPUs, where that is fewer than `workers`."""
    scorers: int | None = None
    """The most processes that `score` can keep busy, where something else than they sets its pace."""


class Matcher:
    """Subclass it and write `score`. One that learns also writes `fit`, `save` and `load`.

    Training and scoring run in different processes, so whatever `fit` learns must pass through `save` and `load`.
    """

    settings_type: ClassVar[type[Settings]] = Settings
    version: ClassVar[int] = 1
    """Part of each trial's name. Raise it when the same settings would give another model."""
    transductive: ClassVar[bool] = False
    """Set it to read the whole unlabelled record table in `fit`, or records beyond the pair in `score`."""
    counts_unlabelled_records: ClassVar[bool] = False
    """Set it to have `fit` given all of a whole table's records, for statistics that need no label."""
    distributed: ClassVar[bool] = False
    """Set it to have Ray Train run `fit`, with GPUs where there are any. Override `needs` for finer control."""
    needs_candidates: ClassVar[bool] = False
    """Set it where a score depends on the other pairs. Each set then comes whole to `score`, once per ratio."""
    reads_attributes: ClassVar[bool] = True
    validates_on_unseen: ClassVar[bool] = False
    """Set it to have `fit` validate on entities that training has not seen, where the benchmark has such a set."""
    validates_at_test_ratio: ClassVar[bool] = False
    """Set it to have `fit` given the whole validation set, and not only its pairs at the training ratio."""
    pairs_per_task: ClassVar[int] = 100_000
    """The most pairs that `score` is given at once. Each such part is stored as soon as it is scored."""
    part_classes: ClassVar[tuple[type["Matcher"], ...]] = ()
    """The classes of the matchers that it is made of. Their code goes wherever its own does."""
    embeds_on = "cpu"
    """The device on which `embed` runs the encoder."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings: Any = settings or self.settings_type()

    @classmethod
    def class_for(cls, settings: Any) -> type["Matcher"]:
        """The class to use with these settings. Override it where the attributes above depend on them."""
        return cls

    def pinned_settings(self) -> Settings:
        """The settings, with the very version of the encoder. A stored model only names a frozen one."""
        pins = self.encoder.checked().as_settings if self.encoder else {}
        own = {name: value for name, value in pins.items() if name in type(self.settings).model_fields}
        return self.settings.model_copy(update=own)

    @property
    def needs(self) -> Needs:
        return Needs(workers=1, gpu=True, costly_to_fit=True) if self.distributed else Needs()

    @property
    def picture_encoder(self) -> Encoder | None:
        """With an encoder, a matcher is given pictures, and their vectors as `self.vectors(pairs.records)`."""
        return None

    @property
    def text_encoder(self) -> TextEncoder | None:
        """The same for vectors of the records' text. A matcher has one kind of vectors at most."""
        return None

    @property
    def encoder(self) -> Encoder | None:
        return self.picture_encoder or self.text_encoder

    @property
    def paid_parts(self) -> "dict[PaidMatcher, float]":
        """Its parts that pay for answers, each with the largest share of the pairs that it is asked about."""
        return {}

    def ask_through(self, broker: "Broker", account: "Account") -> None:
        """Have its paid parts ask this broker, and spend from this trial's account."""
        for part in self.paid_parts:
            part.ask_through(broker, account)

    @property
    def pretrained(self) -> Sequence[Pretrained]:
        """The pretrained models that training loads, beside the encoder. Every node must reach them."""
        return ()

    @property
    def steps(self) -> Sequence[Step]:
        """The steps whose results `score` reads by `pairs.records.prepared(step)`. It is asked after `load`."""
        return ()

    def table_steps(self, attributes: pl.Schema) -> Sequence[TableStep]:
        """The same for a transductive matcher's work on the whole table. It is asked before `fit` too."""
        return ()

    @cached_property
    def _embedder(self) -> Embedder:
        if self.encoder is None:
            raise AttributeError(f"{type(self).__name__} has no picture_encoder or text_encoder")
        return Embedder(self.encoder.pinned(), self.embeds_on)

    def embed(self, content: Content) -> np.ndarray:
        return self._embedder(content)

    def vectors(self, records: Records) -> np.ndarray:
        """Each record's vector: those that a sweep stored, or else what `embed` gives. It is NaN without a picture."""
        if records.known_vectors is not None:
            return records.known_vectors
        return records.once(self.embed, lambda: self.embed(records.pictures if self.picture_encoder else records.table))

    def check(self, attributes: pl.Schema) -> list[str]:
        """Raise InputError for what can be known before training. Return the versions of outside files that it uses."""
        if isinstance(self.settings, ColumnSettings):
            chosen_columns(attributes, self.settings.columns)
        return [model_revision(*each) for each in self.pretrained]

    def fit(self, train: Pairs, valid: Pairs, context: Context) -> None:
        """Learn from `train`. `valid` is at the training ratio, for early stopping."""

    def score(self, pairs: Pairs) -> np.ndarray:
        """One finite number per pair, higher for a likelier match, whatever other pairs are in the batch."""
        raise NotImplementedError(f"{type(self).__name__} has no score method")

    def save(self, folder: Path) -> None:
        """Write what `fit` learned into the empty folder."""

    def load(self, folder: Path, device: str) -> None:
        """Read what `save` wrote."""


def checked_scores(matcher: Matcher, pairs: Pairs) -> np.ndarray:
    name = type(matcher).__name__
    scores = np.asarray(matcher.score(pairs), dtype=np.float64)
    if scores.shape != (len(pairs),):
        raise ValueError(f"{name}.score returned an array of shape {scores.shape} for {len(pairs)} pairs")
    if bad := int(np.sum(~np.isfinite(scores))):
        raise ValueError(f"{name}.score returned {bad} scores that are missing or not finite")
    return scores
