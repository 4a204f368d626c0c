"""Whether a case's stored results still stand.

A record is written after the results, and names the content of the inputs and of the results. So whatever a kill
leaves behind fails to match it. Sizes and times only spare us from reading files that nobody has touched.
"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import REPORT, RESULT, write_json
from gliomakit.imaging.fingerprints import content_digest, stamp
from gliomakit.imaging.formats import split_frame
from gliomakit.pipeline.batch.cases import Case, Outcome
from gliomakit.pipeline.outputs import MASK_FILES, OVERLAYS

OUTPUTS = (*MASK_FILES, RESULT, REPORT, OVERLAYS)

# For each file or folder of a case: a digest of its sizes and times, and one of its content.
Prints = dict[str, tuple[str, str]]


def input_prints(case: Case) -> Prints:
    return {role: _prints(Path(path)) for role, path in case.inputs.items()}


def output_prints(case: Case) -> Prints:
    return {name: _prints(case.folder / name) for name in OUTPUTS}


def save(case: Case, prints: Prints, outcome: Outcome) -> None:
    record = {"request": _request(case, outcome), "files": prints, "outcome": asdict(replace(outcome, reused=False))}
    write_json(case.state_file(".json"), record)


def untouched(case: Case) -> Outcome | None:
    """The stored outcome, if no file has been touched. This reads no image, so a finished batch checks in moments."""
    paths = {role: Path(path) for role, path in case.inputs.items()} | {name: case.folder / name for name in OUTPUTS}
    try:
        return _stored(case, {role: stamp(path) for role, path in paths.items()}, 0)
    except (OSError, GliomaError):
        return None


def unchanged(case: Case, prints: Prints) -> Outcome | None:
    """The stored outcome, if the files were at most touched, copied or moved."""
    return _stored(case, {role: content for role, (_, content) in prints.items()}, 1)


def _stored(case: Case, digests: dict[str, str], kind: int) -> Outcome | None:
    try:
        record = json.loads(case.state_file(".json").read_bytes())
        outcome, stored = Outcome(**record["outcome"]), {role: p[kind] for role, p in record["files"].items()}
        if record["request"] == _request(case, outcome) and digests == stored:
            return replace(outcome, reused=True)
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        pass  # Without a sound record, the case is computed.
    return None


def _request(case: Case, outcome: Outcome) -> dict[str, Any]:
    settings = dict(case.settings)
    if outcome.values["mask_source"] != "automatic":
        # The segmenter had no part in this result, and the preparation may have had none.
        if not outcome.prepared:
            del settings["options"]
        settings["models"] = {role: checksum for role, checksum in settings["models"].items() if role != "segmenter"}
    frames = {role: split_frame(Path(path))[1] for role, path in case.inputs.items()}
    return {"id": case.id, "labels": case.labels, "age": case.age, "known": case.known, "frames": frames, **settings}


def _prints(path: Path) -> tuple[str, str]:
    return stamp(path), content_digest(path)
