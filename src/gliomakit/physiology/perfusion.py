"""One DSC series: blood volume and flow on a stated scale, and each voxel's first pass.

By default, both maps are scaled to normal white matter, so the artery shapes only the flow. Fluid and oedema are kept
out of that white matter.
"""

from dataclasses import dataclass

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.maps import SERIES
from gliomakit.imaging.frames import Frames
from gliomakit.imaging.image import Image
from gliomakit.physiology import bolus, gamma, motion
from gliomakit.physiology.bolus import Timing
from gliomakit.physiology.settings import MapSettings
from gliomakit.physiology.space import Space

MIN_FRAMES = 12
# No bolus takes the whole brain down to this share of its signal.
EMPTY_SHARE = 0.1
MIN_WHITE_VOXELS = 10
# Fluid and oedema have as little blood as white matter, and are this much brighter than the median voxel.
FLUID_BRIGHTNESS = 1.25


@dataclass(frozen=True, eq=False)
class Curves:
    """`values` are changes in relaxation rate, in 1/s, for the voxels of `space`. Movement is None if not sought."""

    series: str
    space: Space
    timing: Timing
    echo_time: float
    values: np.ndarray
    noise: np.ndarray
    movement_mm: float | None

    @property
    def title(self) -> str:
        return SERIES[self.series]

    @property
    def times(self) -> np.ndarray:
        return np.arange(len(self.values)) * self.timing.interval


@dataclass(frozen=True, eq=False)
class Artery:
    """The arterial input function that was used, beside the brain's mean curve. `voxels` is None for a given curve."""

    times: np.ndarray
    curve: np.ndarray
    brain: np.ndarray
    voxels: Image | None
    automatic: bool


@dataclass(frozen=True, eq=False)
class Perfusion:
    """By voxel. `first_pass` has the gamma variates' parameters, and `usual_pass` those of the brain's mean curve."""

    volume: np.ndarray
    flow: np.ndarray
    first_pass: np.ndarray
    usual_pass: np.ndarray
    artery: Artery
    white_matter: Image | None


def curves_of(frames: Frames, series: str, correct_motion: bool) -> Curves:
    stated, title = frames.acquisition, SERIES[series]
    assert stated.repetition_time
    if len(frames) < MIN_FRAMES:
        raise GliomaError(f"The {title} series has {len(frames)} volumes, and a bolus needs at least {MIN_FRAMES}.")
    rough = Space.of(frames.mean(slice(1, 1 + bolus.MIN_BASELINE)), title)
    signal = rough.take(frames.array)
    level = signal.mean(axis=1)
    if level.min() < EMPTY_SHARE * np.median(level):
        raise GliomaError(
            f"Volume {level.argmin() + 1} of the {title} series' {len(frames)} is empty, as when a scan was cut short. "
            "Export the series again, or without it."
        )
    timing = Timing.of(level, stated.repetition_time, title)
    movement = None
    if correct_motion and motion.can_register(rough):
        frames, movement = motion.correct_dsc(frames, rough, timing.baseline, timing.first_pass)
        signal = rough.take(frames.array)
        timing = Timing.of(signal.mean(axis=1), stated.repetition_time, title)
    space, echo_time = Space(frames.mean(np.array(timing.baseline)), rough.inside), stated.echo_times[0]
    return Curves(series, space, timing, echo_time, *bolus.concentration(signal, echo_time, timing), movement)


