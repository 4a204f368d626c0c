"""Running a batch: what is left to do, who does it, and the table and contact sheet that come of it."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from gliomakit.cohort.folders import BATCH_STATE
from gliomakit.cohort.options import ReadOptions
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.extras import optional
from gliomakit.core.files import REPORT, require_ours
from gliomakit.core.names import LABEL_CONVENTIONS
from gliomakit.core.progress import Progress, silent
from gliomakit.core.version import __version__
from gliomakit.models.folder import BUNDLED
from gliomakit.pipeline.batch import records
from gliomakit.pipeline.batch.cases import BatchCase, Outcome, plan_cases
from gliomakit.pipeline.batch.disk import explain_full_disk, sweep
from gliomakit.pipeline.batch.local import run_locally, share_cores
from gliomakit.pipeline.batch.table import TABLE, require_our_table, results_table, write_results, write_results_beside
from gliomakit.pipeline.loaded import bundled_models, chosen_models, model_for
from gliomakit.pipeline.recipes import ANATOMY
from gliomakit.preprocess.prepare import PrepareOptions
from gliomakit.report.contact_sheet import Tile, write_contact_sheet

if TYPE_CHECKING:
    import pandas as pd

CONTACT_SHEET = "contact_sheet.html"
PUBLISH_SECONDS = 60


@dataclass(frozen=True)
class Batch:
    """`table` is results.csv. The three lists of ids together hold every case."""

    table: "pd.DataFrame"
    results: Path
    contact_sheet: Path
    computed: list[str]
    reused: list[str]
    failed: list[str]
    notes: list[str]


def run_batch(
    cohort: "str | Path | pd.DataFrame",
    out: str | Path,
    *,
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
    """Analyse every case of a table, a folder or the frame from `read_cohort` that `out` does not hold already.

    A failed case is recorded. What stops the whole run is raised.

    Args:
        cohort: The patients.
        out: The folder for results.csv, the contact sheet and each case's results.
        jobs: Cases at a time. By default, one for each core.
        scheduler: A Dask scheduler's address or file, in place of `jobs`.
        models: Each replaces the bundled model of its kind, or adds its prediction.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        options: How the scans are prepared, and which checks are overruled.
        use_masks: Predict from the cohort's masks. By default, a table's are used and a folder's are not.
        labels: The masks' convention, for rows that state none.
        known: The columns to take as known: markers, `grade`, `kps` or `resection`. The others are not used.
        show_name: Put the patients' names and the names of the files in the results.
        reading: How a table is read.
        progress: Called with a message and the share of the work that is done.
        notify: Called with each note and each failure.
    """
    from gliomakit.cohort.patients import link_copies

    _check(jobs, scheduler, device, labels)
    out, notes = Path(out).absolute(), []

    def note(text: str) -> None:
        notes.append(text)
        if notify:
            notify(text)

    if isinstance(cohort, str | Path):
        from gliomakit.cohort.read import understand

        if (out / TABLE).resolve() == Path(cohort).resolve():
            raise GliomaError(f"The results would replace the cohort table {cohort}. Choose another --out.")
        use_masks = not Path(cohort).is_dir() if use_masks is None else use_masks
        understood = understand(cohort, reading or ReadOptions())
        cohort = understood.frame
        for text in understood.remarks():
            note(text)
    settings = {"version": __version__, "options": asdict(options or PrepareOptions()), "show_name": show_name}
    cases = plan_cases(cohort, out, use_masks=use_masks is not False, labels=labels, known=known)
    segmenting = any(case.mask is None and case.inputs for case in cases)
    chosen = {part: model for part, model in chosen_models(models).items() if segmenting or part != "segmenter"}
    used = bundled_models() | chosen | ({"segmenter": model_for("segmenter", models)} if segmenting else {})
    used[ANATOMY] = model_for(ANATOMY, models)
    settings["models"] = {role: model.checksum for role, model in used.items()}
    # Bundled models go by name, since a cluster's workers may have them installed elsewhere.
    paths = [model.path.name if model.path.parent == BUNDLED else str(model.path) for model in chosen.values()]
    cases = [replace(case, models=paths, settings=settings) for case in cases]
    if given := sum(case.mask is not None for case in cases):
        note(f"{given} of {len(cases)} cases use the cohort's masks. To segment them instead, give --ignore-masks.")
    elif "mask" in cohort and use_masks is False:
        note("The cohort's masks are not used. To predict from them instead of segmenting, give --use-masks.")

    with explain_full_disk(out), _own(out):
        outcomes = {case.id: records.untouched(case) or Outcome("pending") for case in cases}
        todo = [case for case in cases if outcomes[case.id].status == "pending"]
        if scheduler and todo:
            from gliomakit.pipeline.batch.cluster import run_on_cluster

            stream = run_on_cluster(todo, scheduler, device, note)
        else:
            # Shared by the size of the cohort, not of what is left: threads can change a sum's last digit.
            stream = run_locally(todo, *share_cores(jobs, len(cases)), device, note)
        try:
            _follow(stream, cases, outcomes, progress, notify)
        except BaseException as error:
            with suppress(OSError):
                _publish(cases, outcomes)
            if isinstance(error, GliomaError):
                raise GliomaError(f"{error} Finished cases are kept, and the same command goes on from them.") from None
            raise
        results, (table, written) = out / TABLE, _publish(cases, outcomes)
        if not written:
            results = write_results_beside(table, out)
            note(f"{TABLE} is open in another program, and is out of date. This run's table is {results.name}.")
    ok = {patient: outcome.reused for patient, outcome in outcomes.items() if outcome.status == "ok"}
    # Reading every case again is slow, so a batch that had nothing to do says nothing new.
    if not all(ok.values()):
        _, copies = link_copies(cohort[cohort["id"].isin(ok)])
        for text in copies:
            note(text)
    return Batch(
        table,
        results,
        out / CONTACT_SHEET,
        computed=[patient for patient in ok if not ok[patient]],
        reused=[patient for patient in ok if ok[patient]],
        failed=[patient for patient in outcomes if patient not in ok],
        notes=notes,
    )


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
def _own(out: Path) -> Iterator[None]:
    """The system releases the lock when its holder ends, so a killed run leaves none to clear."""
    with suppress(PermissionError):  # A spreadsheet may bar reading too. Each write checks again.
        require_our_table(out)
    require_ours(out / CONTACT_SHEET, "<footer>GliomaKit ")
    (out / BATCH_STATE / "cases").mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / BATCH_STATE / "run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise GliomaError(f"Another run is writing to {out}. Wait for it to end, or choose another --out.") from None
    try:
        sweep(out, TABLE)
        sweep(out, CONTACT_SHEET)
        yield
    finally:
        lock.release()


def _follow(
    stream: Generator[tuple[BatchCase, Outcome], None, None],
    cases: list[BatchCase],
    outcomes: dict[str, Outcome],
    progress: Progress,
    notify: Callable[[str], None] | None,
) -> None:
    total, left = len(cases), sum(outcome.status == "pending" for outcome in outcomes.values())
    progress(f"{total - left} of {total} cases done", 1 - left / total)
    if left:
        _, written = _publish(cases, outcomes)  # An earlier run's table must not pass for this one's.
        if notify and not written:
            notify(f"{TABLE} is open in another program, and shows an earlier run. Close it to have it updated.")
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
                _publish(cases, outcomes)
                published = time.monotonic()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _publish(cases: list[BatchCase], outcomes: dict[str, Outcome]) -> tuple["pd.DataFrame", bool]:
    """The table, and whether results.csv could be replaced with it."""
    out, ordered = Path(cases[0].out), [outcomes[case.id] for case in cases]
    table = results_table(cases, ordered)
    written = False
    with suppress(PermissionError):  # On Windows, while a spreadsheet has the table open.
        write_results(table, out)
        written = True
    tiles = [
        Tile(
            case.id,
            outcome.status,
            error=outcome.error,
            picture=outcome.picture,
            whole_ml=outcome.values.get("whole_ml"),
            mask_source=outcome.values.get("mask_source"),
            qc_flags=outcome.qc_flags,
            warnings=outcome.warnings,
            report=f"{case.folder.name}/{REPORT}" if outcome.status == "ok" and (case.images or case.study) else None,
        )
        for case, outcome in zip(cases, ordered, strict=True)
    ]
    write_contact_sheet(tiles, out / CONTACT_SHEET)
    return table, written
