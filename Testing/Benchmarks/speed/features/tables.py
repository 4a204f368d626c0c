"""Reading a cohort table, and predicting for its patients."""

from Benchmarks.speed.job import Job, flags


class OnTable(Job):
    sizes = (("small", 200), ("large", 20_000))

    def given(self, inputs, count):
        return inputs.patients(count)


class Cohort(OnTable, name="cohort"):
    title = "reading and checking a table"

    def command(self, given, out):
        return ["cohort", given["table"]]

    def python(self, given, clock):
        from gliomakit.cohort.read import read_cohort

        for _ in clock.runs():
            read_cohort(given["table"])


class Predict(OnTable, name="predict"):
    title = "`volumetric` for each patient of a table"

    def command(self, given, out):
        return ["predict", "volumetric", given["table"], *flags(out=out / "predictions.csv")]

    def python(self, given, clock):
        from gliomakit.cohort.read import read_cohort
        from gliomakit.models.folder import load_model
        from gliomakit.pipeline.predictions import predict_table

        model, cohort = load_model("volumetric"), read_cohort(given["table"])
        for _ in clock.runs():
            predict_table(model, cohort)
