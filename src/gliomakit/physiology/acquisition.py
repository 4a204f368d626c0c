"""Completing and checking what is known of a series. Nothing is assumed: what is missing is asked for.

A sidecar gives `EchoTime` (a number, or one for each volume), `RepetitionTime` and `MagneticFieldStrength`. A time
without a unit is in seconds, as in BIDS, and the limits below refuse milliseconds that were given as seconds.
Directions may be three rows or three columns.

Later steps also refuse exchanged gradient- and spin-echo series, a signal that does not fall with echo time or b-value,
and a DSC series without a whole bolus and three steady volumes before it.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.maps import SERIES
from gliomakit.imaging.frames import Frames
from gliomakit.physiology.diffusion import shells_of

# Given a question, returns the user's answer.
Ask = Callable[[str], str]
Numbers = str | float | Sequence[float]

ECHO_LIMITS_S, REPETITION_LIMITS_S = (0.0005, 0.6), (0.2, 10.0)
B_LIMITS, FIELD_LIMITS_T = (100.0, 20_000.0), (0.2, 12.0)
# Tissue has no signal left by then.
LONGEST_FIRST_ECHO_S = 0.2
EXAMPLE_ECHOES = {"dsc-ge": "30ms", "dsc-se": "30ms", "dsc-hybrid": "25,80ms"}


def numbers(given: Numbers, what: str, units: dict[str, float]) -> tuple[float, ...]:
    """Numbers, or text such as "15, 30, 45 ms". A number without a unit takes that of the last, if it has one."""
    if not isinstance(given, str):
        return tuple(map(float, np.atleast_1d(given)))
    unit = "|".join(units) or "$^"
    items = re.findall(rf"(\d*\.?\d+(?:e-?\d+)?) *({unit})?(?:[\s,;]+|$)|(\S)", given.lower())
    if not items or any(stray for _, _, stray in items):
        raise GliomaError(f"{given!r} is not {what}: give numbers with decimal points, separated by commas.")
    return tuple(float(value) * units.get(own or items[-1][1], 1.0) for value, own, _ in items)


def _needed(question: str, option: str, ask: Ask | None) -> str:
    if ask is None or not (answer := ask(question).strip()):
        raise GliomaError(f"{question} Its files do not say, and it is never assumed. Give it with {option}.")
    return answer


def _seconds(given: Numbers, what: str, limits: tuple[float, float]) -> tuple[float, ...]:
    values = numbers(given, "a time", {"ms": 1e-3, "s": 1.0})
    for value in values:
        if not limits[0] <= value <= limits[1]:
            hint = f"It must be from {limits[0] * 1000:g} ms to {limits[1]:g} s."
            if limits[0] <= value / 1000 <= limits[1]:
                hint = f"That looks like milliseconds given as seconds: state it as {value:g}ms."
            elif limits[0] <= value * 1000 <= limits[1]:
                hint = f"That looks like seconds given as milliseconds: state it as {value * 1000:g}s."
            raise GliomaError(f"{what} is {value:g} s. {hint}")
    return values


def with_echo_times(frames: Frames, series: str, given: Numbers | None, ask: Ask | None) -> Frames:
    title, has_one_echo = SERIES[series], series in ("dsc-ge", "dsc-se")
    if given is None and not frames.acquisition.echo_times:
        example = EXAMPLE_ECHOES.get(series, "10,20,30ms")
        question = f"What {'is the echo time' if has_one_echo else 'are the echo times'} of the {title} series?"
        given = _needed(question, f"--te {series}={example}, for example", ask)
    stated = frames.acquisition.echo_times if given is None else given
    times = _seconds(stated, f"An echo time (--te {series}) of the {title} series", ECHO_LIMITS_S)
    distinct = len(set(times))
    if min(times) > LONGEST_FIRST_ECHO_S:
        raise GliomaError(f"The {title} series' shortest echo time is {min(times):g} s, by when tissue has no signal.")
    if has_one_echo and (most := max(distinct, len(set(frames.acquisition.echo_times)))) > 1:
        raise GliomaError(f"The {title} series has {most} echo times. Give a hybrid series as --dsc-hybrid.")
    if series == "dsc-hybrid" and (distinct != 2 or len(times) not in (2, len(frames))):
        raise GliomaError(f"A hybrid series has two echo times, and {distinct} are stated. Give --te dsc-hybrid=GE,SE.")
    if series in ("gre", "se") and (len(times) != len(frames) or distinct < 2):
        raise GliomaError(
            f"The {title} series has {len(frames)} volumes, and {distinct} echo times are stated. It needs two or more "
            f"echoes, and a time for each: --te {series}=FIRST,SECOND,..."
        )
    return frames.stating(echo_times=times)


def with_repetition_time(frames: Frames, series: str, given: Numbers | None, ask: Ask | None) -> Frames:
    title, stated = SERIES[series], frames.acquisition.repetition_time
    # In a multi-shot series the header's time is that of a shot, and says nothing about volumes.
    if given is None and (stated is None or 0.01 < stated < REPETITION_LIMITS_S[0]):
        given = _needed(f"What is the time between volumes of the {title} series?", "--tr 1.5s, for example", ask)
    if given is None:
        given = stated or 0
    values = _seconds(given, f"The {title} series' time between volumes (--tr)", REPETITION_LIMITS_S)
    if len(values) != 1:
        raise GliomaError(f"The {title} series has one time between volumes, and {len(values)} were given.")
    return frames.stating(repetition_time=values[0])


def with_b_values(frames: Frames, given: Numbers | None, ask: Ask | None) -> Frames:
    if given is None and not frames.acquisition.b_values:
        question = f"What are the b-values of the diffusion series' {len(frames)} volumes, in s/mm²?"
        given = _needed(question, "--bval FILE, or --bval 0,1000 for example", ask)
    values = np.array(numbers(frames.acquisition.b_values if given is None else given, "a list of b-values", {}))
    for what, count in (("b-values", len(values)), ("directions", len(frames.acquisition.directions) or len(frames))):
        if count != len(frames):
            raise GliomaError(f"The diffusion series has {len(frames)} volumes, and {count} {what}.")
    if not (values.min() >= 0 and B_LIMITS[0] <= values.max() <= B_LIMITS[1]):
        raise GliomaError(
            f"The b-values run from {values.min():g} to {values.max():g}. They must be in s/mm², such as 0 and 1000."
        )
    if len(shells_of(values)) < 2:
        raise GliomaError("The diffusion series has one b-value only. An ADC needs two, such as 0 and 1000 s/mm².")
    return frames.stating(b_values=tuple(values.tolist()))


def field_strength(series: Sequence[Frames], given: Numbers | None, ask: Ask | None) -> float:
    stated = [tesla for frames in series if (tesla := frames.acquisition.field_strength)]
    if given is None and not stated:
        given = _needed("What is the scanner's field strength, in tesla?", "--field-strength", ask)
    values = numbers(stated if given is None else given, "a field strength", {"t": 1.0})
    if not all(FIELD_LIMITS_T[0] <= value <= FIELD_LIMITS_T[1] for value in values) or np.ptp(values) > 0.2:
        listed = " and ".join(f"{value:g}" for value in sorted(set(values)))
        raise GliomaError(f"The field strength is given as {listed}. State it in tesla, as in --field-strength 1.5.")
    return values[0]


def split_hybrid(frames: Frames) -> tuple[Frames, Frames]:
    """The gradient echo, which is the earlier, and the spin echo. Their volumes may alternate or follow each other."""
    times, count = np.array(frames.acquisition.echo_times), len(frames)
    if len(times) == count:
        first = times == times.min()
    else:
        sample = frames.array[:, :, ::4, ::4]
        alternating = np.abs(sample[2:] - sample[:-2]).mean() < np.abs(sample[1:] - sample[:-1]).mean()
        first = np.arange(count) % 2 == 0 if alternating else np.arange(count) < count // 2
    if 2 * first.sum() != count:
        raise GliomaError("The hybrid series does not have as many gradient-echo volumes as spin-echo volumes.")
    return (
        replace(frames, array=frames.array[first]).stating(echo_times=(float(times.min()),)),
        replace(frames, array=frames.array[~first]).stating(echo_times=(float(times.max()),)),
    )
