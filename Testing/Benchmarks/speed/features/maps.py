"""Physiological maps of a simulated head, and the two fits that have a peer."""

import warnings
from contextlib import suppress

from Benchmarks.speed.job import Job, Target, flags, peer

NOISE = 0.008


def head(size):
    from support.physiology import Head, head_grid

    return Head(head_grid(size), noise=NOISE)


class Maps(Job, name="maps"):
    title = "18 maps from diffusion, two DSC and two multi-echo series"
    sizes = (("small", (64, 64, 20)), ("large", (128, 128, 30)))
    targets = (Target("command", "cold", 10),)

    def given(self, inputs, size):
        from support.physiology import save

        simulated, folder = head(size), inputs.folder(f"maps-{size[0]}")
        series = simulated.series(names=("dsc-ge", "dsc-se", "gre", "se")) | {"dwi": simulated.dwi(30, 0.4, 0.01)}
        files = {name: str(save(frames, folder / f"{name}.nii")) for name, frames in series.items()}
        return "simulated, {} x {} x {}".format(*size), files

    def command(self, given, out):
        return ["maps", *flags(**given, out=out)]

    def python(self, given, clock):
        import gliomakit

        for out in clock.runs():
            gliomakit.compute_maps(given, out=out)

    def console(self, given, clock):
        from Benchmarks.speed import hands

        for _ in clock.runs(hands.clear):
            hands.genotyper().computeMaps(given)

    def panel(self, given, clock):
        from Benchmarks.speed import hands

        panel = hands.panel(clock)
        for _ in clock.runs(hands.clear):
            for name, file in given.items():
                panel.maps.rows[name].path.currentPath = file
            hands.press(panel, panel.maps.ui.computeButton)


class GammaFit(Job, name="maps-gamma"):
    title = "gamma-variate fits"
    sizes = (("small", 2000),)

    def given(self, inputs, count):
        import numpy as np

        from gliomakit.physiology.perfusion import curves_of

        curves = curves_of(head((40, 48, 14)).dsc("ge"), "dsc-ge", correct_motion=False)
        path = inputs.folder("fits") / "dsc"
        chosen = np.random.default_rng(0).choice(curves.values.shape[1], count, replace=False)
        np.savez(path, values=curves.values[:, chosen], noise=curves.noise[chosen])
        first_pass = [curves.timing.first_pass.start, curves.timing.first_pass.stop]
        given = {"curves": f"{path}.npz", "interval": curves.timing.interval, "first_pass": first_pass}
        return f"{count:,} simulated voxels", given

    def python(self, given, clock):
        import numpy as np

        from gliomakit.physiology import gamma

        curves = dict(np.load(given["curves"]))
        for _ in clock.runs():
            gamma.fit(curves["values"], given["interval"], range(*given["first_pass"]), curves["noise"])

    @peer("SciPy's `curve_fit`", "scipy")
    def scipy(self, given, clock):
        import numpy as np
        from scipy.optimize import curve_fit

        def variate(t, peak, onset, rise, alpha):
            x = np.maximum((t - onset) / rise, 1e-9)
            return peak * (x * np.exp(1 - x)) ** alpha

        frames = np.arange(*given["first_pass"])
        curves, times = np.load(given["curves"])["values"][frames].T, frames * given["interval"]
        warnings.simplefilter("ignore")
        for _ in clock.runs():
            for curve in curves:
                start = [curve.max(), times[1], max(times[curve.argmax()] - times[1], 1), 3]
                with suppress(RuntimeError):  # It did not converge.
                    curve_fit(variate, times, curve, start)


class Tensors(Job, name="maps-tensor"):
    title = "diffusion tensors by weighted least squares"
    sizes = (("small", (64, 64, 20)),)

    def given(self, inputs, size):
        import numpy as np

        frames, path = head(size).dwi(30), inputs.folder("fits") / "dwi"
        signal, stated = frames.array.reshape(len(frames.array), -1), frames.acquisition
        signal = signal[:, signal[0] > signal[0].mean()]
        np.savez(path, signal=signal, b_values=stated.b_values, directions=stated.directions)
        return f"{signal.shape[1]:,} simulated voxels, 30 directions", {"series": f"{path}.npz"}

    def python(self, given, clock):
        import numpy as np

        from gliomakit.physiology.diffusion import log_signal, tensor_maps

        signal, b_values, directions = np.load(given["series"]).values()
        for _ in clock.runs():
            tensor_maps(log_signal(signal, b_values), b_values, directions)

    @peer("DIPY's `TensorModel`", "dipy")
    def dipy(self, given, clock):
        import numpy as np
        from dipy.core.gradients import gradient_table
        from dipy.reconst.dti import TensorModel

        signal, b_values, directions = np.load(given["series"]).values()
        for _ in clock.runs():
            fit = TensorModel(gradient_table(b_values, bvecs=directions)).fit(signal.T)
            assert all(values.any() for values in (fit.md, fit.ad, fit.rd, fit.fa))
