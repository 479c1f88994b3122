"""Find the answers that cannot all be right."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

Pair = tuple[int, int]


def contradictions(matches: Iterable[Pair], non_matches: Iterable[Pair]) -> Iterator[list[int]]:
    """Yield, for each non-match whose records are joined by matches, the records of the shortest such chain."""
    partners = defaultdict(list)
    for left, right in matches:
        partners[left].append(right)
        partners[right].append(left)
    for start, end in non_matches:
        came_from, waiting = {start: start}, deque([start] if end in partners else [])
        while waiting and end not in came_from:
            record = waiting.popleft()
            for other in partners[record]:
                if other not in came_from:
                    came_from[other] = record
                    waiting.append(other)
        if end in came_from:
            chain = [end]
            while chain[-1] != start:
                chain.append(came_from[chain[-1]])
            yield chain[::-1]
