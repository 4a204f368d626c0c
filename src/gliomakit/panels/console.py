"""The two modules' logic classes, bound to the application's session."""

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from gliomakit.core.progress import Progress, silent
from gliomakit.panels import application
from gliomakit.scene.logic import GenotyperLogic
from gliomakit.scene.maps import MapsLogic
from gliomakit.scene.survival import SurvivalLogic
from gliomakit.scene.worklist_logic import WorklistLogic


class GliomaGenotyperLogic(GenotyperLogic, WorklistLogic, MapsLogic, ScriptedLoadableModuleLogic):
    """Blocking calls that need no widget.

    >>> logic = GliomaGenotyperLogic()
    >>> result = logic.analyze(logic.loadDemo(), age=55)
    >>> result.markers["idh"].probability
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        GenotyperLogic.__init__(self, application.session())

    def installPackages(self, progress: Progress = silent) -> None:
        """Download what the worker needs under Slicer's own Python, without asking."""
        self.session.wait(application.install_packages(), progress)


class GliomaSurvivalLogic(SurvivalLogic, ScriptedLoadableModuleLogic):
    """Blocking calls that need no widget.

    >>> logic = GliomaSurvivalLogic()
    >>> logic.analyze(logic.loadDemo(), age=55).survival.median_months
    """

    def __init__(self) -> None:
        ScriptedLoadableModuleLogic.__init__(self)
        SurvivalLogic.__init__(self, application.session())
