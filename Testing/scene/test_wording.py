"""No message in a panel cites a command-line option."""

import ast
import re
from pathlib import Path

import pytest

import gliomakit
from gliomakit.scene.wording import for_a_panel

OPTION = re.compile(r"(?<![\w-])--[a-z]")


def sentences_with_options():
    """Every text of the package that is a sentence and names an option, with "x" for what it fills in."""
    for path in Path(gliomakit.__file__).parent.rglob("*.py"):
        source = path.read_text("utf-8")
        if "cli" in path.parts or not OPTION.search(source):
            continue
        nodes = list(ast.walk(ast.parse(source)))
        fragments = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in set(nodes) - fragments:
            parts = node.values if isinstance(node, ast.JoinedStr) else [node] if isinstance(node, ast.Constant) else []
            text = "".join(str(part.value) if isinstance(part, ast.Constant) else "x" for part in parts)
            if OPTION.search(text) and text.endswith(".") and " " in text:
                yield text


def test_every_message_of_the_package_loses_its_options_and_still_says_something():
    texts = list(sentences_with_options())
    assert len(texts) > 50
    assert [text for text in texts if OPTION.search(for_a_panel(text)) or len(for_a_panel(text)) < 5] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (
            "Two files could be the T1. Say which is which with --t1 FILE, --t1c FILE, --t2 FILE and --flair FILE.",
            "Two files could be the T1. Load the scans with Add Data, and choose each in its list.",
        ),
        (
            "MVD and VSI were not made: they need a diffusion series (--dwi) or an ADC map (--adc).",
            "MVD and VSI were not made: they need a diffusion series or an ADC map.",
        ),
        (
            "No column holds the patient id. Name it with --column id=NAME.",
            'No column holds the patient id. Name it by heading it "id" in the table.',
        ),
        ("/data/scan--old/t1.nii does not exist.", "/data/scan--old/t1.nii does not exist."),
    ],
)
def test_the_cause_stays_and_the_advice_is_the_panels(message, shown):
    assert for_a_panel(message) == shown
