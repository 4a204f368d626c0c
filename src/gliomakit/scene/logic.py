"""The console's blocking calls. Each raises `GliomaError` where the command line would refuse."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import slicer

from gliomakit.core import messages
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.hints import read_hints
from gliomakit.core.messages import Changes, Facts, Json, Options
from gliomakit.core.progress import Progress, silent
from gliomakit.core.radiomics import DEFAULT_PRESET
from gliomakit.core.results import NomogramResult, Result, Score, Survival
from gliomakit.core.sequences import spelt_sequence
from gliomakit.scene import anatomy, automatic, cohort_survival, hints, maps, segments, tables, tasks, voxels
from gliomakit.scene import volumes as scans
from gliomakit.scene.derived import OVERLAY, PREPARED
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.session import Session, State
from gliomakit.scene.survival_chart import scoring, survival_chart
from gliomakit.scene.worklist import Worklist

AnyPath = str | os.PathLike[str]
# The default of an argument for which None means "unknown".
UNCHANGED: Any = object()


def _path(value: AnyPath | None) -> Path | None:
    return None if value is None else Path(value)


def _many(paths: AnyPath | Sequence[AnyPath]) -> Sequence[AnyPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def model_names(models: AnyPath | Sequence[AnyPath]) -> list[str]:
    # The worker's working folder is the one that Slicer had when it started it.
    return [str(Path(model).resolve() if Path(model).is_dir() else model) for model in _many(models)]


def _age(value: Any) -> float | None:
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise GliomaError(_("The age must be a number of years, not {value}.").format(value=repr(value))) from None


class CaseLogic:
    """What both modules' logic classes can do. They share one case and one worker.

    A `progress` argument is called with a message and the share that is done, from 0 to 1.
    """

    def __init__(self, session: Session) -> None:
        self.session, self.case = session, session.case

    def getParameterNode(self) -> Any:
        return self.case.node

    def analyze(
        self,
        study: AnyPath | Mapping[str, Any],
        *,
        mask: Any = None,
        labels: str | None = None,
        age: float | None = None,
        known: Mapping[str, str | bool] | None = None,
        treated: bool = False,
        models: Sequence[AnyPath] = (),
        device: str = "auto",
        n4: bool = False,
        deformable: bool = False,
        trustOrder: bool = False,
        trustMatch: bool = False,
        out: AnyPath | None = None,
        progress: Progress = silent,
    ) -> Result:
        """Begin a new case and run it, as `glioma analyze` does.

        Args:
            study: A folder, or volume nodes or files by sequence.
            mask: A segmentation node, a label volume node or a file. Without one, the tumour is segmented.
            labels: The convention of a label volume or file, such as `brats2021`.
            age: In years. By default, that in the DICOM headers.
            known: Pathology results, such as `{"idh": "mutant"}`.
            treated: The scans were made after treatment, so only the mask and its measures are given.
            models, device, n4, deformable: As the options of `glioma analyze`.
            trustOrder, trustMatch: Go on although the sequences look exchanged, or an input looks like another's.
            out: A folder for `save`.
        """
        session, age = self.session, _age(age)
        session.require_idle()
        drawn = mask if isinstance(mask, slicer.vtkMRMLSegmentationNode) else None
        if labels is not None and (drawn or mask is None):
            raise GliomaError(_("`labels` is for a label volume or a file. For segments, use tagSegments."))
        volumes = self._volumes(study)
        age = scans.stated_age(volumes) if age is None else age
        self.case.start(volumes, Facts(age, dict(known or {}), model_names(models), bool(treated)), drawn)
        self.case.set_options(**vars(Options(device, n4, deformable, trustOrder, trustMatch)))
        if mask is not None and not drawn:
            source = Path(mask) if isinstance(mask, str | os.PathLike) else mask
            self.case.segmentation = session.wait(tasks.import_mask(session, source, labels))
        session.wait(session.segment() if mask is None else session.predict(), progress)
        if out is not None:
            self.save(out)
        return session.require_result()

    def _volumes(self, study: AnyPath | Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(study, str | os.PathLike):
            return self.session.wait(tasks.load_study(self.session, Path(study)))
        if not isinstance(study, Mapping):
            raise GliomaError(_('Give a folder, or volumes by sequence, such as {"flair": node}.'))
        present = {name: value for name, value in study.items() if value is not None}
        given = {spelt_sequence(name) or name: value for name, value in present.items()}
        if len(given) < len(present):
            raise GliomaError(_("Two of {names} name one sequence.").format(names=", ".join(present)))
        files = {name: Path(given.pop(name)) for name in list(given) if isinstance(given[name], str | os.PathLike)}
        for node in given.values():
            scans.require_scan(node)
            if job := tasks.identify(self.session, node):
                self.session.wait(job)
        return given | (self.session.wait(tasks.load_study(self.session, files)) if files else {})

    def predict(
        self,
        *,
        age: float | None = UNCHANGED,
        known: Mapping[str, str | bool] | None = UNCHANGED,
        treated: bool = UNCHANGED,
        models: Sequence[AnyPath] = UNCHANGED,
        trustOrder: bool = False,
        trustMatch: bool = False,
    ) -> Result:
        """Predict from the case's segmentation as it is now, with any edits.

        Args:
            age, known, treated, models: As for `analyze`. One that is left out keeps its value.
            trustOrder, trustMatch: Overrule a refusal, for as long as the case keeps these scans.
        """
        if age is not UNCHANGED:
            self.case.set_facts(age=_age(age))
        if known is not UNCHANGED:
            self.case.set_facts(known=dict(known or {}))
        if treated is not UNCHANGED:
            self.case.set_facts(treated=bool(treated))
        if models is not UNCHANGED:
            self.case.set_facts(models=model_names(models))
        before = self.case.options
        self.case.set_options(
            trust_order=trustOrder or before.trust_order, trust_match=trustMatch or before.trust_match
        )
        self.session.wait(self.session.predict())
        return self.session.require_result()

    def result(self) -> Result | None:
        """The case's result, or None if there is none or it is out of date."""
        return self.session.result()

    def overlay(self, name: str) -> Any:
        """The volume node of the overlay with this `name`, such as `multitask_idh`. It follows later predictions."""
        self.session.require_result()
        nodes = self.case.derived.of(OVERLAY)
        return nodes[require_choice("overlay", name, nodes)]

    def volumeNodes(self) -> dict[str, Any]:
        """By sequence. After a run, that is the sequence that each image showed itself to be."""
        return self.case.sequences

    def segmentationNode(self) -> Any | None:
        """The node of the case's mask, or None if it has no mask yet."""
        return self.case.segmentation

    def segmentId(self, compartment: str) -> str | None:
        """The segment whose `compartment` is `oedema`, `necrotic`, `enhancing`, `core` or `whole`, by its tag."""
        found = segments.segments_of(self.case.segmentation) if self.case.segmentation else {}
        return next((key for key, segment in found.items() if segments.compartment_of(segment) == compartment), None)

    def tagSegments(self, segmentationNode: Any, compartments: Mapping[str, str | None]) -> None:
        """Say what the segments of `segmentationNode` are. `compartments` has a tag or None, by id or name."""
        if not isinstance(segmentationNode, slicer.vtkMRMLSegmentationNode):
            raise GliomaError(_("{value} is not a segmentation.").format(value=type(segmentationNode).__name__))
        found = segments.segments_of(segmentationNode)
        found = {segment.GetName(): segment for segment in found.values()} | found
        for key, compartment in compartments.items():
            segments.set_compartment(found[require_choice("segment", key, found)], compartment)

    def save(self, folder: AnyPath, *, showName: bool = False) -> None:
        """Write the files of `glioma analyze` into `folder`. They name the patient only with `showName`."""
        self.session.wait(tasks.save(self.session, Path(folder), showName))

    def exportCsv(self, path: AnyPath, patientId: str | None = None) -> None:
        """Write the result to `path` as one row of a batch's table. `patientId` is by default the file's name."""
        self.session.wait(tasks.export_csv(self.session, Path(path), patientId))

    def exportDicomSeg(self, path: AnyPath, source: AnyPath | None = None) -> None:
        """Write the mask to `path` as DICOM SEG. `source` is the DICOM folder, needed in a reopened scene."""
        self.session.wait(tasks.export_seg(self.session, Path(path), _path(source)))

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
        trustMatch: bool = False,
        progress: Progress = silent,
        **options: Any,
    ) -> Json:
        """Analyse the table or folder `cohort` into the folder `out`, as `glioma batch` does, apart from the scene.

        Args:
            models, n4, deformable, trustOrder, trustMatch: As for `analyze`, for every case.
            options: Further arguments of `gliomakit.batch`, such as `clinical`, with `reading` as a dictionary.

        Returns the paths `results` and `contact_sheet`, the ids `computed`, `reused` and `failed`, and `notes`.
        """
        preparation = Options(n4=n4, deformable=deformable, trust_order=trustOrder, trust_match=trustMatch)
        options["clinical"] = [Path(sheet) for sheet in _many(options.get("clinical") or ())]
        request = messages.Batch(Path(cohort), Path(out), preparation, options | {"models": model_names(models)})
        return self.session.wait(self.session.start(request), progress)

    def train(self, recipe: str, cohort: AnyPath, out: AnyPath, *, progress: Progress = silent, **options: Any) -> Json:
        """Fit a `recipe` to a `cohort` table, into the folder `out`, as `glioma train` does. The same call resumes.

        `options` are the fields of `TrainOptions`, and `reading` as a dictionary. Returns the model's `path`, its
        `outputs`, why others are `not_predictable`, the number of `patients`, and `notes` on the table.
        """
        options["features"] = [Path(table) for table in _many(options.get("features", ()))]
        options["covariates"] = list(_many(options.get("covariates", ())))
        if options.get("start_from"):
            (options["start_from"],) = model_names(options["start_from"])
        return self.session.wait(self.session.start(messages.Train(recipe, Path(cohort), Path(out), options)), progress)

    def evaluate(
        self, model: AnyPath, cohort: AnyPath | None, out: AnyPath, *, progress: Progress = silent, **options: Any
    ) -> Json:
        """Write a `model`'s metrics.json and report.html into `out`, as `glioma evaluate` does. Returns the metrics.

        Args:
            cohort: A table or a batch's folder, or None for the model's own validation.
            options: Further arguments of `gliomakit.evaluate`, such as `covariates`, with `reading` as a dictionary.
        """
        (name,) = model_names(model)
        options["features"] = [Path(table) for table in _many(options.get("features", ()))]
        if options.get("against"):
            (options["against"],) = model_names(options["against"])
        return self.session.wait(
            self.session.start(messages.Evaluate(name, _path(cohort), Path(out), options)), progress
        )

    def compare(
        self, masks: AnyPath, reference: AnyPath, out: AnyPath, *, progress: Progress = silent, **options: Any
    ) -> Json:
        """Score a batch or another set of `masks` against the `reference` into `out`, as `glioma compare` does.

        `options` are `labels`, `radiomics`, `scans`, and `reading` as a dictionary. Returns the path `report`, each of
        the `patients`' scores, and `notes`.
        """
        options["scans"] = _path(options.get("scans"))
        request = messages.Compare(Path(masks), Path(reference), Path(out), options)
        return self.session.wait(self.session.start(request), progress)


