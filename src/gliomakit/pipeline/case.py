"""One patient, from scans to a result. The panels, the console, the command line and a batch all use `Case`."""

import math
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np

from gliomakit.anatomy.brats import brats_space
from gliomakit.anatomy.record import Anatomy
from gliomakit.core.errors import GPU_FULL, GliomaError, about, gpu_full
from gliomakit.core.flags import Flag
from gliomakit.core.hints import Hints, read_hints
from gliomakit.core.names import COMPARTMENTS, WHOLE
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.results import ModelRecord, Provenance, Result, ScanRecord
from gliomakit.core.segments import CORE
from gliomakit.core.version import __version__
from gliomakit.genotype.known import parse_clinical, parse_known
from gliomakit.imaging.folder import GivenImage, read_study
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.masks import GivenMask, load_mask
from gliomakit.imaging.read import read_image, read_stored
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.measures import describe
from gliomakit.measures.lesion_pattern import unlike_glioma
from gliomakit.measures.scans import NotMeasurable, midline_of, remembered, t2_and_flair
from gliomakit.models.folder import Model
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.assessment import Known, check_request, predict_patient
from gliomakit.pipeline.loaded import ModelNames, model_for, segmenter_for
from gliomakit.pipeline.outputs import require_folder, write_outputs
from gliomakit.pipeline.prepared_files import write_prepared
from gliomakit.pipeline.recipes import ANATOMY
from gliomakit.preprocess.mask_match import check_tumour_coverage
from gliomakit.preprocess.prepare import DEFAULTS, PrepareOptions
from gliomakit.preprocess.scans import Scans
from gliomakit.report.summary import check_heading
from gliomakit.segmentation.quality import quality_flags
from gliomakit.segmentation.sequences import missing_sequence_flags, require_usable

StudySource = str | Path | Mapping[str, GivenImage] | Study
_NOMINAL_TUMOUR = TumourMask(Image(np.ones((1, 1, 1), np.uint8), Grid((1, 1, 1), (30.0,) * 3)))
TREATED = Flag("treated", "This tumour was treated, so only the mask and its measures are given.")
NAMED_AS_TREATED = Flag(
    "treated", "The name of a scan or of the mask says that this tumour was treated, so only its measures are given."
)


class MaskSource(StrEnum):
    AUTOMATIC = "automatic"
    EDITED = "automatic, then edited"
    GIVEN = "given"
    CORRECTED = "corrected"


@dataclass(frozen=True)
class Facts:
    """What is known of the patient apart from the scans. The study's own age stands in for a missing one."""

    age: float | None = None
    known: Known = field(default_factory=dict)
    # None leaves it to the names of the scans and the mask, such as `postop`.
    treated: bool | None = None


@dataclass(frozen=True)
class SegmenterRun:
    """Which model drew the automatic mask, and where. It stays with the case when that mask is edited."""

    name: str
    checksum: str
    device: str
    flags: tuple[Flag, ...] = ()
    # The expected whole-tumour Dice of the mask as it was drawn.
    quality: float | None = None


@dataclass(frozen=True)
class Atlases:
    """A user's own parcellations or tract maps, by their files' names, and the T1 that they were drawn on."""

    images: Mapping[str, Image]
    template: Image

    @classmethod
    def read(cls, atlas: str | Path | Sequence[str | Path], template: str | Path | None) -> Self | None:
        paths = [Path(atlas)] if isinstance(atlas, str | Path) else [Path(path) for path in atlas]
        if bool(paths) != (template is not None):
            raise GliomaError("An atlas needs the T1 that it was drawn on: give both --atlas and --template.")
        if template is None:
            return None
        images = {path.name: read_stored(path).to_image(path, nearest=True)[0] for path in paths}
        if len(images) < len(paths):
            raise GliomaError("Two atlases have the same file name, by which the result lists them. Rename one.")
        return cls(images, read_image(template))


