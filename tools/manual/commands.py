"""The reference of the commands, from their help texts."""

import inspect
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from markup import fence, prose, table
from typer.main import get_command

from gliomakit.cli.cohort_options import COHORT_OPTIONS
from gliomakit.cli.main import app

# Typer keeps its classes of commands and parameters private.
Command: TypeAlias = Any
Parameter: TypeAlias = Any


def reference() -> str:
    commands = dict(_commands("glioma", get_command(app)))
    overview = [
        (f"[`{name}`](#{name.replace(' ', '-')})", prose(command.help.partition("\n\n")[0]))
        for name, command in commands.items()
    ]
    sections = [_section(name, command) for name, command in commands.items()]
    return "\n\n".join([table(("Command", "What it does"), overview), *sections])


def _commands(name: str, group: Command) -> Iterator[tuple[str, Command]]:
    for word, command in sorted(getattr(group, "commands", {}).items()):
        yield f"{name} {word}", command
        yield from _commands(f"{name} {word}", command)


def _section(name: str, command: Command) -> str:
    shared = [one for one in command.params if one.name in COHORT_OPTIONS and name != "glioma cohort"]
    own = [one for one in command.params if one not in shared]
    own.sort(key=lambda one: one.param_type_name != "argument")
    parts = [f"## {name}", fence("text", _usage(name, own)), *_paragraphs(command.help)]
    if own:
        rows = [(f"`{_spelling(one)}`", _meaning(name, one)) for one in own]
        parts.append(table(("Argument or option", "Meaning"), rows))
    if shared:
        parts.append("It also takes the options of [`glioma cohort`](#glioma-cohort), which say how to read a table.")
    return "\n\n".join([*parts, *_paragraphs(command.epilog or "")])


def _usage(name: str, parameters: list[Parameter]) -> str:
    arguments = [one for one in parameters if one.param_type_name == "argument"]
    options = [one for one in parameters if one not in arguments]
    required = [one for one in options if one.required]
    optional = ["[OPTIONS]"] if options != required else []
    return " ".join([name, *map(_spelling, arguments + required), *optional])


def _spelling(parameter: Parameter) -> str:
    value = parameter.metavar or parameter.name.upper()
    if parameter.param_type_name == "argument":
        return value
    if parameter.is_flag:
        return ", ".join([*parameter.opts, *parameter.secondary_opts])
    return f"{parameter.opts[0]} {value}"


def _meaning(command: str, parameter: Parameter) -> str:
    if not parameter.help:
        raise ValueError(f"{_spelling(parameter)} of {command} has no help text.")
    sentences = [prose(parameter.help)]
    if getattr(parameter, "multiple", False) and "repeat" not in parameter.help.lower():
        sentences.append("It can be repeated.")
    if parameter.default not in (None, "") and not getattr(parameter, "is_flag", False):
        sentences.append(f"The default is `{parameter.default}`.")
    return " ".join(sentences)


def _paragraphs(text: str) -> Iterator[str]:
    """A paragraph that starts with \\b keeps its lines in the terminal. If they form columns, it is a table here."""
    for paragraph in filter(None, inspect.cleandoc(text).split("\n\n")):
        first, *lines = paragraph.splitlines()
        if first != "\b":
            yield prose(paragraph)
            continue
        rows = [re.split(r" {2,}", line.strip()) for line in lines]
        if len(rows[0]) > 1 and all(len(row) == len(rows[0]) for row in rows):
            yield table(rows[0], [list(map(prose, row)) for row in rows[1:]])
        else:
            yield fence("text", "\n".join(lines))
