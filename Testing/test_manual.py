"""The manual builds, is short and current, and what it links to and tells the reader to type exists."""

import json
import pkgutil
import re
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from support.tools import tool
from typer.main import get_command

from gliomakit import __version__
from gliomakit.cli.main import app
from gliomakit.pipeline.recipes import RECIPES

manual = tool("manual/pages")
ROOT, DOCS, PAGES = manual.ROOT, manual.DOCS, manual.PAGES
README, INDEX = ROOT / "README.md", DOCS / "index.md"
MOST_WORDS = 22_000
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
NAME = re.compile(r"[a-z]+")
GLIOMA = get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """As GitHub makes them from the headings."""
    titles = [tokens(page)[n + 1].content for n, token in enumerate(tokens(page)) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", title).lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each relative link and picture."""
    targets = (token.attrGet("href") or token.attrGet("src") for token in tokens(page))
    relative = [url for url in map(urlsplit, filter(None, targets)) if not url.scheme]
    return [((page.parent / unquote(u.path)).resolve() if u.path else page, unquote(u.fragment)) for u in relative]


def code(page):
    texts = (token.content for token in tokens(page) if token.type in ("fence", "code_inline"))
    return [line for text in texts for line in text.replace("\\\n", " ").splitlines()]


def options(command):
    return {"--help", *(name for one in command.params for name in (*one.opts, *one.secondary_opts))}


def all_options(command):
    return options(command).union(*map(all_options, getattr(command, "commands", {}).values()))


def unknown_words(line):
    """The commands, recipes and options that a line gives to `glioma`, and that it does not have."""
    if not (found := re.search(r"(?:^|[\s/])(?:glioma|-m gliomakit) (.*?)(?: #|$)", line)):
        return []
    command, words = GLIOMA, found[1].split()
    while hasattr(command, "commands") and words and NAME.fullmatch(words[0]):
        if not (command := command.commands.get(words[0])):
            return words[:1]
        words = words[1:]
    if command.name == "train" and words and NAME.fullmatch(words[0]) and words[0] not in RECIPES:
        return words[:1]
    return [name for name in OPTION.findall(found[1]) if name not in options(command)]


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("glioma analyse STUDY", ["analyse"]),
        ("glioma segment STUDY --age 58 --out mask.nii.gz", ["--age"]),
        ("torchrun --nproc-per-node 4 -m gliomakit train resnet cohort.csv", ["resnet"]),
        ("glioma models import model.pt --out mine  # not --seed", []),
    ],
)
def test_a_wrong_command_is_noticed(line, unknown):
    assert unknown_words(line) == unknown


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    assert [str(file) for file, _ in links(page) if not file.exists()] == []
    assert [f"{file.name}#{anchor}" for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


@each_page
def test_commands_and_options_exist(page):
    assert {line: unknown for line in code(page) if (unknown := unknown_words(line))} == {}

    # An option that stands alone is glioma's or a benchmark's. Only other programs' are written as --name=value.
    scripts = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "Testing/Benchmarks").rglob("*.py"))
    alone = {word for line in code(page) if line.startswith("--") for word in line.split() if OPTION.fullmatch(word)}
    assert alone - all_options(GLIOMA) - set(OPTION.findall(scripts)) == set()


@each_page
def test_files_and_python_names_exist(page):
    text = "\n".join(code(page))
    paths = re.findall(r"(?<![\w/])(?:Testing|src|Resources|\.ci)/[\w/.-]*", text)
    assert [path for path in paths if not (ROOT / path).exists()] == []

    names = set(re.findall(r"(?<![\w/])gliomakit(?:\.\w+)+", text))
    for module, imported in re.findall(r"from (gliomakit[\w.]*) import ([\w, ]+)", text):
        names |= {f"{module}.{name.strip()}" for name in imported.split(",")}
    for name in sorted(names):
        pkgutil.resolve_name(name)


@pytest.mark.parametrize("contents", [README, INDEX], ids=lambda page: page.name)
def test_every_page_is_listed(contents):
    assert set(PAGES) - {README, INDEX} - {file for file, _ in links(contents)} == set()


@each_page
def test_generated_parts_are_current(page):
    text = page.read_text(encoding="utf-8")
    assert text.count("<!-- generated:") == len(manual.GENERATED.findall(text))
    assert text == manual.with_generated_parts(text), "Run: python3 run.py manual update"


def test_only_written_words_are_counted():
    page = "# A title\n\n<!-- generated: a.b -->\nNot these.\n<!-- end -->\n\n| One | `two` |\n| --- | --- |\n"
    assert manual.written_words(page) == 4


def test_the_manual_is_short():
    words = {page.name: manual.written_words(page.read_text(encoding="utf-8")) for page in DOCS.glob("*.md")}
    assert sum(words.values()) <= MOST_WORDS, words


def test_the_code_names_only_pages_that_exist():
    folders = ("src", "tools", "Testing", ".ci", "CMake")
    files = [*ROOT.glob("*"), *(path for folder in folders for path in (ROOT / folder).rglob("*"))]
    texts = [path for path in files if path.is_file() and path.suffix in ("", ".py", ".json", ".md", ".toml", ".txt")]
    named = {name.decode() for path in texts for name in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())}
    assert named and {name for name in named if not (ROOT / name).exists()} == set()


def test_the_site_builds_and_needs_no_network(tmp_path):
    first_page = tool("manual/website").build(tmp_path)

    search = json.loads((tmp_path / "searchindex.js").read_text("utf-8").removeprefix("Search.setIndex(")[:-1])
    assert {f"docs/{page.stem}" for page in DOCS.glob("*.md")} <= set(search["docnames"])
    assert {"dicom", "idh", "dice", "nomogram", "slurm"} <= set(search["terms"])
    assert 'class="reference internal" href="limits.html"' in first_page.read_text("utf-8")
    loads_from_afar = re.compile(r"""(?:<(?:script|link|img)[^>]*(?:src|href)=|url\(|@import )["']?(?:https?:)?//""")
    files = [*tmp_path.rglob("*.html"), *tmp_path.rglob("*.css")]
    assert [file.name for file in files if loads_from_afar.search(file.read_text("utf-8"))] == []


def test_one_version_is_stated_everywhere():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)[1] == __version__


def test_every_recipe_and_bundled_model_is_listed():
    assert set(RECIPES) - set(code(DOCS / "training.md")) == set()
    bundled = {card.parent.name for card in (ROOT / "src/gliomakit/models/bundled").glob("*/model.json")}
    assert bundled and bundled - set(code(DOCS / "model-cards.md")) == set()
