"""PyRadiomics' extractor class, with its names for everything.

The constructor, `execute`, `loadParams`, `loadJSONParams`, `addProvenance` and the enabling methods are those of
PyRadiomics 3.0.1. Inputs are paths or SimpleITK images, in 2D or 3D. Bad input raises a `ValueError`. PyRadiomics'
`helloRadiomics.py`, `helloRadiomicsWithSettings.py` and batch scripts run with `from gliomakit import radiomics`. Its
pandas script calls `Series.append`, and under pandas 2 writes no features with either engine.

Every feature class is supported, and every image type but `LBP2D` and `LBP3D`. The further setting `subbands` lists the
wavelet bands to keep. Voxel-based extraction, withdrawn features, and unknown or misplaced settings are refused by
name. There is no `imageoperations`, `loadImage`, `computeShape` or `computeFeatures`, and a feature class only lists
its features. The limits are 4,096 grey levels, distances of 15, and 100 million voxels after resampling.

These cases differ from PyRadiomics:

- A mask on another grid is resampled by position, unless `correctMask` is false. One image takes the nearest neighbour,
  and a study keeps each region's volume.
- A mask that lies more than 2% outside the image is refused, as is a `geometryTolerance` of half a voxel or more.
- `shape2D` of a region of several slices is left out with a logged reason, where PyRadiomics stops.
- NaN and infinite voxels are read from a file as 0, except from a physiological map. There, and in an image that is
  passed in memory, they are 0 to the filters, and are left out of the region's intensities.
- `getTestCase` downloads nothing.
- `diagnostics_Versions_GliomaKit` replaces `diagnostics_Versions_PyRadiomics`, and the settings include every default.
  The command's CSV has no diagnostics.

One quirk is kept. With `resegmentRange` and without `resegmentShape`, shape is that of the drawn region, cut to the box
of the resegmented one. A region in which no two voxels are neighbours has no GLCM values.
"""

import json
import logging
from collections import OrderedDict
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.radiomics import RadiomicsError, RegionError
from gliomakit.imaging.image import Image
from gliomakit.radiomics import names
from gliomakit.radiomics.diagnostics import diagnostics
from gliomakit.radiomics.engine import feature_names, measure, runner
from gliomakit.radiomics.inputs import ImageLike, as_source
from gliomakit.radiomics.parameters import DEFAULTS, IMAGE_TYPES, Parameters, Settings, sections
from gliomakit.radiomics.placement import Outline, Placed, place
from gliomakit.radiomics.region import Region
from gliomakit.radiomics.source import Source

logger = logging.getLogger(__name__)


class RadiomicsFeatureExtractor:
    """Built from a parameter file or its content, and from settings by keyword, which win.

        extractor = RadiomicsFeatureExtractor("Params.yaml", binWidth=10)
        features = extractor.execute("t1c.nii.gz", "mask.nii.gz")

    `threads` is how many threads `execute` uses, None for the default. It never changes a value.
    """

    def __init__(self, params: str | Path | Mapping[str, Any] | None = None, /, **settings: Any) -> None:
        self.featureClassNames = list(names.COMPUTED)
        self.threads: int | None = None
        self.loadParams({} if params is None else params)
        if params is None:
            del self.enabledFeatures["shape2D"]
        settings.pop("enableCExtensions", None)  # PyRadiomics' own examples give it, and it has no effect there.
        self.settings.update(settings)
        self.parameters()

    def parameters(self, **settings: Any) -> Parameters:
        """The present choices, checked. Scripts may change the attributes directly, so this precedes every run."""
        return Parameters.checked(self.settings | settings, self.enabledImagetypes, self.enabledFeatures)

    def loadParams(self, paramsFile: str | Path | Mapping[str, Any]) -> None:
        settings, image_types, features = sections(paramsFile)
        Parameters.checked(settings, image_types, features)
        self.settings = deepcopy(DEFAULTS) | settings
        self.enabledImagetypes, self.enabledFeatures = image_types, features

    def loadJSONParams(self, JSON_configuration: str) -> None:
        self.loadParams(dict(json.loads(JSON_configuration)))

    def addProvenance(self, provenance_on: bool = True) -> None:
        self.settings["additionalInfo"] = provenance_on

    def enableAllImageTypes(self) -> None:
        self.enableImageTypes(**{name: {} for name in IMAGE_TYPES})

    def disableAllImageTypes(self) -> None:
        self.enabledImagetypes = {}

    def enableImageTypeByName(self, imageType: str, enabled: bool = True, customArgs: Any = None) -> None:
        if enabled:
            self.enableImageTypes(**{imageType: customArgs or {}})
        else:
            self.enabledImagetypes.pop(imageType, None)

    def enableImageTypes(self, **enabledImagetypes: Any) -> None:
        Parameters.checked({}, enabledImagetypes, {})
        self.enabledImagetypes.update(enabledImagetypes)

    def enableAllFeatures(self) -> None:
        self.enableFeaturesByName(**{name: [] for name in self.featureClassNames})

    def disableAllFeatures(self) -> None:
        self.enabledFeatures = {}

    def enableFeatureClassByName(self, featureClass: str, enabled: bool = True) -> None:
        if enabled:
            self.enableFeaturesByName(**{featureClass: []})
        else:
            self.enabledFeatures.pop(featureClass, None)

    def enableFeaturesByName(self, **enabledFeatures: Any) -> None:
        Parameters.checked({}, {}, enabledFeatures)
        self.enabledFeatures.update(enabledFeatures)

    def execute(
        self,
        imageFilepath: ImageLike,
        maskFilepath: ImageLike,
        label: int | None = None,
        label_channel: int | None = None,
        voxelBased: bool = False,
    ) -> OrderedDict[str, Any]:
        """Diagnostics, then features. Those that cannot be computed for this input are left out and logged."""
        if voxelBased:
            raise RadiomicsError("voxelBased extraction is not supported.")
        given = {"label": label, "label_channel": label_channel}
        parameters = self.parameters(**{name: value for name, value in given.items() if value is not None})
        settings = parameters.settings
        try:
            source, mask, outline, placed = load_case(imageFilepath, maskFilepath, settings)
        except GliomaError as error:
            # Batch scripts skip a missing file or a misplaced mask by catching ValueError.
            raise error if isinstance(error, ValueError) else RadiomicsError(str(error)) from None
        with runner(self.threads) as run:
            (found,) = measure([(placed, parameters)], run)
        for reason in dict.fromkeys(found.skipped.values()):
            logger.warning("Some features are left out: %s.", reason)
        result = OrderedDict(
            diagnostics(source, mask.array, outline, placed, parameters) if settings["additionalInfo"] else {}
        )
        for name in feature_names(parameters, source.planar):
            if name in found.values:
                result[name] = np.float64(found.values[name])
        return result


def load_case(image: ImageLike, labels: ImageLike, settings: Settings) -> tuple[Source, Image, Outline, Placed]:
    """The image and the mask as given, the chosen label in it, and the two made ready for measuring."""
    source, mask = as_source(image), as_source(labels, settings["label_channel"]).image
    try:
        outline = Outline(Region.labelled(mask.array, settings["label"]), mask.grid)
    except RegionError:
        values = np.unique(mask.array)
        held = ", ".join(f"{value:g}" for value in values[:10]) + (" and more" if len(values) > 10 else "")
        raise RegionError(f"The mask has no label {settings['label']}. Its values are {held}.") from None
    try:
        placed = place(source.normalised(settings), outline, settings)
    except RegionError as error:
        raise RegionError(f"Label {settings['label']} has no features: {error}.") from None
    return source, mask, outline, placed
