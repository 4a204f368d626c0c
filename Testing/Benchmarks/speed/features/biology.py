"""Multi-omics of a made-up cohort, and the two steps that have a peer."""

from Benchmarks.speed.job import Job, Target, flags, peer

GENES = 20_000
MATRIX = "x <- matrix(rnorm({genes} * {patients}), {genes}); dimnames(x) <- list(1:{genes}, 1:{patients})"


class Biology(Job, name="biology"):
    title = "every analysis, with the report"
    # Patients, genes, methylation sites and cell lines.
    sizes = (("small", (60, 500, 2000, 40)), ("large", (200, 2000, 20_000, 80)), ("full", (500, GENES, 450_000, 800)))
    repeats = 0
    slicer_size = "small"
    targets = (Target("command", "cold", 300, size="full"),)

    def given(self, inputs, size):
        from support.omics import write_cohort

        shares = {"drugs": max(3, size[1] // 101), "sets": max(4, size[1] // 400)}
        scores, files = write_cohort(inputs.folder(f"omics-{size[0]}"), *size, **shares)
        given = {"scores": str(scores), "files": {name: str(path) for name, path in files.items()}}
        return "{} made-up patients, {:,} genes, {:,} sites".format(*size), given

    def command(self, given, out):
        return ["biology", given["scores"], *flags(**given["files"], out=out / "biology")]

    def python(self, given, clock):
        import gliomakit

        for out in clock.runs():
            gliomakit.analyze_biology(given["scores"], out, **given["files"])

    def console(self, given, clock):
        from Benchmarks.speed import hands

        for out in clock.runs():
            hands.prognosis().biology(given["scores"], out, **given["files"])


class OnMatrix(Job):
    def given(self, inputs, patients):
        return f"{patients} made-up patients, {GENES:,} features", {"genes": GENES, "patients": patients}

    def matrix(self, given):
        import numpy as np
        import pandas as pd
        from support.omics import patient_table

        patients = patient_table(np.arange(given["patients"]) % 2)
        values = np.random.default_rng(0).normal(size=(GENES, len(patients)))
        return pd.DataFrame(values, columns=patients.index).rename(index=str), patients


class ModeratedT(OnMatrix, name="biology-moderated-t"):
    title = "the moderated t-test, half the features with a gap"
    sizes = (("large", 500),)

    def python(self, given, clock):
        from gliomakit.biology.compare import compare
        from gliomakit.biology.moderated import moderated_t

        values, patients = self.matrix(given)
        values.iloc[: GENES // 2, 0] = float("nan")
        for _ in clock.runs():
            compare(moderated_t, values, patients)

    @peer("limma", "R:limma")
    def limma(self, given, clock):
        setup = f"library(limma); {MATRIX.format(**given)}; x[1:{GENES // 2}, 1] <- NA"
        clock.in_r(setup, "eBayes(lmFit(x, cbind(1, 1:ncol(x) %% 2)))")


class Ssgsea(OnMatrix, name="biology-ssgsea"):
    title = "ssGSEA of 10 sets"
    sizes = (("large", 100),)

    def python(self, given, clock):
        import numpy as np

        from gliomakit.biology.gene_sets import set_scores

        values, random = self.matrix(given)[0], np.random.default_rng(0)
        sets = {str(number): list(random.choice(values.index, 150, replace=False)) for number in range(10)}
        for _ in clock.runs():
            set_scores(values, sets, "ssgsea")

    @peer("GSVA", "R:GSVA")
    def gsva(self, given, clock):
        sets = "sets <- setNames(lapply(1:10, function(i) sample(rownames(x), 150)), 1:10)"
        clock.in_r(f"library(GSVA); {MATRIX.format(**given)}; {sets}", 'gsva(x, sets, method = "ssgsea")')
