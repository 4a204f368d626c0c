"""One patient's radiomics, the same from the panel, Python and the command line."""

from pathlib import Path

from gliomakit.core.progress import Progress, silent
from gliomakit.core.radiomics import DEFAULT_PRESET, FeatureRow
from gliomakit.imaging.study import Study, TumourMask


def study_features(
    study: Study,
    mask: TumourMask,
    *,
    preset: str = DEFAULT_PRESET,
    params: Path | None = None,
    progress: Progress = silent,
) -> FeatureRow:
    """Columns are named `<sequence>_<region>_<PyRadiomics name>`, such as `t1c_core_original_glcm_Contrast`."""
    raise NotImplementedError
