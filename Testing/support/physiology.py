"""Scanner series simulated from the physics, with none of the product's formulas, and a cohort of them.

    python Testing/support/physiology.py FOLDER [PATIENTS]

- Gradient echoes: static dephasing around random cylinders, integrated numerically, times a sum over the slice's spins.
- Spin echoes: the Bloch equations, for spins spread by the crusher gradients.
- DSC: an arterial bolus with recirculation, convolved with each tissue's residue. The vessels' field shifts the
  gradient echo by static dephasing and the spin echo by slow diffusion. Agent that leaks from them shortens T1.
- Diffusion: tensors, with each volume seen through its own motion and eddy-current distortion.
"""

import json
import math
import sys
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import integrate, ndimage, special
from scipy.spatial.transform import Rotation

from gliomakit.imaging.frames import Acquisition, Frames
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.study import TumourMask
from gliomakit.imaging.write import write_image

TESLA, TE_GE, TE_SE, TR = 3.0, 0.025, 0.08, 1.5
GRE_TIMES, SE_TIMES = tuple(0.005 * n for n in (1, 3, 4, 6, 8, 10, 12, 14)), tuple(0.015 * n for n in range(1, 9))
# The characteristic frequency of fully deoxygenated blood, in rad/s.
DEOXYGENATED = 2.67502e8 * 4 / 3 * math.pi * 0.264e-6 * 0.357 * TESLA
# That of blood at the height of the arterial bolus.
BOLUS_SHIFT = 1500.0


@dataclass(frozen=True)
class Tissue:
    density: float
    t1: float
    r2: float
    diffusivities: tuple
    blood: float
    flow: float = 22.0
    oef: float = 0.35
    radius_um: float = 14.0
    leak: float = 0.0
    # How long the small vessels, which the spin echo sees, fill after the large.
    lag_s: float = 0.0

    @property
    def adc(self):
        return float(np.mean(self.diffusivities))


TISSUES = {
    "fluid": Tissue(1.0, 4.0, 1.5, (3e-3,) * 3, 0.001, 1.0),
    "grey": Tissue(0.82, 1.4, 11.0, (0.9e-3, 0.8e-3, 0.7e-3), 0.04, 52.0, 0.38, 15.0),
    "white": Tissue(0.7, 0.85, 14.0, (1.2e-3, 0.5e-3, 0.4e-3), 0.02, 22.0, 0.35, 12.0),
    "artery": Tissue(0.8, 1.6, 10.0, (1e-3,) * 3, 0.09, 2000.0, 0.02, 60.0),
    "oedema": Tissue(0.9, 1.5, 7.0, (1.4e-3, 1.3e-3, 1.2e-3), 0.016, 16.0, 0.42, 13.0),
    "enhancing": Tissue(0.85, 1.5, 10.0, (1.0e-3, 0.95e-3, 0.9e-3), 0.08, 80.0, 0.25, 32.0, 1.0, 0.5),
    "necrotic": Tissue(0.95, 2.5, 4.0, (2.2e-3,) * 3, 0.004, 4.0, 0.5, 20.0),
}
SERIES = ("dwi", "dsc-ge", "dsc-se", "gre", "se")
LABELS = {"oedema": 2, "enhancing": 3, "necrotic": 1}


def head_grid(size=(40, 48, 14), scale=1.0):
    spacing = scale * np.array([150.0, 180.0, 112.0]) / size
    return Grid(tuple(size), tuple(spacing.tolist()), tuple((-(np.array(size) - 1) / 2 * spacing).tolist()))


def artery_curve(times):
    def pass_(delay, scale):
        u = np.maximum(times - delay, 0) / scale
        return (u / 3) ** 3 * np.exp(3 - u)

    return pass_(18, 1.5) + 0.12 * pass_(32, 3.0) + 0.07 * (1 - np.exp(-np.maximum(times - 30, 0) / 10))


