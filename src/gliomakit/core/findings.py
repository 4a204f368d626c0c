"""A tumour's location and VASARI features in words and cells, the same in the terminal, the report and the panels."""

from collections.abc import Mapping, Sequence

from gliomakit.core.anatomy import LOCATIONS
from gliomakit.core.measures import LEFT_OUT, Cell, Row, diameter_text, measure_rows
from gliomakit.core.names import NON_ENHANCING_ML, REGION_TITLES, WHOLE
from gliomakit.core.results import Location, Result
from gliomakit.core.summary import percent

VASARI_TITLES = {
    "F1": "Tumour location",
    "F2": "Side of epicentre",
    "F3": "Eloquent brain",
    "F4": "Enhancement quality",
    "F5": "Proportion enhancing",
    "F6": "Proportion non-enhancing",
    "F7": "Proportion necrosis",
    "F9": "Multifocal",
    "F11": "Enhancing margin",
    "F14": "Proportion oedema",
    "F15": "Oedema crosses midline",
    "F19": "Ependymal invasion",
    "F20": "Cortical involvement",
    "F21": "Deep white matter invasion",
    "F22": "Non-enhancing tumour crosses midline",
    "F23": "Enhancing tumour crosses midline",
    "F24": "Satellites",
}
NONE = "none"
DISTANCE_TITLES = {
    "motor": "motor cortex",
    "language": "language cortex",
    "visual": "visual cortex",
    "ventricles": "ventricles",
}
# A tumour this near to a structure reaches it, as far as an atlas can tell.
REACHES_MM = 2.0
# A brain without a mass reads up to 3 mm, so a smaller shift than this is not called one.
SHIFT_MM = 5.0
# The paragraph names a location that holds this share, and a row one that holds the smaller share.
NAMED_SHARE, LISTED_SHARE = 0.1, 0.01

_LOBES = ("frontal", "temporal", "parietal", "occipital")
_ON_THE_MIDLINE = ("corpus callosum", "brainstem")
_LISTED_LABELS = 10


def finding_rows(result: Result) -> list[Row]:
    """The location and then the measures. The location's side and midline stand in for those of the measures."""
    rows, location = measure_rows(result.measures), result.location
    if location is None:
        reason = result.measures[LEFT_OUT].get("location") if result.measures else None
        return [("Location", reason), *rows] if reason else rows

    own = [("Location", location_line(location)), (f"{REGION_TITLES[location.region]} in", _shares(location.shares))]
    if location.whole_shares and location.region != WHOLE:
        own.append((f"{REGION_TITLES[WHOLE]} in", _shares(location.whole_shares)))
    distances = ", ".join(f"{DISTANCE_TITLES[name]} {mm:.0f} mm" for name, mm in location.distances_mm.items())
    own.append(("Distances", f"{distances} (atlas estimates, from the {REGION_TITLES[location.region].lower()})"))
    own.append(("Midline", _midline(location)))
    for name, overlaps in location.atlases.items():
        listed = [
            f"{'label ' if label.isdigit() else ''}{label} ({percent(overlap['share'])})"
            for label, overlap in overlaps.items()
        ]
        more = f", and {len(listed) - _LISTED_LABELS} more" if len(listed) > _LISTED_LABELS else ""
        own.append((f"Regions of {name}", ", ".join(listed[:_LISTED_LABELS]) + more or "no overlap"))
    return own + [row for row in rows if row[0] not in ("Side", "Midline")]


def location_line(location: Location) -> str:
    """Such as "frontal lobe, left, with shift"."""
    shifted = abs(location.midline_shift_mm or 0) >= SHIFT_MM
    return f"{_title(location.main)}, {location.side}{', with shift' if shifted else ''}"


def vasari_rows(result: Result) -> list[Row]:
    return [(f"{number} {VASARI_TITLES[number]}", value) for number, value in result.vasari.items()]


def finding_columns(result: Result) -> dict[str, Cell]:
    """The location and the VASARI features as cells of a table. Every column is always there."""
    location = result.location
    shares, whole_shares = (location.shares, location.whole_shares or {}) if location else ({}, {})
    distances = location.distances_mm if location else {}
    return {
        "location": location.main if location else None,
        "location_region": location.region if location else None,
        **{f"share_{name.replace(' ', '_')}": shares.get(name) for name in LOCATIONS},
        **{f"whole_share_{name.replace(' ', '_')}": whole_shares.get(name) for name in LOCATIONS},
        **{f"distance_{name}_mm": distances.get(name) for name in DISTANCE_TITLES},
        "midline_shift_mm": location.midline_shift_mm if location else None,
        **{f"vasari_{number.lower()}": result.vasari.get(number) for number in VASARI_TITLES},
        "findings": result.findings,
    }


def paragraph(result: Result) -> str:
    """The findings, for a radiologist to paste and edit. They describe a lesion, and do not say what it is."""
    sentences = [*_extent(result), *_make_up(result)]
    if location := result.location:
        sentences += [*_mass_effect(location), *_surroundings(location, result.vasari)]
    return " ".join(sentences)


def _title(location: str) -> str:
    return f"{location} lobe" if location in _LOBES else location


