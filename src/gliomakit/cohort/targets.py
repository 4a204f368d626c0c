"""Reading a researcher's own target, and the covariates of a clinical baseline, from a cohort's columns."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import pandas as pd

from gliomakit.cohort import headings
from gliomakit.cohort.features import listed
from gliomakit.cohort.fields import MAXIMA, OWN_UNITS
from gliomakit.cohort.spellings import STATES, is_unknown, parse_flag, words
from gliomakit.core.errors import GliomaError, require_choice
from gliomakit.core.targets import OWN_TARGET, Target

_FOLLOW_UP = ("os_days", "os_event", "pfs_days", "pfs_event")
_FLAGS = {"positive": True, "pos": True, "negative": False, "neg": False}
# Under such a heading, 1 may as well mean that there was no event.
_MAY_BE_REVERSED = re.compile(r"\b(censor\w*|alive|free)\b")
# The names under which outcomes and a model's scores are kept.
_NO_COVARIATE = re.compile(
    rf"id|patient|note|{OWN_TARGET}|(high_)?risk|(os|pfs|pred|call|baseline|rival|type|dice|hd95|alive)_.*"
)
_SUGGESTED = 12


def define_target(cohort: pd.DataFrame, column: str, positive: str = "", time: str = "", unit: str = "") -> Target:
    """What the options `--target`, `--positive`, `--time` and `--time-unit` mean in this cohort.

    >>> cohort = pd.DataFrame({"Seizures": ["yes", "No", None], "Follow-up (months)": [3, 12, 7]})
    >>> define_target(cohort, "seizures", time="Follow-up (months)")
    {'column': 'Seizures', 'positive': 'yes', 'negative': 'No', 'time': 'Follow-up (months)', 'unit': 'months'}
    """
    column = _heading(cohort, column, "--target")
    values = list({_key(text): text for text in sorted(set(_texts(cohort, column).dropna()), reverse=True)}.values())
    if len(values) != 2:
        raise GliomaError(
            f"A target has two values, and {column!r} has {len(values)}: {listed(sorted(values)) or 'it is empty'}. "
            "Make a column of two values in the table. For a time to an event, give the event's column as --target "
            "and the time's as --time."
        )
    positive = _positive(column, values, positive, is_event=bool(time))
    (negative,) = set(values) - {positive}
    if time:
        time = _heading(cohort, time, "--time")
        unit = _unit(time, unit)
    return Target(column=column, positive=positive, negative=negative, time=time, unit=unit)


def with_target(cohort: pd.DataFrame, target: Target) -> pd.DataFrame:
    """The cohort with the target under the names that are fitted and scored.

    The target's own columns are dropped, so that they cannot also be an input.
    """
    column = _heading(cohort, target["column"], "The model's target")
    texts = _texts(cohort, column)
    classes = {_key(target["positive"]): 1.0, _key(target["negative"]): 0.0}
    if strange := sorted(text for text in set(texts.dropna()) if _key(text) not in classes):
        raise GliomaError(
            f"Column {column!r} holds {strange[0]!r}. The model was trained on {target['positive']!r} against "
            f"{target['negative']!r}, so write the column in those words."
        )
    outcome = texts.map(lambda text: classes[_key(text)], na_action="ignore").astype(float)
    if not target["time"]:
        return cohort.drop(columns=column).assign(**{OWN_TARGET: outcome})
    time = _heading(cohort, target["time"], "The model's time")
    days = _days(cohort, time, OWN_UNITS.get(time, target["unit"]))
    return cohort.drop(columns=[column, time, *_FOLLOW_UP], errors="ignore").assign(os_days=days, os_event=outcome)


def find_covariates(cohort: pd.DataFrame, names: Sequence[str]) -> tuple[str, ...]:
    """The cohort's headings for the names in `--covariates`."""
    found = tuple(dict.fromkeys(_heading(cohort, name, "--covariates") for name in names))
    if unfit := [name for name in found if _NO_COVARIATE.fullmatch(name)]:
        raise GliomaError(f"{unfit[0]!r} cannot be a covariate: that name is an id's, an outcome's or a score's.")
    return found


def _heading(cohort: pd.DataFrame, name: str, asker: str) -> str:
    """Case and punctuation need not agree, where only one heading fits.

    The sheet's own heading also finds a column that the reader renamed, as it renames Diagnosis Age to age.
    """
    alike = [name] if name in cohort else [heading for heading in cohort if words(str(heading)) == words(name)]
    if not alike and (ours := headings.column_named(name)) and ours in cohort:
        return ours
    if len(alike) != 1:
        facts = [str(heading) for heading in cohort if heading not in ("id", "labels", *headings.PATHS)]
        # A downloaded sheet has far more columns than are named here, so those like a misspelt name come first.
        facts = list(dict.fromkeys([*get_close_matches(name, facts), *facts]))
        raise GliomaError(
            f"{asker} names the column {name!r}, which the cohort lacks. It has: {listed(facts, _SUGGESTED)}. "
            "`glioma cohort` shows them all, under the names that they are read as."
        )
    return alike[0]


def _texts(cohort: pd.DataFrame, column: str) -> pd.Series:
    """Each cell as text, with None for unknown. A column that the reader turned into 1 and 0 gets its words back."""

    def text_of(cell: object) -> str | None:
        if column in STATES and cell in (0, 1):
            return STATES[column][0 if cell else 1]
        text = " ".join(str(cell).split()).removesuffix(".0")
        return None if is_unknown(text) else text

    return cohort[column].astype(object).map(text_of, na_action="ignore")


def _key(text: str) -> str | bool:
    """Equal for the spellings of one value, such as Yes, yes and 1."""
    flag = _FLAGS.get(text.casefold(), parse_flag(text))
    return text.casefold() if flag is None else flag


def _positive(column: str, values: Sequence[str], stated: str, is_event: bool) -> str:
    by_key = {_key(text): text for text in values}
    if column in STATES:
        by_key |= {True: STATES[column][0], False: STATES[column][1]}
    if stated:
        if _key(stated) not in by_key:
            raise GliomaError(f"--positive is {stated!r}, and {column!r} holds {values[0]!r} and {values[1]!r}.")
        return by_key[_key(stated)]
    if {True, False} <= by_key.keys() and not (is_event and _MAY_BE_REVERSED.search(words(column))):
        return by_key[True]
    meaning = "means that the event happened" if is_event else "is to be predicted"
    choices = " or ".join(f'--positive "{text}"' for text in values)
    raise GliomaError(f"Say which value of {column!r} {meaning}, with {choices}.")


def _unit(time: str, stated: str) -> str:
    if stated:
        require_choice("unit for --time-unit", stated, headings.DAYS)
    # The reader has already brought its own columns to their unit.
    if time in OWN_UNITS:
        return OWN_UNITS[time]
    if not (unit := stated or headings.unit_named(time)):
        raise GliomaError(f"{time!r} names no unit. Give --time-unit days, weeks, months or years.")
    return unit


def _days(cohort: pd.DataFrame, time: str, unit: str) -> pd.Series:
    texts = _texts(cohort, time)
    days = pd.to_numeric(texts, errors="coerce").astype(float) * headings.DAYS[unit]
    wrong = (texts.notna() & ~days.between(0, MAXIMA["os_days"])).to_numpy()
    if wrong.any():
        row = int(np.argmax(wrong))
        raise GliomaError(
            f"Column {time!r} holds {texts.iloc[row]!r} for {cohort['id'].iloc[row]}, which is not a time in {unit} "
            "from 0 to 100 years. Correct or empty it."
        )
    return days
