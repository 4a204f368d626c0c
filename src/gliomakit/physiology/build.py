"""Every map that a patient's series allow.

Series are registered to each other rigidly, by mutual information on their anatomical signal. Each map keeps the voxels
of its series, and the oxygen and vessel maps keep those of the gradient-echo DSC. Registration moves only the header.

The loop of the MTI is drawn from the two gamma variates. Separate gradient- and spin-echo series must have the same
dose. They are aligned in time by the peak of the brain's mean curve, so their MTI is relative to the whole brain's. A
hybrid series needs no alignment.

A voxel is NaN if it lies outside the brain or outside its map's valid range in `core.maps`, if it cannot be fitted, or
if it rests on such a voxel of another map.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk
from threadpoolctl import threadpool_limits

from gliomakit.core.errors import GliomaError
from gliomakit.core.maps import MAPS, SERIES
from gliomakit.core.progress import Progress, silent
from gliomakit.imaging.frames import Frames
from gliomakit.imaging.geometry import index_map
from gliomakit.imaging.image import Grid, Image
from gliomakit.imaging.resample import moved, resample, resample_known
from gliomakit.physiology import diffusion, formulas, gamma, motion, relaxometry
from gliomakit.physiology.mapset import Map, MapSet
from gliomakit.physiology.perfusion import Curves, Perfusion, curves_of, perfusion
from gliomakit.physiology.settings import MapSettings
from gliomakit.physiology.space import Space, by_chunks, threads
from gliomakit.preprocess.align import MAX_MAP_MOVEMENT_MM

# The first of these is the series that the others are registered to, and on whose voxels their maps are combined.
BASE_ORDER = ("dsc-ge", "dsc-se", "gre", "se", "dwi", "adc")
TITLES = SERIES | {"adc": "ADC"}
LOOP_POINTS = 48
WARN_INVALID = 0.5
FEW_VOXELS = 20


@dataclass(frozen=True)
class Inputs:
    """`series` are complete and checked, with a hybrid one split. `adc` is a scanner's own map, in mm²/s.

    `reference` is the scan to register to, and masks lie in its patient space: without it, in that of the first series.
    An artery is a mask, or rows of time and value.
    """

    series: Mapping[str, Frames]
    hybrid: bool = False
    tesla: float | None = None
    adc: Image | None = None
    reference: Image | None = None
    arteries: Mapping[str, Image | np.ndarray] = field(default_factory=dict)
    white_matter: Image | None = None


def needs_field(series: Mapping[str, Frames]) -> bool:
    return {"dsc-ge", "gre", "se"} <= series.keys()


def build_maps(inputs: Inputs, settings: MapSettings, progress: Progress = silent) -> MapSet:
    work, given = _Work(inputs, settings), inputs.series.keys()
    possible = (
        ("Finding the brain", work.find_brains, True),
        ("Fitting diffusion", work.fit_diffusion, "dwi" in given),
        ("Registering the series", work.register, True),
        ("Fitting perfusion", work.fit_perfusion, given & {"dsc-ge", "dsc-se"}),
        ("Fitting relaxation rates", work.fit_relaxation, given & {"gre", "se"}),
        ("Mapping oxygen", work.map_oxygen, needs_field(inputs.series)),
        ("Mapping vessels", work.map_vessels, given >= {"dsc-ge", "dsc-se"}),
    )
    stages = [(text, stage) for text, stage, applies in possible if applies]
    # The fits have threads of their own, beside which those of BLAS would only spin.
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        for number, (text, stage) in enumerate(stages):
            progress(text, number / len(stages))
            stage()
    return work.result()


class _Work:
    """Until `register`, each series is where its header says. Afterwards `spaces` and `curves` are where it belongs."""

    def __init__(self, inputs: Inputs, settings: MapSettings) -> None:
        self.inputs, self.series, self.settings = inputs, inputs.series, settings
        self.spaces: dict[str, Space] = {}
        self.curves: dict[str, Curves] = {}
        self.perfusion: dict[str, Perfusion] = {}
        # Name -> the series on whose voxels a map lies, and its values there.
        self.values: dict[str, tuple[str, np.ndarray]] = {}
        self.steps: list[str] = []
        self.warnings: list[str] = []

    def keep(self, series: str, found: Mapping[str, np.ndarray]) -> None:
        for name, values in found.items():
            low, high = MAPS[name].valid
            self.values[name] = series, np.where((low < values) & (values <= high), values, np.nan).astype(np.float32)

    def on(self, series: str, source: str, values: np.ndarray) -> np.ndarray:
        """Values for the voxels of `source`, for those of `series`."""
        if source == series:
            return values
        space = self.spaces[series]
        return space.take(resample_known(self.spaces[source].image(values), space.grid).array)

    def get(self, series: str, name: str) -> np.ndarray:
        return self.on(series, *self.values[name])

    def find_brains(self) -> None:
        for name, frames in self.series.items():
            if name.startswith("dsc"):
                self.curves[name] = curves_of(frames, name, self.settings.motion)
                if (movement := self.curves[name].movement_mm) is not None:
                    self.steps.append(f"Volumes of the {TITLES[name]} series registered (up to {movement:.1f} mm)")
                self.spaces[name] = self.curves[name].space
            elif name in ("gre", "se"):
                self.spaces[name] = Space.of(frames.mean(), TITLES[name])
        if adc := self.inputs.adc:
            self.spaces["adc"] = Space(Image(np.nan_to_num(adc.array), adc.grid), adc.array > 0)
            self.keep("adc", {"adc": self.spaces["adc"].take(adc.array)})

    def fit_diffusion(self) -> None:
        frames = self.series["dwi"]
        stated = frames.acquisition
        used = diffusion.usable(np.array(stated.b_values))
        b_values = np.array(stated.b_values)[used]
        if len(used) < len(frames):
            self.steps.append(f"Left out {len(frames) - len(used)} diffusion volumes with b over {b_values.max():g}")
            directions = tuple(stated.directions[n] for n in used) if stated.directions else ()
            frames = replace(frames, array=frames.array[used]).stating(directions=directions)
        shells = diffusion.shells_of(b_values)
        low, high = frames.mean(shells[0]), frames.mean(shells[-1])
        space = Space.of(Image(np.sqrt((low.array * high.array).clip(0)), low.grid), TITLES["dwi"])
        if np.median(space.take(high.array)) >= np.median(space.take(low.array)):
            raise GliomaError("The diffusion signal does not fall as b rises. Check the b-values and their order.")
        if self.settings.motion and motion.can_register(space):
            frames, movement = motion.correct_diffusion(frames, space, shells)
            self.steps.append(f"Diffusion volumes registered for motion and eddy currents (up to {movement:.1f} mm)")
        elif self.settings.motion:
            self.warnings.append("The diffusion series is too thin a slab to correct for motion and eddy currents.")
        self.spaces["dwi"] = replace(space, anatomy=frames.mean(shells[0]))
        logs, directions_now = diffusion.log_signal(space.take(frames.array), b_values), frames.acquisition.directions
        self.keep("dwi", {"adc": diffusion.adc(logs, b_values), "isodwi": diffusion.isotropic(logs, b_values)})
        if directions_now and diffusion.fixes_tensor(b_values, np.array(directions_now)):
            self.keep("dwi", diffusion.tensor_maps(logs, b_values, np.array(directions_now)))
        elif len(frames) > 6:
            self.warnings.append("MD, AD, RD and FA were not made: they need six or more directions (--bvec).")

    def register(self) -> None:
        base, *others = (name for name in BASE_ORDER if name in self.spaces)
        reference, space = self.inputs.reference, self.spaces[base]
        images = {name: self.spaces[name].anatomy for name in others} if self.settings.motion else {}
        if self.inputs.hybrid:
            images.pop("dsc-se", None)  # It comes from the same excitations as the gradient echo.
        too_thin = {name for name, own in self.spaces.items() if not motion.can_register(own)}
        if reference:
            images["study"] = reference
        able = [] if base in too_thin else [name for name in images if name not in too_thin]
        if len(able) < len(images):
            self.warnings.append("A series is too thin a slab to register, so it was placed by its header alone.")
        found: dict[str, sitk.Transform | None] = {}
        if able:
            registrar = motion.Registrar(space)
            with threads() as pool:
                # The study may be of another day, or in an atlas's space.
                limits = [np.inf if name == "study" else MAX_MAP_MOVEMENT_MM for name in able]
                results = pool.map(registrar.to, [images[name] for name in able], limits)
            for name, (transform, mm) in zip(able, results, strict=True):
                found[name] = transform
                what = "the study" if name == "study" else f"the {TITLES[name]} series"
                if transform is None and mm > registrar.least_mm:
                    self.warnings.append(f"Registration with {what} failed, so it was placed by its header alone.")
                else:
                    self.steps.append(f"Registered with {what}: " + (f"{mm:.1f} mm" if transform else "in place"))
        to_base = study.GetInverse() if (study := found.get("study")) else None
        for name, own in self.spaces.items():
            self.spaces[name] = replace(own, anatomy=moved(moved(own.anatomy, found.get(name)), to_base))
        self.curves = {name: replace(one, space=self.spaces[name]) for name, one in self.curves.items()}
        self.anchor = reference.grid if reference else space.grid

    def fit_perfusion(self) -> None:
        white = self.inputs.white_matter and self._placed(self.inputs.white_matter, *BASE_ORDER)
        for name in (name for name in BASE_ORDER if name in self.curves):
            curves, artery = self.curves[name], self.inputs.arteries.get(name)
            space = curves.space
            if isinstance(artery, Image):
                artery = _mask_on(self._placed(artery, name, *BASE_ORDER), space.grid)
            region = space.take(_mask_on(white, space.grid).array) if white else None
            found = self.perfusion[name] = perfusion(curves, self.settings, artery, region)
            white = white or found.white_matter
            self.keep(name, {"cbv": found.volume, "cbf": found.flow} if name == "dsc-ge" else {"ucbv": found.volume})
            if self.settings.leakage and not curves.timing.tail:
                self.warnings.append(f"The {TITLES[name]} series ends too soon after the bolus to correct for leakage.")
        settings = self.settings
        white_matter = f"{settings.white_matter_cbv:g} mL/100 mL and {settings.white_matter_cbf:g} mL/100 g/min"
        scale = "the arterial curve" if settings.scaling == "aif" else f"white matter at {white_matter}"
        self.steps.append(f"Perfusion scaled to {scale}")

    def _placed(self, mask: Image, *series: str) -> Image:
        """A mask that was drawn on one of these series moves with it."""
        on = next((name for name in series if name in self.series and mask.grid.matches(self.series[name].grid)), None)
        return Image(mask.array, self.spaces[on].grid) if on else mask

    def fit_relaxation(self) -> None:
        if frames := self.series.get("gre"):
            phase = self.series.get("gre-phase")
            rates, how = relaxometry.r2star(frames, self.spaces["gre"], phase, self.settings.background)
            self.keep("gre", {"r2star": rates})
            self.steps.append(how)
        if frames := self.series.get("se"):
            rates, how = relaxometry.r2(frames, self.spaces["se"], self.settings.stimulated_echoes)
            self.keep("se", {"r2": rates})
            self.steps.append(how)
        if {"r2star", "r2"} <= self.values.keys():
            difference = self.get("gre", "r2star") - self.get("gre", "r2")
            if not (known := difference[np.isfinite(difference)]).size or np.median(known) < 0:
                raise GliomaError(
                    "R2* is not above R2 in most of the brain. Check that --gre and --se are not swapped, "
                    "that they show the same head, and their echo times."
                )
            self.keep("gre", {"r2prime": difference})

    def map_oxygen(self) -> None:
        assert self.inputs.tesla
        r2prime, volume, flow = (self.get("dsc-ge", name) for name in ("r2prime", "cbv", "cbf"))
        found = formulas.oxygen_maps(r2prime, volume / 100, flow, self.inputs.tesla, self.settings.haematocrit)
        possible = (found["oef"] > 0) & (found["oef"] <= 1)
        self.keep("dsc-ge", {name: np.where(possible, values, np.nan) for name, values in found.items()})

    def map_vessels(self) -> None:
        ge, se = self.perfusion["dsc-ge"], self.perfusion["dsc-se"]
        if se.usual_pass[0] > ge.usual_pass[0]:
            raise GliomaError("The bolus changes R2 more than R2*. Check that --dsc-ge and --dsc-se are not swapped.")
        spin = np.array([self.on("dsc-ge", "dsc-se", row) for row in se.first_pass])
        if not self.inputs.hybrid:
            spin[1] += ge.usual_pass[1] - se.usual_pass[1]
            self.steps.append("The two injections were aligned in time by the brain's mean first pass")
        width = np.exp(ge.usual_pass[2])
        times = (ge.usual_pass[1] + width * np.linspace(-4, 8, LOOP_POINTS))[:, None].astype(np.float32)
        area = by_chunks(
            lambda a, b: formulas.loop_area(gamma.evaluate(a, times), gamma.evaluate(b, times)), ge.first_pass, spin
        )
        self.keep("dsc-ge", {"mti": area})
        if "adc" not in self.values:
            self.warnings.append(
                "MVD and VSI were not made: they need a diffusion series (--dwi) or an ADC map (--adc)."
            )
            return
        volume, adc = self.get("dsc-ge", "cbv") / 100, self.get("dsc-ge", "adc")
        self.keep("dsc-ge", formulas.vessel_maps(ge.first_pass[0], spin[0], volume, adc))

    def result(self) -> MapSet:
        maps = {}
        for name in (name for name in MAPS if name in self.values):
            series, values = self.values[name]
            found = Map(self.spaces[series].image(values), len(values), int(np.isnan(values).sum()))
            if found.invalid > WARN_INVALID * found.voxels:
                self.warnings.append(
                    f"{MAPS[name].title} has no valid value in {found.invalid / found.voxels:.0%} of the brain."
                )
            if found.invalid < found.voxels:
                maps[name] = found
        if not maps:
            raise GliomaError("No voxel of any map has a possible value. Check the series and their times.")
        arteries = {name: one.artery for name, one in self.perfusion.items()}
        chosen = () if self.inputs.white_matter else self.perfusion.values()
        white = next((one.white_matter for one in chosen), None)
        return MapSet(maps, self.anchor, arteries, white, tuple(self.steps), tuple(self.warnings))


def _mask_on(mask: Image, grid: Grid) -> Image:
    """The voxels that a mask mostly fills or, if it is a few dabs of a finer brush, that it touches."""
    chosen = resample(Image(mask.array != 0, mask.grid), grid).array > 0.5
    if np.count_nonzero(mask.array) * mask.grid.voxel_ml < FEW_VOXELS * grid.voxel_ml:
        chosen[:] = False
        matrix = index_map(mask.grid, grid)
        indices = np.rint(np.argwhere(mask.array)[:, ::-1] @ matrix[:3, :3].T + matrix[:3, 3]).astype(int)
        chosen[tuple(indices[((indices >= 0) & (indices < grid.size)).all(axis=1)].T[::-1])] = True
    return Image(chosen, grid)
