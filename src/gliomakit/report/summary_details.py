"""What the summary leaves out. The report folds it away, and the terminal prints it under `--verbose`."""

from dataclasses import dataclass

from gliomakit.core import model_results
from gliomakit.core import summary as wording
from gliomakit.core.findings import finding_rows, vasari_rows
from gliomakit.core.names import MARKERS, SEQUENCE_TITLES
from gliomakit.core.nomogram import nomogram_rows, nomogram_svg
from gliomakit.core.results import COMPARISON, ModelResult, Provenance, Result

Rows = list[tuple[str, str]]
_VASARI_NOTE = (
    "Computed from the mask, with structures as an atlas estimates them. "
    "A feature that these inputs cannot give is left out."
)


@dataclass(frozen=True)
class Section:
    """`drawing` is SVG that we wrote."""

    title: str
    rows: Rows
    note: str = ""
    drawing: str = ""


def detail_sections(result: Result) -> list[Section]:
    """Those that have something to say of this result."""
    drivers = _driver_rows(result)
    sections = [
        Section("Location and measures", finding_rows(result)),
        Section("VASARI features", vasari_rows(result), _VASARI_NOTE if result.vasari else ""),
        Section("Thresholds and validation", wording.marker_details(result), wording.not_predictable(result)),
        Section("What drove the predictions", drivers, wording.DRIVERS_NOTE if drivers else ""),
    ]
    if who := result.who_type:
        sections.append(
            Section("WHO 2021 type", [*wording.who_rows(who), ("Tree", wording.who_path(who))], who.note or "")
        )
    survival = result.survival
    figures = [*wording.survival_rows(survival), *wording.survival_details(survival)] if survival else []
    scores = [row for one in result.opinions if one.score for row in model_results.score_rows(one.score)]
    score_notes = " ".join(f"DPS: {one.score.note}" for one in result.opinions if one.score and one.score.note)
    sections.append(Section("Survival in detail", [*scores, *figures], score_notes))
    if chart := result.nomogram:
        sections.append(Section("Nomogram", nomogram_rows(chart), chart["note"], nomogram_svg(chart, "os")))
    sections.append(Section("For comparison: the bundled model", wording.comparison_rows(result)))
    sections += [_own_prediction(one) for one in result.opinions if one.recipe != COMPARISON]
    sections.append(Section("Provenance", _provenance_rows(result.provenance)))
    return [section for section in sections if section.rows or section.note]


def _driver_rows(result: Result) -> Rows:
    drivers = {MARKERS[name].title: marker.drivers for name, marker in result.markers.items()}
    drivers["Survival"] = result.survival.drivers if result.survival else []
    return [(title, wording.driver_list(found)) for title, found in drivers.items() if found]


def _own_prediction(prediction: ModelResult) -> Section:
    """The bundled network is a part of the default prediction, so its markers would be a second answer."""
    rows = []
    if prediction.model != "multitask":
        rows = [(line[0], ", ".join(filter(None, line[1:]))) for line in wording.marker_rows(prediction)]
        rows += [("WHO 2021 type", prediction.who_type.name)] if prediction.who_type else []
        rows += model_results.group_rows(prediction)
    return Section(model_results.title(prediction) + (", by itself" if rows else ""), rows, " ".join(prediction.notes))


def _provenance_rows(provenance: Provenance) -> Rows:
    rows = [
        ("Analysed", f"{provenance['created']}, with GliomaKit {provenance['version']}"),
        ("Age", "not given" if provenance["age"] is None else f"{provenance['age']:g} years"),
        ("Mask", provenance["mask"]),
    ]
    for name, scan in provenance.get("images", {}).items():
        size, spacing = " x ".join(map(str, scan["size"])), " x ".join(f"{mm:.3g}" for mm in scan["spacing_mm"])
        source = f"; {scan['source']}" if "source" in scan else ""
        rows.append((SEQUENCE_TITLES.get(name, name), f"{size} voxels of {spacing} mm, CRC {scan['crc32']}{source}"))
    if steps := provenance.get("preparation"):
        rows.append(("Preparation", "; ".join(step.rstrip(".") for step in steps)))
    models = [f"{model['name']} ({model['checksum'][:12]})" for model in provenance["models"].values()]
    return [*rows, ("Models", ", ".join(models))] if models else rows
