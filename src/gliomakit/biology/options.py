"""What the analysis is given. Each field is the command-line option of the same name."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from gliomakit.cohort.options import ReadOptions
from gliomakit.core.errors import GliomaError, require_choice

_CHOICES = {
    "rna_scale": ("auto", "counts", "linear", "log"),
    "rna_test": ("auto", "deseq2", "wilcoxon"),
    "set_scores": ("ssgsea", "gsva"),
    "genome": ("auto", "hg19", "hg38"),
}
_RANGES = {
    "cut": (-1e9, 1e9),
    "fdr": (1e-12, 0.5),
    "gene_fold": (0, 20),
    "protein_fold": (0, 20),
    "copy_threshold": (0.01, 1),
    "exome_mb": (0.01, 4000),
    "permutations": (100, 100_000),
    "seed": (0, 2**31 - 1),
}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Files:
    clinical: Path | None = None
    rna: Path | None = None
    gene_sets: Path | None = None
    estimate_sets: Path | None = None
    estimate_genes: Path | None = None
    immune_sets: Path | None = None
    maf: Path | None = None
    segments: Path | None = None
    methylation: Path | None = None
    protein: Path | None = None
    gdsc_expression: Path | None = None
    gdsc_ic50: Path | None = None
    hovernet: Path | None = None

    def given(self) -> dict[str, Path]:
        return {name: path for name, path in vars(self).items() if path is not None}


@dataclass(frozen=True)
class Options:
    # The heading of the score, and the value above which a patient is in the high group.
    score: str | None = None
    cut: float | None = None
    # The heading of the methylation clusters.
    clusters: str | None = None
    rna_scale: str = "auto"
    rna_test: str = "auto"
    set_scores: str = "ssgsea"
    genome: str = "auto"
    fdr: float = 0.05
    # The least absolute log2 fold change that counts as differential.
    gene_fold: float = 2.0
    protein_fold: float = 0.4
    copy_threshold: float = 0.2
    exome_mb: float = 50.0
    permutations: int = 1000
    seed: int = 0
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            require_choice(flag(name), getattr(self, name), choices)
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            kind = int if name in ("permutations", "seed") else int | float
            if not ((name == "cut" and value is None) or (isinstance(value, kind) and least <= value <= most)):
                raise GliomaError(f"{flag(name)} takes a number from {least:g} to {most:g}, not {value!r}.")


def sort_arguments(arguments: Mapping[str, Any]) -> tuple[Files, Options]:
    """Keyword arguments as files and options. None, or an empty text, is the same as not given."""
    names = [item.name for item in fields(Files)]
    for name in arguments:
        require_choice("option", name, [*names, *(item.name for item in fields(Options))])
    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    if isinstance(given.get("reading"), Mapping):
        given["reading"] = ReadOptions(**given["reading"])
    files = Files(**{name: Path(given.pop(name)) for name in names if name in given})
    for name, path in files.given().items():
        if not path.exists():
            raise GliomaError(f"{flag(name)}: there is no file or folder {path}.")
    return files, Options(**given)
