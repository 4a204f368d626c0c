"""Two sets of masks, compared patient by patient."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import cast

import pandas as pd

from gliomakit.cohort.batch_folder import ERROR_COLUMN, batch_preset, stored_features
from gliomakit.cohort.headings import IMAGES, namesakes
from gliomakit.cohort.join import listed, match_ids, require_a_match
from gliomakit.cohort.mask_sets import read_mask_set
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import CohortSource, understand
from gliomakit.cohort.rows import Row, rows_of
from gliomakit.core.errors import LABELS_NEEDED, GliomaError, about, require_choice
from gliomakit.core.files import REPORT
from gliomakit.core.names import LABEL_CONVENTIONS
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.radiomics import DEFAULT_PRESET, NO_PRESET, PRESETS
from gliomakit.core.version import __version__
from gliomakit.evaluation import flow
from gliomakit.evaluation.agreement import agreement_sections, feature_iccs, score_masks
from gliomakit.evaluation.methods import agreement_methods
from gliomakit.evaluation.records import Metrics
from gliomakit.evaluation.wording import Section
from gliomakit.imaging.conventions import convention_by_overlap
from gliomakit.imaging.image import Image
from gliomakit.imaging.masks import holds_label, is_our_mask, read_mask
from gliomakit.imaging.read import read_image
from gliomakit.imaging.study import TumourMask
from gliomakit.pipeline.evaluation_folder import check_folder, write_folder
from gliomakit.predictors.inputs import read_row_study
from gliomakit.preprocess.scans import Scans, options_for
from gliomakit.report.page import render

NO_MASK, NO_REFERENCE, UNREADABLE = "No mask", "No reference mask", "A mask cannot be read"
NO_COMMON_REGION = "The masks outline different regions"
_FEWEST_FOR_ICC, _MOST_FOR_LABELS = 3, 20
_SCAN_COLUMNS = ("study", *IMAGES)


@dataclass(frozen=True)
class Comparison:
    """How well two sets of masks agree.

    Attributes:
        report: The path of `report.html`.
        patients: The content of `patients.csv`, as a DataFrame.
        features: Each radiomic feature's ICC, or None if no features were compared.
        sections: The report's sections, with their tables.
        notes: What was assumed or left out.
    """

    report: Path
    patients: pd.DataFrame = field(repr=False)
    features: pd.DataFrame | None = field(repr=False)
    sections: list[Section] = field(repr=False)
    notes: list[str]


def compare(
    masks: CohortSource,
    reference: CohortSource,
    out: str | Path,
    *,
    labels: str | Sequence[str] = (),
    radiomics: str | None = None,
    scans: CohortSource | None = None,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Score each patient's mask against the reference: Dice, HD95, lesions, volumes and the features' ICC.

    Args:
        masks: A batch's folder, a folder of masks that are named after their patients, or a table with `id` and `mask`.
        reference: The masks that count as true, in any of the same forms. Patients are matched by id.
        out: The folder for `report.html`, `patients.csv`, the tables and the plots.
        labels: The label convention of files whose values leave it in doubt, or one for each of the two sets.
            Without it, a convention is taken only where the other masks clearly show it.
        radiomics: The preset of the features, or `none`. By default a batch's own, or else `standard`.
        scans: A cohort with the patients' scans, for the features, if neither set is a batch or a table with scans.
        reading: How a table is read.
        progress: Called with a message and the share of the work that is done.
    """
    out, reading, notes = Path(out), reading or ReadOptions(), list[str]()
    check_folder(out, title="Agreement of ", key="agreement")
    if radiomics:
        require_choice("radiomics preset", radiomics, (*PRESETS, NO_PRESET))
    sets = []
    for title, source, convention in zip(("The masks", "The reference"), (masks, reference), _two(labels), strict=True):
        with about(title):
            cohort, remarks = read_mask_set(source, reading)
        sets.append(_MaskSet(title, cohort.drop(columns=namesakes(cohort)), convention))
        notes += remarks
    first, second = sets
    pairs, left_out = _paired(first, second)
    scan_rows = _scans_of(pairs, None if scans is None else understand(scans, ReadOptions()).frame)
    preset = radiomics or batch_preset(first.cohort) or batch_preset(second.cohort) or DEFAULT_PRESET
    wants_features = preset != NO_PRESET and len(scan_rows) >= _FEWEST_FOR_ICC
    if preset != NO_PRESET and not wants_features:
        notes.append(
            f"The features' ICC needs the scans of at least {_FEWEST_FOR_ICC} patients. A batch names its own, and "
            "--scans gives others."
        )

    share = 0.1 if wants_features else 0.95
    scored = _scored(pairs, first, second, left_out, portion(progress, 0, share))
    iccs = None
    if wants_features:
        measured = [pair for pair in pairs if pair[0]["id"] in scan_rows.keys() & set(scored["id"])]
        iccs = _iccs(measured, scan_rows, first, second, preset, notes, portion(progress, share, 0.95))
    notes += [*first.notes, *second.notes, *_remarks(scored, left_out)]
    return _write(out, scored, left_out, iccs, preset, notes)