def blood_curve(tissue, times):
    """The concentration in a tissue's blood, as a share of the artery's peak."""
    fine = np.arange(0, times[-1] + 2, 0.05)
    residue = np.exp(-fine / (6000 * tissue.blood / tissue.flow))
    return np.interp(times, fine, np.convolve(artery_curve(fine), residue / residue.sum())[: len(fine)])


def dephasing(phase):
    """Yablonskiy and Haacke's integral over the cylinders' orientations and the spins around them."""
    u = (np.arange(4000) + 0.5) / 4000
    return ((2 + u) * np.sqrt(1 - u) * (1 - special.j0(1.5 * np.multiply.outer(phase, u))) / (3 * u**2)).mean(axis=-1)


@cache
def bloch_train(degrees, r2, t1, spacing, count):
    spins = np.zeros((3, 360))
    spins[0] = 1
    turn, pulse = np.exp(1j * np.radians(np.arange(360))), Rotation.from_euler("x", degrees, degrees=True).as_matrix()

    def precess(spins):
        across = (spins[0] + 1j * spins[1]) * turn * np.exp(-r2 * spacing / 2)
        return np.array([across.real, across.imag, 1 + (spins[2] - 1) * np.exp(-spacing / 2 / t1)])

    echoes = []
    for _ in range(count):
        spins = precess(pulse @ precess(spins))
        echoes.append(abs((spins[0] + 1j * spins[1]).mean()))
    return np.array(echoes)


