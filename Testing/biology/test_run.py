"""The whole analysis on a synthetic cohort, through the worker's job and the command."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from scipy import stats
from support.omics import PLANTED, write_cohort

from gliomakit.biology.run import analyze_biology
from gliomakit.core.errors import GliomaError
from gliomakit.worker.server import find_job


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("omics"))


@pytest.fixture(scope="module")
def answer(cohort, tmp_path_factory):
    scores, files = cohort
    steps = []
    answer = find_job("Biology")(
        progress=lambda _, done: steps.append(done),
        scores=str(scores),
        out=str(tmp_path_factory.mktemp("out")),
        arguments=files | {"permutations": 200},
    )
    assert steps == sorted(steps)
    assert steps[-1] == 1
    return json.loads(json.dumps(answer))


def table(answer, name, index=0):
    return pd.read_csv(answer["tables"][name], index_col=index)


def test_every_analysis_runs(answer):
    assert (len(answer["ran"]), answer["not_run"]) == (16, {})
    verdicts = {claim: (plain.split(" (")[0], adjusted.split(" (")[0]) for claim, plain, adjusted in answer["findings"]}
    for claim in ("Chromosome 7 gain is more frequent", "Mutational burden is higher", "EGFR protein is higher"):
        assert verdicts[claim] == ("recurs", "recurs")
    assert verdicts["Chromosome 10 loss is more frequent"][0] == "not significant"
    assert verdicts["Hypoxia is enriched"][0] == "not tested"


@pytest.mark.parametrize(
    ("name", "feature", "sign"),
    [
        ("gsea", "UP", 1),
        ("set_differences", "UP", 1),
        ("estimate_differences", "purity", -1),
        ("estimate_correlations", "stromal", 1),
        ("immune_differences", "Macrophage", 1),
        ("mutation_differences", "PTEN", 1),
        ("burden_correlation", "mutations per Mb", 1),
        ("gene_copy_differences", "EGFR", 1),
        ("methylation_level_difference", "mean beta", -1),
        ("cluster_enrichment", "M1", -1),
        ("drug_differences", "Drug_0", -1),
        ("tissue_differences", "tumour-stroma", -1),
    ],
)
def test_what_was_planted_is_found(answer, name, feature, sign):
    row = table(answer, name).loc[feature]
    for prefix in ("", "adjusted_"):
        assert sign * row[f"{prefix}effect"] > 0
        assert row[f"{prefix}fdr"] < 0.01


def test_only_the_planted_genes_sites_and_proteins_are_differential(answer):
    genes, sites, proteins = (table(answer, name) for name in ("genes", "methylation_sites", "proteins"))
    assert set(genes.index[genes["adjusted_differential"]]) == {f"G{number}" for number in range(PLANTED)}
    assert genes.at["CONFOUNDED", "fdr"] < 0.05 < genes.at["CONFOUNDED", "adjusted_fdr"]
    assert set(sites.index[:20]) == {f"cg{number:08}" for number in range(20)}
    assert sites["differential"].sum() <= 23
    assert list(proteins.index[proteins["differential"]]) == ["EGFR"]


def test_interactions_regions_and_deep_features(answer):
    pairs = table(answer, "mutation_interactions")
    assert {*pairs.iloc[0][["gene", "second_gene"]]} == {"IDH1", "EGFR"}
    assert pairs["effect"].iloc[0] == -1
    regions = table(answer, "recurrent_regions", [0, 1, 2]).sort_index()
    focal, whole = (regions.loc[[("high", "gain", scale)]].iloc[0] for scale in ("focal", "all"))
    assert list(focal[["chromosome", "start_mb", "end_mb", "landmarks"]]) == [7, 54.8, 55.5, "EGFR"]
    assert whole["end_mb"] - whole["start_mb"] > 150
    correlations = table(answer, "deep_feature_correlations", [0, 1])
    assert correlations.index[0] == ("UP", "deep_01")
    assert correlations.xs("deep_16", level=1)["p"].isna().all()


def test_pathology_and_deep_features_are_compared_as_scipy_compares_them(answer):
    markers, features = table(answer, "pathology"), table(answer, "deep_features")
    counts = pd.crosstab(markers["group"], markers["IDH mutant"])
    found = table(answer, "pathology_differences").loc["IDH mutant"]
    assert (found["effect"], found["p"]) == pytest.approx((-0.5, stats.fisher_exact(counts).pvalue))
    low, high = (features["deep_01"][features["group"] == group] for group in ("low", "high"))
    expected = stats.mannwhitneyu(low, high, method="asymptotic").pvalue
    assert table(answer, "deep_feature_differences").at["deep_01", "p"] == pytest.approx(expected)


def test_every_plot_is_a_file_and_the_methods_name_what_ran(answer):
    out = Path(answer["report"]).parent
    drawn = [ElementTree.parse(path).getroot() for path in out.glob("figures/*.svg")]
    assert len(drawn) == (out / "report.html").read_text("utf-8").count("<svg") > 20
    assert table(answer, "findings").shape == (len([f for f in answer["findings"] if f[1] != "not tested"]), 2)
    methods = (out / "methods.md").read_text("utf-8")
    assert all(words in methods for words in ("20 patients with a low", "200 permutations", "Yoshihara", "GSEApy"))


def test_a_handful_of_patients_gets_no_plots_and_an_unclear_marker_stops_nothing(cohort, tmp_path):
    scores = pd.read_csv(cohort[0]).head(9).assign(idh="mutant", ATRX="positive")
    scores.loc[8, "dps"] = None
    scores.to_csv(tmp_path / "few.csv", index=False)
    done = analyze_biology(tmp_path / "few.csv", tmp_path / "out", maf=cohort[1]["maf"])
    assert {"Molecular pathology", "Mutated genes"} <= set(done.ran) and "Only IDH and grade" in " ".join(done.notes)
    assert [path.name for path in tmp_path.glob("out/figures/*")] == ["patient_flow.svg"]
    assert list(pd.read_csv(done.tables["excluded_patients"])["id"]) == [scores.iloc[8, 0]]


def test_dataframes_give_what_their_files_give(cohort, answer, tmp_path):
    scores, files = cohort
    given = {"clinical": pd.read_csv(files["clinical"]), "protein": pd.read_csv(files["protein"], index_col=0)}
    done = analyze_biology(pd.read_csv(scores), tmp_path, **given)
    pd.testing.assert_frame_equal(pd.read_csv(done.tables["proteins"], index_col=0), table(answer, "proteins"))


def test_the_command_lists_what_it_did_not_run_and_keeps_text_as_text(cohort, glioma, tmp_path):
    scores, files = cohort
    protein = tmp_path / "Müller 患者.csv"
    protein.write_text(files["protein"].read_text().replace("EGFR", "=<script>$x$"), "utf-8")
    out = tmp_path / "out"
    status, printed, _ = glioma("biology", scores, "--protein", protein, "--out", out)
    page = (out / "report.html").read_text("utf-8")
    assert status == 0
    assert "Not run: Copy number. Needs --segments." in printed
    assert "Needs --segments." in page
    assert "Nothing is adjusted" in page
    assert "<script>" not in page
    assert page.count("=&lt;script&gt;$x$") == 2
    assert (out / "proteins.csv").read_text().splitlines()[1].startswith("'=<script>")
    # A second run leaves no table of the first behind, and no one else's is touched.
    (out / "mine.csv").touch()
    assert glioma("biology", scores, "--out", out)[0] == 0
    assert {path.name for path in out.glob("*.csv")} == {
        *("matched_patients.csv", "patient_flow.csv", "not_run.csv", "mine.csv"),
        *("deep_feature_differences.csv", "deep_features.csv"),
    }
    assert {path.name for path in out.glob("figures/*")} == {"patient_flow.svg", "deep_features_1.svg"}


def test_too_few_patients_is_a_reason_and_not_a_result(cohort, tmp_path):
    scores, files = cohort
    pd.read_csv(scores).head(5).to_csv(tmp_path / "few.csv", index=False)
    done = analyze_biology(tmp_path / "few.csv", tmp_path, **files)
    assert done.ran == []
    assert all("3 low and 2 high" in reason for reason in done.not_run.values())


@pytest.mark.parametrize("name", ["report.html", "biology.json", "matched_patients.csv", "methods.md"])
def test_other_work_in_the_folder_is_never_replaced(cohort, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(GliomaError, match=f"{name} is not from an earlier run"):
        analyze_biology(cohort[0], tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]
    with pytest.raises(GliomaError, match="where a folder is needed"):
        analyze_biology(cohort[0], tmp_path / name / "below")


def test_a_missing_extra_is_named_before_anything_is_read(cohort, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gseapy", None)
    with pytest.raises(GliomaError, match=r"gliomakit\[biology\]"):
        analyze_biology(cohort[0], tmp_path, progress=pytest.fail, **cohort[1])


def test_refusals(cohort, glioma, tmp_path):
    scores, files = cohort
    status, _, errors = glioma("biology", scores, "--methylation", files["rna"], "--out", tmp_path / "out")
    assert (status, "beta values" in errors, (tmp_path / "out").exists()) == (2, True, False)
    (given := tmp_path / "proteins.csv").write_bytes(files["protein"].read_bytes())
    for arguments, cause in (
        ({"protein": given}, "would replace the input"),
        ({"mutations": "x"}, "Unknown option 'mutations'"),
        ({"fdr": 5}, "--fdr takes a number"),
        ({"maf": "absent.maf"}, "--maf: there is no file"),
    ):
        with pytest.raises(GliomaError, match=cause):
            analyze_biology(scores, tmp_path, **arguments)
    assert given.read_bytes() == files["protein"].read_bytes()
