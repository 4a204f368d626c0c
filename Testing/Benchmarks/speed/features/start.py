"""What a user waits for before any work is done. In Slicer these come first, while nothing of ours is loaded."""

from pathlib import Path

from Benchmarks.speed.job import Job, Target

MODULES = ("GliomaGenotyper", "GliomaSurvival")


def load_modules():
    """What Slicer does for each module as it starts."""
    import qt
    import slicer

    factory = slicer.app.moduleManager().factoryManager()
    if not factory.isLoaded(MODULES[0]):
        for name in MODULES:
            factory.registerModule(qt.QFileInfo(str(Path(__file__).parents[4] / name / f"{name}.py")))
        assert factory.loadModules(list(MODULES))


class WithoutInput(Job):
    sizes = (("small", None),)
    slicer_size = "small"

    def given(self, inputs, size):
        return "", {}


class Help(WithoutInput, name="help"):
    title = "`glioma --help`"
    repeats = 5
    targets = (Target("command", "cold", 0.3),)

    def command(self, given, out):
        return ["--help"]


class SlicerStart(WithoutInput, name="slicer-start"):
    title = "our share of Slicer's start-up"
    targets = (Target("panel", "cold", 0.3),)

    def panel(self, given, clock):
        load_modules()
        clock.lap()


class OpenGenotyper(WithoutInput, name="open-genotyper"):
    title = "opening Glioma Genotyper"
    module = "GliomaGenotyper"

    def panel(self, given, clock):
        import slicer
        from Benchmarks.speed import hands

        def leave():
            hands.rest()
            slicer.util.selectModule("Data")
            hands.rest()

        for _ in clock.runs(leave):
            hands.open_module(self.module)
            slicer.app.processEvents()


class OpenSurvival(OpenGenotyper, name="open-survival"):
    title = "opening Glioma Survival"
    module = "GliomaSurvival"
