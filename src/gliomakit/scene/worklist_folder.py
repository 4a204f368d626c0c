"""A worklist's folder. Each case's own `review.json` is the record, and the two tables are made from those.

Slicer's process writes it, so that nothing depends on a worker that may be cancelled or killed.
"""

import csv
import io
import json
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import WORKLIST, relative_path, write_json, write_text
from gliomakit.core.messages import Cohort, Entry, Facts, Json
from gliomakit.scene.case import Heading
from gliomakit.scene.i18n import tr as _

REVIEW_FORMAT = 1
ALL, ACCEPTED, EXPORT = "review.csv", "accepted.csv", "export"
CASES, RECORD, DRAFT, MASK = "cases", "review.json", "draft.seg.nrrd", "mask.nii.gz"
OWN_COLUMNS = ("review", "reviewed_at", "mask_source")
# The cohort column by which training and batches accept a case whose refusal the reader overruled.
TRUSTED = "trusted"

Status = Literal["pending", "edited", "accepted", "rejected"]


def _damaged(path: Path) -> GliomaError:
    return GliomaError(_("{path} is damaged, or from a later release.").format(path=path))


@dataclass(frozen=True)
class Sources:
    """Where the patients come from: a `cohort`, and folders that were `added`. `removed` has ids."""

    cohort: Path | None = None
    reading: Json = field(default_factory=dict)
    added: tuple[Path, ...] = ()
    removed: frozenset[str] = frozenset()

    @classmethod
    def read(cls, folder: Path) -> Self:
        """A new worklist has none, and neither has one of 0.3.0."""
        if not (folder / WORKLIST).exists():
            return cls()
        try:
            stored = json.loads((folder / WORKLIST).read_bytes())
            if stored["format"] != REVIEW_FORMAT:
                raise ValueError
            cohort, *added = (path and _joined(folder, path) for path in (stored["cohort"], *stored["added"]))
            return cls(cohort, stored["reading"], tuple(added), frozenset(stored["removed"]))
        except (ValueError, TypeError, KeyError):
            raise _damaged(folder / WORKLIST) from None

    def write(self, folder: Path) -> None:
        cohort, *added = (path and relative_path(path, folder) for path in (self.cohort, *self.added))
        stored = {"cohort": cohort, "reading": self.reading, "added": added, "removed": sorted(self.removed)}
        write_json(folder / WORKLIST, {"format": REVIEW_FORMAT, **stored})


def _joined(folder: Path, relative: str) -> Path:
    """The last name is kept even if it is a link's, since it may be the patient's id."""
    path = folder / relative
    return path.parent.resolve() / path.name


@dataclass(frozen=True)
class Review:
    """`checksums` are those of the scans that the reader saw. `cells` replace the cohort's while it is accepted.

    `facts` and `heading` hold what the reader typed, and `made_for` is that of the draft's segmentation.
    `quality` is the expected Dice of the mask that the segmenter drew in this worklist, and `age` is the one
    that the scans' headers state.
    """

    status: Status = "pending"
    time: str = ""
    source: str = ""
    fingerprints: Json = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)
    cells: dict[str, str] = field(default_factory=dict)
    facts: Json = field(default_factory=dict)
    made_for: list[str] = field(default_factory=list)
    heading: dict[str, str] = field(default_factory=dict)
    quality: float | None = None
    age: float | None = None


