"""Running a batch: what is left to do, who does it, and the table and contact sheet that come of it."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from gliomakit.cohort import batch_folder
from gliomakit.cohort.batch_folder import FEATURES, JOIN, RESULTS
from gliomakit.cohort.folders import BATCH_STATE
from gliomakit.cohort.join import REPORT_COLUMNS, join_sheets
from gliomakit.cohort.options import ReadOptions
from gliomakit.cohort.patients import link_copies
from gliomakit.cohort.read import CohortSource, understand
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.extras import optional
from gliomakit.core.files import REPORT, require_ours, write_json
from gliomakit.core.names import LABEL_CONVENTIONS
from gliomakit.core.progress import Progress, silent
from gliomakit.core.radiomics import PRESETS
from gliomakit.core.version import __version__
from gliomakit.models.folder import BUNDLED
from gliomakit.pipeline.batch import records
from gliomakit.pipeline.batch.cases import BatchCase, Outcome, plan_cases
from gliomakit.pipeline.batch.cohort_tables import cohort_name, cohort_table, features_table
from gliomakit.pipeline.batch.disk import explain_full_disk, sweep
from gliomakit.pipeline.batch.local import run_locally, share_cores
from gliomakit.pipeline.batch.table import replace_table, require_our_table, results_table, write_results_beside
from gliomakit.pipeline.loaded import bundled_models, chosen_models, model_for
from gliomakit.pipeline.recipes import ANATOMY
from gliomakit.preprocess.prepare import PrepareOptions
from gliomakit.report.contact_sheet import Tile, write_contact_sheet

CONTACT_SHEET = "contact_sheet.html"
PUBLISH_SECONDS = 60
_OUT_OF_DATE = "{} is open in another program, and is out of date. Close it, and run the batch again."


@dataclass(frozen=True)
class Batch:
    """What a batch did. The three lists of ids together hold every case.

    Attributes:
        folder: The output folder. `train`, `evaluate` and the other functions take it as a cohort.
        table: The content of `results.csv`, as a DataFrame.
        results: The path of that file.
        contact_sheet: The path of the page that shows every mask.
        computed: The ids that this run analysed.
        reused: The ids that were up to date.
        failed: The ids without a result. `table` gives each reason.
        notes: What was assumed or left out.
    """

    folder: Path
    table: pd.DataFrame = field(repr=False)
    results: Path
    contact_sheet: Path
    computed: list[str]
    reused: list[str]
    failed: list[str]
    notes: list[str]


def run_batch(
    cohort: CohortSource,
    out: str | Path,
    *,
    clinical: CohortSource | Sequence[CohortSource] = (),
    radiomics: str | None = None,
    save_prepared: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    models: Sequence[str | Path] = (),
    device: str = "auto",
    options: PrepareOptions | None = None,
    use_masks: bool | None = None,
    labels: str | None = None,
    known: Sequence[str] = (),
    show_name: bool = False,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
    notify: Callable[[str], None] | None = None,
) -> Batch:
    """Analyse every case of a table, a folder or a DataFrame that `out` does not hold already.

    A case that fails is recorded in the table. An error that stops the whole run is raised.

    Args:
        cohort: The patients.
        out: The folder for results.csv, the contact sheet and each case's results.
        clinical: One or more sheets with ages, results and any other columns. They are joined to the cohort by id.
        radiomics: A preset, such as `standard`, for features.csv. A folder that has features keeps them up to date.
        save_prepared: Also write each case's registered, skull-stripped images and their transforms.
        jobs: Cases at a time. By default, one for each core.
        scheduler: A Dask scheduler's address or file, in place of `jobs`.
        models: Each replaces the bundled model of its kind, or adds its prediction.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        options: How the scans are prepared, and which checks are overruled.
        use_masks: Predict from the cohort's masks. By default, a table's are used and a folder's are not.
        labels: The masks' convention, for rows that state none.
        known: The columns to take as known: markers, `grade`, `kps` or `resection`. The others are not used.
        show_name: Put the patients' names and the names of the files in the results.
        reading: How the clinical sheets are read, or without one the cohort's table.
        progress: Called with a message and the share of the work that is done.
        notify: Called with each note and each failure.
    """
    _check(jobs, scheduler, device, labels)
    out, notes = Path(out).absolute(), []
    if out.is_file():
        raise GliomaError(f"{out} is a file. --out names a folder for the results.")
    radiomics = radiomics or batch_folder.radiomics_preset(out)
    if radiomics:
        require_choice("radiomics preset", radiomics, PRESETS)

    def note(text: str) -> None:
        notes.append(text)
        if notify:
            notify(text)

    sheets = [clinical] if isinstance(clinical, CohortSource) else list(clinical or ())
    for source in (cohort, *sheets):
        _require_apart(source, out)
    known, wants_masks = [known] if isinstance(known, str) else known, use_masks is True
    if use_masks is None and isinstance(cohort, str | Path):
        use_masks = not Path(cohort).is_dir() or batch_folder.is_batch(Path(cohort))
    cohort, join = _read_patients(cohort, sheets, reading or ReadOptions(), note)
    # An earlier run's report must not outlast its sheet.
    has_join = bool(sheets) or batch_folder.checksums_file(out, JOIN).exists()
    if has_join and not sheets and batch_folder.has_joined_a_sheet(out):
        note("The last run joined a clinical sheet, and this one has none. To keep its data, give --clinical again.")
    settings = {"version": __version__, "options": asdict(options or PrepareOptions()), "show_name": show_name}
    cases = plan_cases(cohort, out, use_masks=use_masks is not False, labels=labels, known=known)
    if wants_masks and all(case.mask is None for case in cases):
        raise GliomaError(
            "--use-masks was given, but the cohort has no masks. Put each in its study's folder, as seg.nii.gz, "
            "or list them in a table's column `mask`."
        )
    segmenting = any(case.mask is None and case.inputs for case in cases)
    chosen = {part: model for part, model in chosen_models(models).items() if segmenting or part != "segmenter"}
    used = bundled_models() | chosen | ({"segmenter": model_for("segmenter", models)} if segmenting else {})
    used[ANATOMY] = model_for(ANATOMY, models)
    settings["models"] = {role: model.checksum for role, model in used.items()}
    # Bundled models go by name, since a cluster's workers may have them installed elsewhere.
    paths = [model.path.name if model.path.parent == BUNDLED else str(model.path) for model in chosen.values()]
    cases = [
        replace(case, models=paths, settings=settings, radiomics=radiomics, save_prepared=save_prepared)
        for case in cases
    ]
    if given := sum(case.mask is not None for case in cases):
        note(f"{given} of {len(cases)} cases use the cohort's masks. To segment them instead, give --ignore-masks.")
    elif "mask" in cohort and use_masks is False:
        note("The cohort's masks are not used. To predict from them instead of segmenting, give --use-masks.")

    with (
        explain_full_disk(out),
        _own(out, [RESULTS, cohort_name(out), *[FEATURES] * bool(radiomics), *[JOIN] * has_join]),
    ):
        if has_join:
            replace_table(join, out, JOIN)
        if radiomics:
            write_json(out / batch_folder.PRESET_FILE, radiomics)
        outcomes = {case.id: records.untouched(case) or Outcome("pending") for case in cases}
        todo = [case for case in cases if outcomes[case.id].status == "pending"]
        if scheduler and todo:
            from gliomakit.pipeline.batch.cluster import run_on_cluster

            stream = run_on_cluster(todo, scheduler, device, note)
        else:
            # Shared by the size of the cohort, not of what is left: threads can change a sum's last digit.
            stream = run_locally(todo, *share_cores(jobs, len(cases)), device, note)
        try:
            _follow(stream, outcomes, partial(_publish, cohort, cases, outcomes), progress, notify)
        except BaseException as error:
            with suppress(OSError):
                _publish(cohort, cases, outcomes)
                _publish_features(cases, outcomes)
            if isinstance(error, GliomaError):
                raise GliomaError(f"{error} Finished cases are kept, and the same command goes on from them.") from None
            raise
        results, table = out / RESULTS, results_table(cases, [outcomes[case.id] for case in cases])
        for name in _publish(cohort, cases, outcomes):
            if name == RESULTS:
                results = write_results_beside(table, out)
                note(f"{RESULTS} is open in another program, and is out of date. This run's table is {results.name}.")
            else:
                note(_OUT_OF_DATE.format(name))
        for text in _publish_features(cases, outcomes):
            note(text)
    ok = {patient: outcome.reused for patient, outcome in outcomes.items() if outcome.status == "ok"}
    # Reading every case again is slow, so a batch that had nothing to do says nothing new.
    if not all(ok.values()):
        _, copies = link_copies(cohort[cohort["id"].isin(ok)])
        for text in copies:
            note(text)
    return Batch(
        out,
        table,
        results,
        out / CONTACT_SHEET,
        computed=[patient for patient in ok if not ok[patient]],
        reused=[patient for patient in ok if ok[patient]],
        failed=[patient for patient in outcomes if patient not in ok],
        notes=notes,
    )


def _read_patients(
    cohort: CohortSource, sheets: list[CohortSource], reading: ReadOptions, note: Callable[[str], None]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The cohort with the sheet's columns, and the report of that join, which is empty without a sheet."""
    # Options that name headings and codes describe the table that holds the clinical facts.
    studies = understand(cohort, ReadOptions() if sheets else reading)
    frame, report = studies.frame.drop(columns=studies.derived), pd.DataFrame(columns=REPORT_COLUMNS)
    remarks = studies.remarks()
    named = []
    for source in sheets:
        title = "The clinical table" if isinstance(source, pd.DataFrame) else Path(source).name
        sheet = understand(source, reading)
        named.append((title, sheet.frame.drop(columns=sheet.derived)))
        remarks += [f"{title}: {text}" if len(sheets) > 1 else text for text in sheet.remarks()]
    if named:
        joined = join_sheets(frame, named)
        frame, report, remarks = joined.frame, joined.report, remarks + joined.notes
    for text in remarks:
        note(text)
    return frame, report


