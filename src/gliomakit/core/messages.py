"""What Slicer can ask of its worker process, and the answers. `core.protocol` carries them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, TypedDict, TypeVar, dataclass_transform

from gliomakit.core.flags import Flag
from gliomakit.core.radiomics import FeatureRow
from gliomakit.core.results import Result

Answer = TypeVar("Answer")
# A user's keyword arguments, or the content of a JSON file, which the worker passes on as they are.
Json = dict[str, Any]
# The fields of `imaging.image.Grid`.
GridFields = dict[str, Any]
# Each region's `dice` and `change_ml` against the automatic mask.
Changes = dict[str, dict[str, float]]
# Each marker's probability with the mask shrunk by 1 mm, and grown by 1 mm.
Stability = dict[str, list[float]]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Payload:
    """Each subclass is a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True)(cls)


class Request(Payload, Generic[Answer]):
    """A job for the worker, which replies with an `Answer`."""


class Voxels(Payload):
    """`data` is a C-ordered buffer of NumPy's `dtype`. `affine` takes an x, y, z index to LPS mm, row by row."""

    data: Any
    dtype: str
    shape: list[int]
    affine: list[list[float]]


class Facts(Payload):
    """What predictions depend on, apart from the scans and the mask."""

    age: float | None = None
    known: dict[str, str | bool] = field(default_factory=dict)
    models: list[str] = field(default_factory=list)
    treated: bool = False


class Options(Payload):
    """How scans are prepared and segmented, and which refusals the user has overruled."""

    device: str = "auto"
    n4: bool = False
    deformable: bool = False
    trust_order: bool = False
    trust_match: bool = False


class Headers(TypedDict, total=False):
    sequence: str | None
    age: float | None


class Origin(Headers, total=False):
    """What the worker knew of an image that it read. Slicer keeps it on the volume's node."""

    study: str
    part: str
    grid: GridFields
    anchor: GridFields
    warnings: list[Any]
    synthetic: bool
    gapped: bool
    treated: bool
    provisional: bool
    dicom: bool


class Scan(Payload):
    """`file` and `dicom_files` are those that Slicer itself read the volume from."""

    name: str
    voxels: Voxels
    origin: Origin
    file: Path | None = None
    dicom_files: list[Path] = field(default_factory=list)


class LoadedStudy(Payload):
    """Where several scans could be a sequence, that sequence is `ambiguous`, and those scans are `unassigned`."""

    scans: dict[str, Scan]
    age: float | None
    patient: str | None
    dicom_files: dict[str, Path]
    ambiguous: list[str] = field(default_factory=list)
    unassigned: list[str] = field(default_factory=list)


class Mask(Payload):
    """A `TumourMask`, with the flags from reading it."""

    labels: Voxels
    regions: list[str]
    made_for: list[str] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)


class Segment(Payload):
    name: str
    kind: str | None
    voxels: Voxels


class Drawing(Payload):
    """A segmentation node. It `began` with the model or a file, which is its `source` until someone edits it."""

    segments: list[Segment]
    source: Literal["model", "file", "user"]
    began: str | None = None
    made_for: list[str] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    file: Path | None = None


class Segmenter(Payload):
    """As `pipeline.case.SegmenterRun`. Scenes of 0.3.0 and earlier do not hold its `flags` or `quality`."""

    name: str
    checksum: str
    device: str
    flags: list[Flag] | None = None
    quality: float | None = None


class Run(Payload):
    """One preparation of a case's scans. From this and the scans, a new worker carries on."""

    id: str
    options: Options
    segmenter: Segmenter | None = None
    # For each sequence as its image showed it to be, the sequence that it was given as.
    sequences: dict[str, str] = field(default_factory=dict)
    # The patient moved between sequences, so the outline fits only the registered scans.
    moved: bool = False


class CaseState(Payload):
    """All that Slicer knows of a case. With a `run`, the `study` is sent only if the worker asks for it."""

    facts: Facts
    options: Options
    study: dict[str, Scan] | None
    run: Run | None = None
    drawing: Drawing | None = None
    automatic: Mask | None = None