@dataclass(frozen=True)
class Case:
    """A study, its mask and its clinical facts. Each step returns a new case. A mask may come without `scans`."""

    scans: Scans | None = None
    facts: Facts = Facts()
    # On the grid of the reference sequence, if there are scans.
    mask: TumourMask | None = None
    mask_source: MaskSource = MaskSource.GIVEN
    mask_flags: tuple[Flag, ...] = ()
    segmenter: SegmenterRun | None = None
    # From 0 to 255, where the segmenter was least sure, on the prepared grid.
    uncertainty: Image | None = None

    @classmethod
    def segmented(
        cls,
        study: Study,
        facts: Facts | None = None,
        *,
        options: PrepareOptions = DEFAULTS,
        models: ModelNames = (),
        device: str = "auto",
        progress: Progress = silent,
    ) -> "Case":
        """Prepare a study and outline its tumour. A GPU that fails, or runs out of memory, hands over to the CPU."""
        require_usable(study.images)

        def on(device: str, *flags: Flag) -> "Case":
            progress("Loading the segmenter", 0.05)
            # The study is prepared while the segmenter loads, up to the first step that needs a network.
            with ThreadPoolExecutor(1) as pool:
                loading = pool.submit(segmenter_for, models, device)
                scans = Scans.of(
                    study,
                    options,
                    require_brain=True,
                    device=lambda: str(loading.result().device),
                    progress=portion(progress, 0.1, 0.7),
                )
                if not loading.done():
                    _measure_ahead(scans)
            segmenter = loading.result()
            used = str(segmenter.device)
            assert scans.prepared
            # The checks may have found that a sequence is not what its name says.
            require_usable(scans.study.images, scans.study.flags)
            progress("Segmenting", 0.7)
            mask, uncertainty, quality = segmenter.outline(scans.prepared)
            gaps = check_tumour_coverage(mask, scans.prepared, trusted=not options.check_match)
            flags = (*flags, *segmenter.flags, *gaps, *missing_sequence_flags(scans.study.images))
            run = SegmenterRun(segmenter.model.card.name, segmenter.model.checksum, used, flags, quality)
            return cls(
                scans, facts or Facts(), resample_mask(mask, scans.grid), MaskSource.AUTOMATIC, (), run, uncertainty
            )

        try:
            return on(device)
        except (RuntimeError, TypeError) as error:  # Apple's GPU raises the second for a type that it lacks.
            from gliomakit.training.devices import find_device, gpu_failed

            if device != "cpu" and gpu_full(error):
                flag = Flag("gpu_full", GPU_FULL)
            elif device == "auto" and find_device(device, mps=True).device.type != "cpu":
                flag = gpu_failed(error)
            else:
                raise
        return on("cpu", flag)

    def with_mask(
        self,
        mask: TumourMask,
        flags: tuple[Flag, ...] = (),
        source: MaskSource = MaskSource.GIVEN,
        *,
        check: bool = True,
    ) -> Self:
        """The case with this mask placed on its scans. `flags` are those from reading the mask.

        Leave out the `check` that the mask fits the scans only for an edit of the case's own mask.
        """
        if self.scans:
            mask, placing_flags = self.scans.place(mask, check=check)
            mask, flags = mask.as_shown_by(self.scans.study), (*flags, *placing_flags)
        return replace(self, mask=mask, mask_source=source, mask_flags=flags)

    def with_hints(self, hints: Hints, keep: np.ndarray | None = None) -> Self:
        """The case with its mask corrected by each click in turn. The voxels to `keep` were edited by hand."""
        case = self
        for hint in read_hints(hints):
            # Only here, since it imports torch.
            from gliomakit.segmentation.hints import apply_hint

            if not (case.mask and case.scans and case.scans.prepared):
                raise GliomaError("A click needs scans of a whole brain.")
            mask = apply_hint(case.mask, case.scans.prepared, hint, keep)
            if mask is not case.mask:
                source = MaskSource.EDITED if case.segmenter else MaskSource.CORRECTED
                case = replace(case, mask=mask, mask_source=source)
        return case

    @property
    def age(self) -> float | None:
        if self.facts.age is None and self.scans:
            return self.scans.study.age
        return self.facts.age

    def outline(self) -> Analysis:
        """The mask and its volumes, without measures or predictions."""
        assert self.mask, "A case needs a mask before it has a result."
        flags = [*(self.scans.flags if self.scans else ()), *(self.segmenter.flags if self.segmenter else ())]
        quality = self.segmenter.quality if self.segmenter and self.mask_source == MaskSource.AUTOMATIC else None
        flags += [*self.mask_flags, *quality_flags(quality)]
        result = Result(self.mask.volumes(), flags=flags, provenance=self._provenance(), quality=quality)
        study, prepared = (self.scans.study, self.scans.prepared) if self.scans else (Study({}), None)
        return Analysis(result, self.mask, study, prepared, uncertainty=self.uncertainty)

    def anatomy(self, models: ModelNames = ()) -> Anatomy | None:
        """The brain's structures: from the scans, or as they usually lie in BraTS space for a mask without scans."""
        prepared = self.scans.prepared if self.scans else None
        in_brats_space = not self.scans and self.mask and brats_space(self.mask.image.grid) is not None
        if not (prepared or in_brats_space):
            return None
        # Only here, since it imports torch.
        from gliomakit.anatomy.model import anatomy_of, anatomy_of_brats_mask

        if prepared:
            return anatomy_of(prepared, model_for(ANATOMY, models))
        assert self.mask
        return anatomy_of_brats_mask(self.mask, model_for(ANATOMY, models))

    def _carried(self, atlases: Atlases, models: ModelNames) -> dict[str, Image]:
        """Each atlas on the prepared grid."""
        from gliomakit.anatomy.atlas import carry_atlas

        prepared, anatomy = self.scans.prepared if self.scans else None, self.anatomy(models)
        if prepared is None or anatomy is None:
            raise GliomaError("An atlas can be carried only onto scans of a whole brain.")
        carried = {}
        for name, image in atlases.images.items():
            with about(name):
                carried[name] = carry_atlas(image, atlases.template, prepared, anatomy)
        return carried

    def _described(self, found: Analysis, atlases: Atlases | None, models: ModelNames) -> Result:
        """The outline's result, with all that is measured."""
        carried = self._carried(atlases, models) if atlases else {}
        anatomy = self.anatomy(models) if found.mask.image.array.any() else None
        described = describe(found.mask, found.study, found.prepared, anatomy, carried)
        provenance = found.result.provenance
        if anatomy:
            record = _record(model_for(ANATOMY, models))
            provenance = provenance | {"models": provenance["models"] | {ANATOMY: record}}
        return replace(described, flags=found.result.flags, provenance=provenance, quality=found.result.quality)

    def analysis(self, models: ModelNames = (), device: str = "auto", atlases: Atlases | None = None) -> Analysis:
        """The whole result: volumes, measures, location and, where the models apply, predictions."""
        found = self.outline()
        result = self._described(found, atlases, models)
        if reason := self._reason_not_to_predict():
            # The paragraph is pasted without the flags, so it must say this itself.
            if reason.code == TREATED.code and result.findings:
                result = replace(result, findings=f"This study was made after treatment. {result.findings}")
            return replace(found, result=replace(result, flags=[reason, *result.flags]))

        predicted = predict_patient(
            found.mask, age=self.age, known=self.facts.known, scans=self.scans, models=models, device=device
        )
        used = result.provenance["models"] | {part: _record(model) for part, model in predicted.models.items()}
        result = replace(
            result,
            markers=predicted.markers,
            who_type=predicted.who_type,
            survival=predicted.survival,
            opinions=predicted.opinions,
            nomogram=predicted.nomogram,
            flags=[*result.flags, *predicted.flags],
            provenance=result.provenance | {"models": used},
        )
        return replace(found, result=result, overlays=predicted.overlays, inputs=predicted.inputs)

    def _reason_not_to_predict(self) -> Flag | None:
        assert self.mask
        if self.facts.treated:
            return TREATED
        named_as_treated = self.mask.treated or (self.scans and self.scans.study.treated)
        if named_as_treated and self.facts.treated is None:
            return NAMED_AS_TREATED
        if WHOLE not in self.mask.regions:
            return _incomplete(self.mask)
        return unlike_glioma(self.mask, self.scans.prepared if self.scans else None)

    def _provenance(self) -> Provenance:
        provenance: Provenance = {
            "version": __version__,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "age": None if self.age is None else float(self.age),
            "known": parse_known(self.facts.known),
            "clinical": parse_clinical(self.facts.known),
            "mask": str(self.mask_source),
            "models": {},
        }
        if self.segmenter:
            provenance["models"] = {"segmenter": {"name": self.segmenter.name, "checksum": self.segmenter.checksum}}
            provenance["device"] = self.segmenter.device
        if self.scans:
            if self.scans.prepared:
                provenance["preparation"] = list(self.scans.prepared.steps)
            provenance["synthetic"] = self.scans.study.synthetic
            provenance["images"] = {name: _describe(image) for name, image in self.scans.study.images.items()}
        return provenance


