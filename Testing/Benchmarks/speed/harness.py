"""Times every feature through every interface, beside its peers. See README.md in this folder."""

import argparse
import shutil
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path

from Benchmarks.speed import table, ways
from Benchmarks.speed.features import JOBS
from Benchmarks.speed.inputs import Inputs
from Benchmarks.speed.job import IN_SLICER, INTERFACES, RELEASE, Missing
from Benchmarks.speed.results import Results, machine
from Benchmarks.speed.task import Task

ROOT = ways.TESTING.parent
SIZES = ("small", "usual", "large", "full")


def parse(arguments):
    parser = argparse.ArgumentParser("run.py bench", description=__doc__, epilog=f"Jobs: {', '.join(JOBS)}.")
    add = parser.add_argument
    add("--only", nargs="*", metavar="JOB", default=["*"], help="names or patterns; other rows in --out are kept")
    add("--ways", nargs="+", choices=[*INTERFACES, "peers"], default=[*INTERFACES, "peers"])
    add("--sizes", nargs="+", choices=SIZES, default=SIZES)
    add("--headline", action="store_true", help="only the rows of the manual's table")
    add("--full", action="store_true", help="add the slow rows")
    add("--device", default="cpu", help="cpu, cuda or cuda:N")
    add("--studies", type=Path, metavar="TABLE", help="a cohort of prepared 1 mm studies with masks")
    add("--raw", type=Path, metavar="DIR", help="a study with the skull, not yet registered")
    add("--dicom", type=Path, metavar="DIR", help="a DICOM study")
    add("--peers", nargs="+", metavar="PYTHON", default=[], help="further Pythons in which to look for peers")
    add("--release", type=Path, metavar="DIR", help="a checkout of an earlier release, to do the headline jobs too")
    add("--out", type=Path, metavar="DIR", default=ROOT / "build" / "bench", help="for speed.json and speed.md")
    add("--docs", action="store_true", help="put the tables in docs/speed.md and this folder's README.md too")
    options = parser.parse_args(arguments)
    for pattern in options.only:
        if not any(fnmatch(name, pattern) for name in JOBS):
            parser.error(f"No job is called {pattern}. Choose from: {', '.join(JOBS)}.")
    for path in (options.studies, options.raw, options.dicom):
        if path and not path.exists():
            parser.error(f"{path} does not exist.")
    if options.release and not (options.release / "src" / "gliomakit").is_dir():
        parser.error(f"{options.release} is not a checkout of GliomaKit.")
    for python in options.peers:
        if not shutil.which(python):
            parser.error(f"{python} is not a program.")
    options.peers = tuple(str(Path(shutil.which(python)).absolute()) for python in options.peers)
    return options


def plan(options):
    """The job, size and way of each row that was asked for."""
    for job in (job for name, job in JOBS.items() if any(fnmatch(name, pattern) for pattern in options.only)):
        if options.headline:
            yield from _headline_rows(job, options)
            continue
        sizes, peers = [size for size, _ in job.sizes if size in options.sizes], job.peers()
        for size in sizes:
            for way in job.ways()[:1] if size == "full" else job.ways():
                slow = size == "full" or way in job.slow or (way in IN_SLICER and size != job.slicer_size)
                repeated = way in peers and peers[way].once and size != sizes[0]
                if (options.full or not slow) and not repeated and ("peers" if way in peers else way) in options.ways:
                    yield job, size, way
            if options.release and job.headline and job.compared[0] in options.ways and size != "full":
                yield job, size, RELEASE


def _headline_rows(job, options):
    if job.headline:
        yield job, job.headline, job.compared[0]
        if options.release:
            yield job, job.headline, RELEASE
        if "peers" in options.ways:
            rival = JOBS[job.rival or job.name]
            for way, peer in rival.peers().items():
                if way not in rival.slow:
                    yield rival, rival.sizes[0][0] if peer.once else job.headline, way


class Run:
    def __init__(self, options, work):
        self.options, self.work, self.inputs, self.built = options, work, Inputs(options, work / "inputs"), {}
        self.results = Results(options.out / "speed.json", machine(options.device))
        self.for_slicer, self.failures, self.began = [], 0, time.monotonic()

    def record(self, row, outcome):
        if isinstance(outcome, Missing):
            outcome = {"skipped": str(outcome)}
        elif isinstance(outcome, Exception):
            print(outcome, file=sys.stderr)
            outcome = {"failed": str(outcome).strip().splitlines()[-1]}
            self.failures += 1
        self.results.add(row | outcome)
        self.write()
        cpu = " / ".join(table.number(outcome[name]) for name in ("cold_cpu", "warm_cpu") if name in outcome)
        stall = "stall" in outcome and "stall {stall:.2f} s, {stall_cpu:.2f} CPU s".format(**outcome)
        notes = filter(None, [table.cell(outcome), cpu and f"{cpu} CPU s", stall, outcome.get("skipped")])
        place = "{job:20} {size:5} {way:11}".format(**row)
        print(f"{time.monotonic() - self.began:4.0f} s  {place} {'; '.join(notes)}", flush=True)

    def write(self):
        text = table.markdown(self.results)
        (self.options.out / "speed.md").write_text(text, "utf-8")
        if self.options.docs:
            table.put_in_page(Path(__file__).with_name("README.md"), text)
            if headline := table.headline(self.results):
                table.put_in_page(ROOT / "docs" / "speed.md", headline)

    def measure(self, job, size, way):
        peer, python, source = job.peers().get(way), sys.executable, None
        row = {"job": job.name, "size": "any" if peer and peer.once else size, "way": way}
        try:
            if peer:
                row["peer"] = peer.title
                python, version = ways.find_peer(peer.needs, self.options.peers)
                row["peer"] += f" ({version})"
            elif way == RELEASE:
                source = self.options.release.resolve() / "src"
                row["version"] = ways.version_in(source)
            elif way in IN_SLICER:
                ways.require_slicer()
            if (job.name, size) not in self.built:
                self.built[job.name, size] = job.given(self.inputs, dict(job.sizes)[size])
            row["input"], given = self.built[job.name, size]
            folder = str(self.work / f"{job.name}-{size}-{way}")
            task = Task(job.name, size, job.compared[0] if way == RELEASE else way, given, folder)
            if way in IN_SLICER:
                self.for_slicer.append((row, task))
            else:
                self.record(row, ways.in_a_process(task, python, source))
        except (Missing, ways.Failed) as reason:
            self.record(row, reason)

    def measure_in_slicer(self):
        if self.for_slicer:
            rows, tasks = zip(*self.for_slicer, strict=True)
            for row, outcome in zip(rows, ways.in_slicer(tasks, self.work / "slicer"), strict=True):
                self.record(row, outcome)


def main(arguments=None):
    """The exit status is 1 if a row failed. A missed target is a finding, and no failure."""
    options = parse(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    ways.compile_as_installed(options.release)
    with tempfile.TemporaryDirectory() as work:
        run = Run(options, Path(work))
        for row in plan(options):
            run.measure(*row)
        run.measure_in_slicer()
    run.write()
    print(f"\n{table.markdown(run.results)}\nWritten to {options.out}.")
    return int(run.failures > 0)
