"""A cohort's studies, each segmented and reported, one to a core."""

from Benchmarks.speed.job import Job, Target, flags

USUAL_STUDIES, STUDIES_AN_HOUR = 16, 3000


class Batch(Job, name="batch"):
    title = "segmenting and reporting a cohort"
    sizes = (("small", 2), ("usual", USUAL_STUDIES), ("full", 200))
    repeats = 0
    slicer_size = "small"
    slow = ("python",)
    headline = "usual"
    compared = ("command", "cold")
    targets = (Target("command", "cold", USUAL_STUDIES * 3600 / STUDIES_AN_HOUR, size="usual"),)

    def given(self, inputs, count):
        studies = inputs.studies.filter(["age", "t1", "t1c", "t2", "flair"])
        # Spread over the tumours' sizes.
        rows = studies.iloc[[(2 * number + 1) * len(studies) // (2 * count) for number in range(count)]]
        table = inputs.table(f"batch-{count}", rows.assign(id=[f"case-{number}" for number in range(count)]))
        return f"{count} prepared studies", {"table": table, "device": inputs.device}

    def command(self, given, out):
        return ["batch", given["table"], *flags(device=given["device"], out=out / "batch")]

    def python(self, given, clock):
        from gliomakit.pipeline.batch import run_batch

        for out in clock.runs():
            assert not run_batch(given["table"], out, device=given["device"]).failed

    def console(self, given, clock):
        from Benchmarks.speed import hands

        for out in clock.runs():
            assert not hands.genotyper().runBatch(given["table"], out, device=given["device"])["failed"]
