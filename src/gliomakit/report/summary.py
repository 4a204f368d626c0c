"""What the summary of one patient says. The PDF, the report, the terminal and a notebook all show this record."""

from dataclasses import dataclass, field

from PIL import Image as Picture

from gliomakit.cohort.ids import MAX_ID_LENGTH
from gliomakit.core import summary as wording
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import SEQUENCE_TITLES
from gliomakit.core.results import CurvePoint, Driver, Result
from gliomakit.core.summary import Answer
from gliomakit.imaging.study import TumourMask
from gliomakit.report.page import render
from gliomakit.report.slices import AXIAL, CORONAL, SAGITTAL, Slices, data_uri

DRIVERS_SHOWN = 3
MAX_NOTE_LENGTH = 20_000
# The first two of these that a study has are pictured.
_PICTURED = ("t1c", "flair", "t2", "t1")
_PLANE_PIXELS, _SMALL_PLANE_PIXELS = 420, 180
_FILL, _FILL_WITHOUT_SCAN = 0.15, 0.6
# The curve ends at five years if fewer than this share live that long.
_FIVE_YEARS, _FEW_ALIVE = 60, 0.2


@dataclass(frozen=True)
class Row:
    """A marker or a survival figure. `entered` is set for a result from pathology."""

    title: str
    text: str
    drivers: list[str] = field(default_factory=list)
    entered: bool = False


@dataclass(frozen=True)
class Summary:
    """`planes` and `curve` are SVG that we wrote. All else is plain text, and may be a user's."""

    title: str
    details: list[str] = field(default_factory=list)
    answer: Answer | None = None
    flags: list[str] = field(default_factory=list)
    planes: str = ""
    # Each compartment's title and colour.
    legend: list[tuple[str, str]] = field(default_factory=list)
    volumes: list[tuple[str, str]] = field(default_factory=list)
    findings: str = ""
    markers: list[Row] = field(default_factory=list)
    survival: list[Row] = field(default_factory=list)
    curve: str = ""
    note: str = ""
    footnotes: list[str] = field(default_factory=list)


def check_heading(study_id: str | None, note: str | None) -> None:
    """Refuse an id or a note that no page could hold."""
    if study_id and (len(study_id) > MAX_ID_LENGTH or len(study_id.splitlines()) > 1):
        raise GliomaError(f"An id is one line of at most {MAX_ID_LENGTH} characters.")
    if note and len(note) > MAX_NOTE_LENGTH:
        raise GliomaError(f"The note has {len(note):,} characters, and the limit is {MAX_NOTE_LENGTH:,}.")


def summarise(result: Result, study_id: str | None = None, note: str | None = None) -> Summary:
    """The summary's words and its survival curve. It names the patient only if the result does."""
    check_heading(study_id, note)
    markers = _rows(wording.marker_lines(result))
    survival = _rows(wording.survival_lines(result.survival)) if result.survival else []
    footnotes = [wording.DRIVER_NOTE] if any(row.drivers for row in (*markers, *survival)) else []
    unnamed = "Synthetic phantom" if result.provenance.get("synthetic") else "Study without id"
    names = (study_id, result.provenance.get("patient"))
    return Summary(
        title=", ".join(filter(None, names)) or unnamed,
        details=_details(result),
        answer=wording.answer(result) or _without_type(result),
        flags=result.warnings,
        volumes=[] if result.volumes_ml.whole == 0 else wording.volume_rows(result),
        findings=result.findings or "",
        markers=markers,
        survival=survival,
        curve=_curve(result.survival.curve) if result.survival else "",
        note=(note or "").strip(),
        footnotes=[*footnotes, wording.FOOTER] if result.markers else [],
    )


def legend(mask: TumourMask) -> list[tuple[str, str]]:
    parts = mask.segments().values() if mask.image.array.any() else ()
    return [(part.title, f"#{bytes(part.colour).hex()}") for part in parts]


def three_planes(slices: Slices, small: bool = False) -> str:
    """An axial, a coronal and a sagittal slice through the tumour, with a row for each of two sequences."""
    sequences: list[str | None] = [name for name in _PICTURED if name in slices.scans] or [*slices.scans] or [None]
    sequences = sequences[: 1 if small else 2]
    side = _SMALL_PLANE_PIXELS if small else _PLANE_PIXELS
    sheet = Picture.new("RGB", (3 * side, len(sequences) * side))
    for row, sequence in enumerate(sequences):
        # Outlines would cover a thin rim of enhancement, so the compartments are drawn in the last row alone.
        is_last = row == len(sequences) - 1
        fill = 0.0 if not is_last else _FILL if sequence else _FILL_WITHOUT_SCAN
        for column, axis in enumerate((AXIAL, CORONAL, SAGITTAL)):
            sheet.paste(slices.plane(sequence, axis, side, fill, inner_borders=is_last), (column * side, row * side))
    titles = [SEQUENCE_TITLES.get(name, name) if name else "Mask only" for name in sequences]
    return render("planes.svg", picture=data_uri(sheet, quality=70 if small else 88), titles=titles)


def summary_html(summary: Summary) -> str:
    """A piece of a page that brings its own style, as a notebook needs."""
    return render("summary.html", summary=summary)


def result_html(result: Result) -> str:
    return summary_html(summarise(result))


def _without_type(result: Result) -> Answer | None:
    if result.volumes_ml.whole == 0:
        return Answer("No tumour found")
    if result.measures is None:
        return None  # Only a mask was asked for.
    return Answer("WHO type not predicted" if result.markers else "Genotype and survival not predicted")


def _details(result: Result) -> list[str]:
    provenance = result.provenance
    age, mask, created = provenance.get("age"), provenance.get("mask"), provenance.get("created")
    details = ["Age not given" if age is None else f"Age {age:.4g}"]
    if entered := wording.entered_list(result):
        details.append(f"Entered: {entered}")
    if mask:
        quality = "" if result.quality is None else f", expected Dice {result.quality:.2f}"
        details.append(f"Mask: {mask}{quality}")
    if created:
        details.append(f"Analysed {created.partition('T')[0]}")
    return details


def _rows(lines: list[wording.Line]) -> list[Row]:
    return [Row(line.title, line.text, _drivers(line.drivers), line.entered) for line in lines]


def _drivers(drivers: list[Driver]) -> list[str]:
    return [wording.driver_list([driver]) for driver in drivers[:DRIVERS_SHOWN]]


def _curve(points: list[CurvePoint]) -> str:
    if any(point.months <= _FIVE_YEARS and point.survival < _FEW_ALIVE for point in points):
        points = [point for point in points if point.months <= _FIVE_YEARS]
    months = points[-1].months or 1
    step = next((step for step in (3, 6, 12, 24) if months <= 5 * step), 60)
    return render("curve.svg", curve=points, months=months, ticks=range(0, int(months) + 1, step))
