"""The one case that both modules work on. All of it lives in the parameter node, so it is saved with the scene."""

import json
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, replace
from typing import Any

import slicer

from gliomakit.core.errors import GliomaError
from gliomakit.core.flags import read_flags
from gliomakit.core.messages import Changes, Facts, Json, Options, Run, Segmenter, Stability
from gliomakit.core.names import SEQUENCE_TITLES, SEQUENCES
from gliomakit.scene import volumes as scans
from gliomakit.scene.derived import ANATOMY, PREPARED, Derived
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import modifying, nodes_of, set_visible

MODULE = "GliomaGenotyper"
VOLUME_ROLE = "Volume."
# On a volume that has been in the case: the facts of its patient, and the scans that they were given for.
FACTS = "GliomaKit.Facts"


@dataclass(frozen=True)
class View:
    """What the views show. `blend` is the share of the first sequence that is laid over the others.

    The `arrangement` is `sequences` side by side, or `planes` of one `sequence`. It is empty until views are first set.
    """

    registered: bool = False
    brain: bool = False
    blend: float = 0.0
    diameters: bool = False
    overlay: str = ""
    opacity: float = 0.5
    annotate: bool = True
    arrangement: str = ""
    sequence: str = ""


@dataclass(frozen=True)
class Heading:
    """What the reader writes on the summary. No prediction depends on it."""

    study_id: str = ""
    note: str = ""


@dataclass(frozen=True)
class Basis:
    """What a result was computed from. It holds for as long as the scene still gives an equal one."""

    scans: str
    mask: str
    facts: Facts


@dataclass(frozen=True)
class Record:
    """`result` is the content of `result.json`."""

    basis: Basis
    result: Json | None
    run: Run
    changes: Changes | None = None
    stability: Stability | None = None


def run_to_json(run: Run) -> Json:
    stored = asdict(run)
    return {"run": stored.pop("id"), **stored}


def run_from_json(stored: Json) -> Run:
    """Scenes of 0.3.0 and earlier name the segmenter in a copy of the first result's provenance."""
    options, segmenter = stored.get("options", {}), None
    if fields := stored.get("segmenter"):
        flags = None if fields["flags"] is None else list(read_flags(fields["flags"]))
        segmenter = Segmenter(**fields | {"flags": flags})
    elif "provenance" in stored and (model := stored["provenance"]["models"].get("segmenter")):
        segmenter = Segmenter(model["name"], model["checksum"], stored["provenance"]["device"])
    preparation = Options(n4=options.get("n4", False), deformable=options.get("deformable", False))
    return Run(stored["run"], preparation, segmenter, stored.get("sequences", {}), stored.get("moved", False))


def personal(facts: Facts) -> Json:
    """The facts that are a patient's own. The choice of models stays from case to case."""
    return {"age": facts.age, "known": facts.known, "treated": facts.treated}


def segmentation_name(title: str) -> str:
    return _("{patient} tumour").format(patient=title) if title else _("Tumour")


