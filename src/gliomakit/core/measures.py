"""What a reader would measure on a mask: the layout of `Result.measures`, and its wording.

    diameters        for `whole` and `enhancing`, where there is any: `longest_mm`, `perpendicular_mm`, `product_mm2`,
                     and the end points of each line in LPS, as `longest` and `perpendicular`
    foci             separate parts of the whole tumour
    enhancing_foci   separate parts of the core that enhance
    enhancing_share  of the whole tumour, from 0 to 1
    side             `left`, `right` or `bilateral`
    midline          `crosses`, `beyond_mm` and `beyond_ml` on the lesser side, and the plane's `point` and `normal`
    mismatch_share   of the non-enhancing tumour that is bright on T2 and much less so on FLAIR, from 0 to 1
    left_out         why, for each of the keys above that could not be told and is absent

Without a tumour the dictionary is empty.
"""

from collections.abc import Mapping
from typing import Any

from gliomakit.core.summary import percent

Point = tuple[float, float, float]

DIAMETER_TITLES = {"whole": "Whole tumour", "enhancing": "Enhancing lesion"}
# RANO follows a lesion only if both of its diameters reach this.
MEASURABLE_MM = 10.0
TITLES = {
    "side": "Side",
    "midline": "Midline",
    "foci": "Foci",
    "enhancing_share": "Enhancing share",
    "mismatch_share": "T2-FLAIR mismatch",
}


def measure_rows(measures: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    """A title and a value for each measure. One that could not be told has the reason as its value."""
    if not measures:
        return []
    rows = [(f"{DIAMETER_TITLES[region]}, axial", _diameters(pair)) for region, pair in measures["diameters"].items()]
    for key, title in TITLES.items():
        rows.append((title, _worded(key, measures) if key in measures else measures["left_out"][key]))
    return rows


def diameter_lines(measures: Mapping[str, Any] | None) -> dict[str, list[tuple[Point, Point]]]:
    """By region, the end points in LPS of the longest diameter and of its perpendicular."""
    pairs = (measures or {}).get("diameters", {})
    return {
        region: [(tuple(pair[line][0]), tuple(pair[line][1])) for line in ("longest", "perpendicular")]
        for region, pair in pairs.items()
    }


def measure_columns(measures: Mapping[str, Any] | None) -> dict[str, Any]:
    """The measures as cells of a table. Every column is always there, with None where it could not be told."""
    found = measures or {}
    columns = {
        f"{region}_{line}_mm": found.get("diameters", {}).get(region, {}).get(f"{line}_mm")
        for region in DIAMETER_TITLES
        for line in ("longest", "perpendicular")
    }
    columns |= {key: found.get(key) for key in ("side", "foci", "enhancing_foci", "enhancing_share", "mismatch_share")}
    return columns | {"beyond_midline_mm": found.get("midline", {}).get("beyond_mm")}


def _diameters(pair: Mapping[str, Any]) -> str:
    text = f"{pair['longest_mm']:.0f} \N{MULTIPLICATION SIGN} {pair['perpendicular_mm']:.0f} mm"
    small = min(pair["longest_mm"], pair["perpendicular_mm"]) < MEASURABLE_MM
    return f"{text} (under {MEASURABLE_MM:.0f} mm: not measurable by RANO)" if small else text


def _worded(key: str, measures: Mapping[str, Any]) -> str:
    value = measures[key]
    if key == "midline":
        return (
            f"reaches {value['beyond_mm']:.0f} mm beyond it, by growth or by shift"
            if value["crosses"]
            else "not crossed"
        )
    if key == "foci" and measures.get("enhancing_foci"):
        return f"{value} ({measures['enhancing_foci']} enhancing)"
    if key == "mismatch_share":
        return f"{percent(value)} of the non-enhancing tumour"
    return percent(value) if key == "enhancing_share" else str(value)
