"""Comparing the groups in many features at once, plainly and adjusted for IDH, grade and age.

An effect is always that of the high group against the low. Each table is one family of tests.

`low` and `high` are the groups' medians in a rank test, their shares in a test of events, and otherwise their means.

The adjusted tests compare patients who are alike in whichever of IDH, grade and age the tables give, and leave out
those in whom one is unknown. They are made only if `MIN_GROUP` patients of each group are alike to one of the other.

- DESeq2 and the moderated t-test take IDH and grade as factors, and the age as a number.
- Wilcoxon's test, by the normal approximation, becomes van Elteren's over the combinations of IDH, grade and age band.
- Fisher's test becomes the exact Mantel-Haenszel test over the same.
- A correlation becomes a partial correlation.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
import pandas as pd
from scipy import special, stats

MIN_GROUP = 3
COVARIATES = {"idh": "IDH", "grade": "grade", "age": "age"}
# Patients of one IDH and grade are split by age into bands of about this many. Wider bands leave some of age's effect.
_AGE_BAND = 8
_MOST_AGE_BANDS = 15


class NotRun(Exception):
    """The input is sound, but does not allow this analysis. The report gives the reason."""


@dataclass(frozen=True)
class Design:
    """`strata` numbers the combinations of the covariates. `covariates` has full rank and starts with ones."""

    high: np.ndarray
    strata: np.ndarray
    covariates: np.ndarray

    @property
    def matrix(self) -> np.ndarray:
        return np.column_stack([self.covariates, self.high])

    @property
    def comparable(self) -> np.ndarray:
        """The patients whose stratum holds both groups."""
        return np.isin(self.strata, np.intersect1d(self.strata[self.high], self.strata[~self.high]))


# From features by patients to columns of a table, among them `effect` and `p`.
Test = Callable[[np.ndarray, Design], dict[str, np.ndarray]]


def plain_design(patients: pd.DataFrame) -> Design:
    return Design(patients["high"].to_numpy(bool), np.zeros(len(patients), int), np.ones((len(patients), 1)))


def ranks(rows: np.ndarray) -> np.ndarray:
    """Within each row, passing over NaN. SciPy's own `nan_policy` would take the rows one at a time."""
    unknown = np.isnan(rows)
    return np.where(unknown, np.nan, stats.rankdata(np.where(unknown, np.inf, rows), axis=1))


