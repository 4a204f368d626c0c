"""From files to the report."""

from Benchmarks.speed.inputs import AGE
from Benchmarks.speed.job import Job, Target, flags, peer


class Analyze(Job):
    compared = ("command", "cold")

    def command(self, given, out):
        options = {name: value for name, value in given.items() if name != "study"}
        return ["analyze", given["study"], *flags(**options, out=out)]

    def python(self, given, clock):
        import gliomakit

        for out in clock.runs():
            gliomakit.analyze(**given, out=out)

    def console(self, given, clock):
        from Benchmarks.speed import hands

        for out in clock.runs(hands.clear):
            hands.genotyper().analyze(**given, out=out)

    def panel(self, given, clock):
        from Benchmarks.speed import hands

        panel = hands.panel(clock)
        for out in clock.runs(hands.clear):
            hands.run_case(panel, **given)
            panel.save.save(out)
            hands.settle(panel.session)


class Prepared(Analyze, name="analyze-prepared"):
    title = "a prepared study to the report"
    sizes = (("small", "small"), ("usual", "usual"), ("large", "large"))
    commands = 5
    headline = "usual"
    # The whole process is set beside one warm pass of the peer's network.
    rival, peer_figure = "segment", "warm"
    targets = (Target("command", "cold", 2.8, size="usual"), Target("command", "cold", lead=6, size="usual"))

    def given(self, inputs, size):
        words, case = inputs.case(size)
        return words, {"study": case["study"], "age": AGE, "device": inputs.device}


class WithMask(Analyze, name="analyze-mask"):
    title = "the same with a given mask"

    def given(self, inputs, size):
        words, case = inputs.case(size)
        return words, case | {"device": inputs.device}


class Raw(Analyze, name="analyze-raw"):
    title = "a raw study to the report"
    sizes = (("large", "raw"),)
    slow = ("console",)
    targets = (Target("command", "cold", 20),)

    def given(self, inputs, size):
        folder = inputs.path(size)
        megabytes = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6
        return f"{megabytes:.0f} MB of files", {"study": str(folder), "age": AGE, "device": inputs.device}


class Dicom(Raw, name="analyze-dicom"):
    title = "a DICOM study to the report"
    sizes = (("large", "dicom"),)
    slow = ("python", "console")
    commands = 3
    headline = "large"
    targets = (Target("command", "cold", 6),)


class Register(Job, name="register"):
    title = "rigid registration of FLAIR to T1c"
    sizes = (("large", "large"),)

    def given(self, inputs, size):
        from support.imaging import displaced

        from gliomakit.imaging.folder import read_study
        from gliomakit.imaging.write import write_image

        words, case = inputs.case(size)
        images, folder = read_study(case["study"]).images, inputs.folder("register")
        write_image(images["t1c"], fixed := folder / "fixed.nii")
        write_image(displaced(images["flair"], 0)[0], moving := folder / "moving.nii")
        return f"{words}, moved by 15 mm and 10°", {"fixed": str(fixed), "moving": str(moving)}

    def python(self, given, clock):
        from gliomakit.imaging.image import Image
        from gliomakit.imaging.read import read_image
        from gliomakit.imaging.resample import resample
        from gliomakit.preprocess.register import Target, register_rigid

        fixed, moving = read_image(given["fixed"]), read_image(given["moving"])
        for _ in clock.runs():
            target = Target(fixed, Image((fixed.array > 0).astype("uint8"), fixed.grid))
            resample(moving, fixed.grid, transform=register_rigid(target, moving))

    @peer("ANTs, QuickRigid", "antspyx")
    def ants(self, given, clock):
        import ants

        fixed, moving = ants.image_read(given["fixed"]), ants.image_read(given["moving"])
        for out in clock.runs():
            ants.registration(fixed, moving, "QuickRigid", outprefix=str(out / "ants"))
