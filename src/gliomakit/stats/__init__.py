"""Statistics on plain arrays: ROC, concordance, bootstrap, calibration and regression."""
