"""A model's figures, with 1,000 resamples."""

from Benchmarks.speed.inputs import SEED
from Benchmarks.speed.job import Job, Target, peer

MARKERS = ("idh", "codel_1p19q", "grade4")
IN_R = """
d <- read.csv(file.path(commandArgs(TRUE)[1], "training", "predictions.csv"))
for (marker in commandArgs(TRUE)[-1]) {
  model <- roc(d[[marker]], d[[paste0("pred_", marker)]], quiet = TRUE)
  ci.auc(model, method = "bootstrap", boot.n = 1000, progress = "none")
  ci.thresholds(model, thresholds = 0.5, boot.n = 1000, progress = "none")
  roc.test(model, roc(d[[marker]], d$age, quiet = TRUE))
}
y <- Surv(d$os_days, d$os_event)
c_index <- replicate(1000, {
  i <- sample.int(nrow(d), replace = TRUE)
  concordancefit(y[i], d$risk[i], reverse = TRUE, std.err = FALSE)$concordance
})
paired <- concordance(coxph(y ~ d$risk), coxph(y ~ d$age))
test <- survdiff(y ~ d$high_risk)
"""


class Evaluate(Job, name="evaluate"):
    title = "three markers and survival, with subgroups, figures and report"
    sizes = (("small", 250), ("large", 2500))
    targets = (Target("command", "cold", 10),)
    compared = ("command", "cold")

    def given(self, inputs, count):
        from support.scored import made_up_scores

        from gliomakit.models.folder import Card, save_model

        card = Card("scored", "volumetric", validation={"method": "made up"})
        tables = {"predictions": made_up_scores(count, MARKERS, SEED, progression=False)}
        model = save_model(inputs.folder("models") / f"scored-{count}", card, {}, tables)
        return f"{count:,} made-up patients", {"model": str(model.path)}

    def command(self, given, out):
        return ["evaluate", given["model"], "--out", out]

    def python(self, given, clock):
        from gliomakit.models.folder import load_model
        from gliomakit.pipeline.evaluate import evaluate

        for out in clock.runs():
            evaluate(load_model(given["model"]), None, out)

    def console(self, given, clock):
        from Benchmarks.speed import hands

        for out in clock.runs():
            hands.genotyper().evaluate(given["model"], None, out)

    @peer("pROC and survival in R, for the pooled intervals and tests alone", "R:pROC,survival")
    def r(self, given, clock):
        clock.least = 1
        clock.in_r("library(pROC); library(survival)", IN_R, given["model"], *MARKERS)


class CohortSurvival(Job, name="evaluate-survival"):
    title = "a cohort's survival figures and charts"
    sizes = Evaluate.sizes

    def given(self, inputs, count):
        return inputs.patients(count)

    def console(self, given, clock):
        from Benchmarks.speed import hands

        for _ in clock.runs():
            hands.prognosis().evaluateCohort(given["table"])

    def panel(self, given, clock):
        from Benchmarks.speed import hands

        panel = hands.panel(clock, "GliomaSurvival")
        panel.cohort.ui.cohortEdit.currentPath = given["table"]
        for _ in clock.runs(hands.rest):
            hands.press(panel, panel.cohort.ui.evaluateButton)
