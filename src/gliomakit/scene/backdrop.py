"""Which scan a slice view shows. Loading the next patient changes that, and leaves the case as it was."""

from typing import Any

from gliomakit.scene.case import Case
from gliomakit.scene.derived import PREPARED
from gliomakit.scene.nodes import nodes_of
from gliomakit.scene.session import Session


def is_foreign(case: Case, layers: Any) -> bool:
    """Whether a view's composite node shows a volume that is not the case's, over which no result may be drawn."""
    own = [node.GetID() for node in (*case.volumes.values(), *case.derived.of(PREPARED).values())]
    return layers.GetBackgroundVolumeID() not in (None, *own)


class Watcher:
    """A session's companion, which has it look again when a view turns to another volume."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._shown: list[str | None] = []

    def tick(self) -> None:
        shown = [layers.GetBackgroundVolumeID() for layers in nodes_of(self.session.scene, "vtkMRMLSliceCompositeNode")]
        if shown != self._shown:
            self._shown = shown
            self.session.look_again()

    def close(self) -> None:
        """It holds no observer."""
