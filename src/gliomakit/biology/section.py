"""What one analysis hands to the report."""

from dataclasses import dataclass, field

import pandas as pd

RANK_EFFECT = "The effect is the rank-biserial correlation, from -1 to 1; low and high are medians."
WILCOXON = f"Wilcoxon's test. {RANK_EFFECT}"
SHARE_EFFECT = "The effect is the difference between the groups' shares."
# Patients in each group.
FEWEST_TO_PLOT = 6


@dataclass(frozen=True)
class Family:
    """One family of tests. The report shows the first `shown` rows of `table`."""

    table: pd.DataFrame
    caption: str
    shown: int = 10


@dataclass
class Section:
    """`plots` holds each caption and SVG. `tests` and `values` are keyed by the stem of their CSV file."""

    patients: list[str]
    text: list[str] = field(default_factory=list)
    plots: list[tuple[str, str]] = field(default_factory=list)
    tests: dict[str, Family] = field(default_factory=dict)
    values: dict[str, pd.DataFrame] = field(default_factory=dict)
    # Whether its tests are also made with adjustment, where the patients allow that.
    is_adjusted: bool = True


def can_plot(patients: pd.DataFrame) -> bool:
    return bool(min(patients["high"].sum(), (~patients["high"]).sum()) >= FEWEST_TO_PLOT)


def prefixes(table: pd.DataFrame) -> list[str]:
    """What the columns of the plain tests begin with, and those of the adjusted ones if there are any."""
    return ["", "adjusted_"] if "adjusted_p" in table else [""]


def deciding_fdr(table: pd.DataFrame, prefix: str) -> pd.Series:
    """Where a feature must pass two tests, as in GSEA, the larger of their FDRs."""
    return table.filter([f"{prefix}fdr", f"{prefix}patient_fdr"]).max(axis=1)


def mark_differential(table: pd.DataFrame, fdr: float, least: float = 0) -> pd.DataFrame:
    """Add `differential`: significant, with an effect of at least `least` in either direction."""
    marks = {at: (deciding_fdr(table, at) < fdr) & (table[f"{at}effect"].abs() >= least) for at in prefixes(table)}
    return table.assign(**{f"{prefix}differential": mark for prefix, mark in marks.items()})


def count_differential(table: pd.DataFrame, what: str, fdr: float, least: float = 0) -> str:
    marked = mark_differential(table, fdr, least)
    found = marked[marked["differential"]]
    rule = f"FDR under {fdr:g}" + (f" and absolute log2 fold change at least {least:g}" if least else "")
    text = (
        f"{len(found):,} of {table['p'].count():,} {what} differ ({rule}): "
        f"{(found['effect'] > 0).sum():,} higher and {(found['effect'] < 0).sum():,} lower in the high group."
    )
    if "adjusted_differential" in marked:
        text += f" Adjusted: {marked['adjusted_differential'].sum():,}."
    return text


def by_patient(values: pd.DataFrame, patients: pd.DataFrame) -> pd.DataFrame:
    """Features by patients, turned to one row a patient, after their score and group."""
    chosen = patients.loc[values.columns]
    groups = pd.DataFrame({"score": chosen["score"], "group": chosen["high"].map({False: "low", True: "high"})})
    return pd.concat([groups, values.T], axis=1).rename_axis(index="id", columns=None)
