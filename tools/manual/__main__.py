"""The manual's tool.

python tools/manual build [FOLDER]    builds the searchable site, by default in build/manual
python tools/manual update            rewrites the generated parts of the pages
"""

import sys
from pathlib import Path

from pages import PAGES, ROOT, with_generated_parts
from website import build

from gliomakit.core.files import write_text


def update() -> None:
    for page in PAGES:
        text = page.read_text("utf-8")
        if (current := with_generated_parts(text)) != text:
            write_text(page, current)
            print(f"Updated {page.relative_to(ROOT)}")


match sys.argv[1:]:
    case ["update"]:
        update()
    case ["build"]:
        print(f"Open {build(ROOT / 'build' / 'manual')}")
    case ["build", folder]:
        print(f"Open {build(Path(folder))}")
    case _:
        sys.exit(__doc__)
