"""The Extensions Index entry and the icons. `test_extension.py` checks the lists of files."""

import json
import re
from xml.etree import ElementTree

import pytest
from PIL import Image
from support.application import MODULES, ROOT

CMAKE = (ROOT / "CMakeLists.txt").read_text("utf-8")
ENTRY = json.loads((ROOT / f"{re.search(r'project[(](.+)[)]', CMAKE)[1]}.json").read_bytes())


def stated(name):
    return re.search(rf'^set\(EXTENSION_{name} "(.*)"\)', CMAKE, re.MULTILINE)[1]


def test_the_entry_holds_what_its_schema_requires_and_allows():
    required = {"$schema", "category", "scm_url"}
    optional = {"scm_revision", "scm_type", "build_dependencies", "build_subdirectory", "enabled", "tier"}
    assert required <= ENTRY.keys() <= required | optional
    assert ENTRY["build_dependencies"] == [name for name in stated("DEPENDS").split() if name != "NA"]


def test_the_addresses_are_filled_in_together_or_not_at_all():
    addresses = [ENTRY["scm_url"], *map(stated, ("HOMEPAGE", "ICONURL", "SCREENSHOTURLS"))]
    assert not any(addresses) or all(address.startswith("https://") for address in addresses)


def test_the_pictures_that_the_index_links_to_exist():
    pictures = re.findall(r"\$\{_raw\}/(\S+?\.png)", CMAKE)
    sizes = {name: Image.open(ROOT / "Resources" / name).size for name in pictures}
    assert sizes.pop("Icons/GliomaKit.png") == (128, 128)
    assert len(sizes) == len(MODULES)


@pytest.mark.parametrize("module", MODULES)
def test_each_module_has_its_icon_and_lies_in_the_entrys_category(module):
    assert ElementTree.parse(ROOT / module / f"Resources/Icons/{module}.svg").getroot().tag.endswith("svg")
    assert f'"{ENTRY["category"]}"' in (ROOT / module / f"{module}.py").read_text("utf-8")