def _shares(shares: Mapping[str, float]) -> str:
    ranked = sorted(shares.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {share:.0%}" for name, share in ranked if share >= LISTED_SHARE)


def _shift(mm: float) -> str:
    return f"shifted {abs(mm):.0f} mm to the {'left' if mm > 0 else 'right'}"


def _midline(location: Location) -> str:
    mm = location.midline_shift_mm
    if mm is None:
        reached = "passed, by growth or by shift" if location.crosses_midline else "not crossed"
        return f"{reached}; its shift needs scans that show it"
    shift = _shift(mm) if abs(mm) >= SHIFT_MM else f"shift under {SHIFT_MM:.0f} mm (measured as {abs(mm):.0f} mm)"
    return f"{shift}; the {_subject(location)} {_crossing(location)}"


def _and(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def _ml(volume: float) -> str:
    if volume < 0.05:
        return "under 0.1 mL"
    return f"{volume:.0f} mL" if volume >= 10 else f"{volume:.1f} mL"


def _place(location: Location) -> str:
    if location.side == "bilateral":
        return f"the {_title(location.main)}{'s' if location.main in _LOBES else ''} on both sides"
    if location.main in _ON_THE_MIDLINE:
        return f"the {location.side} side of the {location.main}"
    return f"the {location.side} {_title(location.main)}"


def _extent(result: Result) -> list[str]:
    measures, location, whole_ml = result.measures or {}, result.location, result.volumes_ml.whole
    foci = measures.get("foci", 1)
    lesion = "There is a lesion" if foci == 1 else f"There is a lesion in {foci} separate parts"
    if location:
        sentences = [f"{lesion}{' centred' if foci == 1 else ', mainly'} in {_place(location)}."]
        ranked = sorted(location.shares, key=lambda name: -location.shares[name])
        if others := [f"the {_title(name)}" for name in ranked[1:] if location.shares[name] >= NAMED_SHARE]:
            sentences.append(f"It also involves {_and(others)}.")
    else:
        side = {"left": " on the left", "right": " on the right", "bilateral": " on both sides"}
        sentences = [f"{lesion}{side.get(measures.get('side', ''), '')}."]
    if whole_ml is None:
        return [*sentences, "Only part of it was outlined."]
    size = diameter_text(measures["diameters"][WHOLE])
    if foci == 1:
        return [*sentences, f"The whole abnormality is {_ml(whole_ml)}, and measures {size} in the axial plane."]
    return [*sentences, f"The parts total {_ml(whole_ml)}, and the widest measures {size} in the axial plane."]


def _make_up(result: Result) -> list[str]:
    volumes, vasari, measures = result.volumes_ml, result.vasari, result.measures or {}
    sentences = []
    if volumes.enhancing == 0:
        sentences.append("No enhancement was outlined.")
    elif volumes.enhancing and volumes.enhancing < NON_ENHANCING_ML:
        # So few voxels have no pattern, and the predictions treat the tumour as non-enhancing.
        sentences.append(f"Only a trace of enhancement was outlined ({_ml(volumes.enhancing)}).")
    elif volumes.enhancing:
        quality = f"{vasari['F4']} " if "F4" in vasari else ""
        pattern = {"solid": "solid ", "thin": "thin rim ", "thick": "thick rim "}.get(vasari.get("F11", ""), "")
        kind = f"{quality.rstrip()}, {pattern}" if quality and pattern else quality + pattern
        size = diameter_text(measures["diameters"]["enhancing"])
        sentences.append(f"It shows {kind}enhancement ({_ml(volumes.enhancing)}), in an area of up to {size}.")
        if vasari.get("F24") == "yes":
            sentences.append("There is satellite enhancement apart from the main lesion.")
    if volumes.core and volumes.oedema:
        core, oedema = _ml(volumes.core), _ml(volumes.oedema)
        sentences.append(f"The core is {core}, with {oedema} of surrounding signal abnormality.")
    return sentences


def _subject(location: Location) -> str:
    return "core" if location.region == "core" else "lesion"


def _mass_effect(location: Location) -> list[str]:
    mm, subject, sentences = location.midline_shift_mm, _subject(location), []
    if mm is not None:
        shift = (
            f"The midline is {_shift(mm)}" if abs(mm) >= SHIFT_MM else f"Any midline shift is under {SHIFT_MM:.0f} mm"
        )
        sentences.append(f"{shift}, and the {subject} {_crossing(location)}.")
    elif location.crosses_midline:
        sentences.append(f"The {subject} reaches beyond the midline, by growth or by shift.")
    if location.whole_crosses_midline and not location.crosses_midline:
        sentences.append("The signal abnormality outside the core may reach the other hemisphere.")
    return sentences


def _crossing(location: Location) -> str:
    """A little tumour beyond the midline is within the error of the midline itself, above all where that is shifted."""
    if location.side == "bilateral":
        return "is in both hemispheres"
    return "may extend across it" if location.crosses_midline else "stays within one hemisphere"


def _surroundings(location: Location, vasari: Mapping[str, str]) -> list[str]:
    distances = {DISTANCE_TITLES[name]: mm for name, mm in location.distances_mm.items()}
    invaded = vasari.get("F21", NONE)
    reached = invaded.split(", ") if invaded != NONE else []
    reached += [title for title, mm in distances.items() if mm <= REACHES_MM]
    apart = [f"{mm:.0f} mm from the {title}" for title, mm in distances.items() if mm > REACHES_MM]
    clauses = []
    if reached:
        clauses.append(f"reaches {_and([f'the {title}' for title in reached])}")
    if apart:
        clauses.append(f"lies about {_and(apart)}")
    if not clauses:
        return []
    assumption = ", with language assumed on the left" if "language" in location.distances_mm else ""
    return [f"By atlas estimate{assumption}, the {_subject(location)} {', and '.join(clauses)}."]
