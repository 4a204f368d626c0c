"""Results as table nodes, which say so themselves when they are out of date."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import vtk
from vtk.util import numpy_support

from gliomakit.core.radiomics import FeatureRow
from gliomakit.scene.case import Basis, Case
from gliomakit.scene.derived import OVERLAY
from gliomakit.scene.i18n import tr as _
from gliomakit.scene.nodes import dated, modifying, nodes_of

BASIS, VALUES = "GliomaKit.Basis", "GliomaKit.Values"
# A view fills every cell again at each change of its table, even of the name. With more rows, that stalls the window.
MANY_ROWS = 2000


def set_columns(node: Any, columns: Mapping[str, Sequence[Any]], texts: Sequence[str] = ()) -> None:
    table = vtk.vtkTable()
    for name, values in columns.items():
        if name in texts:
            column = vtk.vtkStringArray()
            for value in values:
                column.InsertNextValue(value)
        else:
            column = numpy_support.numpy_to_vtk(np.array(values, float), deep=True)
        column.SetName(name)
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetLocked(True)


def _is_long(node: Any) -> bool:
    return node.IsA("vtkMRMLTableNode") and node.GetNumberOfRows() > MANY_ROWS


def _take_out_of_views(node: Any) -> None:
    for view in nodes_of(node.GetScene(), "vtkMRMLTableViewNode"):
        if view.GetTableNodeID() == node.GetID():
            view.SetTableNodeID(None)


def linked_or_new(case: Case, role: str, class_name: str, name: str) -> Any:
    if not case.linked(role):
        case.link(role, case.scene.AddNewNodeByClass(class_name, name))
    return case.linked(role)


def put_features(case: Case, row: FeatureRow, basis: Basis) -> Any:
    """One row a feature. One that has no value is NaN, with the reason beside it."""
    node = linked_or_new(case, "Features", "vtkMRMLTableNode", _("Radiomics"))
    notes = [row.reasons.get(name, "") for name in row.values]
    if _is_long(node) or len(notes) > MANY_ROWS:
        _take_out_of_views(node)
    with modifying(node):
        names, values = list(row.values), list(row.values.values())
        set_columns(node, {"Feature": names, "Value": values, "Note": notes}, ("Feature", "Note"))
        node.SetName(dated(node.GetName(), True))
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetAttribute(BASIS, f"{basis.scans} {basis.mask}")
        # A saved table keeps six digits.
        node.SetAttribute(VALUES, json.dumps(row.values))
        node.SetDescription(" ".join(row.warnings))
    return node


def features_hold(case: Case, basis: Basis) -> bool:
    node = case.linked("Features")
    return bool(node and node.GetAttribute(BASIS) == f"{basis.scans} {basis.mask}")


def feature_values(case: Case) -> dict[str, float | None]:
    node = case.linked("Features")
    assert node
    return json.loads(node.GetAttribute(VALUES))


def mark(case: Case, current: bool, features_current: bool) -> None:
    """Bring the names of the case's table and overlays into line with its state."""
    overlays = case.derived.of(OVERLAY).values()
    for node, holds in ((case.linked("Features"), features_current), *((node, current) for node in overlays)):
        if node and (name := dated(node.GetName(), holds)) != node.GetName():
            if _is_long(node):
                _take_out_of_views(node)
            node.SetName(name)