def analyze(
    study: StudySource,
    *,
    mask: GivenMask | None = None,
    labels: str | None = None,
    hints: Hints = (),
    age: float | None = None,
    known: Known | None = None,
    treated: bool | None = None,
    atlas: str | Path | Sequence[str | Path] = (),
    template: str | Path | None = None,
    models: ModelNames = (),
    device: str = "auto",
    options: PrepareOptions = DEFAULTS,
    out: str | Path | None = None,
    study_id: str | None = None,
    note: str | None = None,
    show_name: bool = False,
    save_prepared: bool = False,
    progress: Progress = silent,
) -> Analysis:
    """Segment a study, unless a `mask` is given, and predict genotype, WHO type and survival.

    Args:
        study: A folder, a `Study`, or scans by sequence name: paths, or SimpleITK or nibabel images.
        mask: A mask to predict from, in place of the automatic one: a path, or a SimpleITK or nibabel image.
        labels: The convention of a mask file, such as `brats2021`.
        hints: Clicks that correct the mask, each a point in RAS mm and whether it is tumour: `[((12, -30, 8), True)]`.
        age: In years. Without one, or with NaN, it is read from the DICOM headers.
        known: Pathology and clinical facts, such as `{"idh": "mutant", "grade": "3", "kps": "80", "resection": "GTR"}`.
        treated: A treated tumour gets its mask and measures only. By default, a name such as `postop` decides.
        atlas: A parcellation or tract maps of your own, in which the tumour's shares are also given.
        template: The T1 that the `atlas` fits.
        models: Each replaces the bundled model of its kind, or adds its prediction.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        options: How the scans are prepared, and which checks are overruled.
        out: The folder for the masks, the overlays, `summary.pdf`, `report.html` and `result.json`. Without it,
            nothing is written.
        study_id: The id that heads the summary and the report.
        note: Your own note, for the summary and the report.
        show_name: Put the patient's name and the names of the files in the result and the report.
        save_prepared: Also write the registered, skull-stripped images and their transforms, into `out/prepared`.
        progress: Called with a message and the share of the work that is done.

    >>> from gliomakit.imaging.phantom import phantom_with_truth
    >>> study, mask = phantom_with_truth()
    >>> result = analyze(study, mask=mask, age=58, known={"idh": "wildtype"}).result
    >>> result.location.side, result.markers["idh"].status
    ('left', 'known')
    """
    study = _read(study, progress)
    facts = Facts(study.age if _given(age) is None else age, _results(known), treated)
    # A bad age, result, model or folder is refused before the long part.
    check_request(facts.age, facts.known, models)
    study_id = None if study_id is None else str(study_id)
    check_heading(study_id, note)
    hints, atlases = read_hints(hints), Atlases.read(atlas, template)
    if out is not None:
        require_folder(Path(out), automatic=mask is None)
    elif save_prepared:
        raise GliomaError("save_prepared needs the folder `out`. Without one, see the analysis's `prepared`.")

    long_part = portion(progress, 0, 0.95)
    if mask is None:
        case = Case.segmented(study, facts, options=options, models=models, device=device, progress=long_part)
    else:
        given, flags = load_mask(mask, labels)
        with ThreadPoolExecutor(1) as pool:
            # The anatomy will need torch, which is slow to import.
            pool.submit(import_module, "torch")
            case = Case(Scans.of(study, options, progress=long_part), facts).with_mask(given, flags)
    case = case.with_hints(hints)

    progress("Predicting", 0.95)
    is_only_copy = bool(hints) or not isinstance(mask, str | Path | None)
    analysis = case.analysis(models, device, atlases)
    analysis = replace(analysis, mask_is_only_copy=is_only_copy, study_id=study_id, note=note)
    if out is not None:
        progress("Writing the report", 0.97)
        write_outputs(analysis, Path(out), show_name)
        if save_prepared:
            write_prepared(analysis, Path(out))
    return analysis


