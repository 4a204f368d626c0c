"""The table of features in Slicer's table view."""

import pytest
from support.scenes import new_scene

from gliomakit.core.radiomics import FeatureRow
from gliomakit.scene import tables
from gliomakit.scene.case import Basis, Case, Facts


@pytest.mark.parametrize("rows", [tables.MANY_ROWS, tables.MANY_ROWS + 1])
def test_only_a_long_table_leaves_its_view_when_it_changes(rows):
    case, basis = Case(new_scene()), Basis("scans", "mask", Facts())
    row = FeatureRow({f"t1_{n}": float(n) for n in range(rows)}, {}, [])
    table, view = tables.put_features(case, row, basis), case.scene.AddNewNodeByClass("vtkMRMLTableViewNode")
    for change in (lambda: tables.mark(case, False, False), lambda: tables.put_features(case, row, basis)):
        view.SetTableNodeID(table.GetID())
        change()
        assert bool(view.GetTableNodeID()) == (rows == tables.MANY_ROWS)
    assert (table.GetName(), table.GetNumberOfRows()) == ("Radiomics", rows)