class Reviews:
    """A patient keeps an index in `entries` for as long as the worklist is open. `order` lists those not removed."""

    def __init__(self, folder: Path, sources: Sources, cohort: Cohort) -> None:
        self.folder, self.sources = folder, sources
        if not (folder / CASES).is_dir() and (there := [n for n in (ALL, ACCEPTED) if (folder / n).exists()]):
            text = _("{folder} holds a {file} that is not a worklist's. Choose another folder.")
            raise GliomaError(text.format(folder=folder, file=there[0]))
        self.entries: list[Entry] = []
        self.columns: list[str] = []
        self.order: list[int] = []
        self.by_quality = False
        self._reviews: list[Review] = []
        self._written: list[Any] | None = None
        self.extend(sources, cohort)

    def extend(self, sources: Sources, cohort: Cohort) -> None:
        """Add the `cohort`'s patients, and bring back any removed ones that it repeats."""
        reviews = [self._read(self.folder / CASES / entry.folder / RECORD) for entry in cohort.entries]
        (self.folder / CASES).mkdir(parents=True, exist_ok=True)
        self._keep(replace(sources, removed=sources.removed - set(cohort.repeated)))
        self.entries += cohort.entries
        self._reviews += reviews
        columns = dict.fromkeys([*self.columns, *cohort.columns])
        self.columns = [*(name for name in columns if name not in OWN_COLUMNS), *OWN_COLUMNS]
        self.sort(self.by_quality)

    def remove(self, index: int) -> None:
        """Take a patient off the list. The corrections and notes stay in the folder."""
        self._keep(replace(self.sources, removed=self.sources.removed | {self.entries[index].id}))
        self.order.remove(index)

    def _keep(self, sources: Sources) -> None:
        sources.write(self.folder)
        self.sources = sources

    def sort(self, by_quality: bool) -> None:
        """In the cohort's order, or the lowest expected Dice first. It does not change as the reader goes."""
        self.by_quality = by_quality
        self.order = [index for index, entry in enumerate(self.entries) if entry.id not in self.sources.removed]
        if by_quality:
            self.order.sort(key=lambda index: (self.quality(index) is None, self.quality(index)))

    def index_of(self, patient: str) -> int:
        for index in self.order:
            if self.entries[index].id == patient:
                return index
        raise GliomaError(_("The worklist has no case {id}.").format(id=repr(patient)))

    def quality(self, index: int) -> float | None:
        entry = self.entries[index]
        return entry.quality if entry.mask else self._reviews[index].quality

    def facts(self, index: int) -> Facts:
        listed, review = self.entries[index].facts, self._reviews[index]
        stated = replace(listed, age=review.age) if listed.age is None else listed
        return replace(stated, **review.facts)

    def heading(self, index: int) -> Heading:
        return replace(Heading(self.entries[index].id), **self._reviews[index].heading)

    def path(self, index: int, name: str) -> Path:
        return self.folder / CASES / self.entries[index].folder / name

    @staticmethod
    def _read(path: Path) -> Review:
        if not path.exists():
            return Review()
        try:
            stored = json.loads(path.read_bytes())
            if stored.pop("format") != REVIEW_FORMAT:
                raise ValueError
            return Review(fingerprints=stored.pop("prints"), **stored)
        except (ValueError, TypeError, KeyError, AttributeError):
            raise _damaged(path) from None

    def __getitem__(self, index: int) -> Review:
        return self._reviews[index]

    def status(self, index: int) -> Status:
        """A review of other files than the cohort now names does not count, until they prove to be the same scans."""
        review = self._reviews[index]
        return review.status if review.fingerprints == self.entries[index].fingerprints else "pending"

    def following(self, index: int | None) -> int | None:
        """The first case after `index` that is neither accepted nor rejected, going round to the start."""
        order = self.order
        if index in order:
            place = order.index(index)
            order = [*order[place + 1 :], *order[:place]]
        return next((other for other in order if self.status(other) in ("pending", "edited")), None)

    def confirm(self, index: int, same: bool) -> None:
        """Refuse scans that are not the `same` as those that the case's saved mask was drawn on."""
        review, entry = self._reviews[index], self.entries[index]
        if not review.checksums:
            return
        fingerprints = entry.fingerprints if same else {}
        if fingerprints != review.fingerprints:
            self.amend(index, fingerprints=fingerprints)
        if not same:
            text = _("The review in {folder} is of other scans than {id} has now. Move it away to start afresh.")
            raise GliomaError(text.format(folder=self.path(index, ""), id=entry.id))

    def record(self, index: int, status: Status, **changes: Any) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self.amend(index, status=status, time=now, fingerprints=self.entries[index].fingerprints, **changes)

    def amend(self, index: int, **changes: Any) -> None:
        review = replace(self._reviews[index], **changes)
        stored = asdict(review)
        write_json(self.path(index, RECORD), {"format": REVIEW_FORMAT, "prints": stored.pop("fingerprints"), **stored})
        self._reviews[index] = review

    def write_tables(self) -> None:
        """Only a change of status or verdict changes them, and a stroke is neither."""
        listed = sorted(self.order)
        state = [(n, self.status(n), None if self[n].status == "edited" else self[n]) for n in listed]
        if state == self._written:
            return
        rows = [self._row(index) for index in listed]
        columns = self.columns
        if TRUSTED not in columns and any(TRUSTED in row for row in rows):
            columns = [*columns, TRUSTED]
        for name, chosen in ((ACCEPTED, [row for row in rows if row["review"] == "accepted"]), (ALL, rows)):
            text = io.StringIO()
            writer = csv.DictWriter(text, columns, lineterminator="\n", extrasaction="ignore")
            writer.writeheader()
            writer.writerows(chosen)
            write_text(self.folder / name, text.getvalue())
        self._written = state

    def _row(self, index: int) -> dict[str, str]:
        entry, review, status = self.entries[index], self._reviews[index], self.status(index)
        row = entry.cells | {"review": status, "reviewed_at": review.time if status in ("accepted", "rejected") else ""}
        if status != "accepted":
            return row | {"mask_source": entry.mask_source if entry.mask else ""}
        return row | review.cells | {"mask": f"{CASES}/{entry.folder}/{MASK}", "mask_source": review.source}
