"""The process that computes the cases of a local batch."""

from dataclasses import asdict
from typing import Any

from gliomakit.core.progress import Progress
from gliomakit.pipeline.batch.cases import BatchCase
from gliomakit.pipeline.batch.work import run_case
from gliomakit.worker import server


def _job(progress: Progress, case: dict[str, Any], device: str, slot: int) -> dict[str, Any]:
    return asdict(run_case(BatchCase(**case), device, slot))


if __name__ == "__main__":
    server.main(lambda name: _job)
