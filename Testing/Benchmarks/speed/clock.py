"""Times the runs of one row, in the process that makes them."""

import os
import subprocess
import time
from pathlib import Path

# Quick jobs are repeated for this long, for a steadier median.
ENOUGH_S, MOST_RUNS = 0.7, 25
# A stall this soon after a run is still the run's: drawing its overlay, say.
AFTERMATH_S = 0.3


class Clock:
    """It starts when it is made, so the first lap holds the imports and the reading that come before the loop."""

    def __init__(self, folder, least):
        self.folder, self.least, self.laps = Path(folder), least, []
        self.start()

    def start(self):
        self._began = time.time(), time.process_time()

    def lap(self):
        """End a run, and begin the next."""
        start, cpu = self._began
        self.laps.append({"start": start, "end": time.time(), "cpu": time.process_time() - cpu, "pid": os.getpid()})
        self.start()

    def wanted(self):
        if len(self.laps) < self.least:
            return True
        spent = sum(lap["end"] - lap["start"] for lap in self.laps[1:] or self.laps)
        return spent < ENOUGH_S and len(self.laps) < MOST_RUNS

    def runs(self, between=lambda: None):
        """Time the loop's body. Each turn gets a new output folder, so that nothing is resumed."""
        while self.wanted():
            out = self.folder / f"run-{len(self.laps)}"
            out.mkdir(parents=True)
            if self.laps:
                between()
                self.start()
            yield out
            self.lap()

    def in_r(self, setup, work, *arguments):
        """Time R's `work` as `runs` would, in one process."""
        script = self.folder / "peer.R"
        loop = f"for (run in 1:{self.least}) {{\n{work}\ncat('\\nlap\\n'); flush(stdout())\n}}"
        script.write_text(f"suppressMessages({{{setup}}})\n{loop}\n", "utf-8")
        with subprocess.Popen(["Rscript", script, *arguments], stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout:
                if line == "lap\n":
                    self.lap()
        if process.returncode:
            raise RuntimeError("R failed.")
