"""Summaries as a PDF, with one A4 page for each patient. Typst gets them as data, so users' text stays text."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gliomakit.core.names import DISCLAIMER
from gliomakit.report.summary import DRIVERS_SHOWN, Row, Summary

if TYPE_CHECKING:
    import typst

MOST_WORDS = 300
# In the metadata of every PDF that we write, by which a user's own summary.pdf is told from ours.
MARK = "GliomaKit summary"
SHORTENED = "Shortened where marked. Full text: report.html."
CUT = "[…]"
# The headings that the template adds to a summary's own words.
_TEMPLATE_WORDS = 5
# Chinese, Japanese and Korean take about two characters to a word, and need no spaces.
_WORD = re.compile(r"[\u2e80-\ud7ff]{1,2}|[^\s\u2e80-\ud7ff]{1,30}")
# Other than Latin, Greek, Cyrillic and common signs.
_OTHER_SCRIPT = re.compile(r"[^\x00-\u052f\u2000-\u22ff]")
_MOST_NOTE_LINES = 8


@dataclass(frozen=True)
class _Limits:
    """How many drivers, flags and markers a page may list, and how many words the other parts may have."""

    drivers: int = DRIVERS_SHOWN
    markers: int = MOST_WORDS
    each_line: int = MOST_WORDS
    findings: int = MOST_WORDS
    note: int = MOST_WORDS
    each_flag: int = MOST_WORDS
    flags: int = MOST_WORDS


# A crowded page gives way in this order. The findings end with atlas distances, which go early, and flags go last.
_CUTS: tuple[dict[str, int], ...] = (
    {},
    {"drivers": 2},
    {"note": 90},
    {"drivers": 1},
    {"findings": 90},
    {"note": 50},
    {"note": 35},
    {"findings": 75},
    {"findings": 60},
    {"findings": 45},
    {"findings": 30},
    {"each_flag": 25},
    {"note": 25},
    {"each_flag": 16},
    {"each_flag": 10},
    {"note": 10},
    {"each_flag": 6},
    {"drivers": 0, "each_line": 12},
    {"flags": 12},
    {"flags": 6},
    {"findings": 10, "markers": 3, "each_line": 8},
)


def summary_pdf(summaries: Sequence[Summary]) -> bytes:
    """One page for each summary, of at most `MOST_WORDS` words."""
    import typst

    pages = [_fitted(summary) for summary in summaries]
    content = json.dumps({"pages": pages, "disclaimer": DISCLAIMER, "mark": MARK}, ensure_ascii=False, default=_fields)
    # A byte of a file's name that is not UTF-8 can reach a flag, and no PDF can hold it.
    content = content.encode(errors="replace").decode()
    fonts = _fonts(with_system=bool(_OTHER_SCRIPT.search(content)))
    template = files("gliomakit.report").joinpath("templates/summary.typ").read_bytes()
    return typst.compile(template, font_paths=fonts, sys_inputs={"content": content})


def _fields(record: object) -> dict[str, Any]:
    return vars(record) | ({"reasons": record.reasons} if isinstance(record, Row) else {})


@cache
def _fonts(with_system: bool) -> "typst.Fonts":
    """Matplotlib's DejaVu gives the same page everywhere. The system's fonts, slow to list, serve other scripts."""
    import typst

    matplotlib = find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    dejavu = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
    return typst.Fonts(include_system_fonts=with_system, include_embedded_fonts=False, font_paths=[dejavu])


def _fitted(summary: Summary) -> Summary:
    if summary.note.count("\n") >= _MOST_NOTE_LINES:
        summary = replace(summary, note=" ".join(summary.note.split()))
    limits = _Limits()
    for cut in _CUTS:
        limits = replace(limits, **cut)
        page = _within(summary, limits)
        if _words(page) <= MOST_WORDS:
            break
    # The last cut may have freed more than was needed. The reader's own words get that room.
    spare = MOST_WORDS - _words(page)
    if page.note == summary.note or spare <= 1:
        return page
    return _within(summary, replace(limits, note=len(_WORD.findall(page.note)) + spare - 1))


def _within(summary: Summary, limits: _Limits) -> Summary:
    def line(text: str) -> str:
        return _shortened(text, limits.each_line)

    def rows(listed: list[Row]) -> list[Row]:
        return [replace(row, text=line(row.text), drivers=row.drivers[: limits.drivers]) for row in listed]

    flags = [_shortened(flag, limits.each_flag) for flag in summary.flags[: limits.flags]]
    if left_out := len(summary.flags) - len(flags):
        flags.append(f"{left_out} more {'flag' if left_out == 1 else 'flags'} {CUT}")
    markers = rows(summary.markers[: limits.markers])
    if left_out := len(summary.markers) - len(markers):
        markers.append(Row(f"{left_out} more", CUT))
    page = replace(
        summary,
        title=line(summary.title),
        details=[line(detail) for detail in summary.details],
        answer=summary.answer and replace(summary.answer, headline=line(summary.answer.headline)),
        flags=flags,
        findings=_shortened(summary.findings, limits.findings),
        note=_shortened(summary.note, limits.note),
        markers=markers,
        survival=rows(summary.survival),
    )
    is_cut = any(text.endswith(CUT) for text in _texts(page))
    return replace(page, footnotes=[SHORTENED, *page.footnotes]) if is_cut else page


def _shortened(text: str, most_words: int) -> str:
    """The text up to its last sentence that fits, unless that would leave less than half of what fits."""
    words = list(_WORD.finditer(text))
    if len(words) <= most_words:
        return text
    kept = words[:most_words]
    last = next((word for word in reversed(kept[most_words // 2 :]) if word[0].endswith(".")), kept[-1])
    return f"{text[: last.end()]} {CUT}"


def _words(page: Summary) -> int:
    return _TEMPLATE_WORDS + len(_WORD.findall(" ".join(_texts(page))))


def _texts(page: Summary) -> list[str]:
    texts = [DISCLAIMER, page.title, *page.details, *page.flags, page.findings, page.note, *page.footnotes]
    texts += [page.answer.basis, page.answer.headline, page.answer.runner_up] if page.answer else []
    texts += [title for title, _ in page.legend] + [text for pair in page.volumes for text in pair]
    texts += [text for row in (*page.markers, *page.survival) for text in (row.title, row.text, *row.reasons)]
    return texts + re.findall(r"<text[^>]*>([^<]*)", page.planes + page.curve)
