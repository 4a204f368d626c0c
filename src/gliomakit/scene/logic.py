"""The console's blocking calls. Each raises `GliomaError` with the command line's message where that would refuse."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import slicer

from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.progress import Progress, silent
from gliomakit.core.radiomics import DEFAULT_PRESET
from gliomakit.core.results import Result
from gliomakit.scene import segments, tasks
from gliomakit.scene import volumes as scans
from gliomakit.scene.case import Facts, Options
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session

AnyPath = str | os.PathLike[str]
# The default of an argument for which None means "unknown".
UNCHANGED: Any = object()


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _model_names(models: Sequence[AnyPath]) -> list[str]:
    # The worker's working folder is the one that Slicer had when it started it.
    models = [models] if isinstance(models, str | os.PathLike) else models
    return [str(Path(model).resolve() if Path(model).is_dir() else model) for model in models]


def _age(value: Any) -> float | None:
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise GliomaError(_("The age must be a number of years, not {value}.").format(value=repr(value))) from None


class CaseLogic:
    """What both modules' logic classes can do. They share one case and one worker."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def getParameterNode(self) -> Any:
        return self.session.case.node

    def analyze(
        self,
        study: AnyPath | Mapping[str, Any],
        *,
        mask: Any = None,
        labels: str | None = None,
        age: float | None = None,
        known: Mapping[str, str | bool] | None = None,
        models: Sequence[AnyPath] = (),
        device: str = "auto",
        n4: bool = False,
        deformable: bool = False,
        out: AnyPath | None = None,
        progress: Progress = silent,
    ) -> Result:
        """Begin a new case and run it, as `glioma analyze` does.

        `study` is a folder, or volume nodes or files by sequence. `mask` is a segmentation node, or a label volume
        node or a file whose convention is `labels`; without one the tumour is segmented. `out` is a folder for `save`.
        """
        session, age = self.session, _age(age)
        session.require_idle()
        drawn = mask if isinstance(mask, slicer.vtkMRMLSegmentationNode) else None
        if labels is not None and (drawn or mask is None):
            raise GliomaError(
                _("`labels` is for a mask that is a label volume or a file. For segments, use tagSegments.")
            )
        volumes, stated_age = self._volumes(study)
        facts = Facts(stated_age if age is None else age, dict(known or {}), _model_names(models))
        session.case.start(volumes, facts, drawn)
        session.case.options = Options(device, n4, deformable)
        if mask is not None and not drawn:
            source = Path(mask) if _is_path(mask) else mask
            session.case.segmentation = session.wait(tasks.import_mask(session, source, labels))
        session.wait(session.segment() if mask is None else session.predict(), progress)
        if out is not None:
            self.save(out)
        return session.require_result()

    def _volumes(self, study: AnyPath | Mapping[str, Any]) -> tuple[dict[str, Any], float | None]:
        if not isinstance(study, Mapping):
            if not _is_path(study):
                raise GliomaError(_('Give a folder, or volumes by sequence, such as {"flair": node}.'))
            return self.session.wait(tasks.load_study(self.session, Path(study)))
        given = {name: value for name, value in study.items() if value is not None}
        files = {name: Path(value) for name, value in given.items() if _is_path(value)}
        for name in given.keys() - files.keys():
            scans.require_scan(given[name])
        loaded, age = self.session.wait(tasks.load_study(self.session, files)) if files else ({}, None)
        return given | loaded, age

    def predict(self, *, age: float | None = UNCHANGED, known: Mapping[str, str | bool] | None = UNCHANGED) -> Result:
        """Predict from the case's segmentation as it is now, with any edits."""
        case = self.session.case
        if age is not UNCHANGED:
            case.facts = replace(case.facts, age=_age(age))
        if known is not UNCHANGED:
            case.facts = replace(case.facts, known=dict(known or {}))
        self.session.wait(self.session.predict())
        return self.session.require_result()

    def result(self) -> Result | None:
        """The case's result, or None if there is none or it is out of date."""
        return self.session.result()

    def volumeNodes(self) -> dict[str, Any]:
        return self.session.case.volumes

    def segmentationNode(self) -> Any | None:
        return self.session.case.segmentation

    def segmentId(self, compartment: str) -> str | None:
        """The segment tagged `oedema`, `necrotic`, `enhancing` or `whole`, whatever it is called now."""
        node = self.segmentationNode()
        found = segments.segments_of(node) if node else {}
        return next((key for key, segment in found.items() if segments.compartment_of(segment) == compartment), None)

    def tagSegments(self, segmentationNode: Any, compartments: Mapping[str, str | None]) -> None:
        """Say which compartment each segment is, by its id or name."""
        found = segments.segments_of(segmentationNode)
        found = {segment.GetName(): segment for segment in found.values()} | found
        for key, compartment in compartments.items():
            segments.set_compartment(found[require_choice("segment", key, found)], compartment)

    def save(self, folder: AnyPath, *, showName: bool = False) -> None:
        """Write report.html, result.json, segmentation.nii.gz and segmentation.seg.nrrd."""
        self.session.wait(tasks.save(self.session, Path(folder), showName))

    def loadDemo(self) -> dict[str, Any]:
        """Add the synthetic phantom to the scene, make it the case, and return its volumes by sequence."""
        return self.session.wait(tasks.load_demo(self.session))

    def runBatch(
        self,
        cohort: AnyPath,
        out: AnyPath,
        *,
        models: Sequence[AnyPath] = (),
        n4: bool = False,
        deformable: bool = False,
        progress: Progress = silent,
        **options: Any,
    ) -> dict[str, Any]:
        """Analyse a cohort table or folder into `out`, as `glioma batch` does. The scene is left as it is.

        `options` are those of `run_batch`, with `reading` as a dictionary. Returns the paths `results` and
        `contact_sheet`, the ids that were `computed`, `reused` and `failed`, and `notes`.
        """
        arguments = {"cohort": Path(cohort), "out": Path(out), "n4": n4, "deformable": deformable}
        job = self.session.start("batch", arguments | {"options": options | {"models": _model_names(models)}})
        return self.session.wait(job, progress)


class GenotyperLogic(CaseLogic):
    def radiomics(
        self, preset: str = DEFAULT_PRESET, *, params: AnyPath | None = None, progress: Progress = silent
    ) -> Any:
        """A table node of the case's features, by a preset or a PyRadiomics parameter file."""
        return self.session.wait(tasks.features(self.session, preset, Path(params) if params else None), progress)

    def exportRadiomics(self, path: AnyPath, patientId: str | None = None) -> None:
        """Write the CSV of `glioma radiomics`. The row's id is by default the file's name."""
        self.session.wait(tasks.export_features(self.session, Path(path), patientId))
