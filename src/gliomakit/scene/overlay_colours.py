"""The colours of an overlay: one for each sign, and clear where the image gives no evidence."""

from typing import Any

import numpy as np

from gliomakit.core.model_results import OverlayInfo
from gliomakit.scene.case import Case
from gliomakit.scene.derived import COLOURS
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import modifying

# An overlay is clear below the first of these strengths. From there it brightens, up to the second.
FAINTEST, STRONGEST = 0.1, 0.7
# Slicer draws a voxel of a volume either fully or not at all, so brightness must stand in for opacity.
_DIMMEST = 0.6
_ENTRIES = 256


def colour_at(overlay: OverlayInfo, value: float) -> list[float]:
    """Red, green, blue and opacity, each from 0 to 1, for a value from -1 to +1."""
    colour = overlay.positive_colour if value > 0 else overlay.negative_colour
    brightness = float(np.interp(abs(value), (FAINTEST, STRONGEST), (_DIMMEST, 1)))
    return [*(brightness * channel / 255 for channel in colour), float(abs(value) >= FAINTEST)]


def apply(case: Case, node: Any, overlay: OverlayInfo) -> None:
    """Give an overlay's volume node those colours, on the one scale that all patients share."""
    if not node.GetDisplayNode():
        node.AddAndObserveDisplayNodeID(case.scene.AddNewNodeByClass("vtkMRMLScalarVolumeDisplayNode").GetID())
    table, display = _table(case, overlay), node.GetDisplayNode()
    if display.GetColorNodeID() != table.GetID():
        with modifying(display):
            display.SetAndObserveColorNodeID(table.GetID())
            display.SetAutoWindowLevel(False)
            display.SetWindowLevelMinMax(-1, 1)
            display.SetApplyThreshold(False)


def _table(case: Case, overlay: OverlayInfo) -> Any:
    if table := case.derived.get(COLOURS, overlay.key):
        return table
    title = _("Colours of overlay {name}").format(name=overlay.key)
    with modifying(case.derived.node(COLOURS, overlay.key, "vtkMRMLColorTableNode", title)) as table:
        table.SetTypeToUser()
        table.SetNumberOfColors(_ENTRIES)
        for entry, value in enumerate(np.linspace(-1, 1, _ENTRIES)):
            table.SetColor(entry, f"{value:+.3f}", *colour_at(overlay, value))
    return table
