"""Which sequence a DICOM series is, from its description, timing and contrast agent."""

from gliomakit.core.sequences import is_excluded, recognise, states_no_contrast
from gliomakit.imaging.dicom_series import Series

# Localisers have fewer.
MIN_SLICES = 10
OTHER_IMAGE_TYPES = {
    "LOCALIZER",
    "PROJECTION",
    "MIP",
    "DIFFUSION",
    "PERFUSION",
    "MOSAIC",
    "P",
    "PHASE",
    "SUB",
    "SCREEN",
}
NO_AGENT = {"", "0", "n", "no", "none", "n/a", "na", "-", "without"}


def sequence_of(series: Series) -> str | None:
    ignore = (series.text("PatientID"),)
    if (
        series.text("Modality") not in ("MR", "")
        or len(series.slices) < MIN_SLICES
        or OTHER_IMAGE_TYPES & set(series.text("ImageType").upper().split())
        or is_excluded(series.description, ignore)
    ):
        return None
    named, timed = recognise(series.description, ignore), _by_timing(series)
    if named == "t2" and series.echo and series.echo < 50:
        return None  # The proton-density half of a dual echo, or a gradient echo.
    # "T2" and "FLAIR" are both said loosely, and timing settles them.
    sequence = timed if timed and named in (None, "t2", "flair") else named
    if sequence == "t1" and _has_agent(series) and not states_no_contrast(series.description):
        return "t1c"
    if sequence == "t1" and named != "t1" and recognise(f"t1 {series.description}", ignore) == "t1c":
        return "t1c"
    return sequence


def _by_timing(series: Series) -> str | None:
    repetition, echo, inversion = series.repetition, series.echo, series.inversion
    kinds = series.text("ScanningSequence").split()
    if not repetition or not echo or "EP" in kinds:
        return None
    if echo >= 60:
        if inversion:
            return "flair" if inversion >= 1500 else None
        return "t2" if repetition >= 1800 and "IR" not in kinds else None
    if inversion:
        return "t1" if 300 <= inversion <= 1300 and repetition <= 3200 and echo <= 30 else None
    return "t1" if repetition <= 900 and echo <= (10 if "GR" in kinds else 25) else None


def _has_agent(series: Series) -> bool:
    listed = bool(series.header.get("ContrastBolusAgentSequence"))
    return listed or series.text("ContrastBolusAgent").lower() not in NO_AGENT
