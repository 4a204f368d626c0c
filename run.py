"""Set GliomaKit up in ./.venv, then run it. Needs only Python, and the network only when there is something to install.

python run.py demo              any `glioma` command
python run.py test [OPTIONS]    the tests, with pytest's options
python run.py bench [OPTIONS]   the benchmark: see docs/speed.md
python run.py lint              ruff, the import contracts and mypy
python run.py manual [update]   builds the manual's site, or rewrites its generated parts
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
LINTERS = ("ruff check", "ruff format --check", "lint-imports --no-cache --no-logo", "mypy")


def call(*command: "str | Path", cwd: "Path | None" = None) -> None:
    if status := subprocess.call(command, cwd=cwd):
        sys.exit(status)


def installed_python(*extras: str) -> Path:
    sys.path.insert(0, str(ROOT / "src"))
    from gliomakit.core.errors import GliomaError
    from gliomakit.core.install import install, is_current, python_in

    def report(line: str) -> None:
        if not line.startswith(("+ ", "Downloaded", "Activate")):
            print(line, file=sys.stderr)

    if not is_current(VENV, extras=extras, editable=True):
        report(f"Installing into {VENV}. This takes a few minutes, once.")
        try:
            install(VENV, report, extras=extras, editable=True)
        except GliomaError as error:
            sys.exit(f"Error: {error}")
    return python_in(VENV)


def main(command: str = "--help", *arguments: str) -> None:
    # The extra `lint` holds all the others, so that developers install once.
    python = installed_python("lint") if command in ("test", "bench", "lint", "manual") else installed_python()
    if command == "test":
        call(python, "-m", "pytest", *arguments, cwd=ROOT)
    elif command == "bench":
        call(python, ROOT / "Testing" / "Benchmarks" / "speed", *arguments)
    elif command == "manual":
        call(python, ROOT / "tools" / "manual", *(arguments or ["build"]))
    elif command == "lint":
        for program, *options in map(str.split, LINTERS):
            call(python.with_name(program), *options, cwd=ROOT)
    else:
        call(python, "-m", "gliomakit", command, *arguments)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("GliomaKit needs Python 3.11 or later.")
    main(*sys.argv[1:])
