"""What a command tells the user about its input and its assumptions. A run stores them with its results."""

from collections.abc import Callable


class Notices(list[str]):
    """Each notice once, in the order given. `show` is called with each new one, so that the user sees it at once."""

    def __init__(self, show: Callable[[str], None] = lambda notice: None) -> None:
        self._show = show

    def add(self, *notices: str) -> None:
        for notice in notices:
            if notice not in self:
                self.append(notice)
                self._show(notice)
