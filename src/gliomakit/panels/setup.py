"""First use and settings: installing the worker's packages, or pointing it at another Python."""

import os
from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from gliomakit.core import install
from gliomakit.core.errors import GliomaError
from gliomakit.core.messages import Doctor, WarmUp
from gliomakit.panels import application
from gliomakit.panels.parts import Part, enable, show_notice, show_text
from gliomakit.panels.status import Status
from gliomakit.scene.client import Cancelled, Job


class Setup(Part):
    """Shown only while the worker cannot run, or its packages are out of date."""

    form = "Setup"

    def __init__(self, parent: Any, status: Status) -> None:
        super().__init__(parent)
        self.status = status
        # The device in words, and why it is not the GPU.
        self.device = self.device_advice = ""
        self._absent = self._installable = False
        self._asked_for = ""
        self._warming: Job | None = None
        self._problem = self._advice = ""
        self.on(self.ui.installButton, "clicked()", self.install)

    @property
    def missing(self) -> bool:
        """Whether there is no worker to ask."""
        return self._absent or bool(self.session.job and self.session.job.installs)

    @property
    def lack(self) -> str:
        """Why a control that needs the worker is disabled, if it is `missing`."""
        return _("Install the packages first, or choose another Python under More, Settings.") if self.missing else ""

    def prepare(self) -> None:
        """See what is installed. If the worker can run, load the models now, while the reader chooses volumes."""
        folder, own = application.packages_folder(), not application.other_python()
        self._absent = own and not install.python_in(folder).exists()
        self._installable = own and not install.is_current(folder)
        self._problem = self._advice = ""
        try:
            if self._absent:
                self._advice = _("The analysis needs Python packages that are not installed yet.")
                install.plan()  # A machine that cannot run them is told so at once.
            elif self._installable:
                self._advice = _("This release was tested with newer Python packages. Install them when you can.")
        except GliomaError as error:
            self._advice, self._installable = str(error), False
        if not (self.device and self.session.worker.running):
            self._warm_up()
        self.session.check()

    def _warm_up(self) -> None:
        self._asked_for = self.case.options.device
        self.device = self.device_advice = ""
        try:
            self._warming = None if self.missing else self.session.ask(WarmUp(self._asked_for))
        except GliomaError as error:
            self._problem = str(error)

    def install(self) -> None:
        try:
            plan = install.plan()
        except GliomaError as error:
            return self.session.fail(error)
        question = _(
            "{plan}\n\nGliomaKit will download them, and Python if this computer has none that suits, for:\n\n"
            "{folder}\n\nSlicer's own packages stay as they are, and nothing about your data is sent. Continue?"
        ).format(plan=plan.describe(), folder=application.packages_folder())
        if slicer.util.confirmOkCancelDisplay(question):
            self.status.run(application.install_packages, self._installed)

    def _installed(self, value: None) -> str:
        self.prepare()
        return _("The packages are installed.")

    def update(self) -> None:
        if self._asked_for not in ("", self.case.options.device):
            self._warm_up()
        warming = self._warming
        if warming and warming.finished:
            self.device, self.device_advice = warming.value or ("", "")
            self._warming = None
            if warming.error and not isinstance(warming.error, Cancelled):
                self._problem = str(warming.error)
        if self.session.job:
            self._problem = ""  # That job will say so itself if it persists.
        text = self._problem or self._advice
        show_notice(self.ui, "setup", text, "MessageBoxWarning")
        self.ui.installButton.visible = self._installable
        self.ui.installButton.enabled = not self.session.job
        self.widget.visible = bool(text)


class Settings(Part):
    form = "Settings"

    def __init__(self, parent: Any, setup: Setup) -> None:
        super().__init__(parent)
        ui, self.setup = self.ui, setup
        for device, title in {"auto": _("GPU if there is one"), "cpu": _("CPU")}.items():
            ui.deviceBox.addItem(title, device)
        ui.pythonEdit.filters = ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Executable
        # A virtual environment's program is a link, which must not be followed out of it.
        ui.pythonEdit.options = ctk.ctkPathLineEdit.DontResolveSymlinks
        ui.pythonEdit.currentPath = self._python = application.other_python()
        self.on(ui.pythonEdit, "currentPathChanged(QString)", self._python_chosen)
        self.on(
            ui.deviceBox, "activated(int)", lambda index: self.case.set_options(device=ui.deviceBox.itemData(index))
        )
        self.on(ui.n4Check, "clicked(bool)", lambda on: self.case.set_options(n4=on))
        self.on(ui.deformableCheck, "clicked(bool)", lambda on: self.case.set_options(deformable=on))
        self.on(ui.trustCheck, "clicked(bool)", lambda on: self.case.set_options(trust_order=on))
        self.on(ui.reinstallButton, "clicked()", setup.install)
        self.on(ui.doctorButton, "clicked()", self._check_installation)
        show_text(ui.doctorLabel, None)

    def _check_installation(self) -> None:
        def show(checks: list[tuple[str, str, bool]]) -> str:
            failed = [title for title, text, passed in checks if not passed]
            show_text(self.ui.doctorLabel, "\n".join(f"{title}: {text}" for title, text, passed in checks))
            if failed:
                return _("These checks failed: {titles}. Settings has the details.").format(titles=", ".join(failed))
            return _("The installation works. Settings has the details.")

        show_text(self.ui.doctorLabel, None)
        self.setup.status.run(lambda: self.session.start(Doctor(self.case.options.device)), show)

    def _python_chosen(self, path: str) -> None:
        # Half a path, while it is being typed, is not yet a choice.
        info = qt.QFileInfo(path)
        if path != application.other_python() and (not path or (info.isFile() and info.isExecutable())):
            qt.QSettings().setValue(application.PYTHON_SETTING, path)
            self.session.cancel()
            self.setup.prepare()

    def update(self) -> None:
        ui, options, python = self.ui, self.case.options, application.other_python()
        if python != self._python:
            ui.pythonEdit.currentPath = self._python = python
        ui.pythonEdit.enabled = not (self.session.job or os.environ.get(application.PYTHON_VARIABLE))
        if ui.deviceBox.findData(options.device) < 0:  # The console can name any device.
            ui.deviceBox.addItem(options.device, options.device)
        ui.deviceBox.currentIndex = ui.deviceBox.findData(options.device)
        ui.n4Check.checked, ui.deformableCheck.checked = options.n4, options.deformable
        ui.trustCheck.checked = options.trust_order
        enable(ui.reinstallButton, self.busy or (python and _("The worker runs in a Python of your own.")))
        enable(ui.doctorButton, self.busy or self.setup.lack)
        device = self.setup.device
        ui.settingsSection.text = (
            _("Settings (running on: {device})").format(device=device) if device else _("Settings")
        )
        show_text(ui.deviceLabel, self.setup.device_advice)
