"""The flow of patients: who was left out, and why."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pandas as pd

from gliomakit.cohort.batch_folder import ERROR_COLUMN
from gliomakit.evaluation.records import Flow
from gliomakit.evaluation.wording import Plot, Section, Table
from gliomakit.report.plots import flow_chart

TREATED = "Scanned after treatment"
TRAINED_ON = "In the model's training data"
LATER_STUDY = "A later study of the same patient"
CHILD = "A child"
FAILED = "The batch could not analyse the scans"
NO_INPUT = "Lacks the model's inputs"
REPEATED = "Has another patient's features"
NO_RESULT = "No result to learn from or check against"
NO_REFERENCE = "Has only an automatic mask"
NOT_VALIDATED = "Used in training only"


def exclusions(cohort: pd.DataFrame, steps: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """The `id` and `reason` of each row that a step marks, in the order of the steps. The first reason counts."""
    parts = [pd.DataFrame({"id": cohort["id"][marked], "reason": reason}) for reason, marked in steps.items()]
    return pd.concat(parts, ignore_index=True).drop_duplicates("id")


def failed_in_batch(cohort: pd.DataFrame) -> np.ndarray:
    return cohort[ERROR_COLUMN].notna().to_numpy() if ERROR_COLUMN in cohort else np.zeros(len(cohort), bool)


def flow_of(excluded: pd.DataFrame, analysed: int) -> Flow:
    """The counts alone, which may go in a model's card."""
    return Flow(given=len(excluded) + analysed, excluded=dict(Counter(excluded["reason"])), analysed=analysed)


def patient_table(scored: pd.DataFrame, excluded: pd.DataFrame | None) -> pd.DataFrame:
    """One row for each patient: why they were left out, or else their results and scores."""
    rows = [scored] if excluded is None else [scored, excluded.rename(columns={"reason": "excluded"})]
    table = pd.concat([part.astype(object) for part in rows], ignore_index=True)
    return table.reindex(columns=list(dict.fromkeys(["id", "excluded", *table]))).sort_values("id")


def flow_section(flow: Flow) -> Section:
    steps = {"Studies given": flow["given"]}
    steps |= {f"Excluded: {reason}": count for reason, count in flow["excluded"].items()}
    steps |= {"Patients evaluated": flow["analysed"]}
    table = Table([{"Step": step, "Count": str(count)} for step, count in steps.items()])
    chart = Plot("patient_flow", "Patient flow", flow_chart(flow["given"], flow["excluded"], flow["analysed"]))
    return Section("Patient flow", "Each study counts under the first reason that applies.", [table], [chart])