@dataclass
class _MaskSet:
    title: str
    cohort: pd.DataFrame
    labels: str | None = None
    inferred: str | None = None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def rows(self) -> list[Row]:
        return rows_of(self.cohort.filter(["id", *_SCAN_COLUMNS, "mask", "labels", "trusted", ERROR_COLUMN]))

    def read(self, row: Row) -> TumourMask:
        path = Path(row["mask"])
        labels = row.get("labels") or (self.labels if self.labels and not is_our_mask(path) else None)
        try:
            return read_mask(path, labels)
        except GliomaError as error:
            if error.code != LABELS_NEEDED or labels or not self.inferred:
                raise
            return read_mask(path, self.inferred)

    def infer_convention(self, pairs: Sequence[tuple[Row, Row]], other: "_MaskSet") -> None:
        """For files whose values leave it in doubt. Each pair holds this set's row, and then the `other` set's."""

        def evidence() -> Iterator[tuple[Image, TumourMask]]:
            for row, other_row in pairs:
                with suppress(GliomaError):
                    if (known := other.read(other_row)).compartments:
                        yield read_image(row["mask"]), known

        # A tumour that does not enhance lacks the label 4, but another of its set may have it.
        if example := next((row["id"] for row, _ in pairs if holds_label(Path(row["mask"]), 4)), None):
            self.inferred, reason = "brats2021", f"like that of {example}"
        else:
            self.inferred = convention_by_overlap(islice(evidence(), _MOST_FOR_LABELS))
            reason = "since their parts then lie where the other set's do"
        if self.inferred:
            self.notes.append(
                f"{self.title}: doubtful labels were read as {self.inferred}, {reason}. --labels sets that."
            )

    def is_in_doubt(self, row: Row) -> bool:
        try:
            self.read(row)
        except GliomaError as error:
            return error.code == LABELS_NEEDED and not (self.labels or self.inferred)
        return False


_Pair = tuple[Row, Row]


def _two(labels: str | Sequence[str]) -> list[str | None]:
    given = [labels] if isinstance(labels, str) else list(labels)
    if len(given) > 2:
        raise GliomaError("Give --labels once for both sets of masks, or once for each.")
    names: list[str | None] = [require_choice("label convention", name, LABEL_CONVENTIONS) for name in given]
    return names if len(names) == 2 else (names or [None]) * 2


def _paired(first: _MaskSet, second: _MaskSet) -> tuple[list[_Pair], list[Row]]:
    """The rows of the patients who have both masks, and the `id` and `reason` of each other one."""
    positions = match_ids(first.cohort, second.cohort)
    with about("The reference"):
        require_a_match(positions, first.cohort, second.cohort, "Name each mask after its patient.")
    pairs, left_out = [], list[Row]()
    for row, position in zip(first.rows, positions, strict=True):
        other = {} if position is None else second.rows[position]
        if "mask" in row and "mask" in other:
            pairs.append((row, other))
        elif failure := row.get(ERROR_COLUMN) or other.get(ERROR_COLUMN):
            left_out.append({"id": row["id"], "reason": flow.FAILED, "error": failure})
        else:
            left_out.append({"id": row["id"], "reason": NO_REFERENCE if "mask" in row else NO_MASK})
    taken = set(positions)
    left_out += [{"id": row["id"], "reason": NO_MASK} for n, row in enumerate(second.rows) if n not in taken]
    return pairs, left_out


def _scans_of(pairs: list[_Pair], cohort: pd.DataFrame | None) -> dict[str, Row]:
    """By id, the row that names a patient's scans."""
    candidates = [list(pair) for pair in pairs]
    if cohort is not None:
        ids, rows = pd.DataFrame({"id": [row["id"] for row, _ in pairs]}), _MaskSet("The scans", cohort).rows
        positions = match_ids(ids, cohort)
        with about("The scans"):
            require_a_match(positions, ids, cohort, "Name each study after its patient.")
        candidates = [[] if position is None else [rows[position]] for position in positions]
    found = {}
    for (row, _), rows in zip(pairs, candidates, strict=True):
        if with_scans := [one for one in rows if one.keys() & set(_SCAN_COLUMNS)]:
            found[row["id"]] = with_scans[0]
    return found


