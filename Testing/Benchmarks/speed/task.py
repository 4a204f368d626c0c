"""One row's work, as it is handed to another process. Run as a module, this is that process."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from Benchmarks.speed.clock import Clock
from Benchmarks.speed.features import JOBS


@dataclass(frozen=True)
class Task:
    job: str
    size: str
    way: str
    given: dict
    folder: str

    @property
    def answer(self):
        return Path(self.folder, "answer.json")

    def run(self):
        job = JOBS[self.job]
        clock = Clock(self.folder, 1 + job.repeats)
        getattr(job, self.way)(self.given, clock)
        return clock.laps

    def reply(self, **answer):
        """Whole or not at all, since the harness may be looking."""
        draft = self.answer.with_suffix(".draft")
        draft.write_text(json.dumps(answer))
        draft.replace(self.answer)


if __name__ == "__main__":
    task = Task(**json.loads(sys.argv[1]))
    task.reply(laps=task.run())
