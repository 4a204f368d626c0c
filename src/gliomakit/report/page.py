"""HTML pages. Every value is escaped, so users' text stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gliomakit.core.names import DISCLAIMER
from gliomakit.core.version import __version__


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gliomakit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(disclaimer=DISCLAIMER, version=__version__)
    return environment


def render(template_name: str, **values: Any) -> str:
    return _environment().get_template(template_name).render(**values)
