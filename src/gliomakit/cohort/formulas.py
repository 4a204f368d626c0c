"""Keeping text from being run by a spreadsheet, in a way that reading undoes exactly."""

import re

# Where the list separator is a semicolon or a tab, a spreadsheet also starts a cell after one of those.
_START = r"(^|[;\t\r\n])"
_FORMULA = r"""(?=['"\s]{0,40}[-=+@\uff1d\uff0b\uff0d\uff20]|['"\s]{41})"""
_UNGUARDED, _GUARDED = re.compile(_START + _FORMULA), re.compile(f"{_START}'{_FORMULA}")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?")


def guard(text: str) -> str:
    return text if _NUMBER.fullmatch(text) else _UNGUARDED.sub(r"\1'", text)


def unguard(text: str) -> str:
    return _GUARDED.sub(r"\1", text) if "'" in text else text
