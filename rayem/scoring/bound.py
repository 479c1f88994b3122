"""A matcher bound to the records that it reads. Trials, resolvers and `rayem score` all score through one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rayem import keys
from rayem.matchers.base import Matcher, Needs
from rayem.matchers.encoders import Encoder, TextEncoder, as_matrix
from rayem.matchers.paid.broker import Broker
from rayem.matchers.paid.ledger import Account
from rayem.matchers.stored import StoredModel
from rayem.scoring.engine import Part, ScoringJob
from rayem.scoring.prepared import PreparedTable, has_steps
from rayem.scoring.records import RecordTable, record_table
from rayem.scoring.shared_steps import SharedSteps
from rayem.settings import Settings
from rayem.storage import Location, finished, read_manifest


@dataclass(frozen=True)
class StoredVectors:
    """The vectors that a matcher reads, of its records' pictures or text."""

    encoder: Encoder
    file: Location
    """It has a row for each record. Matchers with one frozen encoder share it."""
    images: Location | None = None

    @property
    def of_pictures(self) -> bool:
        return not isinstance(self.encoder, TextEncoder)


@dataclass(frozen=True, eq=False)
class BoundMatcher:
    """It holds only names and settings, so it is cheap to send to a worker. `Runner.bind` makes one."""

    name: str
    """It ends in a hash of the model and the records."""
    matcher_class: type[Matcher]
    settings: Settings
    needs: Needs
    model: Location
    out: Location
    """The folder that keeps its scores, and whatever is worked out from the records."""
    load_records: Callable[[], pl.DataFrame]
    attributes: list[str]
    records_key: str
    vectors: StoredVectors | None
    prepared_height: int | None
    """The number of records, where they are many and are prepared once for all workers."""
    broker: Broker | None
    shared_steps: SharedSteps

    @property
    def state(self) -> dict[str, Any]:
        """The model's manifest. Its `status` is `finished`, `stopped` (by ASHA) or `failed`; empty before that."""
        return read_manifest(self.model, "model") or {}

    @property
    def is_trained(self) -> bool:
        return finished(self.model, "model") is not None

    @property
    def prepared(self) -> PreparedTable | None:
        """Where a large table is stored for the workers. Matchers that read the same records share the folder."""
        if self.prepared_height is None:
            return None
        trained = keys.trained_key(self.name, self.state.get("files"))
        folder = self.out / "prepared" / keys.prepared_key(self, trained)
        return PreparedTable(folder, self.prepared_height, self.vectors.images if self.vectors else None, trained)

    def records(self, blank: str | None = None) -> RecordTable:
        """The records as the matcher reads them; with `blank`, without the values of that attribute."""
        if not blank and (prepared := self.prepared) and prepared.is_stored:
            return prepared.mapped()
        own = self.vectors
        if own and (own.encoder.frozen or self.is_trained) and (own.of_pictures or not blank):
            return self.read_records(blank, as_matrix(own.file.read_table()))
        return self.read_records(blank)

    def read_records(self, blank: str | None = None, vectors: np.ndarray | None = None) -> RecordTable:
        def read() -> RecordTable:
            table = self.load_records()
            if blank:
                table = table.with_columns(table[blank].clear(table.height))
            with_pictures = bool(self.vectors and self.vectors.of_pictures)
            images = self.vectors.images if self.vectors else None
            return record_table(table, self.attributes, with_pictures=with_pictures, images=images)

        table = self.shared_steps.table((self.attributes, blank, self.vectors), read)
        return replace(table, records=replace(table.records, known_vectors=vectors))

    def connected(self, matcher: Matcher) -> Matcher:
        if self.broker:
            matcher.ask_through(self.broker, Account(self.out / "paid", self.name))
        return matcher

    def loaded(self, table: RecordTable, device: str) -> Matcher:
        return self.connected(StoredModel(self.model, self.matcher_class).load(device))

    def job(self, set_name: str, key: str, parts: list[Part], **about: Any) -> ScoringJob:
        """The job that scores these parts with the stored model. `key` names their pairs."""
        return ScoringJob(
            self.name,
            self.needs,
            self.records,
            self.loaded,
            parts,
            self.out / "scores" / self.name / f"{set_name}-{key}",
            about={"set": set_name, **about},
            prepared=self.prepared if has_steps(self.matcher_class) else None,
        )
