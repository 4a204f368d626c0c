"""What there is one of in the application: the session, its worker, and the choice of Python."""

import functools
import os
from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core.errors import GliomaError
from gliomakit.core.install import python_in
from gliomakit.core.messages import Install
from gliomakit.panels import views
from gliomakit.scene.client import Interpreter, Job, Worker
from gliomakit.scene.session import Session

PYTHON_SETTING, PYTHON_VARIABLE = "GliomaKit/Python", "GLIOMA_PYTHON"
TICK_MS, NEXT_STEP_MS, LATE_MS = 15, 1, 70
TERMINOLOGY = Path(__file__).with_name("compartments.term.json")


def other_python() -> str:
    """The worker's Python, or nothing if it is the one that Install builds."""
    return os.environ.get(PYTHON_VARIABLE) or qt.QSettings().value(PYTHON_SETTING, "")


def packages_folder() -> Path:
    return Path(qt.QStandardPaths.writableLocation(qt.QStandardPaths.GenericDataLocation), "GliomaKit", "environment")


def interpreter() -> Interpreter:
    # Another Python crashes on Slicer's libraries.
    if program := other_python():
        return Interpreter(str(Path(program).expanduser()), slicer.util.startupEnvironment())
    if not python_in(packages_folder()).exists():
        raise GliomaError(_("The analysis needs Python packages that are not installed yet."))
    return Interpreter(str(python_in(packages_folder())), _own_environment())


def install_packages() -> Job:
    if program := other_python():
        raise GliomaError(_("The worker runs in {program}. Install GliomaKit there yourself.").format(program=program))
    return session().start(Install(packages_folder(), _own_environment()), lambda answer: session().worker.stop())


def _own_environment() -> dict[str, str]:
    """Without the user's own Python settings, which would mix other packages in with the tested ones."""
    variables = slicer.util.startupEnvironment()
    return {name: variables[name] for name in variables if name not in ("PYTHONPATH", "PYTHONHOME")}


@functools.cache
def session() -> Session:
    slicer.modules.terminologies.logic().LoadTerminologyFromFile(str(TERMINOLOGY))
    one = Session(slicer.mrmlScene, Worker(interpreter), slicer.app.processEvents)
    scene, timer = one.scene, qt.QTimer(slicer.app)
    tag = scene.AddObserver(scene.EndImportEvent, lambda *event: one.schedule("blank", views.blank_steps(one.case)))

    since = qt.QElapsedTimer()
    since.start()
    late = False

    def tick() -> None:
        nonlocal late
        # After something long of Slicer's own, the mouse comes first. Only once, or a busy window would hold all up.
        late = not late and since.elapsed() > LATE_MS
        if not late:
            one.tick()
        since.start()
        # Afresh, so that Qt has its turn between two long ticks. The next step need not wait for a whole tick.
        timer.start(NEXT_STEP_MS if one.scheduler.due() and not scene.IsBatchProcessing() else TICK_MS)

    timer.timeout.connect(tick)
    timer.start(TICK_MS)

    def quit_() -> None:
        timer.stop()
        timer.timeout.disconnect(tick)
        scene.RemoveObserver(tag)
        one.close()
        one.worker.stop()

    slicer.app.aboutToQuit.connect(quit_)
    return one
