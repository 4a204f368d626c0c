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
from gliomakit.scene import automatic, dicom, review, segments, tasks, voxels
from gliomakit.scene import volumes as scans
from gliomakit.scene.case import Facts, Options
from gliomakit.scene.derived import OVERLAY, PREPARED
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session, State

AnyPath = str | os.PathLike[str]
# The default of an argument for which None means "unknown".
UNCHANGED: Any = object()


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _many(paths: Sequence[AnyPath]) -> Sequence[AnyPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def model_names(models: Sequence[AnyPath]) -> list[str]:
    # The worker's working folder is the one that Slicer had when it started it.
    return [str(Path(model).resolve() if Path(model).is_dir() else model) for model in _many(models)]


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
        trustOrder: bool = False,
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
        volumes = self._volumes(study)
        facts = Facts(scans.stated_age(volumes) if age is None else age, dict(known or {}), model_names(models))
        session.case.start(volumes, facts, drawn)
        session.case.facts = facts
        session.case.options = Options(device, n4, deformable, trustOrder)
        if mask is not None and not drawn:
            source = Path(mask) if _is_path(mask) else mask
            session.case.segmentation = session.wait(tasks.import_mask(session, source, labels))
        session.wait(session.segment() if mask is None else session.predict(), progress)
        if out is not None:
            self.save(out)
        return session.require_result()

    def _volumes(self, study: AnyPath | Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(study, Mapping):
            if not _is_path(study):
                raise GliomaError(_('Give a folder, or volumes by sequence, such as {"flair": node}.'))
            return self.session.wait(tasks.load_study(self.session, Path(study)))[0]
        given = {name: value for name, value in study.items() if value is not None}
        files = {name: Path(value) for name, value in given.items() if _is_path(value)}
        for name in given.keys() - files.keys():
            scans.require_scan(given[name])
            if job := dicom.identify(self.session, given[name]):
                self.session.wait(job)
        return given | (self.session.wait(tasks.load_study(self.session, files))[0] if files else {})

    def predict(
        self,
        *,
        age: float | None = UNCHANGED,
        known: Mapping[str, str | bool] | None = UNCHANGED,
        models: Sequence[AnyPath] = UNCHANGED,
    ) -> Result:
        """Predict from the case's segmentation as it is now, with any edits."""
        case = self.session.case
        if age is not UNCHANGED:
            case.facts = replace(case.facts, age=_age(age))
        if known is not UNCHANGED:
            case.facts = replace(case.facts, known=dict(known or {}))
        if models is not UNCHANGED:
            case.facts = replace(case.facts, models=model_names(models))
        self.session.wait(self.session.predict())
        return self.session.require_result()

    def result(self) -> Result | None:
        """The case's result, or None if there is none or it is out of date."""
        return self.session.result()

    def overlay(self, name: str) -> Any:
        """The volume node of an overlay, such as `multitask_idh`. It follows later predictions."""
        self.session.require_result()
        nodes = self.session.case.derived.of(OVERLAY)
        return nodes[require_choice("overlay", name, nodes)]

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
        if not isinstance(segmentationNode, slicer.vtkMRMLSegmentationNode):
            raise GliomaError(_("{value} is not a segmentation.").format(value=type(segmentationNode).__name__))
        found = segments.segments_of(segmentationNode)
        found = {segment.GetName(): segment for segment in found.values()} | found
        for key, compartment in compartments.items():
            segments.set_compartment(found[require_choice("segment", key, found)], compartment)

    def save(self, folder: AnyPath, *, showName: bool = False) -> None:
        """Write report.html, result.json, segmentation.nii.gz and segmentation.seg.nrrd."""
        self.session.wait(tasks.save(self.session, Path(folder), showName))

    def exportCsv(self, path: AnyPath, patientId: str | None = None) -> None:
        """Write the result as one row, with the columns of `glioma batch`. Its id is by default the file's name."""
        self.session.wait(tasks.export_csv(self.session, Path(path), patientId))

    def exportDicomSeg(self, path: AnyPath, source: AnyPath | None = None) -> None:
        """Write the mask as DICOM SEG. `source` is the DICOM folder, needed after a scene has been reopened."""
        self.session.wait(dicom.export_seg(self.session, Path(path), Path(source) if source else None))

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
        trustOrder: bool = False,
        progress: Progress = silent,
        **options: Any,
    ) -> dict[str, Any]:
        """Analyse a cohort table or folder into `out`, as `glioma batch` does. The scene is left as it is.

        `options` are those of `run_batch`, with `reading` as a dictionary. Returns the paths `results` and
        `contact_sheet`, the ids that were `computed`, `reused` and `failed`, and `notes`.
        """
        arguments = {"cohort": Path(cohort), "out": Path(out), "n4": n4, "deformable": deformable}
        arguments |= {"trust_order": trustOrder}
        job = self.session.start("batch", arguments | {"options": options | {"models": model_names(models)}})
        return self.session.wait(job, progress)

    def train(
        self, recipe: str, cohort: AnyPath, out: AnyPath, *, progress: Progress = silent, **options: Any
    ) -> dict[str, Any]:
        """Train a model into the folder `out`, as `glioma train` does. The same call resumes an interrupted one.

        `options` are the fields of `TrainOptions`, and `reading` as a dictionary. Returns the model's `path`, its
        `outputs`, why others are `not_predictable`, the number of `patients`, and `notes` on the table.
        """
        options["features"] = [Path(table) for table in _many(options.get("features", ()))]
        if options.get("start_from"):
            (options["start_from"],) = model_names(options["start_from"])
        arguments = {"recipe": recipe, "cohort": Path(cohort), "out": Path(out), "options": options}
        return self.session.wait(self.session.start("models.train", arguments), progress)

    def evaluate(
        self,
        model: AnyPath,
        cohort: AnyPath | None,
        out: AnyPath,
        *,
        features: Sequence[AnyPath] = (),
        device: str = "auto",
        reading: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> dict[str, Any]:
        """Write metrics.json and report.html into `out`, as `glioma evaluate` does, and return the metrics.

        With None for the cohort, they are the model's own validation figures.
        """
        arguments = {
            "model": model_names([model])[0],
            "cohort": None if cohort is None else Path(cohort),
            "out": Path(out),
            "features": [Path(table) for table in _many(features)],
            "device": device,
            "reading": dict(reading or {}),
        }
        return self.session.wait(self.session.start("models.evaluate", arguments), progress)


class GenotyperLogic(CaseLogic):
    def preparedNodes(self, progress: Progress = silent) -> dict[str, Any]:
        """The scans as the model sees them, registered and skull-stripped, by sequence; and the mask `brain`."""
        nodes = self.session.case.derived.of(PREPARED)
        ready = review.BRAIN in nodes and self.session.check() is not State.NO_RESULT
        return nodes if ready else self.session.wait(review.prepared(self.session), progress)

    def uncertainRegions(self) -> list[tuple[float, float, float]]:
        """Where the segmenter was least sure, in RAS, worst first."""
        case = self.session.case
        return [voxels.to_ras(point) for point in automatic.require(case, scans.scans_key(case.volumes))["uncertain"]]

    def changes(self) -> dict[str, dict[str, float]] | None:
        """Each region's `dice` and `change_ml` against the automatic mask. None where there is no such mask."""
        self.session.require_result()
        record = self.session.case.record
        return record.changes if record else None

    def restoreAutomatic(self) -> Result:
        """Go back to the automatic mask, in a new node. The corrected one stays in the scene, hidden."""
        self.session.restore()
        return self.predict()

    def stability(self) -> dict[str, tuple[float, float]]:
        """Each predicted marker's probability when the mask shrinks by 1 mm, and when it grows by 1 mm."""
        self.session.require_result()
        return {name: tuple(pair) for name, pair in self.session.wait(review.stability(self.session)).items()}

    def radiomics(
        self, preset: str = DEFAULT_PRESET, *, params: AnyPath | None = None, progress: Progress = silent
    ) -> Any:
        """A table node of the case's features, by a preset or a PyRadiomics parameter file."""
        return self.session.wait(tasks.features(self.session, preset, Path(params) if params else None), progress)

    def exportRadiomics(self, path: AnyPath, patientId: str | None = None) -> None:
        """Write the CSV of `glioma radiomics`. The row's id is by default the file's name."""
        self.session.wait(tasks.export_features(self.session, Path(path), patientId))
