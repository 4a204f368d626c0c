from support.results import leaves

from gliomakit.core.results import Result

# As release 0.1.0 wrote it, with a short curve.
RELEASED = {
    "format": 1,
    "volumes_ml": {"whole": 50.0, "core": 20.0, "enhancing": 10.0, "oedema": 30.0},
    "markers": {
        "idh": {
            **{"status": "known", "probability": 0.0, "call": "wildtype"},
            **dict.fromkeys(("model", "threshold", "performance", "note", "lower_threshold")),
        }
    },
    "who_type": {
        "name": "Indeterminate",
        "probabilities": {"Glioblastoma, IDH-wildtype": 0.7},
        "path": [{"question": "IDH", "answer": "wildtype", "probability": 1.0}],
        "note": None,
    },
    "survival": {
        **{"risk": 0.3, "group": "high", "model": "volumetric", "quartile_months": [6.0, None]},
        "curve": [{"months": 0.0, "survival": 1.0, "low": 1.0, "high": 1.0}],
        **dict.fromkeys(("dps", "median_months", "median_low_months", "median_high_months", "note")),
    },
    "warnings": ["A warning."],
    "provenance": {"version": "0.1.0"},
}


def test_a_released_result_opens_whole():
    result = Result.from_dict(RELEASED)
    assert leaves(RELEASED).items() <= leaves(result.to_dict()).items()
    assert Result.from_dict(result.to_dict()) == result
    assert [flag.code for flag in result.flags] == ["note"]