def directions(count):
    """Spread over the whole sphere."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * math.pi * (3 - math.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])


@dataclass(frozen=True)
class Head:
    """`noise` is a share of the signal of pure water."""

    grid: Grid = field(default_factory=head_grid)
    tissues: dict = field(default_factory=TISSUES.copy)
    noise: float = 0.004
    seed: int = 0
    tumour: tuple = (28.0, -18.0, 6.0)
    # A smaller head has fewer voxels at 1 mm.
    scale: float = 1.0

    def positions(self):
        return np.moveaxis(np.indices(self.grid.shape)[::-1], 0, -1) @ self.grid.affine[:3, :3].T + self.grid.origin

    def kinds(self):
        """Each voxel's tissue, counted from 1."""
        points = self.positions() / self.scale
        x, y, z = np.moveaxis(points, -1, 0)
        depth = np.sqrt((x / (62 + 0.1 * y)) ** 2 + (y / 78) ** 2 + (z / (50 - 0.08 * y)) ** 2)
        core = np.linalg.norm(points - self.tumour, axis=-1)
        where = {
            "grey": depth < 1,
            "white": depth < 0.74 + 0.1 * np.sin(x / 7) * np.sin(y / 9 + z / 11),
            "fluid": np.sqrt(((abs(x) - 9) / 6) ** 2 + ((y - 18) / 26) ** 2 + (z / 14) ** 2) < 1,
            "artery": (np.hypot(x + 40, y + 8) < 5.5) & (depth < 0.9),
            "oedema": (core < 29) & (depth < 1),
            "enhancing": core < 21,
            "necrotic": core < 8,
        }
        return np.select(list(where.values())[::-1], [list(self.tissues).index(n) + 1 for n in where][::-1])

    def region(self, name):
        return self.kinds() == list(self.tissues).index(name) + 1

    def mask(self):
        return TumourMask(Image(self._paint([LABELS.get(n, 0) for n in self.tissues]).astype(np.uint8), self.grid))

    def _paint(self, by_tissue, kinds=None):
        table = np.asarray(by_tissue, np.float32)
        table = np.concatenate([np.zeros_like(table[:1]), table]).T
        return table[..., self.kinds() if kinds is None else kinds]

    def _acquire(self, signal, salt):
        random = np.random.default_rng([self.seed, salt])
        real, imaginary = (self.noise * random.standard_normal(signal.shape, np.float32) for _ in range(2))
        return 1000 * (signal + real + 1j * imaginary)

    def _frames(self, signal, salt, **stated):
        array = np.abs(self._acquire(signal, salt)).astype(np.float32)
        return Frames(array, self.grid, Acquisition(field_strength=TESLA, **stated))

    def t1c(self):
        signal = self._paint(
            [t.density * (1 - math.exp(-0.6 * (1 / t.t1 + 2 * t.leak))) for t in self.tissues.values()]
        )
        return Image(np.abs(self._acquire(signal, 7)).astype(np.float32) * (signal > 0), self.grid)

    def dsc(self, echo, count=60, late_s=0.0):
        times, te, curves = np.arange(count) * TR - late_s, TE_GE if echo == "ge" else TE_SE, []
        for t in self.tissues.values():
            leaked = integrate.cumulative_trapezoid(blood_curve(t, times), times, initial=0)
            if echo == "ge":
                change = 2 / 3 * BOLUS_SHIFT * blood_curve(t, times) * t.blood
            else:
                shift = BOLUS_SHIFT * blood_curve(t, times - t.lag_s)
                change = 0.694 * t.blood * (shift**2 * t.adc / (t.radius_um / 1000) ** 2) ** (1 / 3)
            recovered = 1 - np.exp(-TR * (1 / t.t1 + 0.012 * t.leak * leaked))
            curve = t.density * recovered * np.exp(-te * (t.r2 + change))
            curve[0] = t.density * math.exp(-te * t.r2)  # Not yet in the steady state.
            curves.append(curve)
        return self._frames(self._paint(curves), 1 + (echo == "se"), echo_times=(te,), repetition_time=TR)

    def gre(self, background=0.0):
        """Magnitude and phase. `background` is the largest spread of frequencies across a slice, in rad/s."""
        times = np.array(GRE_TIMES)
        decays = [
            t.density * np.exp(-t.r2 * times - t.blood * dephasing(DEOXYGENATED * t.oef * times))
            for t in self.tissues.values()
        ]
        x, y, z = np.moveaxis(self.positions().astype(np.float32), -1, 0)
        spread = background * np.exp(-(x**2 + (y + 50) ** 2) / (2 * 40**2))
        offsets = (np.arange(16, dtype=np.float32) + 0.5) / 16 - 0.5 if background else [0]
        spins = sum(np.exp(1j * np.multiply.outer(times, spread * (z / self.grid.spacing[2] + o))) for o in offsets)
        signal = self._acquire(self._paint(decays) * spins / len(offsets), 3)
        stated = Acquisition(GRE_TIMES, field_strength=TESLA)
        return tuple(Frames(part(signal).astype(np.float32), self.grid, stated) for part in (np.abs, np.angle))

    def se(self, degrees=150):
        trains = [t.density * bloch_train(degrees, t.r2, t.t1, SE_TIMES[0], 8) for t in self.tissues.values()]
        return self._frames(self._paint(trains), 4, echo_times=SE_TIMES)

    def dwi(self, count=12, motion_mm=0.0, eddy=0.0):
        """Fibres run along y. Eddy currents shear, stretch and shift along y, in proportion to the gradient."""
        pointing, b_values = np.vstack([np.zeros(3), directions(count)]), np.array([0.0] + [1000.0] * count)
        random, still, volumes = np.random.default_rng([self.seed, 5]), self.kinds(), []
        for g, b in zip(pointing, b_values, strict=True):
            turn = Rotation.from_rotvec(random.normal(0, motion_mm / 60, 3) * bool(b)).as_matrix()
            weights = ((turn @ g) ** 2)[[1, 0, 2]]
            signals = [
                t.density * math.exp(-0.08 * t.r2 - b * weights @ t.diffusivities) for t in self.tissues.values()
            ]
            distortion = np.eye(3) + eddy * np.outer([0, 1, 0], g * [1, 1, 0])
            shift = random.normal(0, motion_mm, 3) * bool(b) + [0, 50 * eddy * g[2], 0]
            # The head, blurred by the voxel's size, is sampled where this volume sees it.
            blurred = ndimage.gaussian_filter(self._paint(signals, still), 0.6 if motion_mm or eddy else 0)
            if motion_mm or eddy:
                points = self.positions() @ (turn @ distortion).T + shift
                indices = np.moveaxis((points - self.grid.origin) / self.grid.spacing, -1, 0)[::-1]
                blurred = ndimage.map_coordinates(blurred, indices, order=3) * np.linalg.det(distortion)
            volumes.append(blurred)
        stated = {"b_values": tuple(b_values), "directions": tuple(map(tuple, pointing))}
        return self._frames(np.array(volumes, np.float32), 6, **stated)

    def series(self, directions=12, names=SERIES):
        make = {
            "dwi": lambda: self.dwi(directions),
            "dsc-ge": lambda: self.dsc("ge"),
            "dsc-se": lambda: self.dsc("se", late_s=2.2),
            "gre": lambda: self.gre()[0],
            "se": self.se,
        }
        return {name: make[name]() for name in names}


