"""Writing a mask as a DICOM Segmentation that refers to the slices on which it was drawn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import highdicom as hd
import numpy as np
import pydicom
from pydicom.sr.coding import Code

from gliomakit.core.errors import GliomaError
from gliomakit.core.files import atomic
from gliomakit.core.names import COMPARTMENTS, REGION_TITLES, WHOLE
from gliomakit.core.version import __version__
from gliomakit.imaging.dicom_series import Series, find_series, quietly
from gliomakit.imaging.dicom_volume import read_series
from gliomakit.imaging.image import Grid
from gliomakit.imaging.read import locate
from gliomakit.imaging.resample import resample_mask
from gliomakit.imaging.study import TumourMask

Drawn = Literal["automatic", "semiautomatic", "manual"]
SourceFiles = str | Path | Sequence[str | Path]

# The compartments' codes are those of DICOM's context group 7169, Brain Lesion Segmentation Types Without Necrosis.
TYPES = {
    "oedema": Code("79654002", "SCT", "Edema"),
    "necrotic": Code("C81175", "NCIt", "Non-Enhancing Lesion"),
    "enhancing": Code("C113842", "NCIt", "Enhancing Lesion"),
    WHOLE: Code("4147007", "SCT", "Mass"),
}
CATEGORY = Code("49755003", "SCT", "Morphologically Abnormal Structure")
BRAIN = Code("12738006", "SCT", "Brain")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
SERIES_NUMBER = 9000
# Without these a viewer cannot place the segmentation. The others must be there, but anonymisers remove them.
NEEDED = ("StudyInstanceUID", "FrameOfReferenceUID", "SOPClassUID", "SOPInstanceUID")
MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "PositionReferenceIndicator"),
)


def write_dicom_seg(
    mask: TumourMask, source_files: SourceFiles, path: str | Path, *, drawn: Drawn = "semiautomatic"
) -> None:
    """Write one binary segment for each compartment that is not empty, on the slices of the source series.

    `source_files` are all the files of the series, or its folder, or any one of its files. The result belongs to that
    study, and so names its patient. `drawn` is `semiautomatic` for an automatic mask that a reader may have corrected.
    """
    path, series = Path(path), source_series(source_files)
    if path.resolve() in {one.path.resolve() for one in series.slices}:
        raise GliomaError(f"{path} is one of the scan's own files. Give the segmentation another name.")
    if not mask.image.array.any():
        raise GliomaError("The mask is empty, and a DICOM segmentation must hold something.")
    grid = _grid(series)
    indices = np.array([(*one.position, 1) for one in series.slices]) @ np.linalg.inv(grid.affine)[2]
    frames = resample_mask(mask, grid).image.array[np.rint(indices).astype(int)]

    parts = COMPARTMENTS if mask.compartments else {WHOLE: COMPARTMENTS["oedema"]}
    present = {name: part for name, part in parts.items() if (frames == part.label).any()}
    if not present:
        raise GliomaError(f"The mask is smaller than one voxel of {series.title}.")
    numbers = np.zeros(4, np.uint8)
    numbers[[part.label for part in present.values()]] = range(1, len(present) + 1)
    algorithm = hd.AlgorithmIdentificationSequence("GliomaKit", ARTIFICIAL_INTELLIGENCE, __version__)
    segments = [
        hd.seg.SegmentDescription(
            int(numbers[part.label]),
            REGION_TITLES[WHOLE] if name == WHOLE else part.title,
            CATEGORY,
            TYPES[name],
            drawn.upper(),
            None if drawn == "manual" else algorithm,
            anatomic_regions=[BRAIN],
            display_color=hd.color.CIELabColor.from_rgb(*part.colour),
        )
        for name, part in present.items()
    ]
    with quietly():
        try:
            segmentation = hd.seg.Segmentation(
                _headers(series, grid),
                numbers[frames],
                "BINARY",
                segments,
                series_instance_uid=hd.UID(),
                series_number=SERIES_NUMBER,
                sop_instance_uid=hd.UID(),
                instance_number=1,
                manufacturer="GliomaKit",
                manufacturer_model_name="GliomaKit",
                software_versions=__version__,
                device_serial_number="none",
                series_description="GliomaKit tumour mask, for research only",
                content_label="TUMOUR",
                content_creator_name="GliomaKit^",
            )
        except (ValueError, AttributeError) as error:
            raise GliomaError(f"A DICOM segmentation cannot refer to {series.title}: {error}") from error
        with atomic(path) as partial:
            segmentation.save_as(partial, enforce_file_format=True)


def source_series(source_files: SourceFiles) -> Series:
    """The series, if a segmentation can refer to it. Cheap enough to ask before a long run."""
    paths = [Path(source_files)] if isinstance(source_files, str | Path) else [Path(file) for file in source_files]
    found = [locate(paths[0])] if len(paths) == 1 else find_series(paths)
    if len(found) > 1:
        raise GliomaError(f"The source files hold {len(found)} DICOM series. A segmentation refers to one.")
    if not found or not isinstance(series := found[0], Series):
        raise GliomaError("A DICOM segmentation refers to the slices of a DICOM series, and this scan is not one.")
    if missing := [keyword for keyword in NEEDED if not series.text(keyword)]:
        raise GliomaError(f"{series.title} has no {missing[0]}, without which no segmentation can refer to it.")
    return series


def _grid(series: Series) -> Grid:
    """That of the slices themselves, which is sheared if they were tilted."""
    stored = read_series(series)
    steps, origin = stored.affine[:3, :3], stored.affine[:3, 3]
    spacing = np.linalg.norm(steps, axis=0)
    return Grid(stored.array.shape[::-1], *(tuple(v.ravel().tolist()) for v in (spacing, origin, steps / spacing)))


def _headers(series: Series, grid: Grid) -> list[pydicom.Dataset]:
    """In the order of `series.slices`."""
    headers: list[pydicom.Dataset] = []
    for file in dict.fromkeys(one.path for one in series.slices):
        header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        for keyword in MAY_BE_EMPTY:
            header.setdefault(keyword, "")
        if header.PatientSex not in ("M", "F", "O"):
            header.PatientSex = ""
        # Readers space the frames by these, and scanners often state them wrongly or not at all.
        shared = header.get("SharedFunctionalGroupsSequence", [{}])[0].get("PixelMeasuresSequence", [header])[0]
        shared.SliceThickness = shared.SpacingBetweenSlices = round(_gap(grid), 6)
        headers.append(header)
    return headers


def _gap(grid: Grid) -> float:
    """Between slices, at right angles to them."""
    return float(abs(np.linalg.det(grid.affine)) / (grid.spacing[0] * grid.spacing[1]))
