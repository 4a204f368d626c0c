"""Long work on the scene, taken in steps so that it does not stall the window."""

from collections.abc import Callable, Iterator
from typing import Any

from gliomakit.scene.case import Case


class Turns:
    """Each topic has one piece of work. It ends early if the case's volumes change."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._waiting: dict[str, tuple[Iterator[None], dict[str, Any]]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def start(self, topic: str, steps: Iterator[None]) -> None:
        """The steps take the place of any that were left of that topic."""
        self._waiting[topic] = steps, self._case.volumes

    def soon(self, topic: str, action: Callable[[], None]) -> None:
        """Work of one step."""
        self.start(topic, iter(action, None))

    def drop(self, topic: str) -> None:
        self._waiting.pop(topic, None)

    def clear(self) -> None:
        self._waiting.clear()

    def take(self) -> None:
        """One step of the oldest topic."""
        topic, work = next(iter(self._waiting.items()))
        steps, volumes = work
        goes_on = False
        try:
            goes_on = self._case.volumes == volumes and next(steps, True) is None
        finally:
            if not goes_on and self._waiting.get(topic) is work:  # The step may have started other work.
                self.drop(topic)
