"""The worklist: the patients of a tumour board or a cohort, one after another."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctk
import qt
from slicer.i18n import tr as _

from gliomakit.core.files import BOARD
from gliomakit.core.messages import Facts
from gliomakit.core.names import MARKERS
from gliomakit.core.summary import marker_text
from gliomakit.panels.parts import SMALL, Part, enable, font_metrics, set_font, show_notice, show_text
from gliomakit.panels.status import Status
from gliomakit.scene import worklist
from gliomakit.scene.session import State
from gliomakit.scene.worklist_folder import EXPORT, Reviews

FEWEST_ROWS = 4
# Three of the list's columns.
AGE, REMARKS, QUALITY = 1, 2, 3


def _status_titles() -> dict[str, str]:
    return {"pending": _("to do"), "edited": _("edited"), "accepted": _("accepted"), "rejected": _("rejected")}


def _entered(facts: Facts) -> str:
    """As in "IDH mutant, grade 3"."""
    parts = [_("treated")] if facts.treated else []
    for name, said in facts.known.items():
        if name not in MARKERS:
            parts.append(f"{name} {said}")
        elif isinstance(said, bool):
            parts.append(marker_text(name, said))
        else:
            parts.append(f"{MARKERS[name].title} {said}")
    return ", ".join(parts)


def _cells(reviews: Reviews, index: int) -> tuple[str, ...]:
    facts, heading, quality = reviews.facts(index), reviews.heading(index), reviews.quality(index)
    return (
        heading.study_id.strip() or reviews.entries[index].id,
        "" if facts.age is None else f"{facts.age:.3g}",
        "; ".join(filter(None, [_entered(facts), " ".join(heading.note.split())])),
        "" if quality is None else f"{quality:.2f}",
        _status_titles()[reviews.status(index)],
    )


class Worklist(Part):
    form = "Worklist"

    def __init__(self, parent: Any, status: Status, shown: Callable[[], None]) -> None:
        super().__init__(parent)
        self.shown = shown
        ui, self.status, self.list = self.ui, status, worklist.Worklist.of(self.session)
        # What the list was last filled from. A stroke changes none of it, and a cohort may have thousands of rows.
        self._listed: list[tuple[Any, ...]] = []
        self._current: int | None = None
        set_font(ui.caseLabel, bold=True)
        set_font(ui.savedLabel, scale=SMALL)
        ui.tableEdit.filters, ui.folderEdit.filters = ctk.ctkPathLineEdit.Files, ctk.ctkPathLineEdit.Dirs
        self._set_columns()
        self.keep_path(ui.tableEdit, "WorklistTable")
        self.keep_path(ui.folderEdit, "WorklistFolder")
        self.on(ui.beginButton, "clicked()", self._add)
        self.on(ui.addButton, "clicked()", self._add)
        self.on(ui.openFolderButton, "clicked()", self._open_folder)
        self.on(ui.openListButton, "clicked()", lambda: self._open(Path(ui.tableEdit.currentPath)))
        self.on(ui.removeButton, "clicked()", self._remove)
        self.on(ui.qualityBox, "clicked(bool)", self.list.sort)
        self.on(ui.previousButton, "clicked()", lambda: self._step(-1))
        self.on(ui.nextButton, "clicked()", lambda: self._step(1))
        self.on(ui.acceptButton, "clicked()", lambda: self.status.run(self.list.accept, self._move_on))
        self.on(ui.rejectButton, "clicked()", self._reject)
        self.on(ui.exportButton, "clicked()", lambda: self.status.run(self.list.export, self._exported))
        self.on(ui.showPdfButton, "clicked()", self._show_pdf)
        self.on(ui.closeListButton, "clicked()", lambda: self.attempt(self.list.finish))
        self.on(ui.caseList, "activated(QModelIndex)", lambda row: self._go(self._order()[row.row()]))
        self.on(ui.caseList, "itemSelectionChanged()", self.session.look_again)

    def _set_columns(self) -> None:
        tree = self.ui.caseList
        tree.setHeaderLabels([_("Patient"), _("Age"), _("Pathology, note"), _("Dice"), _("Mask")])
        tree.headerItem().setToolTip(QUALITY, _("The Dice that the automatic mask is expected to reach"))
        tree.headerItem().setToolTip(AGE, _("Type the open patient's age in the Scans tab."))
        tree.headerItem().setToolTip(REMARKS, _("Enter pathology in the Genotype tab, and a note in the Export tab."))
        tree.header().stretchLastSection = False
        tree.header().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        tree.header().setSectionResizeMode(REMARKS, qt.QHeaderView.Stretch)
        tree.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
        tree.setMinimumHeight((FEWEST_ROWS + 2) * font_metrics(tree).lineSpacing())

    # The list

    def _order(self) -> list[int]:
        return self.list.require_reviews().order

    def _chosen_folder(self, title: str) -> Path | None:
        """The dialog begins beside the last folder that was added, where the next patient is likely to be."""
        added = self.list.reviews.sources.added if self.list.reviews else ()
        folder = qt.QFileDialog.getExistingDirectory(self.widget, title, str(added[-1].parent) if added else "")
        return Path(folder) if folder else None

    def _out(self) -> Path | None:
        folder = self.ui.folderEdit.currentPath
        return Path(folder) if folder else None

    def _add(self) -> None:
        if folder := self._chosen_folder(_("Add a folder to the worklist")):
            before = len(self._order()) if self.list.reviews else 0
            self.status.run(lambda: self.list.add(folder, self._out()), lambda value: self._added(before))

    def _added(self, count_before: int) -> str | None:
        if self.list.cursor is None:
            self._move_on()
        return _("The list already has everyone in that folder.") if len(self._order()) == count_before else None

    def _open_folder(self) -> None:
        if folder := self._chosen_folder(_("Open a batch's output or a saved worklist")):
            self._open(folder)

    def _open(self, source: Path) -> None:
        self.status.run(lambda: self.list.open(source, self._out()), self._move_on)

    def _selected(self) -> int | None:
        tree = self.ui.caseList
        return next((self._order()[tree.indexOfTopLevelItem(item)] for item in tree.selectedItems()), None)

    def _remove(self) -> None:
        if (index := self._selected()) is not None:
            self.attempt(lambda: self.list.remove(index))

    def _pdf(self) -> Path:
        return self.list.require_reviews().folder / EXPORT / BOARD

    def _exported(self, failures: dict[str, str]) -> str:
        if not failures:
            return _("Exported every patient to {folder}").format(folder=self._pdf().parent)
        return _("Exported. Not analysed, as their pages explain: {ids}.").format(ids=", ".join(failures))

    def _show_pdf(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(self._pdf())))

    # Moving

    def _reject(self) -> None:
        if self.attempt(self.list.reject):
            self._move_on()

    def _place(self) -> int:
        """The open case's row, or -1."""
        return -1 if self.list.cursor is None else self._order().index(self.list.cursor)

    def _step(self, by: int) -> None:
        self._go(self._order()[self._place() + by])

    def _move_on(self, value: Any = None) -> None:
        if (index := self.list.following()) is not None:
            # Not from within the answer to the job before.
            self.session.scheduler.call("move on", lambda: self._go(index))

    def _go(self, index: int) -> None:
        def ended(outcome: object) -> None:
            self.session.scheduler.call("show the case", self._shown)

        self.status.run(lambda: self.list.go(index), ended, ended)

    def _shown(self) -> None:
        if not self.list.showing:
            return
        self.shown()
        # A mask that was refused comes without a result, and predicting from it gives the reason.
        if self.case.segmentation and not self.session.job and self.session.check() is State.NO_RESULT:
            self.status.run(self.session.predict)

    # Showing

    def update(self) -> None:
        super().update()
        ui, reviews = self.ui, self.list.reviews
        ui.openBox.visible, ui.listBox.visible = reviews is None, reviews is not None
        busy = self.busy
        for button in (ui.beginButton, ui.openFolderButton, ui.addButton, ui.closeListButton):
            enable(button, busy)
        enable(ui.openListButton, busy or ("" if ui.tableEdit.currentPath else _("Choose a cohort table first.")))
        if not reviews:
            return
        self._fill(reviews)
        self._enable_steps(reviews, busy)
        ui.caseList.enabled, ui.qualityBox.checked = not busy, reviews.by_quality
        can_sort = reviews.by_quality or not ui.caseList.isColumnHidden(QUALITY)
        enable(ui.qualityBox, None if can_sort else _("No mask in this list has an expected Dice yet."))
        ui.caseLabel.text = self._headline(reviews)
        self._show_problem()
        saved = _("Saved in {folder}.").format(folder=reviews.folder.name)
        ui.savedLabel.toolTip = f"<p>{html.escape(str(reviews.folder))}</p>"
        show_text(ui.savedLabel, "\n".join([f"{saved} {self._ahead()}", *self.list.notes]))

    def _show_problem(self) -> None:
        if not self.list.problem and self.list.draft and self.list.draft.reordered:
            text = _("Export all reads the files in their old order. Save this patient from the Export tab.")
            show_notice(self.ui, "problem", text, "MessageBoxWarning")
        else:
            show_notice(self.ui, "problem", self.list.problem, "MessageBoxCritical")

    def _enable_steps(self, reviews: Reviews, busy: str) -> None:
        ui, place, no_case = self.ui, self._place(), _("Open a patient first.")
        # A case that could not be read can be rejected, but not one whose scans the reader has replaced.
        can_reject = place >= 0 and (self.list.showing or not self.list.draft)
        for button, is_possible, reason in (
            (ui.previousButton, place > 0, _("No patient comes before this one.")),
            (ui.nextButton, place < len(reviews.order) - 1, _("No patient comes after this one.")),
            (ui.rejectButton, can_reject, no_case),
            (ui.acceptButton, self.list.showing, no_case),
            (ui.removeButton, self._selected() is not None, _("Select a patient first.")),
            (ui.exportButton, bool(reviews.order), _("Add a folder first.")),
            (ui.showPdfButton, self._pdf().exists(), _("Press Export all first.")),
        ):
            enable(button, busy or ("" if is_possible else reason))

    def _headline(self, reviews: Reviews) -> str:
        if (cursor := self.list.cursor) is None:
            return _("Press Next, or double-click a patient.")
        name, *_others, state = _cells(reviews, cursor)
        if not self.list.showing:
            state += ", " + (_("loading") if self.session.job and not self.list.draft else _("not shown"))
        text = _("{id} ({number} of {count}): {state}")
        return text.format(id=name, number=self._place() + 1, count=len(reviews.order), state=state)

    def _ahead(self) -> str:
        # After the last row, the case that is made ready is an earlier one, to which Next does not lead.
        if not (job := self.list.ahead) or self._place() == len(self._order()) - 1:
            return ""
        if self.list.preparing:
            return _("Preparing the next case…")
        return _("The next case could not be prepared.") if job.error else _("The next case is ready.")

    def _fill(self, reviews: Reviews) -> None:
        tree = self.ui.caseList
        rows = [(reviews.entries[index], reviews[index]) for index in reviews.order]
        if [entry for entry, _review in rows] != [entry for entry, _review in self._listed]:
            tree.clear()
            tree.addTopLevelItems([qt.QTreeWidgetItem() for _row in rows])
            self._listed, self._current = [(None, None)] * len(rows), None
        for place, (row, before) in enumerate(zip(rows, self._listed, strict=True)):
            if row != before:
                item, cells = tree.topLevelItem(place), _cells(reviews, reviews.order[place])
                for column, text in enumerate(cells):
                    item.setText(column, text)
                item.setToolTip(REMARKS, cells[REMARKS] and f"<p>{html.escape(cells[REMARKS])}</p>")
        if rows != self._listed:
            tree.setColumnHidden(QUALITY, all(reviews.quality(index) is None for index in reviews.order))
        self._listed = rows
        if self._current != self.list.cursor:
            self._current = self.list.cursor
            tree.setCurrentItem(None if self._current is None else tree.topLevelItem(self._place()))