class Findings(Payload):
    """`mask` is the segmenter's, if it has just run, and `uncertain` has the places in LPS where it was least sure."""

    run: Run
    result: Result
    overlays: dict[str, Voxels]
    changes: Changes | None
    fingerprints: list[str]
    mask: Mask | None = None
    uncertain: list[Any] = field(default_factory=list)


# One case


class CaseRequest(Request[Answer]):
    case: CaseState


class Analyze(CaseRequest[Findings]):
    """Predict from the case's drawing. Without one, segment first."""


class Hold(CaseRequest[None]):
    """Get ready to follow edits."""


class Redrawn(Payload):
    """For each segment of the drawing, the voxels to add or to erase. There are no `parts` if nothing changes."""

    parts: list[Voxels | None]
    change_ml: float


class ReadyForClicks(CaseRequest[None]):
    """As `Hold`, and load the network behind a click."""


class Redraw(CaseRequest[Redrawn]):
    """One click, as `core.hints.Hint`."""

    point: list[float]
    tumour: bool


class PreparedScans(CaseRequest[dict[str, Voxels]]):
    """The scans as the models see them, and the mask `brain`."""


class BrainMask(CaseRequest[Voxels | None]):
    """Coarse, for the 3D view. None where the scans show too little of a brain."""


class MoveBoundary(CaseRequest[Stability]):
    """Predict from the mask shrunk and grown by 1 mm."""


class Structures(CaseRequest[Voxels]):
    """The labels of `core.anatomy.STRUCTURES` in the case's scans."""


class Save(CaseRequest[None]):
    result: Result
    overlays: dict[str, Voxels]
    out: Path
    patient: str | None
    show_name: bool
    study_id: str | None = None
    note: str | None = None


class Features(CaseRequest[FeatureRow]):
    preset: str
    params: Path | None


class WarmUp(Request[tuple[str, str]]):
    """Answered with the device that will be used, in words, and with any reason why it is not the GPU."""

    device: str


class Install(Request[None]):
    """`environment` holds the variables that Slicer itself was started with."""

    folder: Path
    environment: dict[str, str]


class Doctor(Request[list[tuple[str, str, bool]]]):
    """Answered with each check's title, its text, and whether it passed."""

    device: str


# Files


class ReadStudy(Request[LoadedStudy]):
    """Without a `source`, the synthetic phantom."""

    source: Path | dict[str, Path] | None


class OpenStudy(Request[LoadedStudy]):
    """Where the command line would ask which scan is meant, all are read, for the reader to look at and choose."""

    folder: Path


class Identify(Request[Headers]):
    dicom_files: list[Path]


class ReadMask(Request[Mask]):
    source: Path | Scan
    labels: str | None


class WriteSeg(Request[None]):
    scan: Scan
    drawing: Drawing
    source: Path
    out: Path


class WriteRow(Request[None]):
    patient: str
    values: Result | dict[str, float | None]
    out: Path


# Physiological maps


class Frames(Payload):
    """A series that lies in the scene. `acquisition` has fields of `imaging.frames.Acquisition`."""

    name: str
    volumes: list[Voxels]
    acquisition: Json


class Artery(Payload):
    times: list[float]
    curve: list[float]
    brain: list[float]
    automatic: bool
    points: list[list[float]]


class Maps(Payload):
    images: dict[str, Voxels]
    anchor: GridFields
    arteries: dict[str, Artery]
    summary: Json
    steps: list[str]
    warnings: list[str]


class ComputeMaps(Request[Maps]):
    """Each of `images` is a file, a volume, or points in LPS. `stated` has further arguments of `compute_maps`."""

    series: dict[str, list[Path] | Frames]
    study: dict[str, Scan]
    settings: Json
    images: dict[str, Path | Voxels | list[list[float]]]
    stated: Json


class MapValues(CaseRequest[list[Json]]):
    maps: dict[str, Voxels]


# The worklist


