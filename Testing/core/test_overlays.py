"""Which overlays a page offers, and how they are worded."""

import json
from pathlib import Path

import pytest

from gliomakit.core.model_results import overlays_of
from gliomakit.core.results import MarkerResult, ModelResult, Result, Volumes

RELEASED = Path(__file__).parents[1] / "released/batch/007/result.json"


@pytest.mark.parametrize(
    ("network", "answer", "titles"),
    [
        ("multitask", MarkerResult("predicted", 0.93, "mutant", "default"), ["IDH mutant: 93%"]),
        ("multitask", MarkerResult("predicted", 0.93, "mutant", "mine"), []),
        ("multitask", MarkerResult("known", 1.0, "mutant"), []),
        ("mine", MarkerResult("known", 1.0, "mutant"), []),
        ("mine", MarkerResult("predicted", 0.93, "mutant", "mine"), ["IDH mutant: 93%"]),
        ("mine", MarkerResult("predicted", 0.93, "mutant", "default"), ["IDH mutant: 80%, by mine alone"]),
    ],
)
def test_an_overlay_bears_the_number_that_it_explains(network, answer, titles):
    own = ModelResult(network, "multitask", {"idh": MarkerResult("predicted", 0.8)}, overlays={"idh": {}})
    result = Result(Volumes(40, 0, 0, 40), {"idh": answer}, opinions=[own])
    assert [overlay.title for overlay in overlays_of(result)] == titles


def test_the_unsigned_overlays_of_a_released_result_speak_for_the_side_that_their_network_leant_to():
    result = Result.from_dict(json.loads(RELEASED.read_text(encoding="utf-8")))
    overlays = {overlay.key: overlay for overlay in overlays_of(result)}
    assert set(overlays) == {"multitask_idh", "multitask_grade4", "multitask_dps"}
    assert result.opinions[0].markers["idh"].probability < 0.5
    assert overlays["multitask_idh"].positive == "IDH wildtype"
