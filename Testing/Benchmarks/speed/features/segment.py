"""A prepared study to its mask. The warm figure is from images in memory, with the model loaded."""

from Benchmarks.speed.job import Job, Target, flags, peer


class Segmenting(Job):
    repeats = 3

    def given(self, inputs, size):
        words, case = inputs.case(size)
        return words, {"study": case["study"], "device": inputs.device}

    def python(self, given, clock):
        from gliomakit.imaging.folder import read_study
        from gliomakit.pipeline.case import segment

        study = read_study(given["study"])
        for _ in clock.runs():
            segment(study, device=given["device"])


class Segment(Segmenting, name="segment"):
    title = "a prepared study to its mask"
    targets = (Target("python", "warm", 2), Target("python", "warm", lead=10))

    def command(self, given, out):
        return ["segment", given["study"], *flags(device=given["device"], out=out / "mask.nii.gz")]

    @peer("The network of MONAI's BraTS bundle alone, in float32", "monai", once=True)
    def monai(self, given, clock):
        """On the bundle's one window of 240 x 240 x 160. Its time does not depend on its weights or the scans."""
        import torch
        from monai.networks.nets import SegResNet

        device = torch.device(given["device"])
        network = SegResNet(blocks_down=(1, 2, 2, 4), init_filters=16, in_channels=4, out_channels=3)
        network, images = network.eval().to(device), torch.randn(1, 4, 240, 240, 160)
        clock.least = 2  # A pass takes long on a CPU.
        with torch.inference_mode():
            for _ in clock.runs():
                network(images.to(device)).cpu()


class Float32(Segmenting, name="segment-float32"):
    title = "the same without bfloat16"
    rival = "segment"
    targets = (Target("python", "warm", lead=5),)

    def python(self, given, clock):
        from unittest.mock import patch

        import torch

        # Before the modules that take this name are imported.
        with patch("gliomakit.training.devices.fast_dtype", return_value=torch.float32) as asked:
            super().python(given, clock)
        assert asked.called, "The segmenter no longer asks fast_dtype for its precision."
