"""The recipes that learn markers from a table of radiomic features.

Validation is nested. Without each site or fold, the whole recipe runs again: filling gaps, ComBat, scaling, selection,
oversampling, tuning, calibration and thresholds. Every model is stored as plain arrays, and predicts without
scikit-learn.
"""