def perfusion(
    curves: Curves, settings: MapSettings, artery: np.ndarray | Image | None, white_matter: np.ndarray | None
) -> Perfusion:
    """`artery` is a mask on the series' grid or rows of time and value. `white_matter` has a flag for each voxel."""
    space, timing, values = curves.space, curves.timing, curves.values
    chosen = _artery(curves, artery)
    if settings.leakage and timing.tail:
        values = bolus.without_leakage(
            values, bolus.intact_reference(values, timing), timing, curves.series == "dsc-se"
        )
    measures = bolus.volume_and_flow(values, chosen.curve, timing.interval, timing.arrival, curves.noise)
    measures[:, np.isinf(curves.noise)] = np.nan
    used = None
    if settings.scaling == "white-matter":
        used = _white_matter(space, measures[0]) if white_matter is None else white_matter & np.isfinite(measures[0])
        if used.sum() < MIN_WHITE_VOXELS or not ((normal := np.median(measures[:, used], axis=1)) > 0).all():
            raise GliomaError(
                f"Too little perfused white matter was found in the {curves.title} series to scale it. "
                "Give a mask of normal white matter with --white-matter."
            )
        measures *= ([settings.white_matter_cbv, settings.white_matter_cbf] / normal)[:, None]
    frames = np.array(timing.first_pass)
    return Perfusion(
        measures[0],
        measures[1],
        gamma.fit(values, timing.interval, timing.first_pass, curves.noise),
        gamma.fit_one(curves.times[frames], chosen.brain[frames])[:, 0],
        chosen,
        None if used is None else space.image(used),
    )


def _artery(curves: Curves, given: np.ndarray | Image | None) -> Artery:
    times, brain, voxels = curves.times, curves.values.mean(axis=1), None
    if isinstance(given, np.ndarray):
        curve = _on_clock(given, times, curves.title)
    else:
        if given is None:
            chosen = bolus.arterial_voxels(curves.values, curves.noise, curves.echo_time, curves.timing)
        elif not (chosen := curves.space.take(given.array) & np.isfinite(curves.noise)).any():
            raise GliomaError(f"The artery's mask holds no voxel of the brain in the {curves.title} series.")
        curve, voxels = curves.values[:, chosen].mean(axis=1, dtype=float), curves.space.image(chosen)
    earlier_by = times[brain.argmax()] - times[curve.argmax()]
    if curve[curves.timing.arrival :].sum() <= 0 or abs(earlier_by) > 10:
        raise GliomaError(
            f"The arterial curve does not fit the {curves.title} series. It must be a concentration that rises from 0 "
            f"and peaks near {times[brain.argmax()]:.0f} s, as the brain's does; "
            f"it peaks at {times[curve.argmax()]:.0f} s."
        )
    return Artery(times, curve, brain, voxels, given is None)


def _on_clock(rows: np.ndarray, times: np.ndarray, title: str) -> np.ndarray:
    rows = rows.reshape(-1, 1) if min(rows.shape) == 1 or rows.ndim == 1 else rows
    if rows.shape == (len(times), 1) and np.isfinite(rows).all():
        return rows[:, 0]
    interval = times[1]
    if rows.shape[1] < 2 or not np.isfinite(rows[:, :2]).all() or (np.diff(rows[:, 0]) <= 0).any():
        raise GliomaError(
            f"An arterial curve is {len(times)} values, one for each volume of the {title} series, "
            "or rows of a rising time in s and a value."
        )
    if not times[-1] - 1.5 * interval <= rows[-1, 0] <= 20 * times[-1]:
        raise GliomaError(
            f"The arterial curve ends at {rows[-1, 0]:g} s, and the {title} series at {times[-1]:g} s. "
            "Give its times in seconds, for the whole series."
        )
    return np.interp(times, rows[:, 0], rows[:, 1])


def _white_matter(space: Space, volume: np.ndarray) -> np.ndarray:
    """The less perfused of the brain's two main kinds of tissue. Going by neighbourhoods keeps noise from choosing."""
    brightness = space.take(space.anatomy.array)
    solid = np.isfinite(volume) & (brightness < FLUID_BRIGHTNESS * np.median(brightness))
    around = space.smooth(np.nan_to_num(volume)[None], 1.2 * min(space.grid.spacing), solid)[0]
    if not (solid := solid & (around > 0)).any():
        return solid
    level = np.log(np.where(solid, around, 1))
    low, split, high = np.percentile(level[solid], [3, 50, 90])
    usual = level[solid & (low <= level) & (level <= high)]
    for _ in range(10):
        split = (usual[usual <= split].mean() + usual[usual >= split].mean()) / 2
    # The upper part of the lower kind borders on grey matter.
    return solid & (low <= level) & (level <= np.percentile(usual[usual <= split], 75))
