"""The `glioma` command."""

import pkgutil
import sys
from contextlib import nullcontext
from importlib import import_module

import typer

from gliomakit.cli import commands
from gliomakit.core.errors import GliomaError, for_the_terminal
from gliomakit.core.files import explain
from gliomakit.core.names import DISCLAIMER
from gliomakit.core.process import own_process, short_run
from gliomakit.core.version import __version__

BAD_INPUT = 2
_ON_ONE_STUDY = (["analyze"], ["segment"])

app = typer.Typer(
    help=f"Brain MRI to tumour mask, genotype, WHO 2021 type and prognosis. {DISCLAIMER}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in pkgutil.iter_modules(commands.__path__):
    _loaded = import_module(f"{commands.__name__}.{_module.name}")
    if isinstance(_loaded.command, typer.Typer):
        app.add_typer(_loaded.command, name=_module.name)
    else:
        # A module's NOTES follow the options, in --help and in the manual.
        app.command(_module.name, epilog=getattr(_loaded, "NOTES", None))(_loaded.command)


def _version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_version, is_eager=True, help="Print the version."),
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        own_process()
    is_short = arguments is None and sys.argv[1:2] in _ON_ONE_STUDY
    try:
        with short_run() if is_short else nullcontext():
            app(arguments, prog_name="glioma")
    except (GliomaError, OSError) as error:
        reason = for_the_terminal(error) if isinstance(error, GliomaError) else explain(error)
        print(f"Error: {reason}", file=sys.stderr)
        sys.exit(BAD_INPUT)
