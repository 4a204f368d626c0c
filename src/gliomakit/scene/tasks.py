"""The jobs around a case: loading it, checking it and saving it. Each starts in the worker and returns at once."""

import json
import uuid
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gliomakit.core import messages
from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import Headers, LoadedStudy, Origin, Voxels
from gliomakit.core.names import SEQUENCE_TITLES
from gliomakit.core.radiomics import FeatureRow
from gliomakit.scene import segments, tables
from gliomakit.scene import volumes as scans
from gliomakit.scene.case import segmentation_name
from gliomakit.scene.client import Job
from gliomakit.scene.derived import LABELS, OVERLAY, PREPARED, SCAN
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session, State

BRAIN = "brain"
# Steps that end with nodes by name.
NodeSteps = Generator[None, None, dict[str, Any]]


def load_study(session: Session, source: Path | dict[str, Path]) -> Job:
    """Read files as the command line does. The job's value is the new volumes by sequence."""
    prefix = f"{source.absolute().name} " if isinstance(source, Path) else ""
    return session.start(messages.ReadStudy(source), lambda study: study_steps(session, study, prefix))


def open_study(session: Session, folder: Path) -> Job:
    """Begin a new case from a folder. The job's value is the sequences that several of its scans could be.

    Those scans are loaded too, for the reader to choose from.
    """

    def arrived(study: LoadedStudy) -> Generator[None, None, list[str]]:
        volumes = yield from study_steps(session, study, f"{folder.absolute().name} ")
        leaving = session.case.derived.detach()
        session.case.start({name: node for name, node in volumes.items() if name not in study.unassigned})
        for node in leaving:
            yield
            session.scene.RemoveNode(node)
        return study.ambiguous

    return session.start(messages.OpenStudy(folder), arrived)


def load_demo(session: Session) -> Job:
    def arrived(study: LoadedStudy) -> NodeSteps:
        volumes = yield from study_steps(session, study, _("Synthetic phantom") + " ")
        session.case.start(volumes)
        return volumes

    return session.start(messages.ReadStudy(None), arrived)


def study_steps(session: Session, study: LoadedStudy, prefix: str) -> NodeSteps:
    """Add the volumes of the worker's study, one at each step."""
    key, volumes = uuid.uuid4().hex, {}
    session.patient_names[key], session.dicom_files[key] = study.patient, study.dicom_files
    for name, scan in study.scans.items():
        yield
        sequence = None if name in study.unassigned else name
        origin = scan.origin | Origin(study=key, part=name, sequence=sequence, age=study.age)
        origin["dicom"] = name in study.dicom_files
        title = _("T1 or T1c") if origin.get("provisional") else SEQUENCE_TITLES.get(name, name)
        volumes[name] = scans.add_volume(session.scene, prefix + title, scan.voxels, origin, is_scan=True)
        volumes[name].SetAttribute(scans.TITLE, prefix.strip())
        yield
        scans.identity(volumes[name])  # Its checksum is remembered, so that starting a run need not work it out.
    yield
    return volumes


def identify(session: Session, node: Any) -> Job | None:
    """Have the worker read a volume's sequence and age from its DICOM headers. None if there is nothing to read."""
    if node.GetAttribute(scans.HEADERS) or not (files := scans.dicom_files(node)):
        return None

    def arrived(headers: Headers) -> None:
        before = scans.stated_age(session.case.volumes)
        node.SetAttribute(scans.HEADERS, json.dumps(headers))
        session.case.follow_stated_age(before)

    return session.ask(messages.Identify(files), arrived)


def import_mask(session: Session, source: Path | Any, labels: str | None) -> Job:
    """The job's value is a tagged segmentation, from a file or a label volume."""
    request = messages.ReadMask(source if isinstance(source, Path) else scans.request(source), labels)
    name = segmentation_name(session.case.title)
    return session.start(request, lambda mask: segments.add_segmentation(session.scene, mask, "file", name=name))


