"""A cohort's rows as units of work, and what comes of each. Both cross to workers as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from gliomakit.cohort.folders import BATCH_STATE
from gliomakit.cohort.headings import IMAGES, namesakes
from gliomakit.cohort.ids import folder_name, id_key
from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS
from gliomakit.genotype.known import known_name

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class BatchCase:
    """`settings` holds all that the cases of a run share and that can change a result."""

    id: str
    out: str
    study: str | None
    images: dict[str, str]
    mask: str | None
    labels: str | None
    age: float | None
    known: dict[str, bool | str]
    patient: str | None = None
    treated: bool | None = None
    trusted: bool = False
    models: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    # These two add files to a case, and change no result.
    radiomics: str | None = None
    save_prepared: bool = False

    @property
    def folder(self) -> Path:
        return Path(self.out, folder_name(self.id))

    def state_file(self, ending: str) -> Path:
        return Path(self.out, BATCH_STATE, "cases", self.folder.name + ending)

    @property
    def has_scans(self) -> bool:
        return bool(self.study or self.images)

    @property
    def inputs(self) -> dict[str, str]:
        return {role: path for role, path in {"study": self.study, **self.images, "mask": self.mask}.items() if path}


@dataclass(frozen=True)
class Outcome:
    """`values` are the case's cells in results.csv. `fatal` says that no other case can succeed either."""

    status: Literal["ok", "failed", "pending"]
    error: str | None = None
    values: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    qc_flags: list[str] = field(default_factory=list)
    picture: str | None = None
    reused: bool = False
    fatal: bool = False
    # As the analysis took them, which may be from the scans' headers and names.
    age: float | None = None
    treated: bool = False
    # What the default predictor read from the scans and the mask.
    inputs: dict[str, float | None] | None = None
    # The preset of the case's stored features.
    radiomics: str | None = None
    # Scans that show only a part of a brain are not prepared.
    can_save_prepared: bool = False


def given_mask_file(out: Path, folder: str) -> Path:
    """Where a case without scans keeps its mask for `glioma heatmap`, since its folder holds none."""
    return out / BATCH_STATE / "cases" / f"{folder}.mask.nii.gz"


def plan_cases(
    cohort: "pd.DataFrame", out: Path, *, use_masks: bool, labels: str | None, known: Sequence[str]
) -> list[BatchCase]:
    known = [known_name(name) for name in known]
    for name in known:
        if name not in cohort:
            raise GliomaError(f"--known {name} was given, but the cohort has no such column.")
    cohort = cohort.drop(columns=namesakes(cohort))
    sources = ["study", *IMAGES, *(["mask"] if use_masks else [])]
    if "id" not in cohort or not any(name in cohort for name in sources):
        raise GliomaError(
            "The cohort names no scans. Beside id, it needs a column of folders (study) or columns of files "
            "(t1, t1c, t2, flair). Name a column with --column, such as --column study=NAME."
        )
    if cohort.empty:
        raise GliomaError("The cohort has no patients.")
    used = cohort[
        [name for name in ("id", "patient", "age", "treated", "trusted", "labels", *sources, *known) if name in cohort]
    ]
    cases: dict[str, BatchCase] = {}
    for row in used.astype(object).where(used.notna(), None).to_dict("records"):
        paths = {name: str(Path(row[name]).absolute()) for name in sources if row.get(name)}
        images = {name: paths[name] for name in IMAGES if name in paths}
        case = BatchCase(
            id=str(row["id"]),
            out=str(out),
            study=paths.get("study"),
            images=images,
            mask=paths.get("mask"),
            labels=(row.get("labels") or labels) if "mask" in paths else None,
            age=None if row.get("age") is None else float(row["age"]),
            known={name: (bool if name in MARKERS else str)(row[name]) for name in known if row[name] is not None},
            patient=row.get("patient"),
            treated=None if row.get("treated") is None else bool(row["treated"]),
            trusted=bool(row.get("trusted")),
        )
        if cases.setdefault(id_key(case.folder.name), case) is not case:
            raise GliomaError(f"The cohort has the duplicate id {case.id!r}.")
    _keep_apart(list(cases.values()), out)
    return list(cases.values())


def _keep_apart(cases: list[BatchCase], out: Path) -> None:
    """Results among the inputs could replace one, and would be taken for inputs by the next run."""
    for case in cases:
        folder = case.folder.resolve()
        for path in case.inputs.values():
            source = Path(path).resolve()
            if source.is_relative_to(folder) or folder.is_relative_to(source):
                raise GliomaError(
                    f"The results of {case.id} would lie among its inputs. Choose another --out than {out}."
                )
