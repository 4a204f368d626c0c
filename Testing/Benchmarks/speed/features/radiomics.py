"""Radiomic features. Every tool gets all the cores."""

import logging
import os
from pathlib import Path

from Benchmarks.speed.inputs import read_case
from Benchmarks.speed.job import Job, flags, peer

PARAMETERS = Path(__file__).parents[4] / "Resources" / "Parameters"
BINS = 32
FAMILIES = ("shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")


def read_pairs(given):
    import SimpleITK as sitk

    images, masks = ([sitk.ReadImage(path) for path in given[kind]] for kind in ("images", "masks"))
    return [(image, mask) for image in images for mask in masks]


def pair_by_pair(extractor, given, clock):
    logging.disable(logging.WARNING)
    pairs = read_pairs(given)
    for _ in clock.runs():
        for image, mask in pairs:
            extractor.execute(image, mask)


class Radiomics(Job):
    def files(self, inputs, size):
        """Each sequence and each region as a file of its own, as the peers take them."""
        from gliomakit.imaging.image import Image
        from gliomakit.imaging.write import write_image

        words, case = inputs.case(size)
        mask = read_case(case)[1]
        labels, folder = mask.image.array, inputs.folder(f"radiomics-{size}")
        regions = {"whole": labels > 0, "core": (labels == 1) | (labels == 3), "enhancing": labels == 3}
        masks = {name: inside for name, inside in regions.items() if inside.sum() > 1}
        for name, inside in masks.items():
            write_image(Image(inside.astype("uint8"), mask.image.grid), folder / f"{name}.nii.gz")
        images = sorted(map(str, Path(case["study"]).iterdir()), key=lambda path: "t1c" not in Path(path).name)
        return words, {"case": case, "images": images, "masks": [str(folder / f"{name}.nii.gz") for name in masks]}

    @peer("PyRadiomics", "pyradiomics")
    def pyradiomics(self, given, clock):
        from radiomics.featureextractor import RadiomicsFeatureExtractor

        pair_by_pair(RadiomicsFeatureExtractor(given["params"]), given, clock)

    @peer("flash-radiomics", "flash-radiomics")
    def flash(self, given, clock):
        from flash_radiomics import RadiomicsFeatureExtractor

        pair_by_pair(RadiomicsFeatureExtractor(given["params"], backend="cpu"), given, clock)


class OneImage(Radiomics, name="radiomics-image"):
    title = "107 radiomic features of one sequence and region"
    slow = ("flash",)
    headline = "small"

    def given(self, inputs, size):
        import yaml

        words, given = self.files(inputs, size)
        params = {"setting": {"binCount": BINS, "additionalInfo": False}, "featureClass": dict.fromkeys(FAMILIES)}
        (path := inputs.work / "unfiltered.yaml").write_text(yaml.safe_dump(params))
        return words, {"images": given["images"][:1], "masks": given["masks"][:1], "params": str(path)}

    def command(self, given, out):
        return ["radiomics", *given["images"], *given["masks"], *flags(params=given["params"], out=out / "row.csv")]

    def python(self, given, clock):
        from gliomakit.radiomics import RadiomicsFeatureExtractor

        pair_by_pair(RadiomicsFeatureExtractor(given["params"]), given, clock)

    @peer("Pictologics, the same seven families", "pictologics")
    def pictologics(self, given, clock):
        # Otherwise importing it compiles every kernel that it has, for many minutes.
        os.environ["PICTOLOGICS_DISABLE_WARMUP"] = "1"
        import SimpleITK as sitk
        from pictologics import RadiomicsPipeline
        from pictologics.loader import Image

        image, mask = (
            Image(sitk.GetArrayFromImage(one).T.astype(kind, order="C"), one.GetSpacing(), one.GetOrigin())
            for one, kind in zip(read_pairs(given)[0], ("float64", "uint8"), strict=True)
        )
        families = ["morphology", "intensity", "glcm", "glrlm", "glszm", "ngldm", "ngtdm"]
        steps = [
            {"step": "discretise", "params": {"method": "FBN", "n_bins": BINS}},
            {"step": "extract_features", "params": {"families": families}},
        ]
        pipeline = RadiomicsPipeline().add_config("shared", steps)
        for _ in clock.runs():
            assert pipeline.run(image, mask, config_names=["shared"])["shared"].count()


class Patient(Radiomics, name="radiomics-patient"):
    title = "four sequences and three regions, `filtered`"
    slow = ("pyradiomics", "flash")

    def given(self, inputs, size):
        words, given = self.files(inputs, size)
        return words, given | {"params": str(PARAMETERS / "filtered.yaml")}

    def command(self, given, out):
        case = given["case"]
        options = flags(labels=case["labels"], preset="filtered", out=out / "row.csv")
        return ["radiomics", case["study"], case["mask"], *options]

    def python(self, given, clock):
        from gliomakit.pipeline.features import study_features

        study, mask = read_case(given["case"])
        for _ in clock.runs():
            study_features(study, mask, preset="filtered")

    def console(self, given, clock):
        from Benchmarks.speed import hands

        logic = hands.genotyper()
        logic.analyze(**given["case"])
        clock.start()
        for _ in clock.runs():
            logic.radiomics("filtered")

    def panel(self, given, clock):
        from Benchmarks.speed import hands

        panel = hands.with_case(clock, given["case"])
        ui = panel.radiomics.ui
        ui.presetBox.activated(ui.presetBox.findData("filtered"))
        for _ in clock.runs(hands.rest):
            hands.press(panel, ui.computeButton)


class Compiling(Job, name="radiomics-compile"):
    title = "the first extraction after installing, and the next"
    sizes = (("full", "small"),)

    def given(self, inputs, size):
        return inputs.case(size)

    def python(self, given, clock):
        os.environ["NUMBA_CACHE_DIR"] = str(clock.folder)
        Patient().python({"case": given}, clock)
