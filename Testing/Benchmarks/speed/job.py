"""What a feature's module declares. Slicer and the peers' Pythons import this too, so it needs no package."""

from dataclasses import dataclass

INTERFACES = {"command": "Command line", "python": "Python", "console": "Console", "panel": "Panel"}
IN_SLICER = ("console", "panel")
# The way of a row that an earlier release of GliomaKit does.
RELEASE = "release"
JOBS = {}


class Missing(Exception):
    """Why a row cannot be measured here."""


@dataclass(frozen=True)
class Target:
    """A limit on a row's `cold`, `warm` or `stall`, or with `lead`, the least speed beside the fastest peer."""

    way: str
    figure: str
    seconds: float | None = None
    lead: float | None = None
    size: str | None = None


@dataclass(frozen=True)
class Peer:
    """`needs` is a Python distribution, or `R:` and packages. With `once`, its time is the same for every input."""

    title: str
    needs: str
    once: bool = False


def peer(*arguments, **options):
    def mark(method):
        method.peer = Peer(*arguments, **options)
        return method

    return mark


class Job:
    """One piece of work. `given` builds its input, and each further method is a way to do it.

    `command(given, out)` returns the arguments of `glioma`. The other interfaces and the peers take `(given, clock)`,
    and import what they need themselves, so that a cold run pays for it.
    """

    title = ""
    # What `given` is told for each size. `full` runs only with --full, and by the first way alone.
    sizes = (("small", "small"), ("large", "large"))
    # The least number of warm runs. With none, the job runs once.
    repeats = 1
    # The least number of runs of the command, if that is more.
    commands = 1
    # Ways that run only with --full.
    slow = ()
    # The one input that the console and the panel get without --full.
    slicer_size = "large"
    targets = ()
    # The job whose peers this is set beside, if they are not its own.
    rival = None
    # Which way and figure are set beside the peers'.
    compared = ("python", "warm")
    # The peers' figure, if it is another.
    peer_figure = None
    # The size whose compared figure the manual gives. An earlier release does the job too, at every size.
    headline = None

    def __init_subclass__(cls, name=None):
        if name:
            cls.name = name
            JOBS[name] = cls()

    def given(self, inputs, size):
        """The input in words, and a dictionary that JSON can hold."""
        raise NotImplementedError

    def peers(self):
        methods = {name: getattr(self, name) for name in dir(self)}
        return {name: method.peer for name, method in methods.items() if hasattr(method, "peer")}

    def ways(self):
        return [*(name for name in INTERFACES if getattr(self, name, None)), *self.peers()]


def flags(**options):
    """Python's keywords as the command line's options."""
    return [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
