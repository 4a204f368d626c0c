"""Builds the manual as a site that needs no server and no network."""

import tempfile
from pathlib import Path

from pages import ROOT
from sphinx.cmd.build import build_main


def build(out: Path) -> Path:
    """Returns the site's first page. A broken link or anchor stops the build."""
    with tempfile.TemporaryDirectory() as parsed:
        options = ["--quiet", "--fail-on-warning", "--conf-dir", Path(__file__).parent, "--doctree-dir", parsed]
        if build_main([str(word) for word in (*options, ROOT, out)]):
            raise SystemExit("The manual has the faults listed above.")
    return out / "docs" / "index.html"
