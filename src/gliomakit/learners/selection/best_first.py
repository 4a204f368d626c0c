"""Best-first search for a subset, forwards from none."""

import heapq
from collections.abc import Callable, Sequence

Subset = tuple[int, ...]


def best_first(candidates: Sequence[int], merit: Callable[[Subset], float], patience: int, margin: float) -> Subset:
    """Always adds to the best subset not yet added to, so it can go back on a choice.

    It stops after `patience` such rounds in a row have not raised the best merit by more than `margin`.
    """
    waiting: list[tuple[float, Subset]] = [(0.0, ())]
    seen: set[Subset] = set()
    best: Subset = ()
    highest, stale = -float("inf"), 0
    while waiting and stale < patience:
        _, parent = heapq.heappop(waiting)
        children = {tuple(sorted({*parent, candidate})) for candidate in candidates} - seen
        scored = [(-merit(child), child) for child in children]
        seen |= children
        for one in scored:
            heapq.heappush(waiting, one)
        stale += 1
        if scored and -min(scored)[0] > highest + margin:
            highest, best, stale = -min(scored)[0], min(scored)[1], 0
    return best
