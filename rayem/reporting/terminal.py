"""Progress and messages on standard error, and text that is safe to print."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TextIO

from rich import progress
from rich.console import Console
from rich.text import Text

from rayem.reporting.wording import harmless
from rayem.work import Advance, Item, Result, on_all_cores

_LOG_EVERY = 20
"""Seconds between progress lines where the output is a file, as in a Ray job."""


def plain(text: object) -> Text:
    """Users' text as text: neither markup nor a terminal's escape codes."""
    return Text(harmless(text))


@cache
def _own_stderr() -> TextIO:
    """A descriptor that still reaches the user while Ray's output is sent to its log."""
    return os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="backslashreplace")


def console(*, errors: bool = False) -> Console:
    stream = sys.stdout if not errors else _own_stderr() if sys.stderr is sys.__stderr__ else sys.stderr
    return Console(file=stream, highlight=False, width=None if stream.isatty() else 160)


class Terminal:
    def __init__(self) -> None:
        self._console = console(errors=True)
        self._last_title = ""

    def say(self, text: str) -> None:
        self._console.print(plain(text), soft_wrap=True)

    def show_notice(self, kind: str, notice: str) -> None:
        self._console.print(Text(f"{kind}: ", "yellow") + plain(notice), soft_wrap=True)

    @contextmanager
    def progress(self, title: str, total: int) -> Iterator[Advance]:
        if not self._console.is_terminal:
            yield self._logged(title, total)
            return
        state = progress.TextColumn("{task.fields[state]}", markup=False)
        columns: list[str | progress.ProgressColumn] = [
            title,
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            state,
        ]
        with progress.Progress(
            *columns, console=self._console, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as bar:
            task = bar.add_task(title, total=total, state="")
            yield lambda count, state: bar.update(task, advance=count, state=state)

    def mapper(self, function: Callable[[Item], Result], items: Sequence[Item], title: str) -> Iterator[Result]:
        """A `Mapper` that does the work in this process, and shows its progress."""
        return self._shown(map(function, items), title, len(items))

    def threaded_mapper(
        self, function: Callable[[Item], Result], items: Sequence[Item], title: str
    ) -> Iterator[Result]:
        """The same on all cores, for a function that several threads may run at once."""
        return self._shown(on_all_cores(function, items), title, len(items))

    def _shown(self, results: Iterator[Result], title: str, total: int) -> Iterator[Result]:
        with self.progress(title, total) as advance:
            for result in results:
                yield result
                advance(1, "")

    def _logged(self, title: str, total: int) -> Advance:
        done = 0
        last = time.monotonic()
        if title != self._last_title:
            self.say(f"{title} ...")
        self._last_title = title

        def advance(count: int, state: str) -> None:
            nonlocal done, last
            done += count
            if state or time.monotonic() - last > _LOG_EVERY:
                self.say(f"{title}: {done} of {total}. {state}".strip())
                last = time.monotonic()

        return advance
