"""What a command tells the user about its input and its assumptions. Its manifest stores them with its results."""

from collections.abc import Callable
from typing import Any


class Notices(list[str]):
    """Each notice once, in the order given. `show` is called with each new line, so that the user sees it at once."""

    def __init__(self, show: Callable[[str, str], None] = lambda kind, line: None) -> None:
        self._show = show
        self._announced = 0
        self.readings: list[dict[str, Any]] = []
        """For each input, which columns were taken for what, and how it was joined."""
        self.doubts: list[str] = []
        """The notices that leave the figures in such doubt that a gate must not pass on them."""

    def add(self, *notices: str) -> None:
        for notice in notices:
            if notice not in self:
                self.append(notice)
                self._show("Note", notice)

    def doubt(self, notice: str) -> None:
        self.add(notice)
        if notice not in self.doubts:
            self.doubts.append(notice)

    def read(self, origin: object, **facts: Any) -> None:
        """Record how an input was read. A fact that is None or empty is left out."""
        self.readings.append({"input": str(origin)} | {name: fact for name, fact in facts.items() if fact})

    def announce(self) -> None:
        """Show the readings not yet shown. A command does so once it has accepted its input."""
        for reading in self.readings[self._announced :]:
            self._show("Read", reading_in_words(reading))
        self._announced = len(self.readings)

    @property
    def stored(self) -> dict[str, list]:
        """The entries of a manifest."""
        return {"read": self.readings, "notices": list(self), "doubts": self.doubts}


def reading_in_words(reading: dict[str, Any]) -> str:
    def shown(fact: Any) -> str:
        return f"{fact:,}" if isinstance(fact, int) else fact if isinstance(fact, str) else ", ".join(fact)

    facts = [f"{name.replace('_', ' ')}: {shown(fact)}" for name, fact in reading.items() if name != "input"]
    return f"{reading['input']} ({'; '.join(facts)})"
