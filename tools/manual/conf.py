"""Sphinx's settings. The pages are plain Markdown, so that they also read well in the repository."""

import re

from sphinx.application import Sphinx

from gliomakit.core.names import DISCLAIMER
from gliomakit.core.version import __version__

project = "GliomaKit"
release = __version__
copyright = f"GliomaKit contributors. {DISCLAIMER}"

extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["docs/*.md", "CHANGELOG.md", "Testing/Benchmarks/**.md"]
exclude_patterns = [".*", "build", "src"]
myst_heading_anchors = 4
# Otherwise the two hyphens of an option would become a dash.
smartquotes = False
highlight_language = "text"

html_theme = "furo"
html_title = f"GliomaKit {release}"
html_favicon = "../../Resources/Icons/GliomaKit.png"
html_copy_source = False
html_use_index = False


def add_navigation(app: Sphinx, name: str, source: list[str]) -> None:
    """The sidebar repeats the first page: a group for each heading, with the pages that are linked under it."""
    if name != root_doc:
        return
    for section in source[0].split("\n## ")[1:]:
        caption, _, text = section.partition("\n")
        linked = "\n".join(re.findall(r"\]\(([^)#]+)\.md\)", text))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{linked}\n```\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
