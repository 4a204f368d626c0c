"""Giving their sequences to the volumes that the reader loads through Slicer."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import vtk

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.core.sequences import recognise
from gliomakit.panels.setup import Setup
from gliomakit.scene import tasks
from gliomakit.scene.client import Job
from gliomakit.scene.nodes import nodes_of
from gliomakit.scene.session import Session
from gliomakit.scene.volumes import DERIVED, ORIGIN

# A loader adds a volume before it has said where that came from, so a new one is looked at several times.
OFFER_S, OFFERS = 0.2, 10


class VolumeWatcher:
    """`noticed` is called when the reader loads a volume named like a sequence, which may be the next patient's.

    `assigned` is called when volumes have been given their sequences.
    """

    def __init__(
        self, session: Session, setup: Setup, noticed: Callable[[], None], assigned: Callable[[], None]
    ) -> None:
        self.assigned = assigned
        self.session, self.case, self.setup, self.noticed = session, session.case, setup, noticed
        self._identifying: dict[Any, Job] = {}

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def node_added(self, scene: Any, event: str, node: Any) -> None:
        # A saved scene brings its own choices, and a study that the worker read has its sequences already.
        is_ours = node.GetAttribute(DERIVED) or node.GetAttribute(ORIGIN)
        if node.IsA("vtkMRMLScalarVolumeNode") and not (scene.IsImporting() or is_ours):
            self._offer_later(node, OFFERS)
            if recognise(node.GetName() or "") in SEQUENCES and not self.session.job:
                self.noticed()

    def _offer_later(self, node: Any, offers: int) -> None:
        self.session.scheduler.call(("offer", node), lambda: self._offer(node, offers), after=OFFER_S)

    def _offer(self, node: Any, offers: int) -> None:
        if not (offers and node.GetScene()):
            self._identifying.pop(node, None)
        elif self.session.job:
            self._offer_later(node, offers - 1)
        elif self._identified(node):
            before = self.case.volumes
            self.case.offer(node)
            if self.case.volumes != before:
                self.assigned()
            self._offer_later(node, offers - 1)
        else:
            self._offer_later(node, offers)

    def _identified(self, node: Any) -> bool:
        """DICOM headers know better than names, so a volume that has them waits until they have been read."""
        if node not in self._identifying and not self.setup.missing:
            with suppress(GliomaError):  # The worker cannot start, which is said elsewhere.
                if job := tasks.identify(self.session, node):
                    self._identifying[node] = job
        return node not in self._identifying or self._identifying[node].finished

    def assign(self) -> None:
        """Fill an empty form from the volumes that are loaded."""
        if self.case.volumes:
            return
        waiting = [one for one in nodes_of(self.case.scene, "vtkMRMLScalarVolumeNode") if not self._identified(one)]
        if waiting:
            return self.session.scheduler.call("assign", self.assign, after=OFFER_S)
        self._identifying.clear()
        for name, node in self.case.recognised().items():
            self.case.set_volume(name, node)
        self.assigned()
