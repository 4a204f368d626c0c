"""The section for physiological maps."""

from pathlib import Path
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core.maps import MAPS, SERIES
from gliomakit.panels import views
from gliomakit.panels.parts import Part, enable, label, show_text
from gliomakit.panels.status import Status
from gliomakit.scene import maps
from gliomakit.scene.nodes import nodes_of

OPACITY = 0.85
SEQUENCE = "vtkMRMLSequenceNode"
TITLES = {
    "dwi": "Diffusion",
    "dsc-ge": "GE DSC",
    "dsc-se": "SE DSC",
    "dsc-hybrid": "Hybrid DSC",
    "gre": "GRE echoes",
    "gre-phase": "GRE phase",
    "se": "SE echoes",
}
TIMED = {"dsc-ge": "30ms", "dsc-se": "80ms", "dsc-hybrid": "25, 80ms", "gre": "10, 20, 30ms", "se": "15, 30, 45ms"}


class _Row:
    """One series: a node of the scene or a path, and its echo times or b-values."""

    def __init__(self, name: str) -> None:
        self.node, self.path, self.stated = slicer.qMRMLNodeComboBox(), ctk.ctkPathLineEdit(), qt.QLineEdit()
        self.node.nodeTypes = [SEQUENCE, "vtkMRMLDiffusionWeightedVolumeNode"] if name == "dwi" else [SEQUENCE]
        self.node.noneEnabled, self.node.addEnabled, self.node.removeEnabled = True, False, False
        self.node.noneDisplay = _("File")
        self.node.setMRMLScene(slicer.mrmlScene)
        self.path.filters, self.path.showHistoryButton = ctk.ctkPathLineEdit.Files, False
        self.path.sizeAdjustPolicy = ctk.ctkPathLineEdit.AdjustToMinimumContentsLength
        self.path.toolTip = _("A 4-D file, or any one file of a DICOM series.")
        self.stated.placeholderText = _("b-values") if name == "dwi" else _("Echo times")
        self.stated.toolTip = _("Only if the files do not say. For example: {example}").format(
            example=TIMED.get(name, "0, 1000")
        )
        self.stated.enabled, self.stated.maximumWidth = name != "gre-phase", 90
        self.node.minimumWidth = self.node.maximumWidth = 100

    @property
    def source(self) -> Any:
        return self.node.currentNode() or (Path(self.path.currentPath) if self.path.currentPath else None)