def _require_mask(node: Any | None) -> None:
    if node and node.GetAttribute(scans.DERIVED):
        raise GliomaError(_("{name} shows the brain's structures, and is no tumour mask.").format(name=node.GetName()))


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

    def get(self, name: str, default: Any = None) -> Any:
        text = self.node.GetParameter(name)
        return json.loads(text) if text else default

    def put(self, name: str, value: Any) -> None:
        self.node.SetParameter(name, json.dumps(value))

    @property
    def facts(self) -> Facts:
        return Facts(**self.get("Facts", {}))

    def set_facts(self, **changes: Any) -> None:
        self.put("Facts", asdict(replace(self.facts, **changes)))
        self._bind()

    @property
    def heading(self) -> Heading:
        return Heading(**self.get("Heading", {}))

    def set_heading(self, **changes: str) -> None:
        """A segmentation that is named for the patient follows a new id."""
        before = segmentation_name(self.title)
        self.put("Heading", asdict(replace(self.heading, **changes)))
        self._bind()
        if (node := self.segmentation) and node.GetName().startswith(before):
            node.SetName(segmentation_name(self.title) + node.GetName().removeprefix(before))

    @property
    def title(self) -> str:
        """What the patient is called on the screen. It may hold a name, so it is written to no file."""
        return self.heading.study_id.strip() or scans.study_title(self.volumes)

    @property
    def options(self) -> Options:
        return Options(**self.get("Options", {}))

    def set_options(self, **changes: Any) -> None:
        self.put("Options", asdict(replace(self.options, **changes)))

    @property
    def view(self) -> View:
        return View(**self.get("View", {}))

    def set_view(self, **changes: Any) -> None:
        self.put("View", asdict(replace(self.view, **changes)))

    @property
    def derived(self) -> Derived:
        return Derived(self.node)

    @property
    def segmentation(self) -> Any | None:
        return self.linked("Segmentation")

    @segmentation.setter
    def segmentation(self, node: Any | None) -> None:
        _require_mask(node)
        self.link("Segmentation", node)
        self.hide_other_segmentations()

    def hide_other_segmentations(self) -> None:
        """On these scans, another outline would pass for this patient's."""
        for node in nodes_of(self.scene, "vtkMRMLSegmentationNode"):
            if node is not self.segmentation and node not in self.derived.of(ANATOMY).values():
                set_visible(node, False)

    @property
    def record(self) -> Record | None:
        if not (stored := self.get("Record")):
            return None
        basis = Basis(**stored["basis"] | {"facts": Facts(**stored["basis"]["facts"])})
        run = run_from_json(stored["context"])
        return Record(basis, stored["result"], run, stored.get("changes"), stored.get("stability"))

    def keep(self, record: Record) -> None:
        stored = {"basis": asdict(record.basis), "result": record.result, "context": run_to_json(record.run)}
        with self.changing():
            self.put("Record", stored | {"changes": record.changes, "stability": record.stability})
            self.link("Analysed", self.segmentation)
            # Sequences that were added since the facts were given have now passed as the same patient's.
            chosen = scans.identities(self.volumes)
            if all(scan in chosen for scan in self.get("Patient", [])) and not self.options.trust_match:
                self.put("Patient", chosen)
            self._bind()

    # The scans

    @property
    def volumes(self) -> dict[str, Any]:
        """By the sequence that each was given as."""
        nodes = {name: self.linked(VOLUME_ROLE + name) for name in self.get("Sequences", [])}
        return {name: node for name, node in nodes.items() if node}

    @property
    def sequences(self) -> dict[str, Any]:
        """The volumes as the run found them to be. It may have renamed one, such as a T1c without contrast."""
        volumes, record = self.volumes, self.record
        if record and record.run.sequences and record.basis.scans == scans.scans_key(volumes):
            return {name: volumes[given_as] for name, given_as in record.run.sequences.items()}
        return volumes

    def set_volume(self, sequence: str, node: Any | None) -> None:
        volumes = self.sequences if sequence in SEQUENCES else self.volumes
        is_reference = volumes and sequence in SEQUENCES and sequence == scans.reference_of(volumes)
        if is_reference and node is not volumes[sequence]:
            # Maps have no field in the form, so they leave with the scan that they belong to.
            volumes = {name: volume for name, volume in volumes.items() if name in SEQUENCES}
        self._change_volumes(volumes | {sequence: node})

    def reorder(self, order: Mapping[str, str]) -> None:
        """Move each volume that `order` names to its likely sequence. One whose place is taken is left out."""
        volumes = self.volumes
        moved = {likely: volumes.pop(given_as) for given_as, likely in order.items()}
        self._change_volumes(moved | volumes)

    def _link_volumes(self, volumes: Mapping[str, Any]) -> None:
        for name in {*self.volumes, *volumes}:
            self.link(VOLUME_ROLE + name, volumes.get(name))
        self.put("Sequences", list(volumes))
        for node in filter(None, volumes.values()):
            scans.note_title(node)

    def _change_volumes(self, volumes: Mapping[str, Any]) -> None:
        with self.changing():
            before, stated = self.volumes, scans.stated_age(self.volumes)
            self._remember_facts()
            self._link_volumes(volumes)
            if any(before.get(name) is not volumes.get(name) for name in SEQUENCES):
                self.set_options(trust_order=False, trust_match=False)  # They vouched for other scans.
            patient, chosen = self.get("Patient", []), scans.identities(self.volumes)
            has_new_scan = any(scan not in patient for scan in chosen)
            if patient and has_new_scan and not scans.same_patient(patient, chosen):
                if self.segmentation is self.linked("Analysed"):
                    self.segmentation = None
                self._forget_patient()
                stated = None
            self._recall_facts()
            self.follow_stated_age(stated)
            self._bind()

    def start(self, volumes: Mapping[str, Any], facts: Facts | None = None, segmentation: Any | None = None) -> None:
        """Begin a new case. The scans of the last stay in the scene, and so does its segmentation, hidden."""
        _require_mask(segmentation)
        with self.changing():
            self._remember_facts()
            self._forget_patient()
            self.segmentation = segmentation
            self._link_volumes(volumes)
            if facts:
                self.set_facts(**vars(facts))
            else:
                self._recall_facts()
                self.follow_stated_age(None)

    def recognised(self) -> dict[str, Any]:
        """The volumes of the study loaded last whose names or headers are unambiguous."""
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

    def is_foreign(self, layers: Any) -> bool:
        """Whether a view's composite node shows a volume that is not the case's, over which no result may be drawn."""
        own = [node.GetID() for node in (*self.volumes.values(), *self.derived.of(PREPARED).values())]
        return layers.GetBackgroundVolumeID() not in (None, *own)

    # Facts stay with their patient, who is known by the scans that the facts were given for.

    def follow_stated_age(self, before: float | None) -> None:
        """The age follows the volumes' headers, which said `before` until now, unless someone has typed another."""
        age = scans.stated_age(self.volumes)
        if age != before and self.facts.age in (None, before):
            self.set_facts(age=age)

    def _has_facts(self) -> bool:
        return personal(self.facts) != personal(Facts()) or self.heading != Heading()

    def _bind(self) -> None:
        if not self.get("Patient") and (self._has_facts() or self.record):
            self.put("Patient", scans.identities(self.volumes))

    def _remember_facts(self) -> None:
        self._bind()
        patient = self.get("Patient", [])
        said = {"facts": personal(self.facts), "heading": asdict(self.heading)}
        note = json.dumps({"scans": patient, **said, "time": time.time()})
        for node in self.volumes.values():
            if any(set(scans.identity(node)) & set(scan) for scan in patient):
                node.SetAttribute(FACTS, note)

    def _recall_facts(self) -> None:
        """Fill an empty form with what was last said of the chosen scans' patient."""
        if self.get("Patient") or self._has_facts():
            return
        chosen = scans.identities(self.volumes)
        texts = (node.GetAttribute(FACTS) for node in nodes_of(self.scene, "vtkMRMLScalarVolumeNode"))
        notes = [note for note in map(json.loads, filter(None, texts)) if scans.same_patient(note["scans"], chosen)]
        if notes:
            latest = max(notes, key=lambda note: note["time"])
            self.put("Patient", latest["scans"])
            self.set_facts(**latest["facts"])
            self.put("Heading", latest.get("heading", {}))

    def _forget_patient(self) -> None:
        for name in ("Patient", "Record", "Automatic", "Heading"):
            self.node.UnsetParameter(name)
        self.link("Analysed", None)
        self.link("Features", None)
        self.derived.clear()
        self.set_facts(**personal(Facts()))
        self.set_options(trust_order=False, trust_match=False)
