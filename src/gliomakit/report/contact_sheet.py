"""Every case's mask on one page, with those that deserve a look first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gliomakit.core.files import write_text
from gliomakit.core.names import COMPARTMENTS
from gliomakit.report.page import render


@dataclass(frozen=True)
class Tile:
    """`picture` is a data URI, and `report` a path from the sheet's folder. `quality` is the expected Dice."""

    id: str
    status: str
    error: str | None = None
    picture: str | None = None
    whole_ml: float | None = None
    mask_source: str | None = None
    quality: float | None = None
    qc_flags: Sequence[str] = ()
    warnings: Sequence[str] = ()
    report: str | None = None


def write_contact_sheet(tiles: Sequence[Tile], path: Path) -> None:
    done = [tile for tile in tiles if tile.status == "ok"]
    # What is said of every case sets none apart, so it is said once.
    counts = Counter(warning for tile in done for warning in dict.fromkeys(tile.warnings))
    shared = [warning for warning, count in counts.items() if count == len(done) > 1]
    done = [replace(tile, warnings=[text for text in tile.warnings if text not in shared]) for tile in done]
    done.sort(key=_need_for_review)
    page = render(
        "contact_sheet.html",
        failed=[tile for tile in tiles if tile.status == "failed"],
        flagged=[tile for tile in done if tile.qc_flags],
        others=[tile for tile in done if not tile.qc_flags],
        pending=sum(tile.status == "pending" for tile in tiles),
        total=len(tiles),
        shared=shared,
        compartments=COMPARTMENTS.values(),
    )
    write_text(path, page)


def _need_for_review(tile: Tile) -> tuple[float, ...]:
    """Empty masks sort first, then those of the lowest expected Dice. A mask that a person drew has none."""
    quality = 1.0 if tile.quality is None else tile.quality
    return tile.whole_ml != 0, quality, -len(tile.qc_flags), -len(tile.warnings)