class Maps(Part):
    form = "Maps"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        ui, self.status = self.ui, status
        self.rows = {name: _Row(name) for name in SERIES}
        self._listed: list[tuple[str, str]] = []
        self._scan: object = None
        grid = ui.seriesBox.layout()
        for number, (name, row) in enumerate(self.rows.items()):
            title = label(_(TITLES[name]))
            title.toolTip = SERIES[name]
            for column, widget in enumerate((title, row.node, row.path, row.stated)):
                grid.addWidget(widget, number, column)
            self.on(row.node, "currentNodeChanged(vtkMRMLNode*)", lambda node: self.update())
            self.on(row.path, "currentPathChanged(QString)", lambda path: self.update())
        grid.setColumnStretch(2, 1)
        for box in (ui.arteryBox, ui.whiteBox, ui.adcBox):
            box.setMRMLScene(slicer.mrmlScene)
        self.fold(ui.moreButton, ui.moreBox)
        self.on(ui.mapsSection, "contentsCollapsed(bool)", lambda collapsed: self.update())
        self.on(ui.computeButton, "clicked()", self._compute)
        self.on(ui.mapBox, "activated(int)", lambda index: self.show(ui.mapBox.itemData(index)))
        self.on(ui.arteryButton, "clicked()", self._show_artery)
        self.on(ui.tableButton, "clicked()", self._measure)
        self.on(ui.caseCheck, "clicked(bool)", lambda wanted: maps.add_to_case(self.case, wanted))

    def _compute(self) -> None:
        ui = self.ui
        series = {name: row.source for name, row in self.rows.items() if row.source}
        stated = {name: text for name in series if (text := self.rows[name].stated.text.strip())}
        options = {
            "bval": stated.pop("dwi", None),
            "echo_times": stated,
            "repetition_time": ui.repetitionEdit.text.strip() or None,
            "field_strength": ui.fieldEdit.text.strip() or None,
            "bvec": ui.bvecEdit.currentPath or None,
            "aif" if series.keys() & {"dsc-ge", "dsc-hybrid"} else "aif_se": ui.arteryBox.currentNode(),
            "white_matter": ui.whiteBox.currentNode(),
            "adc": ui.adcBox.currentNode(),
        }
        settings = {"leakage": ui.leakageCheck.checked, "motion": ui.motionCheck.checked}
        self.status.run(lambda: maps.compute(self.session, series, settings, **options), self._computed)

    def _computed(self, nodes: dict[str, Any]) -> None:
        self.update()
        self.show(next(name for name in (self.ui.mapBox.currentData, "cbv", *nodes) if name in nodes))

    def show(self, name: str | None) -> None:
        """Lay one map over the scans, with its legend, or none."""
        nodes = maps.map_nodes(self.case)
        node, ours = nodes.get(name or ""), [key for _name, key in self._listed]
        self.ui.mapBox.currentIndex = self.ui.mapBox.findData(name if node else "")
        if node and not self.case.volumes:
            slicer.util.setSliceViewerLayers(background=node, foreground=None, fit=True)
        else:
            for layers in nodes_of(slicer.mrmlScene, "vtkMRMLSliceCompositeNode"):
                if node or layers.GetForegroundVolumeID() in ours:
                    views.lay_over(layers, node, OPACITY if node else 0)
        if node and name:
            _legend(node, name)

    def _show_artery(self) -> None:
        self.session.schedule("layout", views.chart_steps(self.case, [maps.CHART], self.case.linked))
        if (points := self.case.linked(maps.POINTS)) and points.GetNumberOfControlPoints():
            views.jump(points.GetNthControlPointPositionWorld(0))

    def _measure(self) -> None:
        self.status.run(lambda: maps.measure(self.session), lambda table: views.show_table(self.session, table))

    def update(self) -> None:
        ui, case, idle = self.ui, self.case, not self.session.job
        nodes, record = maps.map_nodes(case), maps.record(case)
        if (listed := [(name, node.GetID()) for name, node in nodes.items()]) != self._listed:
            chosen = ui.mapBox.currentData
            if not listed:
                self.show(None)
            self._listed = listed
            ui.mapBox.clear()
            for name, title in {"": _("None"), **{name: MAPS[name].label for name in nodes}}.items():
                ui.mapBox.addItem(title, name)
            ui.mapBox.currentIndex = max(ui.mapBox.findData(chosen), 0)
        self._forget_other_patient()
        in_scene = any(row.node.nodeCount() for row in self.rows.values())
        for row in self.rows.values():
            row.node.visible, row.path.enabled = in_scene, not row.node.currentNode()
        has_series = any(row.source for row in self.rows.values())
        enable(ui.computeButton, self.busy if has_series else _("Choose at least one series."))
        ui.resultsBox.visible = bool(nodes)
        has_artery = record and record["artery"] and case.linked(maps.CHART)
        enable(ui.arteryButton, None if has_artery else _("Only a DSC series has an arterial input."))
        enable(ui.tableButton, self.busy if case.segmentation else _("The case has no segmentation."))
        enable(ui.caseCheck, self.busy if case.volumes else _("The case has no scans."))
        ui.caseCheck.checked = bool(maps.maps_in_case(case))
        if record and idle:
            notes = [_invalid(record["summary"]), *record["warnings"]]
            if case.linked(maps.TABLE) and not maps.table_is_current(case):
                notes.append(_("The table is out of date. Make it again."))
            show_text(ui.notesLabel, "\n".join(notes))
            ui.notesLabel.toolTip = "\n".join(record["steps"])

    def _forget_other_patient(self) -> None:
        """What was chosen for one patient's scans must not pass to the next."""
        scan = next(iter(maps.reference(self.case).values()), None)
        before, self._scan = self._scan, scan or self._scan
        if before and scan and scan is not before:
            for row in self.rows.values():
                row.node.setCurrentNode(None)
                row.path.currentPath = row.stated.text = ""
            for box in (self.ui.arteryBox, self.ui.whiteBox, self.ui.adcBox):
                box.setCurrentNode(None)
            self.ui.bvecEdit.currentPath = self.ui.repetitionEdit.text = self.ui.fieldEdit.text = ""


def _invalid(summary: dict[str, Any]) -> str:
    shares = [
        f"{MAPS[name].title} {one['invalid'] / one['voxels']:.1%}" for name, one in summary.items() if one["invalid"]
    ]
    return _("Invalid voxels, masked: {shares}.").format(shares=", ".join(shares) or _("none"))


def _legend(node: Any, name: str) -> None:
    """Slicer shows it in the views that show the volume."""
    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(node)
    kind = MAPS[name]
    legend.SetTitleText(f"{kind.title}\n{kind.unit}")
    # The font grows until the labels fill the legend's width, so all are padded alike.
    legend.SetLabelFormat("%7.5f" if kind.window[1] < 0.01 else "%7.3g")
    legend.SetSize(0.15, 0.5)
    legend.SetVisibility(True)
