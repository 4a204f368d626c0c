"""The whole job on a phantom."""

from pathlib import Path

from gliomakit.core.progress import Progress, portion, silent
from gliomakit.imaging.phantom import make_phantom
from gliomakit.imaging.write import write_image
from gliomakit.pipeline.analysis import Analysis
from gliomakit.pipeline.case import analyze


def run_demo(out: Path, progress: Progress = silent) -> Analysis:
    """The phantom's scans are written too, for trying other commands and the panels."""
    progress("Generating a synthetic phantom", 0)
    study = make_phantom()
    analysis = analyze(study, out=out, progress=portion(progress, 0.2, 1))
    for name, image in study.images.items():
        write_image(image, out / "synthetic-study" / f"synthetic_{name}.nii.gz")
    return analysis