def segment(
    study: StudySource,
    *,
    hints: Hints = (),
    models: ModelNames = (),
    device: str = "auto",
    options: PrepareOptions = DEFAULTS,
    progress: Progress = silent,
) -> Analysis:
    """Segment a study, and give the mask and its volumes without predictions. The parameters are as in `analyze`."""
    hints = read_hints(hints)
    case = Case.segmented(_read(study, progress), options=options, models=models, device=device, progress=progress)
    return case.with_hints(hints).outline()


def predict(
    mask: TumourMask,
    *,
    age: float | None = None,
    known: Known | None = None,
    models: ModelNames = (),
    device: str = "auto",
) -> Result:
    """The result for a mask without scans."""
    return Case(facts=Facts(_given(age), _results(known))).with_mask(mask).analysis(models, device).result


def warm_up(models: ModelNames = (), device: str = "auto") -> None:
    """Import and load what a first run would have to wait for."""
    from gliomakit.anatomy.model import load_anatomy_model

    segmenter_for(models, device)
    load_anatomy_model(model_for(ANATOMY, models))
    predict(_NOMINAL_TUMOUR)


def _measure_ahead(scans: Scans) -> None:
    """Use a wait for what the measures need of the scans alone. They remember it."""
    for image in scans.study.images.values():
        _describe(image)
    for measure in (midline_of, t2_and_flair):
        with suppress(NotMeasurable):
            measure(scans.study, scans.prepared)


