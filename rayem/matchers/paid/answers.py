"""A service's answers, and the file that keeps each one for every later run."""

import hashlib
import json
import sqlite3
import threading
from typing import Any, NamedTuple

from rayem.errors import InputError, cause
from rayem.storage import FORMAT_VERSIONS, cache_folder

COLUMNS = {"key": str, "score": float, "input_tokens": int, "output_tokens": int, "seconds": float}
Row = tuple[Any, ...]


class Answer(NamedTuple):
    """What a service said about one pair. `score` is None where the answer cannot be read."""

    score: float | None
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    """How long the request took. rayem fills it in."""
    adopted: bool = False
    """Whether it was kept without its server's name, and has just been taken for this server's. rayem fills it in."""
    declined: bool = False
    """Whether the service would not judge these records, as where a content filter objects to them."""


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def as_row(asker: str, service: str, question: Any, answer: Answer) -> Row:
    return _key(asker, service, question), answer.score, answer.input_tokens, answer.output_tokens, answer.seconds


class AnswerCache:
    """An SQLite file of answers, each under a hash of its asker, service and question. It holds no record's text.

    Threads may share one.
    """

    def __init__(self) -> None:
        file = cache_folder() / "answers.sqlite"
        self._lock = threading.Lock()
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
            (version,) = self._connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSIONS["answers"]:
                raise InputError(f"{file}: a later rayem wrote these answers. Upgrade rayem.")
            self._connection.execute(
                "CREATE TABLE IF NOT EXISTS answers (key PRIMARY KEY, score, input_tokens, output_tokens, seconds)"
            )
            self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSIONS['answers']}")
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"{file}: paid answers cannot be kept here ({cause(error)}). Mend it, or set RAYEM_CACHE."
            ) from None

    def get(self, asker: str, service: str, question: Any) -> Answer | None:
        """Format 1 left the service out of the hash. The first service that is asked adopts such an answer."""
        key = _key(asker, service, question)
        with self._lock:
            if answer := self._read(key):
                return answer
            old_key = _key(asker, question)
            if answer := self._read(old_key):
                self._connection.execute("UPDATE OR IGNORE answers SET key = ? WHERE key = ?", (key, old_key))
                return answer._replace(adopted=True)
        return None

    def _read(self, key: str) -> Answer | None:
        """Format 1 also kept answers that could not be read. Those are asked again."""
        row = self._connection.execute("SELECT * FROM answers WHERE key = ? AND score NOT NULL", (key,)).fetchone()
        return None if row is None else Answer(*row[1:])

    def put(self, rows: list[Row]) -> None:
        """The answers are on the disk when this returns."""
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            self._connection.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", rows)
