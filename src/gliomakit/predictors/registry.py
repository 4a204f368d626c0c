"""The recipes that predict. A new one is a line here. Its classes are imported when they are first used."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from gliomakit.core.errors import require_choice

if TYPE_CHECKING:
    from gliomakit.predictors.base import FittedPredictor, Predictor


@dataclass(frozen=True)
class Recipe:
    """Where its `Predictor` and its `FittedPredictor` are, each as `module:Class` within `package`."""

    predictor: str
    fitted: str
    # Whether it takes `--features`.
    reads_feature_tables: bool = False
    package: str = "gliomakit.predictors"


PREDICTORS = {
    "default": Recipe("default.predictor:Default", "default.model:FittedDefault"),
    "volumetric": Recipe("volumetric:Volumetric", "volumetric:FittedVolumetric"),
    "nomogram": Recipe("nomogram.predictor:NomogramPredictor", "nomogram.model:FittedNomograms"),
    "radiomics": Recipe("tabular.predictor:RadiomicsPredictor", "tabular.model:FittedTabular", True),
    "fusion": Recipe("tabular.fusion:FusionPredictor", "tabular.model:FittedFusion", True),
    "forest": Recipe("tabular.forest:ForestPredictor", "tabular.model:FittedTabular", True),
    "physio": Recipe("tabular.physio:PhysioPredictor", "tabular.model:FittedTabular", True),
    "cox": Recipe("tabular.signature:SignaturePredictor", "tabular.model:FittedSignature", True),
    "multitask": Recipe("deep.predictor:NetworkPredictor", "deep.model:Ensemble"),
    "pdnet": Recipe("deep.predictor:NetworkPredictor", "deep.model:Ensemble"),
}


def predictor_class(recipe: str) -> "type[Predictor[Any]]":
    entry = PREDICTORS[require_choice("recipe", recipe, PREDICTORS)]
    return resolve_name(f"{entry.package}.{entry.predictor}")


def fitted_class(recipe: str) -> "type[FittedPredictor]":
    entry = PREDICTORS[require_choice("recipe", recipe, PREDICTORS)]
    return resolve_name(f"{entry.package}.{entry.fitted}")