class GenotyperLogic(CaseLogic):
    def preparedNodes(self, progress: Progress = silent) -> dict[str, Any]:
        """The scans as the model sees them, registered and skull-stripped, by sequence; and the mask `brain`."""
        nodes = self.case.derived.of(PREPARED)
        ready = tasks.BRAIN in nodes and self.session.check() is not State.NO_RESULT
        return nodes if ready else self.session.wait(tasks.prepared(self.session), progress)

    def anatomyNode(self, progress: Progress = silent) -> Any:
        """The brain's structures as a segmentation, which is an atlas estimate and cannot be the case's mask."""
        node = anatomy.node_of(self.case) if self.session.check() is not State.NO_RESULT else None
        return node or self.session.wait(anatomy.fetch(self.session), progress)

    def uncertainRegions(self) -> list[tuple[float, float, float]]:
        """Where the segmenter was least sure, in RAS, worst first."""
        return [voxels.to_ras(point) for point in automatic.require(self.case).uncertain]

    def changes(self) -> Changes | None:
        """Each region's `dice` and `change_ml` against the automatic mask. None where there is no such mask."""
        self.session.require_result()
        return self.case.record.changes if self.case.record else None

    def hint(self, point: Sequence[float], *, tumour: bool) -> Result:
        """Say that a `point`, in RAS mm, is `tumour` or is not. Its neighbourhood is redrawn, and predicted from."""
        (hint,) = read_hints([(point, tumour)])
        self.session.wait(hints.redraw(self.session, hint))
        return self.predict()

    def restoreAutomatic(self) -> Result:
        """Go back to the automatic mask, in a new node. The corrected one stays in the scene, hidden."""
        self.session.restore()
        return self.predict()

    def stability(self) -> dict[str, tuple[float, float]]:
        """Each predicted marker's probability when the mask shrinks by 1 mm, and when it grows by 1 mm."""
        if self.session.require_result().markers and self.case.record and self.case.record.stability is None:
            self.session.wait(tasks.move_boundary(self.session))
        pairs = self.case.record.stability if self.case.record else None
        return {marker: (shrunk, grown) for marker, (shrunk, grown) in (pairs or {}).items()}

    def radiomics(
        self, preset: str = DEFAULT_PRESET, *, params: AnyPath | None = None, progress: Progress = silent
    ) -> Any:
        """A table node of the case's features, by a `preset`, or by the PyRadiomics parameter file `params`."""
        return self.session.wait(tasks.features(self.session, preset, _path(params)), progress)

    def exportRadiomics(self, path: AnyPath, patientId: str | None = None) -> None:
        """Write the CSV of `glioma radiomics` to `path`. `patientId` is by default the file's name."""
        self.session.wait(tasks.export_features(self.session, Path(path), patientId))

    def computeMaps(
        self,
        series: Mapping[str, Any],
        *,
        settings: Mapping[str, Any] | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> dict[str, Any]:
        """Volume nodes by name, as `glioma maps` makes them, registered to the case's scans if it has any.

        Args:
            series: By kind, such as `dwi`: a file, a DICOM folder or a sequence node.
            settings: What `--set` takes.
            options: Those of `gliomakit.compute_maps`. Images may be volume nodes, and an artery a point list.
        """
        return self.session.wait(maps.compute(self.session, series, settings, **options), progress)

    def mapNodes(self) -> dict[str, Any]:
        """The volume nodes of the maps that were computed last, by name."""
        return maps.map_nodes(self.case)

    def mapValues(self) -> list[Json]:
        """The rows of `compartments.csv`, for the segmentation as it is now. They also fill a table node."""
        return json.loads(self.session.wait(maps.measure(self.session)).GetAttribute(tables.VALUES))

    def addMapsToCase(self, wanted: bool = True) -> None:
        """Let radiomics and models read the maps, or take them out of the case if not `wanted`."""
        maps.add_to_case(self.case, wanted)

    def openWorklist(
        self, cohort: AnyPath, out: AnyPath | None = None, *, reading: Mapping[str, Any] | None = None
    ) -> Path:
        """Open a `cohort` for review, resuming what `out` holds, and return that folder.

        The `cohort` is a table, a folder of studies, a batch's output, or a worklist's own folder.
        `out` is by default beside the cohort. `reading` holds the fields of `ReadOptions`.
        """
        worklist = Worklist.of(self.session)
        self.session.wait(worklist.open(Path(cohort), _path(out), reading))
        return worklist.require_reviews().folder

    def addToWorklist(self, folder: AnyPath, out: AnyPath | None = None) -> Path:
        """Add a patient's `folder`, a folder of several, or a batch's output, and return the worklist's folder.

        If no worklist is open, one begins in `out`, which is by default `worklist-DATE` beside the `folder`.
        """
        worklist = Worklist.of(self.session)
        self.session.wait(worklist.add(Path(folder), _path(out)))
        return worklist.require_reviews().folder

    def removeFromWorklist(self, patientId: str) -> None:
        """Take `patientId` off the list. No file is deleted."""
        worklist = Worklist.of(self.session)
        worklist.remove(worklist.require_reviews().index_of(patientId))

    def sortWorklist(self, byQuality: bool = True) -> None:
        """Put the automatic masks with the lowest expected Dice first or, without `byQuality`, restore the order."""
        Worklist.of(self.session).sort(byQuality)

    def exportWorklist(self, folder: AnyPath | None = None, progress: Progress = silent) -> dict[str, str]:
        """Write each patient's results, `board.pdf` and `board.csv` into `folder`: by default the worklist's `export`.

        Returns the reason for each patient who could not be analysed, by id. Such a patient's page gives it too.
        """
        return self.session.wait(Worklist.of(self.session).export(_path(folder)), progress)

    def worklistStatus(self) -> dict[str, str]:
        """By id, in the list's order: `pending`, `edited`, `accepted` or `rejected`."""
        reviews = Worklist.of(self.session).require_reviews()
        return {reviews.entries[index].id: reviews.status(index) for index in reviews.order}

    def openCase(
        self,
        patientId: str | None = None,
        progress: Progress = silent,
        *,
        trustOrder: bool = False,
        trustMatch: bool = False,
    ) -> str | None:
        """Save the open case, and load `patientId` with its mask: by default the next that awaits a verdict.

        `trustOrder` and `trustMatch` are as for `analyze`. Returns the case's id, or None if there is no other.
        """
        worklist = Worklist.of(self.session)
        reviews = worklist.require_reviews()
        index = worklist.following() if patientId is None else reviews.index_of(patientId)
        if index is None:
            return None
        self.session.wait(worklist.go(index, trust_order=trustOrder, trust_match=trustMatch), progress)
        return reviews.entries[index].id

    def acceptCase(self) -> None:
        """Write the open case's mask as it is now, and add the case to `accepted.csv`."""
        self.session.wait(Worklist.of(self.session).accept())

    def rejectCase(self) -> None:
        """Mark the open case's mask as unusable."""
        Worklist.of(self.session).reject()

    def closeWorklist(self) -> None:
        """Save the open case, and take it out of the scene."""
        self.session.require_idle()
        Worklist.of(self.session).finish()


class SurvivalLogic(CaseLogic):
    def _current(self) -> Result:
        return self.result() or self.predict()

    def survival(self) -> Survival | None:
        """The case's prognosis, predicted again first if need be. None where the result has no predictions."""
        return self._current().survival

    def score(self) -> Score | None:
        """The deep prognosis score, with its risk group and what it is read against."""
        prediction = scoring(self._current())
        return prediction.score if prediction else None

    def nomogram(self) -> NomogramResult | None:
        """The patient's points, as `core.nomogram` lays them out and draws them."""
        return self._current().nomogram

    def plot(self, which: str = "survival") -> Any:
        """A chart node that follows later predictions.

        Args:
            which: `survival` for the predicted curve with its interval, `groups` for the curve by the DPS beside the
                Kaplan-Meier curves of the risk groups, or `score` for the DPS against the training patients'.
        """
        chart = survival_chart(self.case, which)
        self.session.check()
        return chart

    def evaluateCohort(
        self,
        cohort: AnyPath | None = None,
        *,
        model: AnyPath = "default",
        endpoint: str = "os",
        reading: Mapping[str, Any] | None = None,
        progress: Progress = silent,
    ) -> Json:
        """The survival part of `glioma evaluate` for a `model`. Without a `cohort`, that of its own validation.

        `endpoint` is `os` or `pfs`, and `reading` holds the fields of `ReadOptions`. Returns `summary`, `kaplan_meier`
        and `landmarks` as in metrics.json, and `title`, `rows` and `warnings` in words. The case is left as it is.
        """
        job = cohort_survival.evaluate(self.session, _path(cohort), model_names(model)[0], endpoint, reading or {})
        return self.session.wait(job, progress)

    def cohortPlot(self, which: str = "kaplan_meier") -> Any:
        """A chart node of the last evaluation. `which` is `kaplan_meier`, `roc` or `calibration`."""
        return cohort_survival.cohort_chart(self.case, which)

    def biology(
        self,
        scores: AnyPath,
        out: AnyPath,
        *,
        options: Mapping[str, Any] | None = None,
        progress: Progress = silent,
        **files: AnyPath | None,
    ) -> Json:
        """Compare the omics of the risk groups in the table `scores` into the folder `out`, as `glioma biology` does.

        `files` and `options` are named as that command's options, such as `rna` and `gene_sets`. Returns the paths
        `report` and `tables`, what `ran` and was `not_run`, `findings` and `notes`.
        """
        given = {name: Path(file) for name, file in files.items() if file is not None}
        request = messages.Biology(Path(scores), Path(out), given | dict(options or {}))
        return self.session.wait(self.session.start(request), progress)
