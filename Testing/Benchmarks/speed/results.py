"""The rows measured so far, and what they mean for the targets."""

import json
import os
import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from Benchmarks.speed.features import JOBS
from Benchmarks.speed.job import Target

from gliomakit.core.files import write_text
from gliomakit.core.version import __version__

STALL_S = 0.2
LEAD = 2


def machine(device):
    name, bfloat16 = platform.processor() or platform.machine(), ""
    with suppress(OSError, TypeError):
        info = Path("/proc/cpuinfo").read_text()
        name = re.search(r"model name\s*: (.*)", info)[1]
        bfloat16 = " with bfloat16" if "avx512_bf16" in info else " without bfloat16"
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    words = [
        f"{name}{bfloat16}, {cores} cores",
        f"GliomaKit {__version__}",
        f"Python {platform.python_version()}",
        f"torch {version('torch')}",
    ]
    if device != "cpu":
        import torch

        words.insert(0, torch.cuda.get_device_name(device))
    return ", ".join(words + [f"{key}={value}" for key, value in os.environ.items() if key.endswith("_NUM_THREADS")])


class Results:
    """Rows by job, size and way. Each has figures, or why it was `skipped` or `failed`."""

    def __init__(self, path, machine):
        self.path, self.machine, self.rows = path, machine, {}
        if path.exists():
            stored = json.loads(path.read_text("utf-8"))
            if stored["machine"] != machine:
                raise SystemExit(f"{path} holds figures from {stored['machine']}. Choose another --out.")
            self.rows = {(row["job"], row["size"], row["way"]): row for row in stored["rows"] if row["job"] in JOBS}

    def add(self, row):
        key = row["job"], row["size"], row["way"]
        if "skipped" not in row or "cold" not in self.rows.get(key, {}):
            self.rows[key] = row
        content = {"machine": self.machine, "rows": [*self.rows.values()], "targets": self.verdicts()}
        write_text(self.path, json.dumps(content, indent=1))

    def peer_rows(self, job, size):
        rival = JOBS[job.rival or job.name]
        keys = [(rival.name, "any" if peer.once else size, way) for way, peer in rival.peers().items()]
        return [self.rows[key] for key in keys if key in self.rows]

    def lead(self, job, size):
        """How many times as fast as the fastest peer, with both rows. None unless both were measured."""
        way, figure = job.compared
        ours, their_figure = self.rows.get((job.name, size, way), {}), job.peer_figure or figure
        theirs = [row for row in self.peer_rows(job, size) if their_figure in row]
        if figure not in ours or not theirs:
            return None
        fastest = min(theirs, key=lambda row: row[their_figure])
        return fastest[their_figure] / ours[figure], ours, fastest

    def verdicts(self):
        """Each target of a job that has rows, judged by its worst input."""
        found = []
        for job in JOBS.values():
            targets = [*job.targets]
            if job.peers() and not any(target.lead for target in targets):
                targets.append(Target(*job.compared, lead=LEAD))
            if "panel" in job.ways() and job.name != "slicer-start":
                targets.append(Target("panel", "stall", STALL_S))
            for target in targets:
                sizes = [target.size] if target.size else [size for size, _ in job.sizes]
                if any((job.name, size, target.way) in self.rows for size in sizes):
                    found.append({"job": job.name, **vars(target), **self._judged(job, target, sizes)})
        return found

    def _judged(self, job, target, sizes):
        if target.lead:
            leads = [lead for size in sizes if (lead := self.lead(job, size))]
            value, *rows = min(leads, key=lambda lead: lead[0], default=[None])
        else:
            rows = [row for size in sizes if target.figure in (row := self.rows.get((job.name, size, target.way), {}))]
            value = max((row[target.figure] for row in rows), default=None)
        if value is None:
            return {"measured": None, "busy": False, "verdict": "not measured"}
        met = value >= target.lead if target.lead else value <= target.seconds
        return {"measured": value, "busy": any(row["busy"] for row in rows), "verdict": "met" if met else "missed"}
