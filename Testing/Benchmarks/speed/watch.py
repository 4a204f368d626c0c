"""Samples the memory and CPU time of every process that this one starts, and how busy the machine is otherwise."""

import statistics
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

# Often at first, to catch a short process, and then seldom, to leave the cores to the job.
EARLY_S, EARLY_STEP_S, STEP_S = 0.5, 0.02, 0.1
# The machine counts as busy if other programs took this many cores, beyond what sampling can mistake.
BUSY_CORES, SLACK_S = 0.2, 0.15


@dataclass(frozen=True)
class Sample:
    at: float
    memory: int
    # CPU seconds so far: of each process, with those that have ended, and of the machine apart from this process.
    cpu: dict
    machine: float


class Watch:
    def __init__(self):
        self.samples, self._ended = [], threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def __enter__(self):
        self._sample()
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._ended.set()
        self._thread.join()

    def _follow(self):
        while not self._ended.wait(EARLY_STEP_S if time.time() < self.samples[0].at + EARLY_S else STEP_S):
            self._sample()

    def _sample(self):
        memory, cpu = 0, dict(self.samples[-1].cpu if self.samples else {})
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                memory += process.memory_info().rss
                cpu[process.pid] = sum(process.cpu_times()[:2])
        times = psutil.cpu_times()
        working = sum(getattr(times, kind, 0) for kind in ("user", "nice", "system", "steal"))
        self.samples.append(Sample(time.time(), memory, cpu, working - time.process_time()))

    def _around(self, start, end):
        before = [sample for sample in self.samples if sample.at <= start] or self.samples[:1]
        later = self.samples[len(before) :]
        return [before[-1], *later[: sum(sample.at < end for sample in later) + 1]]

    def _cpu(self, start, end, without=None):
        first, *_, last = self._around(start, end) * 2
        return sum(used - first.cpu.get(pid, 0) for pid, used in last.cpu.items() if pid != without)

    def figures(self, laps, all_cold=False):
        """A row's figures, from its clock's laps. A lap knows its own process's CPU time better than samples do."""
        start, end = laps[0]["start"], laps[-1]["end"]
        samples, figures = self._around(start, end), {"runs": len(laps)}
        parts = {"cold": laps} if all_cold else {"cold": laps[:1], "warm": laps[1:]}
        for name, part in parts.items():
            if part:
                figures[name] = statistics.median(lap["end"] - lap["start"] for lap in part)
                figures[f"{name}_cpu"] = statistics.median(
                    lap["cpu"] + self._cpu(lap["start"], lap["end"], lap["pid"]) * (not all_cold) for lap in part
                )
        # Samples miss the end of each short process.
        ours = max(self._cpu(start, end), sum(lap["cpu"] for lap in laps))
        others = samples[-1].machine - samples[0].machine - ours
        figures["busy"] = others > BUSY_CORES * (end - start) + SLACK_S
        return figures | {"peak_gb": max(sample.memory for sample in samples[1:] or samples) / 1e9}
