"""Radiomic features with PyRadiomics' names and values."""

from gliomakit.radiomics.featureextractor import RadiomicsFeatureExtractor
from gliomakit.radiomics.parameters import Parameters
from gliomakit.radiomics.patient import patient_features

__all__ = ["Parameters", "RadiomicsFeatureExtractor", "patient_features"]
