"""What the summary of one patient says. The PDF, the report, the terminal and a notebook all show this record."""

import re
from dataclasses import dataclass, field

from PIL import Image as Picture

from gliomakit.cohort.ids import MAX_ID_LENGTH
from gliomakit.core import summary as wording
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import COMPARTMENTS, MARKERS, REGION_TITLES, SEQUENCE_TITLES
from gliomakit.core.results import Driver, Result, Survival
from gliomakit.core.summary import Answer
from gliomakit.imaging.study import TumourMask
from gliomakit.report.page import render
from gliomakit.report.slices import AXIAL, CORONAL, SAGITTAL, Slices, data_uri

DRIVERS_SHOWN = 3
MAX_NOTE_LENGTH = 20_000
# The first two of these that a study has are pictured.
_PICTURED = ("t1c", "flair", "t2", "t1")
_PLANE_PIXELS, _SMALL_PLANE_PIXELS = 420, 180
_FILL, _FILL_WITHOUT_SCAN = 0.1, 0.6
# The curve ends at five years if the median is no longer than this.
_FIVE_YEARS, _SHORT_MEDIAN = 60, 36
_RISK_SIDES = ("Raises risk", "Lowers risk")
_DRIVER_UNITS = "In brackets: log odds or log hazard, against a typical patient."
# Control characters, and the stand-ins for bytes of a file's name that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True)
class Row:
    """A marker or a survival figure. `entered` is set for a result from pathology."""

    title: str
    text: str
    # In the order in which a crowded page keeps them.
    drivers: list[Driver] = field(default_factory=list)
    entered: bool = False
    # What a positive contribution speaks for, and a negative one.
    sides: tuple[str, str] = _RISK_SIDES

    @property
    def reasons(self) -> list[str]:
        """The drivers under what they speak for, so that nobody has to work that out from a sign.

        >>> drivers = [Driver("age 70", -1.2), Driver("frontal", 0.5), Driver("necrosis", -0.4)]
        >>> Row("IDH", "predicted wildtype", drivers, sides=("For mutant", "For wildtype")).reasons
        ['For wildtype: age 70 (-1.2), necrosis (-0.4)', 'For mutant: frontal (+0.5)']
        """
        by_side: dict[str, list[Driver]] = {}
        for driver in self.drivers:
            by_side.setdefault(self.sides[driver.contribution < 0], []).append(driver)
        return [f"{side}: {listed}" for side, drivers in by_side.items() if (listed := wording.driver_list(drivers))]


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
    markers = _marker_rows(result)
    survival = _survival_rows(result.survival) if result.survival else []
    footnotes = [_DRIVER_UNITS] if any(row.reasons for row in (*markers, *survival)) else []
    unnamed = "Synthetic phantom" if result.provenance.get("synthetic") else "Study without id"
    names = (study_id, result.provenance.get("patient"))
    return Summary(
        title=_printable(", ".join(filter(None, names))) or unnamed,
        details=_details(result),
        answer=wording.answer(result) or _without_type(result),
        # The answer says that there is no tumour.
        flags=[flag.text for flag in result.flags if flag.code != "no_tumour"],
        volumes=_volumes(result),
        findings=result.findings or "",
        markers=markers,
        survival=survival,
        curve=_curve(result.survival) if result.survival else "",
        note=_printable(note or ""),
        footnotes=[*footnotes, wording.FOOTER] if result.markers else [],
    )


def legend(mask: TumourMask) -> list[tuple[str, str]]:
    parts = mask.segments().values() if mask.image.array.any() else ()
    return [(part.title, f"#{bytes(part.colour).hex()}") for part in parts]


