"""All that is known of one patient after a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from gliomakit.core.names import SEQUENCES
from gliomakit.core.results import Result
from gliomakit.imaging.image import Image
from gliomakit.imaging.study import Study, TumourMask
from gliomakit.preprocess.prepare import PreparedStudy
from gliomakit.report.slices import Slices
from gliomakit.report.summary import Summary, legend, summarise, summary_html, three_planes

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Analysis:
    """One patient's analysis. A notebook shows its summary, and `to_frame()` gives it as one row of a DataFrame.

    Attributes:
        result: Every number. Its attributes are the keys of `result.json`.
        mask: The tumour, on the grid of the reference scan. Its voxels are `mask.image.array`, indexed z, y, x.
        study: The scans as they were read.
        prepared: The registered, skull-stripped scans. It is None for a crop of a brain.
        overlays: Each overlay by name, from -1 (against) to 1 (for), on a small grid of its own in patient space.
        uncertainty: From 0 to 255, where the segmenter was least sure, on the prepared grid. None for a given mask.
        study_id: The cohort's id, or one that the user gave. It is never read from the scans.
        note: The reader's own note, which the summary prints.
    """

    result: Result
    mask: TumourMask
    study: Study
    prepared: PreparedStudy | None = None
    # The mask was handed over in memory, as from an editor, so what we write may be its only copy.
    mask_is_only_copy: bool = False
    # By `ModelResult.overlay_name`.
    overlays: Mapping[str, Image] = field(default_factory=dict)
    uncertainty: Image | None = None
    study_id: str | None = None
    note: str | None = None
    # What the default model read from the scans and the mask, which a batch keeps. NaN is unknown.
    inputs: Mapping[str, float] = field(default_factory=dict)

    def __repr__(self) -> str:
        named = f"{self.study_id!r}, " if self.study_id else ""
        return f"<Analysis {named}{self.result!r}>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return summary_html(self.summary(self.slices(), small=True))

    def to_frame(self) -> "pd.DataFrame":
        """The result as a table of one row, with the study's id and the columns of a batch's `results.csv`.

        >>> from gliomakit import analyze
        >>> from gliomakit.imaging.phantom import phantom_with_truth
        >>> study, mask = phantom_with_truth()
        >>> analyze(study, mask=mask, age=58).to_frame().loc[0, ["mask_source", "side"]].tolist()
        ['given', 'left']
        """
        frame = self.result.to_frame()
        frame.insert(0, "id", self.study_id)
        return frame

    def with_name(self) -> Self:
        """The analysis with the patient's name and the names of the input files in its result."""
        provenance, sources = self.result.provenance, self.study.sources
        scans = {name: scan | {"source": sources.get(name, "")} for name, scan in provenance.get("images", {}).items()}
        named = provenance | {"images": scans, "patient": self.study.patient_name}
        return replace(self, result=replace(self.result, provenance=named))

    def slices(self) -> Slices:
        """The scans and the mask, ready to be pictured."""
        images = self.prepared.images if self.prepared else self.study.images
        return Slices.of({name: images[name] for name in SEQUENCES if name in images} or images, self.mask)

    def summary(self, slices: Slices, small: bool = False) -> Summary:
        """The summary, with three planes of these `slices`."""
        words = summarise(self.result, self.study_id, self.note)
        return replace(words, planes=three_planes(slices, small), legend=legend(self.mask))
