"""A reader's other steps in the panel, which are timed mainly for the window's stalls."""

from Benchmarks.speed.features.analyze import Prepared
from Benchmarks.speed.job import Job, Target


class Review(Job):
    sizes = (("large", "large"),)
    given = Prepared.given


class ShowRegistration(Review, name="show-registration"):
    title = "showing the brain mask and the registered scans"
    repeats = 0

    def panel(self, given, clock):
        from Benchmarks.speed import hands

        panel = hands.with_case(clock, given)
        hands.press(panel, panel.check.ui.brainCheck)
        clock.lap()


class Restore(Review, name="restore"):
    title = "going back to the automatic mask"

    def panel(self, given, clock):
        from Benchmarks.speed import hands

        panel = hands.with_case(clock, given)

        def edit():
            hands.rest()
            panel.logic.segmentationNode().GetSegmentation().ClearSegment(panel.logic.segmentId("necrotic"))
            hands.settle(panel.session)
            hands.rest()

        edit()
        clock.start()
        for _ in clock.runs(edit):
            hands.press(panel, panel.editor.ui.restoreButton)


class Worklist(Review, name="worklist"):
    title = "the worklist's first case, and then its next"
    repeats = 2
    targets = (Target("panel", "warm", 1),)

    def given(self, inputs, size):
        return "the largest tumours, with masks", {"table": inputs.table("worklist", inputs.studies.tail(3))}

    def panel(self, given, clock):
        from Benchmarks.speed import hands
        from support.steps import click, until

        panel = hands.panel(clock)
        session, ui, cases = panel.session, panel.worklist.ui, panel.worklist.list
        ui.tableEdit.currentPath, ui.folderEdit.currentPath = given["table"], str(clock.folder / "review")
        hands.settle(session)
        try:
            for index in range(clock.least):
                clock.start()
                click(ui.nextButton if index else ui.openListButton)
                until(lambda index=index: session.error or (cases.cursor == index and session.shown))
                hands.settle(session)
                clock.lap()
                until(lambda: not cases.preparing)
                hands.rest()
        finally:
            ui.closeListButton.click()
