"""The results as Markdown."""

import re

from Benchmarks.speed.features import JOBS
from Benchmarks.speed.job import INTERFACES, RELEASE

from gliomakit.core.files import write_text

BEGIN, END = "<!-- The benchmark writes from here -->", "<!-- to here. -->"
BUSY = "†"


def number(value):
    """Three figures from 1 upwards, and two below."""
    return f"{value:.0f}" if value >= 100 else f"{value:#.{3 if value >= 1 else 2}g}".rstrip(".")


def cell(row):
    if row is None or "cold" not in row:
        return "" if row is None else "skipped" if "skipped" in row else "failed"
    seconds = " / ".join(number(row[figure]) for figure in ("cold", "warm") if figure in row)
    return f"{seconds}{BUSY * row['busy']} ({row['peak_gb']:.2f})"


def _grid(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows]) if rows else ""


def _target(verdict):
    unit = " times" if verdict["lead"] else " s"
    what = {"stall": "longest stall"}.get(verdict["figure"], verdict["figure"])
    aim = f"{verdict['lead']:g} times the fastest peer" if verdict["lead"] else f"{verdict['seconds']:g} s"
    measured = "" if verdict["measured"] is None else number(verdict["measured"]) + unit + BUSY * verdict["busy"]
    word = "**missed**" if verdict["verdict"] == "missed" else verdict["verdict"]
    return [f"`{verdict['job']}`", f"{INTERFACES[verdict['way']]}, {what}", aim, measured, word]


def _times(results):
    for job in JOBS.values():
        title = f"`{job.name}`: {job.title}"
        for size, _ in job.sizes:
            if any(rows := [results.rows.get((job.name, size, way)) for way in INTERFACES]):
                offered = job.ways()[:1] if size == "full" else job.ways()
                cells = [cell(row) or "not run" * (way in offered) for way, row in zip(INTERFACES, rows, strict=True)]
                yield [title, next((row["input"] for row in rows if row and "input" in row), size), *cells]
                title = ""


def _peers(results):
    for job in JOBS.values():
        for size, _ in job.sizes:
            if ours := results.rows.get((job.name, size, job.compared[0])):
                for row in results.peer_rows(job, size):
                    lead = _lead(ours, job.compared[1], row, job.peer_figure or job.compared[1])
                    yield [f"`{job.name}`", ours.get("input", size), cell(ours), row["peer"], cell(row), lead]
                if row := results.rows.get((job.name, size, RELEASE)):
                    lead, release = _lead(ours, job.compared[1], row, job.compared[1]), f"GliomaKit {row['version']}"
                    yield [f"`{job.name}`", ours.get("input", size), cell(ours), release, cell(row), lead]


def _lead(ours, figure, theirs, their_figure):
    return number(theirs[their_figure] / ours[figure]) if figure in ours and their_figure in theirs else ""


def headline(results):
    """The manual's table, or nothing if none of its rows was measured."""
    rows, releases, busy = [], set(), False
    for job in JOBS.values():
        way, figure = job.compared
        ours, earlier = (results.rows.get((job.name, job.headline, one), {}) for one in (way, RELEASE))
        if figure in ours:
            their_figure = job.peer_figure or figure
            peers = [row for row in results.peer_rows(job, job.headline) if their_figure in row]
            beside = "; ".join(f"{row['peer']}: {_seconds(row, their_figure)}" for row in peers)
            title = f"{job.title[0].upper()}{job.title[1:]} ({ours['input']})"
            rows.append([title, _seconds(ours, figure), _seconds(earlier, figure), beside])
            releases |= {earlier["version"]} if earlier else set()
            busy |= any(row.get("busy") for row in (ours, earlier, *peers))
    grid = _grid(["Job", "Time", f"In {', '.join(sorted(releases)) or 'an earlier release'}", "Peers"], rows)
    return grid and f"{results.machine}.{f' {BUSY} marks a busy machine.' * busy}\n\n{grid}\n"


def _seconds(row, figure):
    return f"{number(row[figure])} s{BUSY * row['busy']}" if figure in row else ""


def _reasons(results):
    reasons = {}
    for row in results.rows.values():
        for kind in {"skipped", "failed"} & row.keys():
            reasons.setdefault(f"{kind.capitalize()}: {row[kind].rstrip('.')}", {})[f"`{row['job']}`"] = None
    return "\n".join(f"- {reason} ({', '.join(jobs)})." for reason, jobs in reasons.items())


def markdown(results):
    rows = [row for row in results.rows.values() if "cold" in row]
    busy = sum(row["busy"] for row in rows)
    state = f"**The machine was busy** in {busy} of {len(rows)} rows, marked {BUSY}." if busy else "Nothing else ran."
    sections = {
        "Targets": _grid(["Job", "Figure", "Target", "Measured", "Verdict"], [*map(_target, results.verdicts())]),
        "Seconds, cold / warm (peak GB)": _grid(["Job", "Input", *INTERFACES.values()], [*_times(results)]),
        "Beside the peers": _grid(["Job", "Input", "GliomaKit", "Peer", "Its time", "Our lead"], [*_peers(results)]),
        "Not measured": _reasons(results),
    }
    parts = [f"### {heading}\n\n{text}" for heading, text in sections.items() if text]
    return "\n\n".join([f"{results.machine}. {state}", *parts]) + "\n"


def put_in_page(page, text):
    pattern = f"{re.escape(BEGIN)}.*{re.escape(END)}"
    changed, count = re.subn(pattern, lambda _: f"{BEGIN}\n\n{text}\n{END}", page.read_text("utf-8"), flags=re.DOTALL)
    if not count:
        raise SystemExit(f"{page} has lost the comments between which the tables go.")
    write_text(page, changed)
