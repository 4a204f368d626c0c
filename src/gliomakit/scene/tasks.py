"""The jobs around a case: loading it, saving it, and its radiomics. Each starts in the worker and returns at once."""

import uuid
from collections.abc import Generator, Mapping
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES
from gliomakit.core.radiomics import FeatureRow
from gliomakit.scene import segments, tables
from gliomakit.scene import volumes as scans
from gliomakit.scene.client import Job
from gliomakit.scene.derived import OVERLAY
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session


def load_study(session: Session, source: Path | Mapping[str, Path]) -> Job:
    """Read files as the command line does. The job's value is the new volumes by sequence, and the age if stated."""
    prefix = f"{source.absolute().name} " if isinstance(source, Path) else ""
    return session.start("read_study", {"source": source}, lambda answer: study_steps(session, answer, prefix))


def open_study(session: Session, folder: Path) -> Job:
    """Begin a new case from a folder. The job's value is the sequences that several of its scans could be.

    Those scans are loaded too, for the reader to choose from.
    """

    def arrived(answer: dict[str, Any]) -> Generator[None, None, list[str]]:
        volumes, _age = yield from study_steps(session, answer, f"{folder.absolute().name} ")
        leaving = session.case.derived.detach()
        session.case.start({name: node for name, node in volumes.items() if name not in answer["unassigned"]})
        for node in leaving:
            yield
            session.scene.RemoveNode(node)
        return answer["doubtful"]

    return session.start("files.open_study", {"source": folder}, arrived)


def load_demo(session: Session) -> Job:
    def arrived(answer: dict[str, Any]) -> Generator[None, None, dict[str, Any]]:
        volumes, _age = yield from study_steps(session, answer, _("Synthetic phantom") + " ")
        session.case.start(volumes)
        return volumes

    return session.start("demo", {}, arrived)


def study_steps(
    session: Session, answer: dict[str, Any], prefix: str
) -> Generator[None, None, tuple[dict[str, Any], float | None]]:
    """Add the volumes of the worker's study, one at each step. Returns them by sequence, and the age if stated."""
    scene, study, volumes = session.scene, uuid.uuid4().hex, {}
    session.patient_names[study], session.dicom_files[study] = answer["patient"], answer["dicom"]
    for name, image in answer["study"].items():
        yield
        sequence = None if name in answer.get("unassigned", ()) else name
        origin = image["origin"] | {"study": study, "part": name, "sequence": sequence, "age": answer["age"]}
        volumes[name] = scans.add_volume(scene, prefix + SEQUENCE_TITLES.get(name, name), image["voxels"], origin)
        yield
        scans.scans_key({name: volumes[name]})  # Remembered, so that starting a run need not work it out.
    yield
    return volumes, answer["age"]


def import_mask(session: Session, source: Path | Any, labels: str | None) -> Job:
    """A tagged segmentation from a file or a label volume."""
    content = source if isinstance(source, Path) else scans.read_volume(source)

    def arrived(answer: dict[str, Any]) -> Any:
        node = segments.add_segmentation(session.scene, _("Tumour"), answer["labels"], answer["compartments"])
        segments.note_origin(node, "file", answer["warnings"])
        return node

    return session.start("read_mask", {"source": content, "labels": labels}, arrived)


def save(session: Session, folder: Path, show_name: bool = False) -> Job:
    """Write the command line's four files, for exactly the result that is shown."""
    session.require_result()
    record, first = session.case.record, next(iter(session.case.volumes.values()))
    assert record
    arguments = {
        "drawing": session.require_drawing().request(),
        "result": record.result,
        "models": record.basis.facts.models,
        "device": session.case.options.device,
        "overlays": {name: scans.read_volume(node) for name, node in session.case.derived.of(OVERLAY).items()},
        "patient": session.patient_names.get(scans.origin_of(first).get("study", "")) or scans.patient_name(first),
    }
    return session.start("save", arguments | {"out": folder, "show_name": show_name}, on_run=True)


def export_csv(session: Session, path: Path, patient: str | None = None) -> Job:
    """The result as one row, with the columns of a batch's table. Its id is by default the file's name."""
    result = session.require_result().to_dict()
    return session.start("files.write_csv", {"result": result, "patient": patient or path.stem, "out": path})


def features(session: Session, preset: str, params: Path | None) -> Job:
    """The job's value is a table node."""
    drawing = session.require_drawing()
    asked = session.basis(drawing)

    def arrived(answer: dict[str, Any]) -> Any:
        now = session.basis()
        if (now.scans, now.mask) != (asked.scans, asked.mask):
            raise GliomaError(_("The scans or the segmentation changed meanwhile. Compute the features again."))
        table = tables.put_features(session.case, FeatureRow(**answer), asked)
        session.check()
        return table

    arguments = {"study": session.study_request(), "drawing": drawing.request(), "preset": preset, "params": params}
    return session.start("features", arguments, arrived)


def export_features(session: Session, path: Path, patient: str | None = None) -> Job:
    """The command line's CSV. The row's id is by default the file's name."""
    session.check()
    if not session.features_current:
        raise GliomaError(
            _("There are no features for the scans and segmentation as they are now. Compute them first.")
        )
    return session.start(
        "write_features", {"patient": patient or path.stem, "values": tables.feature_values(session.case), "out": path}
    )
