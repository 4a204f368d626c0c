"""Whether a case's stored results still stand.

A record is written after the results, and names the content of the inputs and of the results. So whatever a kill
leaves behind fails to match it. Sizes and times only spare us from reading files that nobody has touched.
"""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from gliomakit.cohort.batch_folder import features_file
from gliomakit.core.errors import GliomaError
from gliomakit.core.files import REPORT, RESULT, SUMMARY, write_json
from gliomakit.core.radiomics import FeatureRow
from gliomakit.imaging.corrections import MASK_FILES
from gliomakit.imaging.fingerprints import content_digest, stamp
from gliomakit.imaging.formats import split_frame
from gliomakit.pipeline.batch.cases import BatchCase, Outcome
from gliomakit.pipeline.outputs import OVERLAYS
from gliomakit.pipeline.prepared_files import INDEX, PREPARED

OUTPUTS = (*MASK_FILES, RESULT, REPORT, SUMMARY, OVERLAYS)

# For each file or folder of a case: a digest of its sizes and times, and one of its content.
Fingerprints = dict[str, tuple[str, str]]


def input_fingerprints(case: BatchCase) -> Fingerprints:
    return {role: _fingerprints(Path(path)) for role, path in case.inputs.items()}


def output_fingerprints(case: BatchCase) -> Fingerprints:
    return {name: _fingerprints(case.folder / name) for name in OUTPUTS}


def save(case: BatchCase, fingerprints: Fingerprints, outcome: Outcome) -> None:
    record = {
        "request": _request(case, outcome),
        "files": fingerprints,
        "outcome": asdict(replace(outcome, reused=False)),
    }
    write_json(case.state_file(".json"), record)


def untouched(case: BatchCase) -> Outcome | None:
    """The stored outcome, if no file has been touched. This reads no image, so a finished batch checks in moments."""
    paths = {role: Path(path) for role, path in case.inputs.items()} | {name: case.folder / name for name in OUTPUTS}
    try:
        outcome = _stored(case, {role: stamp(path) for role, path in paths.items()}, 0)
    except (OSError, GliomaError):
        return None
    return None if outcome is None or lacks_features(case, outcome) or lacks_prepared(case, outcome) else outcome


def lacks_features(case: BatchCase, outcome: Outcome) -> bool:
    stored = outcome.radiomics == case.radiomics and features_file(case.folder).is_file()
    return bool(case.radiomics) and case.has_scans and not stored


def lacks_prepared(case: BatchCase, outcome: Outcome) -> bool:
    return case.save_prepared and outcome.can_save_prepared and not (case.folder / PREPARED / INDEX).is_file()


def features_key(case: BatchCase, fingerprints: Fingerprints) -> str:
    """Equal as long as a case's features are, whatever its age, its known results and the predictors."""
    contents = {role: fingerprints[role][1] for role in (*case.inputs, *MASK_FILES)}
    frames = {role: split_frame(Path(path))[1] for role, path in case.inputs.items()}
    settings = [case.radiomics, case.settings["version"], case.settings["options"]]
    return json.dumps([contents, frames, *settings], sort_keys=True)


def has_features(case: BatchCase, key: str) -> bool:
    with suppress(OSError, ValueError, TypeError, LookupError):
        return bool(json.loads(features_file(case.folder).read_bytes())["key"] == key)
    return False


def save_features(case: BatchCase, key: str, row: FeatureRow) -> None:
    write_json(features_file(case.folder), {"key": key, "row": vars(row)})


def unchanged(case: BatchCase, fingerprints: Fingerprints) -> Outcome | None:
    """The stored outcome, if the files were at most touched, copied or moved."""
    return _stored(case, {role: content for role, (_, content) in fingerprints.items()}, 1)


def _stored(case: BatchCase, digests: dict[str, str], kind: int) -> Outcome | None:
    try:
        record = json.loads(case.state_file(".json").read_bytes())
        outcome, stored = Outcome(**record["outcome"]), {role: p[kind] for role, p in record["files"].items()}
        if record["request"] == _request(case, outcome) and digests == stored:
            return replace(outcome, reused=True)
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        pass  # Without a sound record, the case is computed.
    return None


def _request(case: BatchCase, outcome: Outcome) -> dict[str, Any]:
    settings = dict(case.settings)
    if outcome.values["mask_source"] != "automatic":
        # The segmenter had no part in this result.
        settings["models"] = {role: checksum for role, checksum in settings["models"].items() if role != "segmenter"}
    frames = {role: split_frame(Path(path))[1] for role, path in case.inputs.items()}
    facts = {"age": case.age, "known": case.known, "treated": case.treated, "trusted": case.trusted}
    return {"id": case.id, "labels": case.labels, "frames": frames, **facts, **settings}


def _fingerprints(path: Path) -> tuple[str, str]:
    return stamp(path), content_digest(path)
