"""Drug sensitivity, predicted by ridge regression on the GDSC cell lines.

Each drug gets a regression of ln IC50 on the shared genes, less the fifth that vary least. Leave-one-out chooses its
penalty, and a drug whose leave-one-out R squared is not above zero is not compared. Genes are standardised in the
tumours and in the cell lines separately, where the multi-task paper's oncoPredict corrects for batch.

The expression is genes by cell lines, in log2. The responses are cell lines by drugs, or rows of `COSMIC_ID`,
`DRUG_NAME`, `DRUG_ID` and `LN_IC50`.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gliomakit.biology import plots
from gliomakit.biology.compare import NotRun, compare, rank_sum
from gliomakit.biology.expression import Expression, by_symbol, strongest
from gliomakit.biology.gene_sets import in_capitals
from gliomakit.biology.matrices import SYMBOL, number_columns, read_numbers
from gliomakit.biology.options import Options
from gliomakit.biology.section import WILCOXON, Family, Section, by_patient, count_differential
from gliomakit.biology.tables import open_table
from gliomakit.core.errors import GliomaError

MIN_GENES, MIN_LINES = 20, 20
# For each gene, as the genes are standardised.
PENALTIES = np.logspace(-3, 2, 11)
_QUIET_SHARE = 0.2


def _cell_line(name: str) -> str:
    """GDSC writes one line as 906826, DATA.906826 and COSMIC_906826."""
    return re.sub(r"^(DATA|COSMIC)[._]", "", name.upper())


def read_cell_expression(path: Path) -> pd.DataFrame:
    table = open_table(path)
    label = table.find(SYMBOL) or 0
    values = strongest(by_symbol(read_numbers(table, label, number_columns(table, label))).dropna())
    if values.empty:
        raise GliomaError("No gene has a number for every cell line.")
    if values.max(axis=None) > 100:
        raise GliomaError("The cell lines' expression must be log2 values, as GDSC's RMA table is.")
    values = in_capitals(values).rename(columns=_cell_line)
    return values.loc[:, ~values.columns.duplicated()].astype(float)


def read_ic50(path: Path) -> pd.DataFrame:
    """Cell lines by drugs, from such a table or from GDSC's fitted dose responses."""
    table = open_table(path)
    if (value := table.find("ln ic50")) is not None:
        line, name, number = (
            table.require(n.lower().replace("_", " "), n) for n in ("COSMIC_ID", "DRUG_NAME", "DRUG_ID")
        )
        rows = table.read([line, name, number], [value])
        values = rows.groupby([rows[line], (rows[name] + "_" + rows[number]).rename("drug")])[value].mean().unstack()
    else:
        values = read_numbers(table, 0, number_columns(table, 0))
    if values.empty:
        raise GliomaError("The table holds no ln IC50 values.")
    if values.min(axis=None) >= 0 and values.max(axis=None) > 30:
        raise GliomaError("These are concentrations, and not their natural logarithms. Give ln IC50, as GDSC does.")
    return values.rename(index=_cell_line).groupby(level=0).mean().astype(float)


def ridge(lines: np.ndarray, responses: np.ndarray, tumours: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each drug: the tumours' predictions, the leave-one-out R squared, and the penalty that gave it.

    All drugs share one decomposition. The intercept, and each line without a response, is then projected out of the
    inverse, which is the same as fitting each drug on its own lines.
    """
    spectrum, vectors = np.linalg.eigh(lines @ lines.T)
    errors, duals = np.full(responses.shape[1], np.inf), np.zeros(responses.shape)
    penalties = np.zeros(responses.shape[1])
    for penalty in PENALTIES * lines.shape[1]:
        inverse = (vectors / (spectrum + penalty)) @ vectors.T
        inverse -= np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum()
        for drug, whole in enumerate(np.nan_to_num(responses.T) @ inverse):
            absent = np.isnan(responses[:, drug])
            rows = inverse[absent]
            removal = np.linalg.inv(rows[:, absent]) @ rows
            dual = whole - whole[absent] @ removal
            diagonal = inverse.diagonal() - np.einsum("ij,ij->j", removal, rows)
            error = np.mean((dual[~absent] / diagonal[~absent]) ** 2)
            if error < errors[drug]:
                errors[drug], penalties[drug], duals[:, drug] = error, penalty, np.where(absent, 0, dual)
    weights = lines.T @ duals
    intercepts = np.nanmean(responses - lines @ weights, axis=0)
    return (tumours @ weights + intercepts).T, 1 - errors / np.nanvar(responses, axis=0), penalties


def _standardised(values: pd.DataFrame) -> np.ndarray:
    """Samples by genes. Arrays and sequencing share no scale, so each data set is standardised on its own."""
    array = values.to_numpy().T
    return (array - array.mean(axis=0)) / array.std(axis=0, ddof=1)


def drug_sensitivity(
    rna: Expression, cells: pd.DataFrame, ic50: pd.DataFrame, patients: pd.DataFrame, options: Options
) -> Section:
    tumours, lines = in_capitals(rna.log), cells.columns.intersection(ic50.index)
    ic50 = ic50.loc[lines].rename_axis(columns="drug")
    ic50 = ic50.loc[:, (ic50.count() >= MIN_LINES) & (ic50.std() > 0)]
    if ic50.empty:
        raise NotRun(
            f"No drug has {MIN_LINES} cell lines with both a response and expression. The files share {len(lines)}."
        )
    genes = tumours.index[tumours.to_numpy().std(axis=1) > 1e-9].intersection(cells.index).sort_values()
    spread = cells.loc[genes, lines].to_numpy().std(axis=1)
    if len(genes):
        genes = genes[(spread > 1e-9) & (spread >= np.quantile(spread, _QUIET_SHARE))]
    if len(genes) < MIN_GENES:
        raise NotRun(f"The tumours and the cell lines share {len(genes)} varying genes, and {MIN_GENES} are needed.")
    found, skill, _ = ridge(_standardised(cells.loc[genes, lines]), ic50.to_numpy(), _standardised(tumours.loc[genes]))
    models = pd.DataFrame({"cell_lines": ic50.count(), "r_squared": skill})
    predicted = pd.DataFrame(found, ic50.columns, tumours.columns)[skill > 0]
    if predicted.empty:
        raise NotRun("No drug's model predicts the cell lines themselves better than their mean.")
    table = compare(rank_sum, predicted, patients).join(models)
    return Section(
        list(tumours.columns),
        [
            f"Models were fitted on {len(lines):,} cell lines and {len(genes):,} genes. {len(predicted)} of "
            f"{len(models)} beat the mean in cross-validation (their median R² is "
            f"{table['r_squared'].median():.2f}), and only those are compared. A lower ln IC50 is a more sensitive "
            "tumour. These are predictions from cell cultures, and no evidence for treatment.",
            count_differential(table, "drugs", options.fdr),
        ],
        [("Predicted ln IC50 of the clearest drugs.", plots.distributions(predicted, patients, table.head(6)))],
        {"drug_differences": Family(table, WILCOXON)},
        {"drug_predictions": by_patient(predicted, patients), "drug_models": models},
    )
