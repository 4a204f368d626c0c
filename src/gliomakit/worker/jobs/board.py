"""The worker's part in a worklist as a whole: listing its patients, and exporting them all."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gliomakit.cohort.batch_folder import is_batch
from gliomakit.cohort.headings import IMAGES, PATHS, VOLUMES, namesakes
from gliomakit.cohort.ids import folder_name, id_key
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.read import understand
from gliomakit.cohort.write import guard, in_words, table_text, write_table
from gliomakit.core import messages
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import BOARD, RESULT, explain, relative_path, require_ours, write_bytes
from gliomakit.core.flags import Flag
from gliomakit.core.messages import BoardCase, Cohort, Entry, Facts
from gliomakit.core.names import MARKERS
from gliomakit.core.progress import Progress
from gliomakit.core.results import Result
from gliomakit.core.summary import Answer
from gliomakit.pipeline import case as pipeline
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.assessment import check_request
from gliomakit.pipeline.batch.cases import plan_cases
from gliomakit.pipeline.outputs import clear_outputs, write_outputs
from gliomakit.preprocess.scans import Scans
from gliomakit.report.summary import Summary
from gliomakit.report.summary_pdf import MARK, summary_pdf
from gliomakit.worker.jobs import answers
from gliomakit.worker.jobs.case import prepare_options
from gliomakit.worker.jobs.cohorts import read_options
from gliomakit.worker.jobs.worklist import read_scans, scan_checksums, stated_facts, stored_mask, with_mask_origin

BOARD_TABLE = "board.csv"
_FIRST_COLUMNS = ("id", "age", "note", "error", "mask_source")
REJECTED = Flag("rejected", "The reader rejected this mask, and every number here rests on it.")


@answers(messages.ReadCohort)
def read_cohort(request: messages.ReadCohort, progress: Progress) -> Cohort:
    progress("Listing the patients", 0)
    out, listed = request.out, list(request.listed)
    columns, notes, repeated = list[str](), list[str](), list[str]()

    def take(source: Path, found: Cohort) -> list[str]:
        columns.extend(found.columns)
        notes.extend(found.notes)
        return _merge(listed, found.entries, source)

    if request.cohort:
        take(request.cohort, _read(request.cohort, out, read_options(request.reading), use_masks=True))
    for folder in request.added:
        try:
            take(folder, _read(folder, out, ReadOptions(), use_masks=is_batch(folder)))
        except GliomaError as error:
            # One folder that has moved must not lock the reader out of the others.
            notes.append(f"Left out {folder}: {error}")
    if new := request.new:
        repeated = take(new, _read(new, out, ReadOptions(), use_masks=is_batch(new)))
    columns = list(dict.fromkeys([*columns, "mask", "labels", *VOLUMES]))
    return Cohort(columns, listed[len(request.listed) :], notes, repeated)


def _merge(listed: list[Entry], entries: list[Entry], source: Path) -> list[str]:
    """Append those `entries` that are not `listed`, and return the ids of the rest."""
    repeated, by_files = [], {json.dumps(entry.fingerprints, sort_keys=True): entry.id for entry in listed}
    taken = {id_key(entry.folder) for entry in listed}
    for entry in entries:
        if entry.fingerprints and (known_as := by_files.get(json.dumps(entry.fingerprints, sort_keys=True))):
            repeated.append(known_as)
            continue
        # Folders such as A/preop and B/preop share their name.
        names = (entry.id, f"{source.parent.name}_{entry.id}", f"{source.name}_{entry.id}")
        name = next((name for name in names if id_key(folder_name(name)) not in taken), None)
        if name is None:
            raise GliomaError(f"The list has other scans under the id {entry.id!r}. Rename the folder {source}.")
        taken.add(id_key(folder_name(name)))
        listed.append(replace(entry, id=name, folder=folder_name(name), cells=entry.cells | {"id": guard(name)}))
    return repeated


def _read(source: Path, out: Path, options: ReadOptions, *, use_masks: bool) -> Cohort:
    # A worklist may lie in a folder of studies, where it is passed over, but not in a batch's.
    home = source.resolve().parent if source.is_file() else source.resolve()
    if home == out.resolve() or (is_batch(source) and out.resolve().is_relative_to(home)):
        raise GliomaError(f"The reviews would lie among the cohort's own files. Choose another folder than {out}.")
    table = understand(source, options)
    frame, notes = table.frame, list(table.notes)
    if not any(name in frame for name in ("study", *IMAGES)):
        needs = [*notes] if is_batch(source) else ["It needs a column study, or columns t1, t1c, t2 and flair."]
        raise GliomaError(" ".join(["The cohort names no scans.", *needs]))
    # What a batch computed holds only until its masks are corrected.
    frame = frame.drop(columns=[*table.derived, *(() if use_masks else ("mask", "labels"))], errors="ignore")
    cases = plan_cases(frame, out / "cases", use_masks=True, labels=None, known=())
    if features := [name for name in frame if name.startswith(tuple(f"{image}_" for image in IMAGES))]:
        notes.append(f"Left out {len(features)} feature columns, such as {features[0]}: they are of the old masks.")
    shown = in_words(frame.drop(columns=features))
    for name in set(PATHS) & set(frame) - set(namesakes(frame)):
        shown[name] = [relative_path(Path(path), out) if isinstance(path, str) else None for path in frame[name]]
    rows, entries = csv.DictReader(io.StringIO(table_text(shown), newline="")), []
    for case, cells in zip(cases, rows, strict=True):
        scans = {role: Path(path) for role, path in case.inputs.items() if role != "mask"}
        fingerprints = {role: [relative_path(path, out), _size(path)] for role, path in scans.items()}
        files, facts = (case.study, case.images, case.mask, case.labels), Facts(case.age, treated=bool(case.treated))
        entries.append(Entry(case.id, case.folder.name, cells, fingerprints, *files, facts, case.trusted))
    if is_batch(source):
        drawn_by = table.frame["mask_source"].fillna("given")
        entries = [_as_analysed(entry, source, by) for entry, by in zip(entries, drawn_by, strict=True)]
    return Cohort(list(rows.fieldnames or ()), entries, notes)


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None


def _as_analysed(entry: Entry, batch: Path, mask_source: str) -> Entry:
    """With the pathology that the batch was told, so that the patient opens with the batch's own answer."""
    file, entry = batch / entry.folder / RESULT, replace(entry, mask_source=mask_source)
    if not file.is_file():
        return entry
    result = Result.from_dict(json.loads(file.read_bytes()))
    known: dict[str, str | bool] = {**result.provenance.get("clinical", {})}
    for name, altered in result.provenance.get("known", {}).items():
        if not (name == "grade4" and "grade" in known):
            known[name] = MARKERS[name].call(altered)
    entry = replace(entry, facts=replace(entry.facts, known=known))
    if mask_source != pipeline.MaskSource.AUTOMATIC:
        return entry
    return replace(entry, quality=result.quality, flags=[flag for flag in result.flags if flag.code == "low_quality"])