def three_planes(slices: Slices, small: bool = False) -> str:
    """An axial, a coronal and a sagittal slice through the tumour, with a row for each of two sequences.

    A `small` picture has one row: the T1c, or the FLAIR where nothing enhances.
    """
    sequences: list[str | None] = [name for name in _PICTURED if name in slices.scans] or [*slices.scans] or [None]
    if small and "flair" in sequences and COMPARTMENTS["enhancing"].label not in slices.labels:
        sequences = ["flair"]
    sequences = sequences[: 1 if small else 2]
    side = _SMALL_PLANE_PIXELS if small else _PLANE_PIXELS
    sheet = Picture.new("RGB", (3 * side, len(sequences) * side))
    for row, sequence in enumerate(sequences):
        # Outlines would cover a thin rim of enhancement, so the compartments are drawn in the last row alone.
        is_last = row == len(sequences) - 1
        fill = 0.0 if not is_last else _FILL if sequence else _FILL_WITHOUT_SCAN
        width = 2 if is_last and not small else 1
        for column, axis in enumerate((AXIAL, CORONAL, SAGITTAL)):
            plane = slices.plane(sequence, axis, side, fill, inner_borders=is_last, width=width)
            sheet.paste(plane, (column * side, row * side))
    titles = [SEQUENCE_TITLES.get(name, name) if name else "Mask only" for name in sequences]
    return render("planes.svg", picture=data_uri(sheet, quality=70 if small else 88), titles=titles)


def summary_html(summary: Summary) -> str:
    """A piece of a page that brings its own style, as a notebook needs."""
    return render("summary.html", summary=summary, alone=True)


def result_html(result: Result) -> str:
    """A result does not hold the study's id, so it cannot say whether there is one."""
    return summary_html(summarise(result, "Result"))


def _without_type(result: Result) -> Answer | None:
    if result.volumes_ml.whole == 0:
        if result.provenance.get("mask") == "automatic":
            return Answer("No tumour found", "The segmenter can miss one, so check the scans")
        return Answer("The mask is empty", "Nothing is measured or predicted")
    if result.measures is None:
        return None  # Only a mask was asked for.
    return Answer("WHO type not predicted" if result.markers else "Genotype and survival not predicted")


def _details(result: Result) -> list[str]:
    provenance = result.provenance
    age, mask, created = provenance.get("age"), provenance.get("mask"), provenance.get("created")
    # In completed years, as the drivers and a clinical letter give it.
    details = ["Age not given" if age is None else f"Age {int(age) or 'under 1'}"]
    if mask:
        is_flagged = any(flag.code == "low_quality" for flag in result.flags)
        quality = "" if result.quality is None or is_flagged else f", expected Dice {result.quality:.2f}"
        details.append(f"Mask: {mask}{quality}")
    if created:
        details.append(f"GliomaKit {provenance['version']}, {created.partition('T')[0]}")
    if entered := wording.entered_list(result):
        details.append(f"Entered: {entered}")
    return details


def _printable(text: str) -> str:
    """Lines stay lines. A page would draw any other control character as a box, and a terminal would obey it."""
    return "\n".join(_UNPRINTABLE.sub(" ", line) for line in text.splitlines()).strip()


def _volumes(result: Result) -> list[tuple[str, str]]:
    """Of the regions that the mask tells apart."""
    if result.volumes_ml.whole == 0:
        return []
    drawn = {title for region, title in REGION_TITLES.items() if getattr(result.volumes_ml, region) is not None}
    return [(title, volume) for title, volume in wording.volume_rows(result) if title in drawn]


def _marker_rows(result: Result) -> list[Row]:
    rows = []
    for line, (name, found) in zip(wording.marker_lines(result), wording.shown_markers(result).items(), strict=True):
        marker = MARKERS[name]
        leans_up = found.call == marker.altered if found.call else (found.probability or 0) >= 0.5
        rows.append(_row(line, (f"For {marker.altered}", f"For {marker.unaltered}"), leans_up))
    return rows


def _survival_rows(survival: Survival) -> list[Row]:
    return [_row(line, _RISK_SIDES, survival.group == "high") for line in wording.survival_lines(survival)]


def _row(line: wording.Line, sides: tuple[str, str], leans_up: bool) -> Row:
    """The largest driver on the prediction's side comes first, or a page might list only what speaks against it."""
    first = next((driver for driver in line.drivers if (driver.contribution > 0) == leans_up), None)
    drivers = sorted(line.drivers, key=lambda driver: driver is not first)
    return Row(line.title, line.text, drivers[:DRIVERS_SHOWN], line.entered, sides)


def _curve(survival: Survival) -> str:
    points, median = survival.curve, survival.median_months
    if median is not None and median <= _SHORT_MEDIAN:
        points = [point for point in points if point.months <= _FIVE_YEARS]
    months = points[-1].months or 1
    step = next((step for step in (3, 6, 12, 24) if months <= 5 * step), 60)
    return render("curve.svg", curve=points, months=months, median=median, ticks=range(0, int(months) + 1, step))
