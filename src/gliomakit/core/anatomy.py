"""The brain structures that the anatomy model labels, each declared once."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["left", "right"]
Tissue = Literal["cortex", "white matter", "deep", "ventricle"]
Function = Literal["motor", "language", "visual"]
Colour = tuple[int, int, int]

LOCATIONS = (
    "frontal",
    "temporal",
    "parietal",
    "occipital",
    "insula",
    "thalamus",
    "basal ganglia",
    "corpus callosum",
    "brainstem",
    "cerebellum",
)
# A structure's label on the right is its label on the left plus this.
RIGHT_OFFSET = 100


@dataclass(frozen=True)
class Structure:
    """One label. Every structure has a left and a right half, those on the midline included.

    `part` is the name without its side, and `location` is None for a ventricle. `function` marks eloquent cortex.
    Language is assumed to lie on the left. `colour` is red, green and blue, from 0 to 255.
    """

    value: int
    name: str
    title: str
    side: Side
    colour: Colour
    location: str | None
    tissue: Tissue
    part: str
    function: Function | None = None


# Models store these labels by position, so a new part goes at the end.
# No colour is near a tumour compartment's sky blue, orange or yellow.
_PARTS: tuple[tuple[str, str, str | None, Tissue, Function | None, Colour], ...] = (
    ("frontal_cortex", "frontal cortex", "frontal", "cortex", None, (150, 110, 200)),
    ("motor_cortex", "motor cortex", "frontal", "cortex", "motor", (190, 40, 200)),
    ("inferior_frontal_cortex", "posterior inferior frontal gyrus", "frontal", "cortex", "language", (100, 50, 170)),
    ("frontal_white_matter", "frontal white matter", "frontal", "white matter", None, (200, 180, 220)),
    ("temporal_cortex", "temporal cortex", "temporal", "cortex", None, (60, 150, 80)),
    ("superior_temporal_cortex", "posterior superior temporal gyrus", "temporal", "cortex", "language", (0, 100, 50)),
    ("hippocampus", "hippocampus and amygdala", "temporal", "cortex", None, (110, 150, 90)),
    ("temporal_white_matter", "temporal white matter", "temporal", "white matter", None, (170, 210, 170)),
    ("parietal_cortex", "parietal cortex", "parietal", "cortex", None, (205, 110, 150)),
    ("parietal_white_matter", "parietal white matter", "parietal", "white matter", None, (230, 190, 205)),
    ("occipital_cortex", "occipital cortex", "occipital", "cortex", None, (30, 130, 115)),
    ("visual_cortex", "primary visual cortex", "occipital", "cortex", "visual", (0, 80, 80)),
    ("occipital_white_matter", "occipital white matter", "occipital", "white matter", None, (150, 190, 175)),
    ("insular_cortex", "insular cortex", "insula", "cortex", None, (150, 50, 100)),
    ("insular_white_matter", "subinsular white matter", "insula", "white matter", None, (190, 150, 165)),
    ("thalamus", "thalamus", "thalamus", "deep", None, (110, 90, 140)),
    ("basal_ganglia", "basal ganglia", "basal ganglia", "deep", None, (95, 115, 70)),
    ("internal_capsule", "internal capsule", "basal ganglia", "white matter", None, (175, 185, 160)),
    ("corpus_callosum", "corpus callosum", "corpus callosum", "white matter", None, (225, 225, 225)),
    ("brainstem", "brainstem", "brainstem", "deep", None, (140, 140, 145)),
    ("cerebellum", "cerebellum", "cerebellum", "deep", None, (130, 110, 100)),
    ("lateral_ventricle", "lateral ventricle", None, "ventricle", None, (45, 45, 130)),
    ("third_ventricle", "half of the third ventricle", None, "ventricle", None, (60, 50, 120)),
    ("fourth_ventricle", "half of the fourth ventricle", None, "ventricle", None, (35, 35, 105)),
)
_SIDES: tuple[tuple[Side, int], ...] = (("left", 0), ("right", RIGHT_OFFSET))

STRUCTURES = tuple(
    Structure(
        value=number + offset,
        name=f"{side}_{part}",
        title=f"{side.capitalize()} {title}",
        side=side,
        colour=colour,
        location=location,
        tissue=tissue,
        part=part,
        function=None if (function, side) == ("language", "right") else function,
    )
    for side, offset in _SIDES
    for number, (part, title, location, tissue, function, colour) in enumerate(_PARTS, start=1)
)
# Each part's label on the left.
PARTS = {structure.part: structure.value for structure in STRUCTURES if structure.side == "left"}
VENTRICLES = tuple(structure.value for structure in STRUCTURES if structure.tissue == "ventricle")
