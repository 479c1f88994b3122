"""A service's answers, and the file that keeps each one for every later run."""

import hashlib
import json
import sqlite3
import threading
from pathlib import Path
from typing import Any, NamedTuple

from rayem.errors import InputError, cause
from rayem.storage import FORMAT_VERSIONS, cache_folder


class Answer(NamedTuple):
    """What a service said about one pair. `score` is None where the answer cannot be read."""

    score: float | None
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0
    """How long the request took. rayem fills it in."""


def question_key(asker: str, question: Any) -> str:
    return hashlib.sha256(json.dumps([asker, question], sort_keys=True).encode()).hexdigest()


class AnswerCache:
    """An SQLite file of answers by their questions' hashes. It holds no record's text. Threads may share one."""

    def __init__(self, file: Path | None = None) -> None:
        self.file, self._lock = file or cache_folder() / "answers.sqlite", threading.Lock()
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.file, timeout=60, isolation_level=None, check_same_thread=False)
            (version,) = self._connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSIONS["answers"]:
                raise InputError(f"{self.file}: a later rayem wrote these answers. Upgrade rayem.")
            self._connection.execute(
                f"CREATE TABLE IF NOT EXISTS answers (key PRIMARY KEY, {', '.join(Answer._fields)})"
            )
            self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSIONS['answers']}")
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"{self.file}: paid answers cannot be kept here ({cause(error)}). Mend it, or set RAYEM_CACHE."
            ) from None

    def get(self, key: str) -> Answer | None:
        with self._lock:
            row = self._connection.execute("SELECT * FROM answers WHERE key = ?", (key,)).fetchone()
        return None if row is None else Answer(*row[1:])

    def put(self, key: str, answer: Answer) -> None:
        """The answer is on the disk when this returns."""
        with self._lock:
            self._connection.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", (key, *answer))
