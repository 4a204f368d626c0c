"""Inside Slicer: what the console's and the panels' ways share."""

from pathlib import Path

import slicer
from Benchmarks.speed.clock import AFTERMATH_S
from support.reader import arrange_window, pause
from support.steps import click, open_module, settle


def genotyper():
    from GliomaGenotyper import GliomaGenotyperLogic

    return GliomaGenotyperLogic()


def prognosis():
    from GliomaSurvival import GliomaSurvivalLogic

    return GliomaSurvivalLogic()


def rest():
    pause(AFTERMATH_S + 0.05)


def clear():
    rest()
    slicer.mrmlScene.Clear()
    settle(genotyper().session)


def begin_afresh():
    """An empty scene, no panel of ours, and no worker."""
    arrange_window(1600, 1060)
    slicer.util.selectModule("Data")
    genotyper().session.cancel()
    genotyper().session.fail(None)
    clear()


def panel(clock, name="GliomaGenotyper"):
    """Open a panel. Building it has a row of its own, so the clock starts again."""
    widget = open_module(name)
    pause(0.05)
    clock.start()
    return widget


def press(widget, button):
    click(button)
    settle(widget.session)


def run_case(widget, study, age, device="auto", mask=None, labels=None):
    """Open a study, and perhaps a mask, type the age, and press the button that runs them."""
    inputs = widget.inputs
    inputs.open_folder(Path(study))
    settle(widget.session)
    inputs.ui.ageEdit.textEdited(str(age))
    widget.session.case.set_options(device=device)
    if mask:
        inputs.open_mask(Path(mask), labels)
    settle(widget.session)
    press(widget, inputs.ui.predictButton if mask else inputs.ui.segmentButton)
    widget.session.require_result()


def with_case(clock, given):
    """The panel, with this case run and the clock started after that."""
    widget = panel(clock)
    run_case(widget, **given)
    rest()
    clock.start()
    return widget
