"""A cohort as people have it, as one table with our column names."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from gliomakit.cohort import batch_folder, headings
from gliomakit.cohort.cells import Cells, frame_cells, read_cells
from gliomakit.cohort.fields import OWN_UNITS, TYPES, FieldReader
from gliomakit.cohort.ids import MAX_ID_LENGTH, id_key
from gliomakit.cohort.numbers import MARKS
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.patients import first_studies
from gliomakit.cohort.published import apply_conventions
from gliomakit.cohort.spellings import STATES, is_missing, words
from gliomakit.core.errors import GliomaError, about, require_choice
from gliomakit.core.names import SEQUENCES
from gliomakit.core.sequences import says_treated

_SUMMARY_ROWS = ("total", "totals", "grand total", "sum", "mean", "average", "median")
# These could be a patient's initials, so they count only beside one of those above.
_STATISTICS = ("sd", "std", "stdev", "min", "max", "count", "range", "iqr")

CohortSource: TypeAlias = str | Path | pd.DataFrame


@dataclass(frozen=True)
class Understood:
    """`sources` gives the heading behind each of our columns. `notes` tell of anything assumed or left out.

    `derived` names the columns that a batch computed, which hold only as long as the masks stay the same.
    """

    frame: pd.DataFrame
    sources: dict[str, str]
    notes: list[str]
    derived: list[str] = field(default_factory=list)

    def remarks(self) -> list[str]:
        renamed = [f"Read {heading!r} as {name}." for name, heading in self.sources.items() if heading != name]
        return renamed + self.notes


def read_cohort(
    path: CohortSource, *, columns: Mapping[str, str] | None = None, options: ReadOptions | None = None
) -> pd.DataFrame:
    """Read a table or a folder of studies as one row a study, under GliomaKit's column names.

    Markers and events are 1, 0 or NaN, and unknown text is None. An ambiguous table raises `GliomaError`, whose
    message names the option that settles it.

    Args:
        path: A CSV, TSV or XLSX file, a DataFrame, a batch's folder, or a folder of BraTS, BIDS, Decathlon or DICOM
            studies.
        columns: The table's heading for any of our columns, such as `{"os_event": "Outcome"}`. It adds to
            `options.columns`.
        options: Units, codes and whatever else the table leaves ambiguous.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "sheet.csv").write_text("Patient ID;IDH1 status;OS (weeks)\\n007;R132H;10,5")
    ...     read_cohort(Path(folder, "sheet.csv")).to_dict("records")
    [{'id': '007', 'idh': 1.0, 'os_days': 73.5}]
    """
    options = options or ReadOptions()
    return understand(path, replace(options, columns={**options.columns, **(columns or {})})).frame


def understand(source: CohortSource, options: ReadOptions) -> Understood:
    _check(options)
    path = None if isinstance(source, pd.DataFrame) else Path(source).absolute()
    with about(path.name if path else "The table"):
        if path is None:
            assert isinstance(source, pd.DataFrame)
            understood = _with_treatment_named(_interpret(frame_cells(source), Path.cwd(), options), None, options)
        elif batch_folder.is_batch(path):
            understood = _read_batch(path, options)
        elif path.is_dir():
            understood = _with_treatment_named(_read_folder(path, options), path, options)
        elif path.name == batch_folder.RESULTS and batch_folder.is_batch(path.parent) and not options.columns:
            understood = _read_results(path, options)
        else:
            understood = _with_treatment_named(_read_table(path, options), None, options)
        later = understood.frame["id"][~first_studies(understood.frame)]
    if len(later):
        understood.notes.append(f"Later studies of a patient: {len(later)} of the rows, such as {later.iloc[0]!r}.")
    return understood


def _with_treatment_named(understood: Understood, root: Path | None, options: ReadOptions) -> Understood:
    """Fill the empty cells of `treated` where an id, a folder or a file is named as made after treatment.

    `root` is the folder of studies that was read, if it was one.
    """
    frame = understood.frame
    scans = [
        (row, name, Path(cell))
        for name in frame.filter(["study", *SEQUENCES])
        for row, cell in frame[name].dropna().items()
    ]
    # The folders above all of a cohort's studies say nothing of one study.
    homes = [(path if name == "study" else path.parent).parent.parts for _, name, path in scans]
    above = len(root.parts if root else os.path.commonprefix(homes))  # noqa: RUF071 (these are tuples)
    # The innermost name comes first, because the first mention counts.
    named = {row for row, _, path in scans if says_treated(" within ".join(reversed(path.parts[above:])))}
    for _, cells in frame.filter(["id", "mask"]).items():
        named |= {row for row, cell in cells.dropna().items() if says_treated(Path(cell).name)}
    treated = frame.get("treated", pd.Series(index=frame.index, dtype="boolean"))
    found = treated.isna() & frame.index.isin(named)
    if not found.any() or options.columns.get("treated") == "":
        return understood
    note = f"Named as treated: {found.sum()} of the studies, such as {frame['id'][found].iloc[0]!r}."
    frame = _ours_first(frame.assign(treated=treated.mask(found, True)))
    return replace(understood, frame=frame, notes=[*understood.notes, note])


def _ours_first(frame: pd.DataFrame) -> pd.DataFrame:
    ours = [name for name in headings.COLUMNS if name in frame]
    return frame[ours + [name for name in frame if name not in ours]]


def _check(options: ReadOptions) -> None:
    for name, unit in options.units.items():
        require_choice("column for --unit", name, OWN_UNITS)
        require_choice("unit", unit, headings.DAYS)
    for name in options.directions:
        require_choice("column for --direction", name, STATES)
    for name in options.values:
        require_choice("column for --value", name, headings.COLUMNS)
    if options.decimal:
        require_choice("decimal mark", options.decimal, MARKS)
    if options.duplicates:
        require_choice("rule for duplicates", options.duplicates, ("first", "last"))


def _read_folder(path: Path, options: ReadOptions) -> Understood:
    from gliomakit.cohort.folders import find_studies

    notes: list[str] = []
    frame, sources = pd.DataFrame(find_studies(path, notes)), {}
    frame = frame.astype(object).where(frame.notna(), None)
    if (participants := path / "participants.tsv").is_file() and "patient" in frame:
        clinical = understand(participants, options)
        sources, notes = clinical.sources, notes + clinical.notes
        # Older data sets leave out the prefix.
        table = clinical.frame.set_axis("sub-" + clinical.frame["id"].str.removeprefix("sub-"))
        if not table.index.is_unique:
            raise GliomaError(f"participants.tsv has the duplicate id {table.index[table.index.duplicated()][0]!r}.")
        if absent := sorted(set(frame["patient"]) - set(table.index)):
            notes.append(f"participants.tsv has no row for {len(absent)} of the subjects, such as {absent[0]}.")
        frame = frame.join(table.drop(columns=frame.columns, errors="ignore"), on="patient")
    if "patient" in frame and frame["patient"].equals(frame["id"]):
        frame = frame.drop(columns="patient")
    frame = _ours_first(frame)
    texts = {name: frame[name].where(frame[name].notna(), None) for name in frame if frame[name].dtype == object}
    return Understood(frame.assign(**texts), sources, notes)


def _read_batch(batch: Path, options: ReadOptions) -> Understood:
    file = batch_folder.cohort_file(batch)
    table = _read_table(file, options, hints=False) if file else None
    notes = table.notes if table else []
    frame, derived = batch_folder.with_results(batch, table.frame if table else None, notes)
    return Understood(_ours_first(frame), table.sources if table else {}, notes, derived)


def _read_results(path: Path, options: ReadOptions) -> Understood:
    """A batch's results.csv has probabilities under the markers' names, where a cohort has pathology results."""
    try:
        return _with_treatment_named(_read_table(path, options), None, options)
    except GliomaError as error:
        raise GliomaError(f"It holds a batch's predictions. Give the batch's folder instead: {path.parent}") from error


def _read_table(path: Path, options: ReadOptions, *, hints: bool = True) -> Understood:
    cells = read_cells(path, options, headings.header_score(options.columns))
    _join_second_row(cells, options.columns)
    return _interpret(cells, path.parent, options, hints=hints)


def _interpret(cells: Cells, folder: Path, options: ReadOptions, *, hints: bool = True) -> Understood:
    """Relative paths start at `folder`. With `hints`, the notes name headings that may hold one of our columns."""
    notes: list[str] = []
    options = apply_conventions(cells, options, notes)
    sources, declined = headings.assign(cells.columns, options.columns, folder)
    _drop_footer(cells, sources["id"], notes)
    reader = FieldReader(cells, options, folder)
    _settle_ids(cells, reader.read("id", sources["id"]), options.duplicates, notes)
    if not cells.rows:
        raise GliomaError("The table has headings but no patients.")

    values, problems = {}, []
    for name, heading in sources.items():
        try:
            values[name] = reader.read(name, heading)
        except GliomaError as error:
            problems.append(str(error))
    if problems:
        raise GliomaError("\n".join(problems))
    _add_idh2(values, reader, sources, notes)
    _derive_grade4(values, cells.rows)
    for name in values.keys() & {"site", "collection", "scanner"}:
        values[name] = _one_spelling(values[name], notes)
    for time, event in (("os_days", "os_event"), ("pfs_days", "pfs_event")):
        if time in values and event not in values:
            notes.append(f"There is {time} but no {event}. Name its column with --column {event}=NAME.")
    if hints:
        unread = [heading for heading in cells.columns if heading not in sources.values()]
        notes += headings.near_misses(unread, {*values, *options.columns})

    table = {
        name: pd.Series(values[name], dtype=TYPES.get(name, object)) for name in headings.COLUMNS if name in values
    }
    for heading in cells.columns:
        if heading not in sources.values():
            # Renamed, so that the printed table does not read back with a column that was turned down.
            reserved = heading in headings.COLUMNS and (heading in table or heading not in headings.MAP_OR_COVARIATE)
            name = f"unused {heading}" if heading in declined or reserved else heading
            while name != heading and name in cells.columns:
                name = f"unused {name}"
            table[name] = pd.Series(reader.covariate(heading))
    return Understood(pd.DataFrame(table), sources, notes)


def _join_second_row(cells: Cells, stated: Mapping[str, str]) -> None:
    """A row of units, codes or headings proper under the headings becomes part of them."""
    first = {heading: column[0] for heading, column in cells.columns.items() if column and column[0]}
    joined = {h: f"{h} ({cell.strip('()[]')})" for h, cell in first.items() if headings.is_unit(cell)}
    joined |= {h: f"{h} ({cell})" for h, cell in first.items() if "=" in cell and headings.legend(cell)}
    # A title such as Molecular that is merged across its columns leaves all but the first without a heading.
    if any(re.fullmatch(r"column \d+", h) and headings.is_heading(cell) for h, cell in first.items()):
        joined = {h: cell for h, cell in first.items() if not headings.is_heading(h)} | joined
    has_id = headings.header_score(stated)([h for h, cell in first.items() if not is_missing(cell)])
    has_units = joined or any(words(cell) in ("ml", "cc", "kg") for cell in first.values())
    renamed = {joined.get(heading, heading): column for heading, column in cells.columns.items()}
    if has_units and not has_id and len(renamed) == len(cells.columns):
        cells.columns = renamed
        cells.remarks += first.values()
        cells.keep([index > 0 for index in range(len(cells.rows))])


def _one_spelling(names: list[str | None], notes: list[str]) -> list[str | None]:
    """Leeds and LEEDS are one site. As two, leaving one out would leave the other in."""
    usual: dict[str, str] = {}
    spelling = {}
    for name, _ in Counter(filter(None, names)).most_common():
        spelling[name] = usual.setdefault(" ".join(id_key(name).split()).rstrip("."), name)
        if spelling[name] != name:
            notes.append(f"Took {name!r} for {spelling[name]!r}.")
    return [name and spelling[name] for name in names]


def _drop_footer(cells: Cells, id_heading: str, notes: list[str]) -> None:
    """Totals, and remarks that stand alone in a row under the table."""
    end = len(cells.rows)
    summarised = any(words(cell) in _SUMMARY_ROWS for cell in cells.columns[id_heading][-10:])
    while end > 1:
        filled = [column[end - 1] for column in cells.columns.values() if column[end - 1]]
        remark = (
            len(filled) == 1
            and len(cells.columns) > 1
            and re.match(r"[#*]+ ?[A-Za-z]+ |```|\S+: |([^\W\d]{2,} ){2}\S|\(\d+ rows|[\w ]{1,40}= ?\w", filled[0])
        )
        label = cells.columns[id_heading][end - 1] or (filled[0] if filled else "")
        if not (remark or words(label) in _SUMMARY_ROWS or (summarised and words(label) in _STATISTICS)):
            break
        end -= 1
        cells.remarks.append(" ".join(filled))
        notes.append(f"Left out row {cells.rows[end]}, which is not a patient: {filled[0][:60]!r}.")
    cells.keep([index < end for index in range(len(cells.rows))])


def _settle_ids(cells: Cells, ids: list[str], rule: str | None, notes: list[str]) -> None:
    kept: dict[str, int] = {}
    for index, (row, patient) in enumerate(zip(cells.rows, ids, strict=True)):
        if not patient or (cells.spells_out_gaps and is_missing(patient) and patient.upper() != "NA"):
            raise GliomaError(f"Row {row} has no id. Fill it in, or name another column with --column id=NAME.")
        if len(patient) > MAX_ID_LENGTH or re.search(r"[\x00-\x1f\x7f-\x9f]", patient):
            raise GliomaError(f"Row {row}: an id is one line of at most {MAX_ID_LENGTH} printable characters.")
        first = kept.setdefault(id_key(patient), index)
        if first != index and rule is None:
            spelt = "" if ids[first] == patient else f" (also spelt {ids[first]!r})"
            raise GliomaError(
                f"Rows {cells.rows[first]} and {row} have the duplicate id {patient!r}{spelt}. Keep one with "
                "--duplicates first or --duplicates last, or name a column of unique ids with --column id=NAME."
            )
        if rule == "last":
            kept[id_key(patient)] = index
    if len(kept) < len(ids):
        notes.append(f"Left out {len(ids) - len(kept)} rows that repeat an id.")
        wanted = set(kept.values())
        cells.keep([index in wanted for index in range(len(ids))])


def _add_idh2(values: dict[str, list[Any]], reader: FieldReader, sources: dict[str, str], notes: list[str]) -> None:
    """A tumour is IDH-mutant if either gene is."""
    if "idh" not in sources or not re.match(r"idh ?1( [a-z]|$)", words(sources["idh"])):
        return
    for heading in reader.cells.columns:
        if re.fullmatch(r"idh ?2( (mutation|status|result))*", words(heading)):
            values["idh"] = [two or one for one, two in zip(values["idh"], reader.read("idh", heading), strict=True)]
            notes.append(f"A mutation under {heading!r} also counts as IDH-mutant.")


def _derive_grade4(values: dict[str, list[Any]], rows: list[int]) -> None:
    if "grade" not in values:
        return
    grade4 = values.setdefault("grade4", [None] * len(rows))
    for index, grade in enumerate(values["grade"]):
        if grade is not None:
            if grade4[index] not in (None, grade == 4):
                raise GliomaError(f"Row {rows[index]}: grade and grade4 disagree. Drop one with --column grade4=.")
            grade4[index] = grade == 4
