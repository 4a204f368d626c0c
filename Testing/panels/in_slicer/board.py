"""A tumour board of four, with the real mouse. Three patients are in WORK/patients, and the fourth is WORK/late.

WORK/ages.json has their ages, by id. Screenshots are left in WORK/screenshots.
"""

import json

import slicer
from support.reader import (
    arrange_window,
    choose,
    double_click,
    layers,
    naming,
    open_tab,
    pause,
    press,
    screenshot,
    wholly_seen,
)
from support.steps import WORK, notes, open_module, settle, step, until, words

from gliomakit.core import summary

panel = open_module("GliomaGenotyper")
session, logic, ui, cases = panel.session, panel.logic, panel.worklist.ui, panel.worklist.list
arrange_window()
AGES, NOTE = json.loads((WORK / "ages.json").read_bytes()), "Resection proposed; awake mapping."
answers = notes.setdefault("answers", {})


def rows():
    items = (ui.caseList.topLevelItem(row) for row in range(ui.caseList.topLevelItemCount))
    return [[item.text(column) for column in range(ui.caseList.columnCount)] for item in items]


def until_shown(index):
    until(lambda: session.error or (cases.cursor == index and session.shown and not session.job))
    pause()
    settle(session)


def add(button, folder):
    with naming(folder):
        press(button)
    until(lambda: not session.job)


def type_age():
    open_tab(panel, "scans")
    panel.inputs.ui.ageEdit.selectAll()
    panel.inputs.ui.ageEdit.insert(str(AGES[session.case.title]))
    settle(session)


def keep_answer():
    answers[session.case.title] = summary.answer(logic.result()).headline


@step
def a_folder_without_scans_is_refused_and_begins_no_list():
    (WORK / "letters").mkdir()
    add(ui.beginButton, WORK / "letters")
    assert "letters" in words(panel.header.widget) and session.error and ui.beginButton.visible
    screenshot("board-refused")


@step
def a_folder_of_three_is_added_and_the_first_opens():
    add(ui.beginButton, WORK / "patients")
    until_shown(0)
    assert [row[0] for row in rows()] == list(AGES)[:3] and "age unknown" in words(panel.header.widget)
    screenshot("board-first")
    type_age()
    keep_answer()


@step
def the_next_patient_has_nothing_of_the_last():
    press(ui.nextButton)
    until_shown(1)
    assert session.case.facts.age is None
    shown = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert [node.GetName() for node in shown if node.GetDisplayNode().GetVisibility()] == [f"{list(AGES)[1]} tumour"]
    assert layers().GetBackgroundVolumeID() == logic.volumeNodes()["t1c"].GetID()
    type_age()
    choose(panel.known.boxes["idh"], "mutant")
    open_tab(panel, "export")
    panel.save.ui.noteEdit.insertPlainText(NOTE)
    settle(session)
    keep_answer()


@step
def a_late_patient_is_added_and_a_folder_added_twice_lists_nobody_twice():
    add(ui.addButton, WORK / "patients")
    assert "already has everyone" in words(panel.header.widget)
    add(ui.addButton, next((WORK / "late").iterdir()))
    settle(session)
    assert [row[0] for row in rows()] == list(AGES) and cases.cursor == 1
    for index in (2, 3):
        press(ui.nextButton)
        until_shown(index)
        type_age()
        keep_answer()
    screenshot("board-late")


@step
def a_double_click_leads_back_to_what_was_entered():
    double_click(ui.caseList, 1)
    until_shown(1)
    assert summary.answer(logic.result()).headline == answers[session.case.title]
    assert logic.volumeNodes()["t1c"].GetName() == f"{session.case.title} T1c"
    assert [row[1] for row in rows()] == [str(age) for age in AGES.values()] and rows()[1][2] == f"IDH mutant; {NOTE}"
    assert all(wholly_seen(control) for control in (ui.addButton, ui.caseList, ui.nextButton, ui.exportButton))
    assert ui.caseList.verticalScrollBar().maximum == 0
    screenshot("worklist")


@step
def every_tab_is_whole_on_a_large_screen():
    arrange_window(1920, 1010)
    # Slicer's logo and help section come back, and push the list down.
    until(lambda: slicer.util.findChild(slicer.util.mainWindow(), "LogoLabel").visible)
    pause(1)
    double_click(ui.caseList, 0)
    until_shown(0)
    for name in list(panel.pages)[:-1]:
        open_tab(panel, name)
        screenshot(f"large-{name}")
        assert wholly_seen(panel.slot(name)), name


@step
def the_board_is_exported():
    press(ui.exportButton)
    settle(session)
    assert "Exported every patient" in words(panel.header.widget) and ui.showPdfButton.enabled
    notes["export"] = str(cases.reviews.folder / "export")
    screenshot("large-exported")