def _require_apart(source: CohortSource, out: Path) -> None:
    if not isinstance(source, str | Path):
        return
    path = Path(source).resolve()
    if path == out.resolve() and batch_folder.is_batch(path):
        raise GliomaError(f"To bring {source} up to date, run the command that made it again, on the scans.")
    if path in ((out / name).resolve() for name in (RESULTS, cohort_name(out))):
        raise GliomaError(f"The results would replace the cohort table {source}. Move it, or choose another --out.")


def _check(jobs: int | None, scheduler: str | None, device: str, labels: str | None) -> None:
    if jobs is not None and (scheduler or jobs < 1):
        raise GliomaError("Give either --jobs, of at least 1, or --scheduler.")
    if scheduler:
        optional("distributed", "cluster")
    if labels is not None:
        require_choice("label convention", labels, LABEL_CONVENTIONS)
    if device not in ("auto", "cpu") and not scheduler:
        from gliomakit.training.devices import choose_device

        choose_device(device)


@contextmanager
def _own(out: Path, tables: list[str]) -> Iterator[None]:
    """The system releases the lock when its holder ends, so a killed run leaves none to clear."""
    with suppress(PermissionError):  # A spreadsheet may bar reading too. Each write checks again.
        for name in tables:
            require_our_table(out, name)
    require_ours(out / CONTACT_SHEET, "<footer>GliomaKit ")
    (out / BATCH_STATE / "cases").mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / BATCH_STATE / "run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise GliomaError(f"Another run is writing to {out}. Wait for it to end, or choose another --out.") from None
    try:
        for name in (*tables, CONTACT_SHEET):
            sweep(out, name)
        yield
    finally:
        lock.release()


