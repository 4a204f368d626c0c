"""Giving their sequences to the volumes that the reader loads through Slicer."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import qt
import vtk

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCES
from gliomakit.core.sequences import recognise
from gliomakit.panels.setup import Setup
from gliomakit.scene import dicom
from gliomakit.scene.client import Job
from gliomakit.scene.nodes import nodes_of
from gliomakit.scene.session import Session
from gliomakit.scene.volumes import DERIVED

# A loader adds a volume before it has said where that came from, so a new one is looked at several times.
OFFER_MS, OFFERS = 200, 10


class Arrivals:
    """`noticed` is called for a volume that is named like a sequence, and so may be the next patient's."""

    def __init__(self, session: Session, setup: Setup, noticed: Callable[[], None]) -> None:
        self.session, self.case, self.setup, self.noticed = session, session.case, setup, noticed
        self._identifying: dict[Any, Job] = {}
        self._added: dict[Any, int] = {}
        self._timer = qt.QTimer()
        self._timer.interval = OFFER_MS
        self._timer.timeout.connect(self._offer)
        self._tag = session.scene.AddObserver(session.scene.NodeAddedEvent, self._node_added)

    def close(self) -> None:
        self._timer.timeout.disconnect(self._offer)
        self.session.scene.RemoveObserver(self._tag)

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def _node_added(self, scene: Any, event: str, node: Any) -> None:
        # A saved scene brings its own choices.
        if node.IsA("vtkMRMLScalarVolumeNode") and not (scene.IsImporting() or node.GetAttribute(DERIVED)):
            self._added[node] = OFFERS
            self._timer.start()
            if recognise(node.GetName() or "") in SEQUENCES:
                self.noticed()

    def _offer(self) -> None:
        for node in self._added:
            if node.GetScene() and not self.session.job and self._identified(node):
                self.case.offer(node)
        reading = {node for node, job in self._identifying.items() if not job.finished}
        chosen = self.case.volumes.values()
        left = {node: count - (node not in reading) for node, count in self._added.items() if node not in chosen}
        self._added = {node: count for node, count in left.items() if count}
        if not self._added:
            self._identifying.clear()
            self._timer.stop()

    def _identified(self, node: Any) -> bool:
        """DICOM headers know better than names, so a volume that has them waits until they have been read."""
        if node not in self._identifying and not self.setup.missing:
            with suppress(GliomaError):  # The worker cannot start, which is said elsewhere.
                if job := dicom.identify(self.session, node):
                    self._identifying[node] = job
        return node not in self._identifying or self._identifying[node].finished

    def assign(self) -> None:
        """Fill an empty form from the volumes that are loaded."""
        if self.case.volumes:
            return
        volumes = nodes_of(self.session.scene, "vtkMRMLScalarVolumeNode")
        if [node for node in volumes if not self._identified(node)]:
            return qt.QTimer.singleShot(OFFER_MS, self.assign)
        self._identifying.clear()
        for name, node in self.case.recognised().items():
            self.case.set_volume(name, node)
