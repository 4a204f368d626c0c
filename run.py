"""Set GliomaKit up in ./.venv, then run it. Needs only Python, and the network only when there is something to install.

python run.py demo              any `glioma` command
python run.py test [OPTIONS]    the tests, with pytest's options
python run.py bench [OPTIONS]   the benchmark: see docs/speed.md
python run.py lint              ruff, the import contracts and mypy
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# The package accepts a range. This is the release that the tests run on.
TORCH = "torch==2.13.0"


def call(*command: str | Path, cwd: Path | None = None) -> None:
    if status := subprocess.call(command, cwd=cwd):
        sys.exit(status)


def install(extra: str = "") -> None:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + f"{TORCH}{ROOT}".encode()).hexdigest()
    stamp = VENV / f"installed-{extra or 'base'}"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", file=sys.stderr)
    if not any(VENV.glob("installed-*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    call(PYTHON, "-m", "pip", "install", "--quiet", TORCH, "--editable", f".[{extra}]" if extra else ".", cwd=ROOT)
    stamp.write_text(wanted)


def main(command: str = "--help", *arguments: str) -> None:
    if command == "test":
        install("test")
        call(PYTHON, "-m", "pytest", *arguments, cwd=ROOT)
    elif command == "bench":
        install("test")
        call(PYTHON, ROOT / "Testing" / "Benchmarks" / "speed", *arguments)
    elif command == "lint":
        install("lint")
        for tool in ("ruff check", "ruff format --check", "lint-imports --no-cache --no-logo", "mypy"):
            program, *options = tool.split()
            call(PYTHON.with_name(program), *options, cwd=ROOT)
    else:
        install()
        call(PYTHON, "-m", "gliomakit", command, *arguments)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("GliomaKit needs Python 3.11 or later.")
    main(*sys.argv[1:])
