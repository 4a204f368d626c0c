"""The one case that both modules work on. All of it lives in the parameter node, so it is saved with the scene."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import slicer

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES, SEQUENCES
from gliomakit.scene import volumes as scans
from gliomakit.scene.derived import Derived
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import modifying, set_visible

MODULE = "GliomaGenotyper"
VOLUME_ROLE = "Volume."


@dataclass(frozen=True)
class Facts:
    """What predictions depend on, apart from the mask."""

    age: float | None = None
    known: dict[str, str | bool] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Options:
    """How the next run prepares and segments the scans."""

    device: str = "auto"
    n4: bool = False
    deformable: bool = False
    trust_order: bool = False


@dataclass(frozen=True)
class View:
    """What the slice views show. `blend` is the share of the first sequence that is laid over the others."""

    registered: bool = False
    brain: bool = False
    blend: float = 0.0
    diameters: bool = False
    overlay: str = ""
    opacity: float = 0.5
    annotate: bool = True


@dataclass(frozen=True)
class Basis:
    """What a result was computed from. It holds for as long as the scene still gives an equal one."""

    scans: str
    mask: str
    facts: Facts


@dataclass(frozen=True)
class Record:
    """`context` is the worker's own: what it needs to predict again.

    `changes` has each region's `dice` and `change_ml` against the automatic mask. `stability` has each marker's
    probability with the mask shrunk and grown, and is None until that has been asked.
    """

    basis: Basis
    result: dict[str, Any] | None
    context: dict[str, Any]
    changes: dict[str, dict[str, float]] | None = None
    stability: dict[str, list[float]] | None = None


class Case:
    def __init__(self, scene: Any) -> None:
        self.scene = scene

    @property
    def node(self) -> Any:
        if node := self.scene.GetSingletonNode(MODULE, "vtkMRMLScriptedModuleNode"):
            return node
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetName(MODULE)
        node.SetSingletonTag(MODULE)
        node.SetModuleName(MODULE)
        node.SetAttribute("ModuleName", MODULE)
        return self.scene.AddNode(node)

    def changing(self) -> AbstractContextManager[Any]:
        return modifying(self.node)

    def linked(self, role: str) -> Any | None:
        return self.node.GetNodeReference(role)

    def link(self, role: str, target: Any | None) -> None:
        self.node.SetNodeReferenceID(role, target.GetID() if target else None)

    def _get(self, name: str, default: Any = None) -> Any:
        text = self.node.GetParameter(name)
        return json.loads(text) if text else default

    def _set(self, name: str, value: Any) -> None:
        self.node.SetParameter(name, json.dumps(value))

    @property
    def facts(self) -> Facts:
        return Facts(**self._get("Facts", {}))

    @facts.setter
    def facts(self, facts: Facts) -> None:
        self._set("Facts", asdict(facts))

    @property
    def options(self) -> Options:
        return Options(**self._get("Options", {}))

    @options.setter
    def options(self, options: Options) -> None:
        self._set("Options", asdict(options))

    @property
    def view(self) -> View:
        return View(**self._get("View", {}))

    def set_view(self, **changes: Any) -> None:
        self._set("View", asdict(replace(self.view, **changes)))

    @property
    def automatic(self) -> dict[str, Any] | None:
        """What `scene.automatic` kept of the model's run, if that was on the scans of the record."""
        kept, record = self._get("Automatic"), self.record
        return kept if kept and record and kept["scans"] == record.basis.scans else None

    @automatic.setter
    def automatic(self, kept: dict[str, Any] | None) -> None:
        self._set("Automatic", kept)

    @property
    def derived(self) -> Derived:
        return Derived(self.node)

    @property
    def segmentation(self) -> Any | None:
        return self.linked("Segmentation")

    @segmentation.setter
    def segmentation(self, node: Any | None) -> None:
        self.link("Segmentation", node)

    @property
    def volumes(self) -> dict[str, Any]:
        nodes = {name: self.linked(VOLUME_ROLE + name) for name in self._get("Sequences", [])}
        return {name: node for name, node in nodes.items() if node}

    def set_volume(self, sequence: str, node: Any | None) -> None:
        with self.changing():
            before = self.volumes
            stated = scans.stated_age(before)
            # Maps have no field in the form, so they leave with the scan that they belong to.
            if (
                sequence in SEQUENCES
                and before
                and sequence == scans.reference_of(before)
                and node is not before[sequence]
            ):
                for name in before.keys() - set(SEQUENCES):
                    self.link(VOLUME_ROLE + name, None)
            self._set("Sequences", list(dict.fromkeys([*self._get("Sequences", []), sequence])))
            self.link(VOLUME_ROLE + sequence, node)
            analysed = [
                self.node.GetNthNodeReference("Scan", n) for n in range(self.node.GetNumberOfNodeReferences("Scan"))
            ]
            chosen = set(self.volumes.values())
            if chosen and (record := self.record) and not chosen & set(analysed):
                self._leave_patient(record)
                stated = None
            self.follow_stated_age(stated)

    def follow_stated_age(self, before: float | None) -> None:
        """The age follows the volumes' headers, which said `before` until now, unless someone has typed another."""
        age = scans.stated_age(self.volumes)
        if age != before and self.facts.age in (None, before):
            self.facts = replace(self.facts, age=age)

    def _leave_patient(self, record: Record) -> None:
        """None of the analysed scans is left, so what was said about their patient must not pass to the next."""
        facts, old = self.facts, record.basis.facts
        self.facts = replace(
            facts,
            age=None if facts.age == old.age else facts.age,
            known={marker: call for marker, call in facts.known.items() if old.known.get(marker) != call},
        )
        if self.segmentation is self.linked("Analysed"):
            set_visible(self.segmentation, False)
            self.segmentation = None
        self._forget()

    def _forget(self) -> None:
        self._set("Record", None)
        self.link("Features", None)
        self.automatic = None
        self.derived.clear()
        self.options = replace(self.options, trust_order=False)  # It vouches for one study.

    def start(self, volumes: Mapping[str, Any], facts: Facts | None = None, segmentation: Any | None = None) -> None:
        """Begin a new case. The scans of the last stay in the scene, and so does its segmentation, hidden."""
        if self.segmentation is not segmentation:
            set_visible(self.segmentation, False)
        with self.changing():
            self.segmentation = segmentation
            for name in self.volumes:
                self.link(VOLUME_ROLE + name, None)
            self._forget()
            self._set("Sequences", [])
            self.facts = facts or Facts(models=self.facts.models)
            for sequence, node in volumes.items():
                self.set_volume(sequence, node)

    def recognised(self) -> dict[str, Any]:
        """The volumes of the study loaded last whose names or headers leave no doubt."""
        return {name: nodes[0] for name, nodes in scans.recognised_beside(self.scene).items() if len(nodes) == 1}

    def offer(self, added: Any) -> None:
        """Give a newly loaded volume its sequence, if that is free and it belongs with those chosen."""
        volumes = self.volumes
        found = scans.recognised_beside(self.scene, next(iter(volumes.values()), added))
        if (volumes and self.record) or added in volumes.values():
            return
        # A second volume of a chosen sequence may be the start of another patient in the same folder.
        if all(len(found.get(name, ())) <= 1 for name in volumes):
            for name, nodes in found.items():
                if nodes == [added] and name not in volumes:
                    self.set_volume(name, added)

    @property
    def record(self) -> Record | None:
        if not (stored := self._get("Record")):
            return None
        basis = stored.pop("basis")
        return Record(Basis(basis["scans"], basis["mask"], Facts(**basis["facts"])), **stored)

    def keep(self, record: Record) -> None:
        with self.changing():
            self._set("Record", vars(record) | {"basis": asdict(record.basis)})
            self.link("Analysed", self.segmentation)
            self.node.RemoveNodeReferenceIDs("Scan")
            for node in self.volumes.values():
                self.node.AddNodeReferenceID("Scan", node.GetID())

    def require_volumes(self) -> dict[str, Any]:
        """The chosen volumes, or why they cannot be run."""
        volumes = self.volumes
        if not volumes:
            raise GliomaError(_("Choose at least one volume."))
        for node in volumes.values():
            scans.require_scan(node)
            titles = [SEQUENCE_TITLES.get(name, name) for name, other in volumes.items() if other is node]
            if len(titles) > 1:
                text = _("{name} is chosen as {sequences}. Leave a sequence that you lack empty: one is enough to run.")
                raise GliomaError(text.format(name=node.GetName(), sequences=", ".join(titles)))
        if len({scans.filed_under(node, "Patient") for node in volumes.values()} - {0}) > 1:
            raise GliomaError(_("The Data module lists these volumes under different patients."))
        return volumes
