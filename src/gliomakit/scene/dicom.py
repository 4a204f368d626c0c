"""A volume's DICOM files: what their headers say of it, and a segmentation that refers to them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import slicer

from gliomakit.core.errors import GliomaError
from gliomakit.scene import volumes as scans
from gliomakit.scene.client import Job
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session

# What Slicer's DICOM module puts on the volumes that it loads.
INSTANCES = "DICOM.instanceUIDs"


def files_of(node: Any) -> list[Path]:
    """For a volume that Slicer itself read from DICOM, by its browser or by Add Data, the files that are left."""
    database, storage = getattr(slicer, "dicomDatabase", None), node.GetStorageNode()
    locate: Callable[[str], str] = database.fileForInstance if database else lambda uid: ""
    names = [locate(uid) for uid in (node.GetAttribute(INSTANCES) or "").split()]
    if not any(names) and storage:
        names = [storage.GetFileName(), *map(storage.GetNthFileName, range(storage.GetNumberOfFileNames()))]
    files = [Path(name) for name in dict.fromkeys(filter(None, names))]
    return files if files and _is_dicom(files[0]) else []


def _is_dicom(path: Path) -> bool:
    from pydicom.misc import is_dicom

    return path.is_file() and is_dicom(path)


def identify(session: Session, node: Any) -> Job | None:
    """Have the worker read a volume's sequence and age from its headers. None if there is nothing to read."""
    if node.GetAttribute(scans.HEADERS) or not (files := files_of(node)):
        return None

    def arrived(answer: dict[str, Any]) -> None:
        before = scans.stated_age(session.case.volumes)
        node.SetAttribute(scans.HEADERS, json.dumps(answer))
        session.case.follow_stated_age(before)

    return session.worker.submit("files.identify", {"files": files}, arrived)


def source_of(session: Session) -> Path | None:
    """A file of the series that the mask lies on, if it is known."""
    node = session.case.volumes[scans.reference_of(session.case.volumes)]
    origin = scans.origin_of(node)
    remembered = session.dicom_files.get(origin.get("study", ""), {}).get(origin.get("part", ""))
    return Path(remembered) if remembered else next(iter(files_of(node)), None)


def export_seg(session: Session, path: Path, source: Path | None = None) -> Job:
    """`source` is the study's DICOM folder, or a file of the series. It must hold the very scan that was analysed."""
    session.require_result()
    if not (source := source or source_of(session)):
        raise GliomaError(_("A DICOM SEG refers to the scan's DICOM series. Say where that is with `source`."))
    sequence = scans.reference_of(session.case.volumes)
    arguments = {"study": {sequence: scans.request(session.case.volumes[sequence])}, "source": source, "out": path}
    return session.start("files.write_seg", arguments | {"drawing": session.require_drawing().request()})
