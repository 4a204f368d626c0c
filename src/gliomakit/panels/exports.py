"""What leaves the scene: the summary and the report with their files, DICOM SEG, CSV, and the radiomics table."""

from pathlib import Path
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core.files import REPORT, RESULT, SUMMARY
from gliomakit.core.radiomics import DEFAULT_PRESET, PRESETS
from gliomakit.panels import views
from gliomakit.panels.parts import SMALL, Part, enable, keep_lines, set_font, show_text
from gliomakit.panels.status import Status
from gliomakit.scene import tasks
from gliomakit.scene.session import State
from gliomakit.scene.volumes import from_dicom, reference_volume

OUTPUTS = (SUMMARY, REPORT, RESULT, "segmentation.nii.gz", "segmentation.seg.nrrd")


def _saved_to(path: Path) -> str:
    return _("Saved to {path}").format(path=path)


def _ask_file(parent: Any, title: str, name: str, kinds: str, folder: Path | None = None) -> Path | None:
    path = qt.QFileDialog.getSaveFileName(parent, title, str(Path(folder or slicer.app.defaultScenePath, name)), kinds)
    return Path(path) if path else None


class Save(Part):
    form = "Save"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        self.status = status
        self._folder: Path | None = None
        self._saved: object = None
        self.on(self.ui.saveButton, "clicked()", self._ask)
        self.on(self.ui.summaryButton, "clicked()", lambda: self._open(SUMMARY))
        self.on(self.ui.openButton, "clicked()", lambda: self._open(REPORT))
        self.on(self.ui.idEdit, "textEdited(QString)", lambda text: self.case.set_heading(study_id=text))
        self.on(self.ui.noteEdit, "textChanged()", self._note_changed)
        set_font(self.ui.reasonLabel, scale=SMALL)
        keep_lines(self.ui.noteEdit, 6)
        self.on(self.ui.segButton, "clicked()", self._ask_seg)
        self.on(self.ui.csvButton, "clicked()", self._ask_csv)

    def _note_changed(self) -> None:
        if self.ui.noteEdit.plainText != self.case.heading.note:
            self.case.set_heading(note=self.ui.noteEdit.plainText)

    def _ask_seg(self) -> None:
        title, start = _("The DICOM folder that the scans came from"), slicer.app.defaultScenePath
        source = tasks.dicom_source(self.session) or qt.QFileDialog.getExistingDirectory(self.widget, title, start)
        title = _("Export as DICOM SEG")
        if source and (path := _ask_file(self.widget, title, "segmentation.dcm", "DICOM (*.dcm)", self._folder)):
            self.export_seg(path, Path(source))

    def export_seg(self, path: Path, source: Path | None = None) -> None:
        self.status.run(lambda: tasks.export_seg(self.session, path, source), lambda answer: _saved_to(path))

    def _ask_csv(self) -> None:
        if path := _ask_file(self.widget, _("Export the result"), "result.csv", "CSV (*.csv)", self._folder):
            self.export_csv(path)

    def export_csv(self, path: Path) -> None:
        self.status.run(lambda: tasks.export_csv(self.session, path), lambda answer: _saved_to(path))

    def _ask(self) -> None:
        start = str(self._folder or slicer.app.defaultScenePath)
        if folder := qt.QFileDialog.getExistingDirectory(self.widget, _("Folder for this case's report"), start):
            self.save(Path(folder))

    def save(self, folder: Path) -> None:
        there = [name for name in OUTPUTS if (folder / name).exists()]
        question = _("This folder already holds {files}. Replace them?").format(files=", ".join(there))
        if there and not slicer.util.confirmOkCancelDisplay(question):
            return
        content = self._content()

        def saved(answer: Any) -> str:
            self._folder, self._saved = folder, content
            return _saved_to(folder)

        self.status.run(lambda: tasks.save(self.session, folder, self.ui.nameCheck.checked), saved)

    def _content(self) -> object:
        return self.session.shown, self.case.heading

    def _open(self, name: str) -> None:
        if self._folder:
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self._folder / name)))

    def update(self) -> None:
        ui, heading, volumes = self.ui, self.case.heading, self.case.sequences
        if ui.idEdit.text != heading.study_id:
            ui.idEdit.text = heading.study_id
        if ui.noteEdit.plainText != heading.note:
            ui.noteEdit.plainText = heading.note
        reasons = {
            State.NO_RESULT: _("There is no result to export yet."),
            State.OUT_OF_DATE: _("The result is out of date."),
        }
        reason = reasons.get(self.session.state) or self.busy
        no_series = ""
        if volumes and not from_dicom(reference_volume(volumes)):
            no_series = _("A DICOM SEG refers to a DICOM series, and these scans were not read from one.")
        enable(ui.saveButton, reason)
        enable(ui.csvButton, reason)
        enable(ui.segButton, no_series or reason)
        for button in (ui.summaryButton, ui.openButton):
            enable(button, reason or (None if self._saved == self._content() else _("Save this result first.")))
        show_text(ui.reasonLabel, " ".join(filter(None, [reasons.get(self.session.state), no_series])))


class Radiomics(Part):
    form = "Radiomics"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        ui, self.status = self.ui, status
        for name, description in PRESETS.items():
            ui.presetBox.addItem(description, name)
        ui.paramsEdit.filters = ctk.ctkPathLineEdit.Files
        self.on(ui.presetBox, "activated(int)", lambda n: self.case.node.SetParameter("Preset", list(PRESETS)[n]))
        self.keep_path(ui.paramsEdit, "RadiomicsParameters")
        self.on(ui.computeButton, "clicked()", self._compute)
        self.on(ui.tableButton, "clicked()", lambda: self._show(self.case.linked("Features")))
        self.on(ui.exportButton, "clicked()", self._ask)

    def _show(self, table: Any) -> None:
        views.show_table(self.session, table)

    def _compute(self) -> None:
        preset, params = self.ui.presetBox.currentData, self.ui.paramsEdit.currentPath
        self.status.run(lambda: tasks.features(self.session, preset, Path(params) if params else None), self._show)

    def _ask(self) -> None:
        if path := _ask_file(self.widget, _("Export the features"), "features.csv", "CSV (*.csv)"):
            self.export(path)

    def export(self, path: Path) -> None:
        self.status.run(lambda: tasks.export_features(self.session, path), lambda answer: _saved_to(path))

    def update(self) -> None:
        super().update()
        ui, session, node, table = self.ui, self.session, self.case.node, self.case.linked("Features")
        ui.presetBox.currentIndex = ui.presetBox.findData(node.GetParameter("Preset") or DEFAULT_PRESET)
        ready = bool(self.case.segmentation and self.case.volumes)
        lack, no_table = _("Features need volumes and a segmentation."), _("Compute the features first.")
        enable(ui.computeButton, self.busy if ready else lack)
        enable(ui.tableButton, None if table else no_table)
        enable(ui.exportButton, self.busy if session.features_current else no_table)
        if table and session.features_current:
            text = _("{count} features.").format(count=table.GetNumberOfRows())
            text += f" {table.GetDescription() or ''}"
        else:
            text = _("The table is out of date. Compute it again.") if table else ""
        show_text(ui.featuresLabel, text if ready else lack)