def prepared(session: Session) -> Job:
    """Add the registered scans and the brain mask. The job's value is their nodes by sequence, and `brain`."""
    case = session.case
    if session.check() is State.NO_RESULT:
        raise GliomaError(_("These scans have not been run yet."))
    state = session.case_state()

    def arrived(images: dict[str, Voxels]) -> NodeSteps:
        for name, content in images.items():
            yield
            if not case.record or case.record.run != state.run:
                raise GliomaError(_("The scans were changed meanwhile."))
            title = _("{sequence} registered").format(sequence=SEQUENCE_TITLES.get(name, name))
            kind, title = (LABELS, _("Brain mask")) if name == BRAIN else (SCAN, title)
            case.derived.node(PREPARED, name, kind, title, content).CreateDefaultDisplayNodes()
        return case.derived.of(PREPARED)

    return session.start(messages.PreparedScans(state), arrived)


def move_boundary(session: Session) -> Job:
    """In the background, add to the case's record how each marker's probability moves with the mask's boundary."""
    session.require_result()
    case, asked = session.case, session.basis()

    def arrived(stability: messages.Stability) -> None:
        if case.record and case.record.basis == asked:
            case.keep(replace(case.record, stability=stability))

    return session.ask(messages.MoveBoundary(session.case_state(session.require_drawing())), arrived)


def save(session: Session, folder: Path, show_name: bool = False) -> Job:
    """Write the command line's files, for exactly the result that is shown."""
    result, first = session.require_result(), next(iter(session.case.volumes.values()))
    overlays = {name: scans.read_volume(node) for name, node in session.case.derived.of(OVERLAY).items()}
    patient = session.patient_names.get(scans.origin_of(first).get("study", "")) or scans.patient_name(first)
    state = session.case_state(session.require_drawing())
    study_id, note = (text.strip() or None for text in (session.case.heading.study_id, session.case.heading.note))
    return session.start(messages.Save(state, result, overlays, folder, patient, show_name, study_id, note))


def dicom_source(session: Session) -> Path | None:
    """A file of the series that the mask lies on, if it is known."""
    node = scans.reference_volume(session.case.sequences)
    origin = scans.origin_of(node)
    remembered = session.dicom_files.get(origin.get("study", ""), {}).get(origin.get("part", ""))
    return remembered or next(iter(scans.dicom_files(node)), None)


def export_seg(session: Session, path: Path, source: Path | None = None) -> Job:
    """`source` is the study's DICOM folder, or a file of the series. It must hold the very scan that was analysed."""
    session.require_result()
    if not (source := source or dicom_source(session)):
        raise GliomaError(_("A DICOM SEG refers to the scan's DICOM series. Say where that is with `source`."))
    scan = scans.request(scans.reference_volume(session.case.sequences))
    return session.start(messages.WriteSeg(scan, session.require_drawing().request(), source, path))


def export_csv(session: Session, path: Path, patient: str | None = None) -> Job:
    """The result as one row, with the columns of a batch's table. Its id is by default the file's name."""
    return session.start(messages.WriteRow(patient or path.stem, session.require_result(), path))


def features(session: Session, preset: str, params: Path | None) -> Job:
    """The job's value is a table node."""
    session.case.require_volumes()
    drawing = session.require_drawing()
    asked = session.basis(drawing)

    def arrived(row: FeatureRow) -> Any:
        now = session.basis()
        if (now.scans, now.mask) != (asked.scans, asked.mask):
            raise GliomaError(_("The scans or the segmentation changed meanwhile. Compute the features again."))
        table = tables.put_features(session.case, row, asked)
        session.check()
        return table

    return session.start(messages.Features(session.case_state(drawing, new_run=True), preset, params), arrived)


def export_features(session: Session, path: Path, patient: str | None = None) -> Job:
    """The command line's CSV. The row's id is by default the file's name."""
    session.check()
    if not session.features_current:
        raise GliomaError(_("There are no features for these scans and this segmentation. Compute them first."))
    return session.start(messages.WriteRow(patient or path.stem, tables.feature_values(session.case), path))
