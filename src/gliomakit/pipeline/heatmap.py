"""How often a batch's tumours cover each place in standard space, and where groups of patients differ in that."""

import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.anatomy.record import STANDARD_GRID, Anatomy
from gliomakit.cohort.batch_folder import COHORT, RESULTS, cohort_file, read_results
from gliomakit.cohort.features import aligned, listed
from gliomakit.cohort.ids import folder_name
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.patients import first_studies
from gliomakit.cohort.read import understand
from gliomakit.cohort.write import in_words
from gliomakit.core.errors import GliomaError, about, naming
from gliomakit.core.files import RESULT, atomic, checksum, require_ours, write_json
from gliomakit.core.measures import LEFT_OUT
from gliomakit.core.names import MARKERS, WHOLE
from gliomakit.core.progress import Progress, portion, silent
from gliomakit.core.results import Result
from gliomakit.imaging.corrections import MASK_FILES, corrected_mask
from gliomakit.imaging.image import Image, bounding_box
from gliomakit.imaging.masks import read_mask
from gliomakit.imaging.read import read_image
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.batch.cases import given_mask_file
from gliomakit.pipeline.case import TREATED
from gliomakit.report.heatmap import MapRow, heatmap_figure
from gliomakit.stats.permutation import PERMUTATIONS, corrected_p

SUMMARY, FIGURE = "heatmap.json", "heatmap.png"
ALPHA = 0.05
# A few whole numbers, such as grades, are groups. Other numbers are split at their median.
MOST_LEVELS, MOST_GROUPS = 5, 12
# A voxel is tested if this many patients, and this share of them, have tumour in it. Rarer ones only cost power.
TESTED_PATIENTS, TESTED_SHARE = 3, 0.05

_MARK = "gliomakit heatmap"


@dataclass(frozen=True)
class Heatmap:
    """A cohort's maps, in standard space. The last four attributes are filled if `by` was given.

    Attributes:
        ids: The studies that were counted, one for each patient.
        frequency: The share of the patients whose whole tumour covers each voxel.
        notes: What was left out or assumed.
        groups: The ids in each group.
        frequencies: Each group's own frequency.
        difference: The second group's frequency less the first's. With more groups, the highest less the lowest.
        p_corrected: For that difference, corrected for testing every voxel. It is 1 where nothing was tested.
    """

    ids: list[str]
    frequency: Image
    notes: list[str]
    groups: dict[str, list[str]]
    frequencies: dict[str, Image]
    difference: Image | None = None
    p_corrected: Image | None = None

    @property
    def significant_ml(self) -> float | None:
        """The volume in which the corrected p-value is 0.05 or less."""
        if self.p_corrected is None:
            return None
        return round(int(np.count_nonzero(self.p_corrected.array <= ALPHA)) * STANDARD_GRID.voxel_ml, 2)


