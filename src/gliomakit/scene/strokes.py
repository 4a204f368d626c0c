"""Completing the reader's strokes, by Slicer's Grow from seeds and Fill between slices.

The Segment Editor's own effects take the whole mask for their input, and would redraw all of its outline.
Here they see only what was painted since the brush was taken up.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import slicer
import vtk

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import COMPARTMENTS
from gliomakit.scene import segments, voxels
from gliomakit.scene.i18n import tr as _

# Seeds grow no farther than this.
REACH_MM = 15.0
_TUMOUR, _OTHER = 1, 2


def _labels(node: Any) -> Any:
    """Each segment's position plus one, on the grid that the brush paints on."""
    image = slicer.vtkOrientedImageData()
    node.GenerateMergedLabelmapForAllSegments(image, slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY)
    return image


def _image(array: np.ndarray) -> Any:
    image = slicer.vtkOrientedImageData()
    voxels.fill(image, np.ascontiguousarray(array))
    return image


class Strokes:
    """What is painted into a segmentation from now on.

    `grown` and `filled` change nothing. They give a labelmap to add to each segment, by the segment's id.
    """

    def __init__(self, node: Any) -> None:
        self.node, self._before = node, voxels.array_of(_labels(node)).copy()
        self._ids = list(segments.segments_of(node))

    def grown(self, scan_for: Callable[[str | None], Any]) -> dict[str, Any]:
        """The strokes spread through like tissue. `scan_for` gives the volume that best shows a compartment."""
        from scipy.ndimage import distance_transform_edt, uniform_filter

        def grow(painted: np.ndarray, block: Any, compartment: str | None) -> np.ndarray:
            # What lies out of reach stands for the other tissue. The two meet at the strongest edge between them.
            beyond = distance_transform_edt(~painted, sampling=block.GetSpacing()[::-1]) > REACH_MM
            seeds = np.select([painted, beyond], [_TUMOUR, _OTHER], 0).astype(np.int16)
            cut = slicer.vtkImageGrowCutSegment()
            cut.SetIntensityVolume(_image(self._scan_in(block, scan_for(compartment))))
            cut.SetSeedLabelVolume(_image(seeds))
            cut.Update()
            grown = voxels.array_of(cut.GetOutput()) == _TUMOUR
            return uniform_filter(grown.astype(np.float32), 3) > 0.5  # Noise frays the edge.

        return self._completed(grow, REACH_MM + 2, _("The strokes found no like tissue to grow into."))

    def filled(self) -> dict[str, Any]:
        """The slices between those that were painted on."""

        def fill(painted: np.ndarray, block: Any, compartment: str | None) -> np.ndarray:
            # The application keeps these filters in a module of their own, and slicer-core does not.
            filters = import_module("vtkITK") if find_spec("vtkITK") else slicer
            interpolator = filters.vtkITKMorphologicalContourInterpolator()
            interpolator.SetInputData(_image(painted.astype(np.int16)))
            interpolator.Update()
            return voxels.array_of(interpolator.GetOutput()) > 0

        return self._completed(fill, 2, _("There is no gap to fill. Paint on two slices with others between them."))

    def _completed(
        self, complete: Callable[[np.ndarray, Any, str | None], np.ndarray], margin_mm: float, no_gain: str
    ) -> dict[str, Any]:
        image, found = _labels(self.node), segments.segments_of(self.node)
        labels = voxels.array_of(image)
        same_segments = list(found)[: len(self._ids)] == self._ids and labels.shape == self._before.shape
        changed = (labels != self._before) & (labels > 0) if same_segments else np.zeros(1, bool)
        if not changed.any():
            raise GliomaError(_("Paint a few strokes first, where the mask has missed tumour."))
        margin = np.ceil(margin_mm / np.array(image.GetSpacing())).astype(int) + 1
        start, stop = segments.span(changed)
        start, stop = np.maximum(start - margin, 0), np.minimum(stop + margin, labels.shape[::-1])
        labels, changed = labels[segments.box(start, stop)], changed[segments.box(start, stop)]
        first = start + image.GetExtent()[::2]

        def placed(array: np.ndarray) -> Any:
            block = _image(array.astype(np.uint8))
            block.SetExtent(np.column_stack([first, first + stop - start - 1]).ravel().tolist())
            block.SetImageToWorldMatrix(voxels.vtk_matrix(voxels.matrix_from(image.GetImageToWorldMatrix)))
            return block

        kinds, additions = [segments.compartment_of(segment) for segment in found.values()], {}
        for label, (key, kind) in enumerate(zip(found, kinds, strict=True), start=1):
            if (painted := changed & (labels == label)).any():
                # Oedema spreads around the core, and never into it.
                spared = [n for n, other in enumerate(kinds, start=1) if kind == "oedema" and other in COMPARTMENTS]
                gained = complete(painted, placed(painted), kind) & ~np.isin(labels, [label, *spared])
                if gained.any():
                    additions[key] = placed(gained)
        if not additions:
            raise GliomaError(no_gain)
        return additions

    def _scan_in(self, block: Any, volume: Any) -> np.ndarray:
        scan, resampled = slicer.vtkOrientedImageData(), slicer.vtkOrientedImageData()
        scan.ShallowCopy(volume.GetImageData())
        scan.SetImageToWorldMatrix(voxels.vtk_matrix(voxels.matrix_from(volume.GetIJKToRASMatrix)))
        parents, to_mask = (volume.GetParentTransformNode(), self.node.GetParentTransformNode()), None
        if parents[0] is not parents[1]:
            to_mask = vtk.vtkGeneralTransform()
            slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, to_mask)
        resampler = slicer.vtkOrientedImageDataResample
        resampler.ResampleOrientedImageToReferenceOrientedImage(scan, block, resampled, True, False, to_mask)
        return voxels.array_of(resampled).astype(np.float32)