def _read(study: StudySource, progress: Progress) -> Study:
    if isinstance(study, Study):
        return study
    progress("Reading the scans", 0)
    return read_study(study)


def _given(age: float | None) -> float | None:
    """A table's empty cell is NaN, or pandas' NA."""
    is_empty = (isinstance(age, Real) and math.isnan(age)) or type(age).__name__ == "NAType"
    return None if is_empty else age


def _results(known: Known | None) -> Known:
    """A row of a DataFrame serves as well as a dictionary."""
    if known is not None and not hasattr(known, "items"):
        raise GliomaError(f'Give the known results by name, such as {{"idh": "mutant"}}, and not as {known!r}.')
    return {} if known is None else dict(known.items())


def _incomplete(mask: TumourMask) -> Flag:
    drawn = mask.segments()
    covered = {"necrotic", "enhancing"} if CORE in drawn else set()
    missing = [part.title.lower() for kind, part in COMPARTMENTS.items() if kind not in {*drawn, *covered}]
    return Flag(
        "incomplete_mask",
        f"The mask has no {' and no '.join(missing)}, so the whole tumour is unknown and nothing is predicted. "
        "Draw what is missing, or add an empty segment for a part that this tumour lacks.",
    )


def _record(model: Model) -> ModelRecord:
    return ModelRecord(name=model.card.name, checksum=model.checksum)


@remembered
def _describe(image: Image) -> ScanRecord:
    """Remembered, because the checksum reads the whole scan, and every brush stroke makes a new result."""
    crc = zlib.crc32(np.ascontiguousarray(image.array).data)
    spacing = [round(mm, 4) for mm in image.grid.spacing]
    return {"size": list(image.grid.size), "spacing_mm": spacing, "crc32": f"{crc:08x}"}