def heatmap(
    batch: str | Path,
    out: str | Path,
    *,
    by: str | None = None,
    clinical: str | Path | None = None,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Heatmap:
    """Map a finished batch's tumours in standard space, and write the maps as NIfTI files and as a figure.

    Args:
        batch: The folder that `glioma batch` wrote. Masks that were corrected in it are used as they are now.
        out: The folder for the maps. A file there that this function did not write is never replaced.
        by: The column that splits the patients: of `clinical`, or else of the batch's cohort.csv or results.csv.
        clinical: A table with more columns, joined by id.
        reading: Settles what that table leaves ambiguous.
        progress: Called with a message and the share of the work that is done.
    """
    batch, out = Path(batch), Path(out)
    _our_files(out)
    notes: list[str] = []
    cases = _finished_cases(batch, notes)
    sheets = _sheets(batch, cases, Path(clinical) if clinical else None, reading or ReadOptions(), notes)
    # A marker's name always means its pathology result, which results.csv does not hold.
    results = _Sheet(RESULTS, cases.rename(columns={marker: f"predicted_{marker}" for marker in MARKERS}), {})
    values = _column(by, [*sheets, results], notes) if by else None

    tumours, treated = _tumours(batch, cases, notes, portion(progress, 0, 0.7))
    rows = _one_for_each_patient(cases.assign(treated=treated), tumours, sheets, notes)
    ids = cases["id"]
    frequency = _frequency([tumours[row] for row in rows])
    if by is None or values is None:
        found = Heatmap(ids[rows].tolist(), frequency, notes, {}, {})
    else:
        groups = _groups(values[rows], by, notes)
        progress("Testing the difference", 0.7)
        members = {name: [tumours[row] for row in group] for name, group in groups.items()}
        frequencies = {name: _frequency(group) for name, group in members.items()}
        maps = np.array([image.array for image in frequencies.values()])
        difference = Image(maps[1] - maps[0] if len(maps) == 2 else np.ptp(maps, axis=0), STANDARD_GRID)
        named = {name: ids[group].tolist() for name, group in groups.items()}
        found = Heatmap(ids[rows].tolist(), frequency, notes, named, frequencies, difference, _tested(members))
    progress("Drawing the maps", 0.9)
    _write(found, by, out)
    return found


@dataclass(frozen=True)
class _Sheet:
    """A table's rows under the index of the batch's cases. `headings` gives the user's name for each of our columns."""

    name: str
    table: pd.DataFrame
    headings: Mapping[str, str]


def _finished_cases(batch: Path, notes: list[str]) -> pd.DataFrame:
    """In the order of their ids, so that the order of the cohort's rows changes nothing."""
    table = read_results(batch)
    finished = table["status"] == "ok"
    _note_left_out(notes, "failed or not finished", table["id"][~finished].tolist())
    if not finished.any():
        raise GliomaError(f"No case in {batch} has a result.")
    return table[finished].sort_values("id", ignore_index=True)


def _sheets(
    batch: Path, cases: pd.DataFrame, clinical: Path | None, reading: ReadOptions, notes: list[str]
) -> list[_Sheet]:
    """The tables that say more about the patients, the more trusted first."""
    sources = [(clinical, reading)] if clinical else []
    if (cohort := cohort_file(batch) or batch / COHORT).is_file():
        sources.append((cohort, ReadOptions()))
    sheets = []
    for path, options in sources:
        understood = understand(path, options)
        if path == clinical:
            notes += understood.remarks()
        with about(path.name):
            table = aligned(in_words(understood.frame).set_index("id"), cases)
        sheets.append(_Sheet(path.name, table.reindex(cases.index), understood.sources))
    return sheets


def _column(wanted: str, sheets: list[_Sheet], notes: list[str]) -> pd.Series:
    for sheet in sheets:
        names = {sheet.headings.get(name, name).casefold(): name for name in sheet.table}
        names |= {name.casefold(): name for name in sheet.table}
        if name := wanted if wanted in sheet.table else names.get(wanted.casefold()):
            notes.append(f"The groups come from the column {name} of {sheet.name}.")
            return sheet.table[name]
    if (marker := wanted.casefold()) in MARKERS:
        raise GliomaError(
            f"The batch holds no pathology results. Give the table that has {marker} with --clinical, "
            f"or split by the prediction with --by predicted_{marker}."
        )
    known = "; ".join(f"{sheet.name} has {listed(list(sheet.table), 20)}" for sheet in sheets)
    raise GliomaError(f"There is no column {wanted!r}: {known}. Give a table that has it with --clinical.")


def _tumours(
    batch: Path, cases: pd.DataFrame, notes: list[str], progress: Progress
) -> tuple[dict[int, np.ndarray], list[bool]]:
    """By row, the flat indices of each whole tumour's voxels in standard space; and which cases were treated."""
    tumours, treated, left_out = {}, [], defaultdict(list)
    for row, (name, folder) in enumerate(zip(cases["id"], cases["folder"], strict=True)):
        progress("Placing the masks in standard space", row / len(cases))
        with naming(name):
            result = _read_result(batch / folder / RESULT)
            tumour = _in_standard_space(result, batch, folder)
        treated.append(any(flag.code == TREATED.code for flag in result.flags))
        if isinstance(tumour, str):
            left_out[tumour].append(name)
        else:
            tumours[row] = tumour
    for reason, ids in left_out.items():
        _note_left_out(notes, reason, ids)
    if not tumours:
        raise GliomaError(f"No tumour in {batch} can be placed in standard space. {' '.join(notes[-len(left_out) :])}")
    return tumours, treated


def _read_result(path: Path) -> Result:
    try:
        return Result.from_dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise GliomaError(f"{path} is missing or damaged. Run the batch again.") from error


def _in_standard_space(result: Result, batch: Path, folder: str) -> np.ndarray | str:
    """The voxels, or the reason why there are none. The scans' transform holds for a corrected mask too."""
    has_scans = "images" in result.provenance
    corrected = corrected_mask(batch / folder) if has_scans else None
    if result.location is None:
        if result.volumes_ml.whole == 0 and corrected is None:
            return "without a tumour"
        if result.measures and "location" in result.measures[LEFT_OUT]:
            return f"without a location ({result.measures[LEFT_OUT]['location']})"
        return "to be analysed again by the batch, which then stores its place in standard space"
    if has_scans:
        mask = corrected or read_mask(batch / folder / MASK_FILES[0])
        labels, whole_was_drawn = mask.image, WHOLE in mask.regions
    else:
        labels, whole_was_drawn = read_image(given_mask_file(batch, folder)), result.volumes_ml.whole is not None
    if not whole_was_drawn:
        return "whose whole tumour was not drawn"
    if not labels.array.any():
        return "without a tumour"
    tumour = labels.crop(bounding_box(labels.array, margin=1))
    anatomy = Anatomy(tumour, np.array(result.location.to_standard))
    filled = anatomy.in_standard_space(Image((tumour.array != 0).astype(np.float32), tumour.grid))
    return np.flatnonzero(filled.array >= 0.5).astype(np.int32)


def _one_for_each_patient(
    cases: pd.DataFrame, tumours: Mapping[int, np.ndarray], sheets: list[_Sheet], notes: list[str]
) -> list[int]:
    """The rows of the patients' first studies. The same tumour under two ids is one patient too."""
    studies = cases.filter(["id", "patient", "treated"])
    for sheet in reversed(sheets):
        studies = sheet.table.filter(["patient", "scan_date"]).combine_first(studies)
    studies = studies.loc[list(tumours)]
    first = first_studies(studies)
    _note_left_out(notes, "a later study of a patient", studies["id"][~first].tolist())

    distinct: dict[bytes | int, int] = {}
    for row in studies.index[first]:
        # A speck can fall between the voxels of standard space, and is no copy of another that does.
        distinct.setdefault(tumours[row].tobytes() or row, row)
    rows = list(distinct.values())
    _note_left_out(notes, "the same tumour as under another id", studies["id"][first].drop(rows).tolist())
    return rows


def _note_left_out(notes: list[str], reason: str, ids: list[str]) -> None:
    if ids:
        notes.append(f"Left out, {reason}: {len(ids)} ({listed(ids)}).")


def _groups(values: pd.Series, by: str, notes: list[str]) -> dict[str, list[int]]:
    """The rows of each group, in the order of their values."""
    if missing := int(values.isna().sum()):
        notes.append(f"In no group, for want of a value of {by}: {missing} of the {len(values)} patients.")
    values = values.dropna().astype(object)
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if numbers.isna().any():
        groups = {name: list(rows) for name, rows in values.groupby(values.map(str)).groups.items()}
    elif numbers.nunique() <= (MOST_LEVELS if (numbers % 1 == 0).all() else 2):
        groups = {f"{number:.10g}": list(rows) for number, rows in numbers.groupby(numbers).groups.items()}
    else:
        # Where most patients have the highest value, nobody lies above the median.
        cut = min(numbers.median(), numbers[numbers < numbers.max()].max())
        above = numbers > cut
        groups = {f"up to {cut:g}": list(values.index[~above]), f"over {cut:g}": list(values.index[above])}
    if not 2 <= len(groups) <= MOST_GROUPS:
        raise GliomaError(
            f"A comparison needs 2 to {MOST_GROUPS} groups, but these patients have {len(groups)} in the column {by}"
            + (f": {listed(list(groups))}." if groups else ".")
        )
    return groups


def _counts(tumours: list[np.ndarray]) -> np.ndarray:
    counts = np.zeros(np.prod(STANDARD_GRID.size), np.int32)
    for voxels in tumours:
        counts[voxels] += 1
    return counts


def _frequency(tumours: list[np.ndarray]) -> Image:
    return Image((_counts(tumours) / len(tumours)).astype(np.float32).reshape(STANDARD_GRID.shape), STANDARD_GRID)


def _tested(groups: Mapping[str, list[np.ndarray]]) -> Image:
    """Which voxels are tested does not depend on the groups, so it leaves the test exact."""
    tumours = [tumour for group in groups.values() for tumour in group]
    tested = _counts(tumours) >= max(TESTED_PATIENTS, TESTED_SHARE * len(tumours))
    columns = np.cumsum(tested) - 1
    present = np.zeros((len(tumours), np.count_nonzero(tested)), bool)
    for row, voxels in enumerate(tumours):
        present[row, columns[voxels[tested[voxels]]]] = True
    p = np.ones(tested.shape, np.float32)
    p[tested] = corrected_p(present, np.repeat(np.arange(len(groups)), [len(group) for group in groups.values()]))
    return Image(p.reshape(STANDARD_GRID.shape), STANDARD_GRID)


def _our_files(out: Path) -> list[Path]:
    """Those that an earlier run wrote, and that nobody has changed since."""
    if out.exists() and not out.is_dir():
        raise GliomaError(f"{out} is a file, and the maps need a folder.")
    require_ours(out / SUMMARY, _MARK)
    if not (out / SUMMARY).exists():
        return []
    try:
        written = dict(json.loads((out / SUMMARY).read_bytes())["files"])
    except (ValueError, LookupError, TypeError) as error:
        raise GliomaError(f"{out / SUMMARY} is damaged. Choose another folder.") from error
    return [path for path in out.iterdir() if path.name in written and checksum(path) == written[path.name]]


def _write(found: Heatmap, by: str | None, out: Path) -> None:
    images = {"frequency": found.frequency}
    # Numbered, because two names may differ only in what a file's name cannot hold.
    for number, (name, image) in enumerate(found.frequencies.items(), 1):
        images[f"frequency_{number}_{folder_name(name)}"] = image
    if found.difference and found.p_corrected:
        images |= {"difference": found.difference, "p_corrected": found.p_corrected}
    files = {out / f"{name}.nii.gz": image for name, image in images.items()}

    earlier = _our_files(out)
    for path in (*files, out / FIGURE):
        if path.exists() and path not in earlier:
            raise GliomaError(f"{path} was not written by this command, and is not overwritten. Choose another folder.")
    figure = _figure(found, by)
    with ExitStack() as renames:
        partial = {path: renames.enter_context(atomic(path)) for path in (*files, out / FIGURE)}
        for path, image in files.items():
            write_image(image, partial[path])
        partial[out / FIGURE].write_bytes(figure)
        # In this order, whatever a kill leaves behind is known to be ours, and is of one run.
        for path in earlier:
            path.unlink()
        summary = {
            "made_by": _MARK,
            "ids": found.ids,
            "by": by,
            "groups": found.groups,
            "permutations": PERMUTATIONS if by else None,
            "smallest_p": round(float(found.p_corrected.array.min()), 5) if found.p_corrected else None,
            "significant_ml": found.significant_ml,
            "notes": found.notes,
            "files": {path.name: checksum(written) for path, written in partial.items()},
        }
        write_json(out / SUMMARY, summary)


def _figure(found: Heatmap, by: str | None) -> bytes:
    from gliomakit.anatomy.model import standard_anatomy

    def limit(*images: Image) -> float:
        return max(0.01, *(float(np.abs(image.array).max()) for image in images))

    highest = limit(found.frequency, *found.frequencies.values())
    rows = [MapRow(f"Tumour frequency: all patients (n = {len(found.ids)})", found.frequency.array, highest)]
    for name, image in found.frequencies.items():
        rows.append(MapRow(f"{by}: {name} (n = {len(found.groups[name])})", image.array, highest))
    if found.difference and found.p_corrected:
        first, *others = found.groups
        pair = len(others) == 1
        title = f"Difference: {others[0]} minus {first}" if pair else "Difference: highest minus lowest group"
        title += (
            f". Outlined: corrected p \N{LESS-THAN OR EQUAL TO} {ALPHA}, {found.significant_ml:g} mL in all"
            if found.significant_ml
            else f". Nowhere is the corrected p \N{LESS-THAN OR EQUAL TO} {ALPHA}"
        )
        significant = found.p_corrected.array <= ALPHA
        rows.append(MapRow(title, found.difference.array, limit(found.difference), pair, significant))
    return heatmap_figure(rows, standard_anatomy().labels)
