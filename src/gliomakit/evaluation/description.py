"""Who the patients are: a paper's first table."""

import numpy as np
import pandas as pd

from gliomakit.core.names import MARKERS
from gliomakit.evaluation.figures import NO_SITE, Figures, column, pooled_and_by_site, rounded
from gliomakit.evaluation.survival import SUMMARY_KEYS
from gliomakit.stats.kaplan_meier import kaplan_meier
from gliomakit.survival.time import DAYS_PER_MONTH

NUMBERS = {"age": "Age, years", "kps": "KPS", "whole_ml": "Whole tumour, mL", "enhancing_ml": "Enhancing tumour, mL"}


def cohort_figures(scored: pd.DataFrame) -> Figures:
    return pooled_and_by_site(scored, _describe)


def provenance(used: pd.DataFrame) -> Figures:
    """What a card says of its training patients."""
    counts = used.reindex(columns=["site", "collection"]).astype(object)
    by = {
        f"{name}s": counts[name].map(lambda v: NO_SITE if pd.isna(v) else v).value_counts().to_dict() for name in counts
    }
    return {"patients": len(used), **by}


def _describe(table: pd.DataFrame) -> Figures:
    """Only what some of these patients have. `known` counts them."""
    figures: Figures = {"patients": len(table)}
    for name in (*NUMBERS, *MARKERS):
        values = column(table, name)
        if len(values := values[np.isfinite(values)]):
            quartiles = [rounded(value) for value in np.percentile(values, [25, 50, 75])]
            found = {"quartiles": quartiles} if name in NUMBERS else {"count": int(values.sum())}
            figures[name] = {"known": len(values), **found}
    if "sex" in table and len(sexes := table["sex"].dropna()):
        figures["female"] = {"known": len(sexes), "count": int((sexes == "F").sum())}
    for endpoint in SUMMARY_KEYS:
        months, event = column(table, f"{endpoint}_days") / DAYS_PER_MONTH, column(table, f"{endpoint}_event")
        if (known := ~np.isnan(months + event)).any():
            # Follow-up takes censoring as the event, so that early deaths do not shorten it.
            median, follow_up = (kaplan_meier(months[known], event[known] == state).median for state in (1, 0))
            figures[endpoint] = {
                "known": int(known.sum()),
                "count": int(event[known].sum()),
                "median_months": median and rounded(median),
                "follow_up_months": follow_up and rounded(follow_up),
            }
    return figures
