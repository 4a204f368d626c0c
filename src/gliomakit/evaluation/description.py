"""Who the patients are: a paper's first table."""

import numpy as np
import pandas as pd

from gliomakit.core.targets import BINARY
from gliomakit.evaluation.records import Characteristic, Description, Provenance, rounded
from gliomakit.evaluation.scores import NO_SITE, column, known
from gliomakit.stats.kaplan_meier import kaplan_meier
from gliomakit.survival.time import DAYS_PER_MONTH, ENDPOINTS

NUMBERS = {"age": "Age, years", "kps": "KPS", "whole_ml": "Whole tumour, mL", "enhancing_ml": "Enhancing tumour, mL"}


def provenance(used: pd.DataFrame) -> Provenance:
    """What a card says of its training patients."""
    names = used.reindex(columns=["site", "collection"]).astype(object)
    sites, collections = (names[by].where(names[by].notna(), NO_SITE).value_counts().to_dict() for by in names)
    return Provenance(patients=len(used), sites=sites, collections=collections)


def describe_patients(table: pd.DataFrame) -> Description:
    """Only what some of these patients have."""
    found: Description = {"patients": len(table)}
    for name in (*NUMBERS, *BINARY):
        values = column(table, name)
        values = values[np.isfinite(values)]
        if len(values) and name in NUMBERS:
            quartiles = [rounded(value) for value in np.percentile(values, [25, 50, 75])]
            found[name] = Characteristic(known=len(values), quartiles=quartiles)
        elif len(values):
            found[name] = Characteristic(known=len(values), count=int(values.sum()))
    if "sex" in table and len(sexes := table["sex"].dropna()):
        found["female"] = Characteristic(known=len(sexes), count=int((sexes == "F").sum()))
    for endpoint in ENDPOINTS:
        followed = table[known(table, f"{endpoint}_days", f"{endpoint}_event")]
        months, event = column(followed, f"{endpoint}_days") / DAYS_PER_MONTH, column(followed, f"{endpoint}_event")
        if len(followed):
            found[endpoint] = Characteristic(
                known=len(followed),
                count=int(event.sum()),
                median_months=rounded(kaplan_meier(months, event == 1).median),
                # Follow-up takes censoring as the event, so that early deaths do not shorten it.
                follow_up_months=rounded(kaplan_meier(months, event == 0).median),
            )
    return found
