"""Registration, resampling, brain extraction and normalisation."""