@answers(messages.ExportBoard)
def export(request: messages.ExportBoard, progress: Progress) -> dict[str, str]:
    out, count = request.out, len(request.cases)
    if is_batch(out):
        raise GliomaError(f"{out} holds a batch, whose results would be replaced. Choose another folder.")
    require_ours(out / BOARD, MARK)
    require_ours(out / BOARD_TABLE, ",".join(_FIRST_COLUMNS))
    # An export that is cancelled must not leave the last one's pages beside newer results.
    for name in (BOARD, BOARD_TABLE):
        (out / name).unlink(missing_ok=True)
    pages, rows, failures = [], [], {}
    for number, one in enumerate(request.cases):
        progress(f"Exporting {one.study_id} ({number + 1} of {count})", number / count)
        folder, row = out / one.case.entry.folder, {"id": one.study_id, "note": one.note}
        try:
            clear_outputs(folder)
            analysis = _analysis(one)
            pages.append(write_outputs(analysis, folder))
            rows.append(row | {"age": analysis.result.provenance["age"]} | analysis.result.to_frame().iloc[0].to_dict())
        except (GliomaError, OSError) as error:
            # The patient keeps a page, so that nobody drops off the board unnoticed.
            reason = failures[one.case.entry.id] = explain(error) if isinstance(error, OSError) else str(error)
            pages.append(Summary(one.study_id, answer=Answer("Not analysed"), flags=[reason], note=one.note))
            rows.append(row | {"error": reason})
    table = pd.DataFrame(rows)
    write_table(table.reindex(columns=list(dict.fromkeys([*_FIRST_COLUMNS, *table]))), out / BOARD_TABLE)
    write_bytes(out / BOARD, summary_pdf(pages))
    return failures


def _analysis(one: BoardCase) -> Analysis:
    request = one.case
    study, options = read_scans(request.entry), prepare_options(request.options, request.options)
    if not request.is_of(scan_checksums(study)):
        raise GliomaError("What the reader drew and typed is about other scans than this patient has now.")
    said, device = replace(stated_facts(request, study), **request.typed), request.options.device
    check_request(said.age, said.known, said.models)
    # The age of the headers must not stand in for one that the reader has cleared.
    study, facts = replace(study, age=said.age), pipeline.Facts(said.age, said.known, said.treated or None)
    if stored := stored_mask(request):
        case = pipeline.Case(Scans.of(study, options), facts).with_mask(*stored)
    else:
        case = pipeline.Case.segmented(study, facts, options=options, models=said.models, device=device)
    analysis = case.analysis(said.models, device)
    result = with_mask_origin(analysis.result, request) if stored else analysis.result
    if one.rejected:
        result = replace(result, flags=[REJECTED, *result.flags])
    return replace(analysis, result=result, study_id=one.study_id, note=one.note)
