"""How well survival was predicted."""

import numpy as np
import pandas as pd

from gliomakit.evaluation.figures import (
    FEWEST_AT_SITE,
    FEWEST_CASES,
    Figures,
    Ranking,
    column,
    figure,
    hazard_ratio,
    pooled_and_by_site,
    rounded,
    sites,
    verdict,
)
from gliomakit.stats.bootstrap import Z_95
from gliomakit.stats.concordance import concordance, resampled_concordance
from gliomakit.stats.cox import fit_cox
from gliomakit.stats.estimate import combine
from gliomakit.stats.kaplan_meier import survival_at
from gliomakit.survival.time import DAYS_PER_MONTH, LANDMARK_MONTHS

# The key of each endpoint in a summary.
SUMMARY_KEYS = {"os": "survival", "pfs": "pfs"}


def as_endpoint(scored: pd.DataFrame, endpoint: str) -> pd.DataFrame:
    """The table with this endpoint's follow-up and scores under the names of overall survival's.

    A model with no risk of progression is judged by its risk of death, whose curves do not apply.
    """
    if endpoint == "os":
        return scored
    own = "pfs_risk" in scored
    replaced = r"os_|alive_|(high_|baseline_|rival_\w+_)?risk$" if own else r"os_|alive_"
    kept = scored.drop(columns=scored.filter(regex=f"^({replaced})").columns)
    return kept.rename(columns={"pfs_days": "os_days", "pfs_event": "os_event"}).rename(
        columns=lambda name: name.removeprefix("pfs_") if own else name
    )


def survival_figures(scored: pd.DataFrame) -> Figures | None:
    """None where no patient has both follow-up and a risk."""
    table = followed(scored)
    return None if table.empty else survival_verdict(table) | pooled_and_by_site(table, _describe)


def survival_verdict(scored: pd.DataFrame) -> Figures:
    table = followed(scored)
    (days, died), risk, site = outcome(table), column(table, "risk"), sites(table)
    strata = [m for m in (site == name for name in np.unique(site)) if _comparable(days[m], died[m])]
    deaths = [float(died[m].sum()) for m in strata]
    if sum(deaths) < FEWEST_CASES:
        return verdict(None, 0)
    return verdict(combine([concordance(days[m], died[m], risk[m]) for m in strata], deaths), int(np.sum(strata)))


def followed(scored: pd.DataFrame) -> pd.DataFrame:
    return scored[~np.isnan(column(scored, "risk") + column(scored, "os_days") + column(scored, "os_event"))]


def outcome(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return column(table, "os_days"), column(table, "os_event") == 1


def _comparable(days: np.ndarray, died: np.ndarray) -> bool:
    return bool(died.sum() >= FEWEST_AT_SITE and days[died].min() < days.max())


def ranking(table: pd.DataFrame) -> Ranking:
    return Ranking("c_index", outcome(table), _comparable, concordance, resampled_concordance)


def discrimination(table: pd.DataFrame) -> Figures:
    """How well the risk, and the risk groups, tell these patients apart."""
    days, died = outcome(table)
    rivals = {"age_alone": column(table, "age"), "baseline": column(table, "baseline_risk")}
    return {
        "patients": len(table),
        "deaths": int(died.sum()),
        **ranking(table).compare(column(table, "risk"), rivals),
        "hazard_ratio": _hazard_ratio(days, died, column(table, "high_risk")),
    }


def _describe(table: pd.DataFrame) -> Figures:
    calibration = [point for months in LANDMARK_MONTHS if (point := _calibration(table, months))]
    return discrimination(table) | {"calibration": calibration}


def _hazard_ratio(days: np.ndarray, died: np.ndarray, high: np.ndarray) -> Figures | None:
    """Of the high-risk group to the low-risk group."""
    if min(died[high == 1].sum(), died[high == 0].sum()) < FEWEST_AT_SITE:
        return None
    used = ~np.isnan(high)
    # The faint prior keeps the ratio finite where one group has died out before the other begins to.
    return hazard_ratio(fit_cox(high[used, None], days[used], died[used], ridge=1e-4), 0)


def _calibration(table: pd.DataFrame, months: int) -> Figures | None:
    """The mean predicted share alive, beside Kaplan-Meier's."""
    table = table[~np.isnan(column(table, f"alive_{months}"))]
    (days, died), when = outcome(table), months * DAYS_PER_MONTH
    if (days >= when).sum() < FEWEST_AT_SITE:
        return None
    (alive,), (se,) = survival_at(days, died, np.array([when]))
    observed = figure(alive, (max(alive - Z_95 * se, 0), min(alive + Z_95 * se, 1)))
    return {"months": months, "predicted": rounded(column(table, f"alive_{months}").mean()), "observed": observed}