class Entry(Payload):
    """A row of a cohort. `cells` are as they are to be written, and `fingerprints` tell its files from others."""

    id: str
    folder: str
    cells: dict[str, str]
    fingerprints: Json
    study: str | None
    images: dict[str, str]
    mask: str | None
    labels: str | None
    facts: Facts
    trusted: bool
    # Who drew the `mask`. Of a batch's automatic one, also its expected Dice, and the flag that a low one raised.
    mask_source: str = "given"
    quality: float | None = None
    flags: list[Flag] = field(default_factory=list)


class Cohort(Payload):
    """`repeated` has the ids of those patients of a new folder who were on the list already."""

    columns: list[str]
    entries: list[Entry]
    notes: list[str]
    repeated: list[str] = field(default_factory=list)


class LoadedCase(Payload):
    """`facts` are as the cohort states them, and `grids` begin with the reference's.

    It has the cohort's `mask`, unless there is none or a draft replaces it. It has `findings`, which were predicted
    from the facts `assumed`, unless the mask or the segmenter's run was refused. Only the latter is a `refusal`.
    """

    study: LoadedStudy
    facts: Facts
    assumed: Facts
    grids: list[GridFields]
    checksums: dict[str, str]
    fingerprints: list[str]
    mask: Mask | None = None
    findings: Findings | None = None
    refusal: Exception | None = None


class ReadCohort(Request[Cohort]):
    """The patients of a `cohort`, of the folders `added` to it, and of a `new` folder, except those `listed`."""

    out: Path
    reading: Json
    cohort: Path | None = None
    added: list[Path] = field(default_factory=list)
    new: Path | None = None
    listed: list[Entry] = field(default_factory=list)


class SavedDraft(Payload):
    """The reader's mask, who drew it, and the fingerprints of the scans that it is for."""

    path: Path
    # The file's time, so that a case that was made ready from an earlier draft is not used.
    written_ns: int
    source: str
    made_for: list[str]
    # The expected Dice, if it is still the automatic mask.
    quality: float | None = None


class LoadCase(Request[LoadedCase]):
    """`typed` has the facts that the reader changed, and `seen` the checksums of the scans that the reader saw."""

    entry: Entry
    models: list[str]
    options: Options
    draft: SavedDraft | None
    typed: Json
    seen: dict[str, str]

    def is_of(self, checksums: dict[str, str]) -> bool:
        """Whether what the reader drew and typed, if anything, is about these scans."""
        shared = self.seen.keys() & checksums.keys()
        return not self.seen or (bool(shared) and all(self.seen[name] == checksums[name] for name in shared))


class BoardCase(Payload):
    case: LoadCase
    study_id: str
    note: str
    rejected: bool


class ExportBoard(Request[dict[str, str]]):
    """Write each patient's results, and one PDF and one table of all. Answered with the reason for each failure."""

    cases: list[BoardCase]
    out: Path


class LoadAhead(Request[None]):
    """Make a case ready, and hold it until it is asked for: passing it to Slicer now would stall the brush."""

    request: LoadCase


class AcceptMask(CaseRequest[dict[str, str]]):
    """Write the mask on that one of `grids` on which it was drawn, and give the table's cells that describe it."""

    grids: list[GridFields]
    out: Path


# Cohorts and models. Each does what the command of that name does.


class Batch(Request[Json]):
    cohort: Path
    out: Path
    options: Options
    arguments: Json


class Train(Request[Json]):
    recipe: str
    cohort: Path
    out: Path
    options: Json


class Evaluate(Request[Json]):
    model: str
    cohort: Path | None
    out: Path
    arguments: Json


class EvaluateSurvival(Request[Json]):
    model: str
    cohort: Path | None
    endpoint: str
    device: str
    reading: Json


class Compare(Request[Json]):
    masks: Path
    reference: Path
    out: Path
    arguments: Json


class Biology(Request[Json]):
    scores: Path
    out: Path
    arguments: Json


class CheckModels(Request[None]):
    """Refuse any that cannot be used."""

    models: list[str]