def medians(rows: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # About rows without a value.
        return np.nanmedian(rows, axis=1)


def strata_of(patients: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which patients have known covariates, and the number of each one's combination of IDH, grade and age band."""
    facts = patients.filter(list(COVARIATES))
    known = facts.notna().all(axis=1).to_numpy() & (not facts.columns.empty)
    if not known.any():
        return known, np.zeros(0, int)
    facts = facts[known].assign(everyone=0)
    if "age" in facts:
        facts["age"] = facts.groupby(list(facts.columns.drop("age")))["age"].transform(_age_bands)
    return known, facts.groupby(list(facts)).ngroup().to_numpy()


def _age_bands(ages: pd.Series) -> pd.Series:
    bands = min(np.ceil(len(ages) / _AGE_BAND), _MOST_AGE_BANDS)
    return np.floor((ages.rank() - 0.5) / len(ages) * bands)


def adjusted_design(patients: pd.DataFrame) -> tuple[np.ndarray, Design | None]:
    """Which patients have known covariates, and their design, if it can tell the groups from the covariates."""
    known, strata = strata_of(patients)
    if not known.any():
        return known, None
    facts = patients.filter(list(COVARIATES))[known]
    if "age" in facts:
        facts = facts.assign(age=(facts["age"] - facts["age"].mean()) / 10)
    covariates = np.ones((len(facts), 1))
    for column in pd.get_dummies(facts, columns=facts.columns.drop("age", "ignore"), drop_first=True).to_numpy(float).T:
        if np.linalg.matrix_rank(wider := np.column_stack([covariates, column])) == wider.shape[1]:
            covariates = wider
    design = Design(patients["high"].to_numpy(bool)[known], strata, covariates)
    high = design.high[design.comparable]
    enough = min(high.sum(), (~high).sum()) >= MIN_GROUP and len(facts) >= covariates.shape[1] + 1 + MIN_GROUP
    return known, design if enough else None


def require_groups(patients: pd.DataFrame) -> None:
    high = int(patients["high"].sum())
    if min(high, len(patients) - high) < MIN_GROUP:
        raise NotRun(
            f"Too few patients: {len(patients) - high} low and {high} high have both a score and these data, "
            f"and each group needs {MIN_GROUP}."
        )


def false_discovery(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's, over the tests that could be made."""
    fdr, made = np.full(len(p), np.nan), np.isfinite(p)
    if made.any():
        fdr[made] = stats.false_discovery_control(np.clip(p[made], 0, 1))
    return fdr


def compare(test: Test, values: pd.DataFrame, patients: pd.DataFrame) -> pd.DataFrame:
    """One row a feature, the clearest first. The adjusted columns are there only if adjusting is possible."""
    patients = patients.loc[values.columns]
    array = values.to_numpy()
    columns = _corrected(test(array, plain_design(patients)))
    known, design = adjusted_design(patients)
    if design:
        adjusted = _corrected(test(array if known.all() else array[:, known], design))
        columns |= {f"adjusted_{name}": column for name, column in adjusted.items() if name not in ("low", "high")}
    return pd.DataFrame(columns, values.index).sort_values("p", kind="stable")


def _corrected(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return columns if "fdr" in columns else columns | {"fdr": false_discovery(columns["p"])}


def rank_sum(values: np.ndarray, design: Design) -> dict[str, np.ndarray]:
    """Wilcoxon's test, which over several strata is van Elteren's. The effect is the rank-biserial correlation."""
    shift, variance, most = np.zeros((3, len(values)))
    strata = np.unique(design.strata)
    for stratum in strata:
        inside = design.strata == stratum
        ranked = ranks(values[:, inside])
        count, high = np.isfinite(ranked).sum(1), np.isfinite(ranked[:, design.high[inside]]).sum(1)
        centred = np.where(np.isnan(ranked), 0, ranked - (count[:, None] + 1) / 2)
        # Where there is one stratum, the weight cancels and the continuity correction applies.
        weight, pairs = 1 / (count + 1) if len(strata) > 1 else 1, high * (count - high)
        shift += weight * centred[:, design.high[inside]].sum(1)
        variance += weight**2 * pairs / np.maximum(count * (count - 1), 1) * (centred**2).sum(1)
        most += weight * pairs / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.maximum(abs(shift) - (0.5 if len(strata) == 1 else 0), 0) / np.sqrt(variance)
        effect = shift / most
    low, high = medians(values[:, ~design.high]), medians(values[:, design.high])
    return {"low": low, "high": high, "effect": effect, "p": 2 * special.ndtr(-z)}


def exact(values: np.ndarray, design: Design) -> dict[str, np.ndarray]:
    """Fisher's test of events, exact over strata too. The effect is Mantel and Haenszel's difference in share."""
    events, known = values == 1, np.isfinite(values.astype(float))
    member = design.strata[:, None] == np.unique(design.strata)
    in_high = member & design.high[:, None]
    # Each is features by strata.
    count, high = known.astype(int) @ member, known.astype(int) @ in_high
    hits, high_hits = events.astype(int) @ member, events.astype(int) @ in_high
    with np.errstate(divide="ignore", invalid="ignore"):
        size = np.maximum(count, 1)
        return {
            "low": (hits - high_hits).sum(1) / (count - high).sum(1),
            "high": high_hits.sum(1) / high.sum(1),
            "effect": (high_hits - hits * high / size).sum(1) / (high * (count - high) / size).sum(1),
            "p": np.array([_exact_p(*margins) for margins in zip(count, high, hits, high_hits, strict=True)]),
        }


def _exact_p(count: np.ndarray, high: np.ndarray, hits: np.ndarray, high_hits: np.ndarray) -> float:
    chances = reduce(np.convolve, map(_hypergeometric, count, high, hits))
    return min(1.0, float(chances[chances <= chances[high_hits.sum()] * (1 + 1e-7)].sum()))


@lru_cache(maxsize=4096)
def _hypergeometric(count: int, high: int, hits: int) -> np.ndarray:
    return stats.hypergeom.pmf(np.arange(min(high, hits) + 1), count, hits, high) if count else np.ones(1)


def correlate(values: pd.DataFrame, against: pd.DataFrame, patients: pd.DataFrame) -> pd.DataFrame:
    """Pearson's r of each row of `values` with each column of `against`; adjusted, the partial correlation."""
    patients = patients.loc[values.columns]
    first, second = values.to_numpy(float).T, against.loc[values.columns].to_numpy(float)
    columns = _corrected(_pearson(first, second, plain_design(patients).covariates))
    known, design = adjusted_design(patients)
    if design:
        adjusted = _corrected(_pearson(first[known], second[known], design.covariates))
        columns |= {f"adjusted_{name}": column for name, column in adjusted.items()}
    index = pd.MultiIndex.from_product([values.index, against.columns], names=[values.index.name, "against"])
    return pd.DataFrame(columns, index).reset_index("against").sort_values("p", kind="stable")


def _pearson(first: np.ndarray, second: np.ndarray, covariates: np.ndarray) -> dict[str, np.ndarray]:
    def unit(values: np.ndarray) -> np.ndarray:
        rest = values - covariates @ (np.linalg.pinv(covariates) @ values)
        length = np.linalg.norm(rest, axis=0)
        # A constant, such as a deep feature that is always zero, leaves only rounding error.
        return rest / np.where(length > 1e-10 * np.linalg.norm(values, axis=0), length, np.nan)

    r = np.clip((unit(first).T @ unit(second)).ravel(), -1, 1)
    free = len(first) - covariates.shape[1] - 1
    with np.errstate(divide="ignore"):
        centre, margin = np.arctanh(r), special.ndtri(0.975) / np.sqrt(free - 1)
        p = 2 * special.stdtr(free, -abs(r) * np.sqrt(free / (1 - r**2)))
    return {"effect": r, "ci_low": np.tanh(centre - margin), "ci_high": np.tanh(centre + margin), "p": p}
