"""From an edit of the mask to new numbers. The case is open before the clock starts, so cold is the first edit."""

from Benchmarks.speed.inputs import full_size_network, read_case
from Benchmarks.speed.job import Job, Target


def patch(number, middle):
    """A 10 x 10 voxel stroke in a new slice."""
    z, y, x = middle
    return z + number, slice(y - 5, y + 5), slice(x - 5, x + 5)


class OnCase(Job):
    def given(self, inputs, size):
        import numpy as np

        words, case = inputs.case(size)
        labels = read_case(case)[1].image.array
        middle = np.median(np.argwhere(labels), axis=0).astype(int).tolist()
        return words, {"case": case | {"device": inputs.device}, "middle": middle}

    def edits(self, given, clock, work):
        """Time `work(mask, study)` on masks that each differ from the last."""
        from dataclasses import replace

        study, mask = read_case(given["case"])
        work(mask, study)
        while clock.wanted():
            labels = mask.image.array.copy()
            labels[patch(len(clock.laps), given["middle"])] = 3
            mask = replace(mask, image=replace(mask.image, array=labels))
            clock.start()
            work(mask, study)
            clock.lap()

    def strokes(self, given, clock, models=()):
        """Time the whole result after each edit, on scans that are prepared already."""
        from gliomakit.pipeline.case import Case, Facts
        from gliomakit.preprocess.scans import Scans

        case = Case(Scans.of(read_case(given["case"])[0]), Facts(given["case"]["age"]))
        device = given["case"]["device"]
        self.edits(given, clock, lambda mask, study: case.with_mask(mask, check=False).analysis(models, device))


class Stroke(OnCase, name="stroke"):
    title = "a brush stroke to every prediction, measure and overlay"
    repeats = 5
    targets = (Target("panel", "warm", 0.4),)

    def python(self, given, clock):
        self.strokes(given, clock)

    def console(self, given, clock):
        from Benchmarks.speed import hands
        from support.scenes import stroke

        logic = hands.genotyper()
        logic.analyze(**given["case"])
        while clock.wanted():
            stroke(logic.segmentationNode(), logic.segmentId("enhancing"), patch(len(clock.laps), given["middle"]))
            clock.start()
            logic.predict()
            clock.lap()

    def panel(self, given, clock):
        """With the real mouse, from the moment that the brush lets go."""
        from Benchmarks.speed import hands
        from support.reader import drag, take_brush
        from support.steps import until

        from gliomakit.scene.session import State

        panel = hands.with_case(clock, given["case"])
        session, begun = panel.session, []
        take_brush(panel, panel.logic.segmentId("enhancing"))

        def edited():
            if session.state is State.OUT_OF_DATE and len(begun) == len(clock.laps):
                begun.append(clock.start())

        def shown():
            if session.state is State.CURRENT and len(begun) > len(clock.laps):
                clock.lap()

        session.listeners[:] = [edited, *session.listeners, shown]
        try:
            for number in range(clock.least):
                drag([(0.4, 0.5 + 0.03 * number), (0.5, 0.5 + 0.03 * number)])
                until(lambda count=number: len(clock.laps) > count, 60)
                hands.settle(session)
                hands.rest()
        finally:
            session.listeners[:] = [one for one in session.listeners if one not in (edited, shown)]
            panel.editor.widget.setActiveEffect(None)


class FullSizeNetwork(OnCase, name="stroke-resnet"):
    title = "the same with a full-size `multitask` network on four sequences"
    sizes = (("full", "large"),)
    repeats = 3

    def given(self, inputs, size):
        from gliomakit.models.folder import Card, save_model
        from gliomakit.predictors.deep.held_out import calibrated
        from gliomakit.predictors.deep.model import Ensemble
        from gliomakit.predictors.trained import TrainedModel, Variant

        # These weights mean nothing, and take as long as any others.
        (network, patients), out = full_size_network(), inputs.work / "resnet"
        ensemble = Ensemble(network.settings, network.settings.tasks, [network.eval()])
        ensemble = calibrated(ensemble, patients, ensemble.predict(patients))
        state = TrainedModel({"": Variant(ensemble, {}, reasons=dict.fromkeys(ensemble.tasks, "timing"))}).state()
        save_model(
            out, Card("resnet", "multitask", thresholds=state.thresholds, settings=state.settings), state.weights
        )
        words, given = super().given(inputs, size)
        return words, given | {"model": str(out)}

    def python(self, given, clock):
        self.strokes(given, clock, [given["model"]])


class Measures(OnCase, name="measures"):
    title = "diameters, side, foci and mismatch after an edit"
    targets = (Target("python", "warm", 0.1),)

    def python(self, given, clock):
        from gliomakit.measures import measure

        self.edits(given, clock, measure)
