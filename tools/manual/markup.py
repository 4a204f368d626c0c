"""Markdown from help texts and docstrings."""

import re
from collections.abc import Iterable, Sequence

# Code that is marked already, an option, a file's name, or a name with an underscore or an equals sign.
_CODE = re.compile(
    r"`[^`]*`"
    r"|(?<![\w-])--[a-z][\w-]*(?: [\w:-]+=[\w,]*)?"
    r"|[\w./-]*\.(?:csv|html|json|pdf|nii\.gz|nrrd|dcm|mha|tsv)\b"
    r"|[\w:-]*\w[_=][\w:=.,/-]*\w"
)


def prose(text: str) -> str:
    """One paragraph of plain text, with the names in it marked as code."""
    marked = _CODE.sub(lambda code: f"`{code[0].strip('`')}`", " ".join(text.split()))
    return marked.replace("R2*", r"R2\*")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def fence(language: str, code: str) -> str:
    return f"```{language}\n{code}\n```"
