"""Radiomic features with PyRadiomics' names and values."""

import logging

from gliomakit.radiomics.featureextractor import RadiomicsFeatureExtractor
from gliomakit.radiomics.parameters import Parameters
from gliomakit.radiomics.patient import patient_features

__all__ = ["Parameters", "RadiomicsFeatureExtractor", "logger", "patient_features", "setVerbosity"]

logger = logging.getLogger(__name__)


def setVerbosity(level: int) -> None:
    """Most scripts for PyRadiomics start with this."""
    logger.setLevel(level)