def _scored(
    pairs: list[_Pair], first: _MaskSet, second: _MaskSet, left_out: list[Row], progress: Progress
) -> pd.DataFrame:
    """Adds to `left_out` those who cannot be scored."""

    def read_both(row: Row, other: Row) -> tuple[TumourMask, TumourMask]:
        try:
            return first.read(row), second.read(other)
        except GliomaError as error:
            if error.code != LABELS_NEEDED:
                raise
        # The reference comes first, because once it is settled it may settle the other set.
        if second.is_in_doubt(other):
            second.infer_convention([(two, one) for one, two in pairs], first)
        if first.is_in_doubt(row):
            first.infer_convention(pairs, second)
        return first.read(row), second.read(other)

    rows, problem = [], "No patient has both masks."
    for done, (row, other) in enumerate(pairs):
        progress(f"Comparing the masks of {len(pairs)} patients", done / len(pairs))
        try:
            scores = score_masks(*read_both(row, other))
        except GliomaError as error:
            if error.code == LABELS_NEEDED:
                raise
            left_out.append({"id": row["id"], "reason": UNREADABLE, "error": (problem := str(error))})
            continue
        if scores:
            files = {"mask": row["mask"], "reference_mask": other["mask"]}
            rows.append({"id": row["id"], "reference_id": other["id"], **scores, **files})
        else:
            left_out.append({"id": row["id"], "reason": (problem := NO_COMMON_REGION)})
    if not rows:
        raise GliomaError(f"No patient could be compared. {problem}")
    table = pd.DataFrame(rows)
    return table[sorted(table, key=lambda name: name.endswith("mask"))]


def _iccs(
    pairs: list[_Pair],
    scan_rows: dict[str, Row],
    first: _MaskSet,
    second: _MaskSet,
    preset: str,
    notes: list[str],
    progress: Progress,
) -> pd.DataFrame | None:
    from gliomakit.pipeline.features import scans_features, shape_once

    def features(pair: _Pair) -> list[dict[str, float | None]]:
        scans, scan_row, found = None, scan_rows[pair[0]["id"]], []
        for masks, row in zip((first, second), pair, strict=True):
            files = {name: scan_row[name] for name in _SCAN_COLUMNS if name in scan_row} | {"mask": row["mask"]}
            measured = stored_features(files, preset)
            if measured is None and (mask := masks.read(row)).image.array.any():
                scans = scans or Scans.of(read_row_study(scan_row, IMAGES), options_for(bool(scan_row.get("trusted"))))
                # A mask that lies wrong is what a comparison is there to measure, so it is not refused.
                placed = scans.place(mask, check=False)[0].as_shown_by(scans.study)
                measured = scans_features(scans, placed, preset, check=False)
            found.append(shape_once(measured.values) if measured else {})
        return found

    rows, failures = [], []
    for done, pair in enumerate(pairs):
        progress(f"Extracting the features of {len(pairs)} patients", done / len(pairs))
        try:
            rows.append(features(pair))
        except GliomaError as error:
            failures.append(f"{pair[0]['id']}: {error}")
    if failures:
        notes.append(f"The features' ICC leaves out {len(failures)} of the patients, such as {failures[0]}")
    if len(rows) < _FEWEST_FOR_ICC:
        return None
    return feature_iccs(*(pd.DataFrame(list(side), dtype=float) for side in zip(*rows, strict=True)))


def _remarks(scored: pd.DataFrame, left_out: list[Row]) -> list[str]:
    remarks = []
    for reason in dict.fromkeys(row["reason"] for row in left_out):
        names = [row["id"] for row in left_out if row["reason"] == reason]
        remarks.append(f"{reason} ({len(names)}): {listed(names)}.")
    if "dice_whole" in scored:
        # A distance is known where neither mask is empty.
        apart = scored["id"][(scored["dice_whole"] == 0) & scored["hd95_whole"].notna()]
        if len(apart):
            remarks.append(
                f"The two tumours do not overlap ({len(apart)}): {listed(list(apart))}. Masks are compared where "
                "their headers put them, so check that both were drawn on the same scans."
            )
    return remarks


def _write(
    out: Path, scored: pd.DataFrame, left_out: list[Row], iccs: pd.DataFrame | None, preset: str, notes: list[str]
) -> Comparison:
    excluded = pd.DataFrame(left_out) if left_out else pd.DataFrame(columns=["id", "reason"])
    counts = flow.flow_of(excluded, len(scored))
    sections = [*agreement_sections(scored, iccs), flow.flow_section(counts)]
    methods = agreement_methods(len(scored), None if iccs is None else preset)
    page = render("agreement.html", patients=len(scored), notes=notes, sections=sections, methods=methods)
    patients = flow.patient_table(scored, excluded).reset_index(drop=True).infer_objects()
    means = scored.filter(regex="^(dice|hd95|lesion_dice)_").mean().dropna().round(4).to_dict()
    summary = {"version": __version__, "patients": len(scored), "flow": counts, "agreement": means, "warnings": notes}
    further = {} if iccs is None else {"feature_icc": iccs}
    write_folder(out, cast(Metrics, summary), page, sections, patients, methods, further)
    return Comparison(out / REPORT, patients, iccs, sections, notes)
