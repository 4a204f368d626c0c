"""The manual's pages, and the parts of them that are generated.

A generated part names a function of this folder, which takes no arguments and returns Markdown:

    <!-- generated: cards.headline -->
    <!-- end -->
"""

import re
from pathlib import Path
from pkgutil import resolve_name

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
GENERATED = re.compile(r"^<!-- generated: ([\w.]+) -->\n.*?^<!-- end -->$", re.DOTALL | re.MULTILINE)


def with_generated_parts(text: str) -> str:
    """The page with each generated part as the code and the models give it now."""

    def generate(part: re.Match[str]) -> str:
        content = resolve_name(part[1])().strip()
        return f"<!-- generated: {part[1]} -->\n\n{content}\n\n<!-- end -->"

    return GENERATED.sub(generate, text)


def written_words(text: str) -> int:
    """The words of a page, code included. Generated parts do not count, nor do the rules of a table."""
    return sum(any(map(str.isalnum, word)) for word in GENERATED.sub("", text).split())