def _follow(
    stream: Generator[tuple[BatchCase, Outcome], None, None],
    outcomes: dict[str, Outcome],
    publish: Callable[[], list[str]],
    progress: Progress,
    notify: Callable[[str], None] | None,
) -> None:
    total, left = len(outcomes), sum(outcome.status == "pending" for outcome in outcomes.values())
    progress(f"{total - left} of {total} cases done", 1 - left / total)
    if left:
        # An earlier run's tables must not pass for this one's.
        for name in publish():
            if notify:
                notify(f"{name} is open in another program, and shows an earlier run. Close it to have it updated.")
    started = published = time.monotonic()
    failed = computed = 0
    with closing(stream):
        for case, outcome in stream:
            if outcome.fatal:
                raise GliomaError(str(outcome.error))
            outcomes[case.id], left, now = outcome, left - 1, time.monotonic()
            failed += outcome.status == "failed"
            computed += outcome.status == "ok" and not outcome.reused
            if outcome.error and notify:
                notify(f"{case.id} failed: {outcome.error}")
            message = f"{total - left} of {total} cases done" + (f", {failed} failed" if failed else "")
            if computed and left:
                message += f", about {duration((now - started) / computed * left)} left"
            progress(message, 1 - left / total)
            if now - published > PUBLISH_SECONDS:
                publish()
                published = time.monotonic()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _publish(cohort: pd.DataFrame, cases: list[BatchCase], outcomes: dict[str, Outcome]) -> list[str]:
    """Write the contact sheet and the two tables. Returns the names of those that another program holds open."""
    out, ordered = Path(cases[0].out), [outcomes[case.id] for case in cases]
    tables = {RESULTS: results_table(cases, ordered), cohort_name(out): cohort_table(cohort, cases, ordered)}
    tiles = [
        Tile(
            case.id,
            outcome.status,
            error=outcome.error,
            picture=outcome.picture,
            whole_ml=outcome.values.get("whole_ml"),
            mask_source=outcome.values.get("mask_source"),
            quality=outcome.values.get("quality"),
            qc_flags=outcome.qc_flags,
            warnings=outcome.warnings,
            report=f"{case.folder.name}/{REPORT}" if outcome.status == "ok" and case.has_scans else None,
        )
        for case, outcome in zip(cases, ordered, strict=True)
    ]
    write_contact_sheet(tiles, out / CONTACT_SHEET)
    return [name for name, table in tables.items() if not replace_table(table, out, name)]


def _publish_features(cases: list[BatchCase], outcomes: dict[str, Outcome]) -> list[str]:
    """Write features.csv, if the batch has features. Returns notes for the user."""
    if not cases[0].radiomics:
        return []
    table, notes = features_table(cases, [outcomes[case.id] for case in cases])
    return notes if replace_table(table, Path(cases[0].out), FEATURES) else [*notes, _OUT_OF_DATE.format(FEATURES)]