def save(frames, path, sidecar=True):
    """As dcm2niix writes a series."""
    path.parent.mkdir(parents=True, exist_ok=True)
    affine, stated = np.diag([-1.0, -1, 1, 1]) @ frames.grid.affine, frames.acquisition
    nib.Nifti1Image(np.rint(frames.array.T * 10).astype(np.int16), affine).to_filename(path)
    stem = path.with_name(path.name.partition(".")[0])
    if sidecar:
        times = stated.echo_times[0] if len(stated.echo_times) == 1 else stated.echo_times or None
        fields = {"EchoTime": times, "RepetitionTime": stated.repetition_time, "MagneticFieldStrength": TESLA}
        stem.with_suffix(".json").write_text(json.dumps({k: v for k, v in fields.items() if v}))
    if sidecar and stated.b_values:
        np.savetxt(stem.with_suffix(".bval"), [stated.b_values], "%g")
        np.savetxt(stem.with_suffix(".bvec"), (np.array(stated.directions) * [-1, 1, 1]).T, "%.6f")
    return path


def patient(number, size, scale):
    """Odd numbers are IDH-mutant, and their tumours extract more oxygen through narrower vessels."""
    random, mutant = np.random.default_rng(number), number % 2
    oef, radius = random.normal((0.22, 0.36)[mutant], 0.025), random.normal((34, 20)[mutant], 2.5)
    tumour = replace(TISSUES["enhancing"], oef=oef, radius_um=radius)
    centre = tuple(random.normal((28, -18, 6), 2))
    return Head(
        head_grid(size, scale), TISSUES | {"enhancing": tumour}, seed=number, tumour=centre, scale=scale
    ), mutant


def write_cohort(folder, count, size=(40, 48, 14), names=SERIES, scale=1.0):
    """FOLDER/raw/ID holds the series, FOLDER/studies/ID t1c and seg, and FOLDER/cohort.csv lists the patients."""
    lines = ["id,study,mask,labels,age,idh"]
    for number in range(count):
        (head, mutant), name = patient(number, size, scale), f"sim{number:02}"
        write_image(head.t1c(), folder / "studies" / name / "t1c.nii.gz")
        write_image(head.mask().image, folder / "studies" / name / "seg.nii.gz")
        for series, frames in head.series(names=names).items():
            save(frames, folder / "raw" / name / f"{series}.nii")
        age = np.random.default_rng([number, 1]).integers(30, 75)
        lines.append(
            f"{name},studies/{name},studies/{name}/seg.nii.gz,brats2023,{age},{('wildtype', 'mutant')[mutant]}"
        )
    (folder / "cohort.csv").write_text("\n".join(lines) + "\n")
    return folder / "cohort.csv"


if __name__ == "__main__":
    print(write_cohort(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 32))
