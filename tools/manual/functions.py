"""The reference of the Python interface, from its docstrings. The source is read, and not imported."""

import re
import textwrap
from collections.abc import Iterator

import griffe
from markup import fence, prose, table
from pages import ROOT

# By heading, the public names under `gliomakit`.
PUBLIC = {
    "Main functions": (
        "analyze",
        "segment",
        "batch",
        "train",
        "predict",
        "evaluate",
        "compare",
        "heatmap",
        "compute_maps",
        "analyze_biology",
    ),
    "What they return": (
        "pipeline.analysis.Analysis",
        "pipeline.batch.run.Batch",
        "pipeline.compare.Comparison",
        "pipeline.heatmap.Heatmap",
        "physiology.mapset.MapSet",
        "biology.run.Biology",
    ),
    "Options and errors": (
        "preprocess.prepare.PrepareOptions",
        "cohort.options.ReadOptions",
        "physiology.settings.MapSettings",
        "core.errors.GliomaError",
        "core.sequences.SequenceOrderError",
    ),
    "Reading": (
        "imaging.folder.read_study",
        "imaging.masks.read_mask",
        "cohort.read.read_cohort",
        "models.folder.load_model",
    ),
    "Single steps": (
        "preprocess.prepare.prepare",
        "imaging.resample.resample_mask",
        "anatomy.model.anatomy_of",
        "anatomy.atlas.carry_atlas",
        "measures.measure",
        "pipeline.features.study_features",
        "radiomics.patient_features",
        "pipeline.recipes.train",
        "evaluation.metrics.summarise",
        "evaluation.details.details",
    ),
}
# By heading, the classes whose methods Slicer's console offers.
CONSOLE = {
    "Both logic classes": ("scene.logic.CaseLogic",),
    "GliomaGenotyperLogic": ("scene.logic.GenotyperLogic", "panels.console.GliomaGenotyperLogic"),
    "GliomaSurvivalLogic": ("scene.logic.SurvivalLogic",),
}
_ABOUT_THE_CONSOLE = (
    "Import the classes as `from GliomaGenotyper import GliomaGenotyperLogic` and "
    "`from GliomaSurvival import GliomaSurvivalLogic`. They share one case and one worker. "
    "[Working in 3D Slicer](slicer.md#the-console) has examples."
)


def reference() -> str:
    package = griffe.load("gliomakit", search_paths=[ROOT / "src"], allow_inspection=False)
    parts = []
    for heading, names in PUBLIC.items():
        parts.append(f"## {heading}")
        for name in names:
            parts += [f"### gliomakit.{name}", *_entry(name.rpartition(".")[2], package[name])]
    parts += ["## Slicer's console", _ABOUT_THE_CONSOLE]
    for heading, names in CONSOLE.items():
        # `members` leaves out what a class inherits, which stands under its own heading.
        calls = [call for name in names for call in package[name].members.values() if _is_public_call(call)]
        parts += [f"### {heading}", table(("Call", "What it does"), map(_row, calls))]
    return "\n\n".join(parts)


def _is_public_call(member: griffe.Object | griffe.Alias) -> bool:
    # Slicer itself calls getParameterNode.
    return member.is_function and not member.name.startswith("_") and member.name != "getParameterNode"


def _row(method: griffe.Function) -> tuple[str, str]:
    sentences = []
    for section in _sections(method):
        if isinstance(section, griffe.DocstringSectionParameters):
            sentences += [f"`{one.name}`: {prose(one.description)}" for one in section.value]
        else:
            sentences += _paragraphs(section.value)
    return f"`{_signature(method.name, method.parameters)}`", "<br>".join(sentences)


def _sections(found: griffe.Function | griffe.Class) -> list[griffe.DocstringSection]:
    if found.docstring is None:
        raise ValueError(f"{found.path} has no docstring.")
    return found.docstring.parse("google", warnings=False)


def _entry(name: str, found: griffe.Function | griffe.Class) -> Iterator[str]:
    if found.is_function:
        yield fence("text", textwrap.fill(_signature(name, found.parameters), 88, subsequent_indent="    "))
    for section in _sections(found):
        if isinstance(section, griffe.DocstringSectionParameters | griffe.DocstringSectionAttributes):
            title = "Parameter" if isinstance(section, griffe.DocstringSectionParameters) else "Attribute"
            yield table((title, "Meaning"), [(f"`{one.name}`", prose(one.description)) for one in section.value])
        elif isinstance(section, griffe.DocstringSectionReturns):
            yield "**Returns:** " + prose(" ".join(one.description for one in section.value))
        elif isinstance(section, griffe.DocstringSectionAdmonition):
            yield from _paragraphs(section.value.description)
        else:
            yield from _paragraphs(section.value)


def _signature(name: str, parameters: griffe.Parameters) -> str:
    """Without the annotations, whose aliases would tell a reader less than the table does."""
    words: list[str] = []
    for one in parameters:
        if one.name == "self":
            continue
        if one.kind is griffe.ParameterKind.keyword_only and "*" not in words:
            words.append("*")
        if one.kind is griffe.ParameterKind.var_keyword:
            words.append(f"**{one.name}")
        elif one.default is None:
            words.append(one.name)
        else:
            is_literal = isinstance(one.default, str | griffe.ExprTuple)
            words.append(f"{one.name}={one.default if is_literal else '...'}")
    return f"{name}({', '.join(words)})"


def _paragraphs(text: str) -> Iterator[str]:
    for paragraph in text.split("\n\n"):
        if paragraph.startswith(">>> "):
            yield fence("pycon", paragraph)
        elif paragraph.startswith("- "):
            yield "\n".join(map(prose, re.split(r"\n(?=- )", paragraph)))
        else:
            yield prose(paragraph)
