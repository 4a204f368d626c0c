"""All that is known of one patient after a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gliomakit.core.results import Result
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.preprocess.prepare import PreparedStudy


@dataclass(frozen=True)
class Analysis:
    """`mask` lies on the grid of the study's reference sequence. A crop of a brain is not prepared."""

    result: Result
    mask: TumourMask
    study: Study
    prepared: PreparedStudy | None = None
    # The mask was handed over in memory, as from an editor, so what we write may be its only copy.
    mask_is_only_copy: bool = False
    # By `ModelResult.overlay_name`. From 0 to 1, each on a small grid of its own in patient space.
    overlays: Mapping[str, Image] = field(default_factory=dict)
    # From 0 to 255, where the segmenter was least sure, on the prepared grid. None for a given mask.
    uncertainty: Image | None = None
    # What the summary is headed with: the cohort's id or one that the user gave. It is never read from the scans.
    study_id: str | None = None
    # The reader's own remark, which the summary prints.
    note: str | None = None
