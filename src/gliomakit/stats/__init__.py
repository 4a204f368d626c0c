"""Statistics on plain arrays: ROC, concordance, bootstrap, calibration and regression.

This is plain NumPy, because nested validation fits hundreds of models, and a survival curve's interval needs the
baseline hazard's variance. Testing/Benchmarks/README.md lists what each statistic is tested against.

The 95% intervals of an evaluation are these:

- AUC and time-dependent AUC: the bootstrap, stratified by class or by event. metrics.json also has DeLong's.
- Harrell's C: the bootstrap, stratified by event. metrics.json also has the infinitesimal jackknife's.
- Accuracy, sensitivity, specificity, PPV, NPV and other shares: Wilson's.
- F1: from Wilson's interval of the Jaccard index. MCC: from Jeffreys' posterior of the four counts.
- Calibration slopes and hazard ratios: Wald's.
- Kaplan-Meier curves and their medians: on the log-log scale.
- Observed survival in a calibration curve: Greenwood's, or Wilson's before the first death.
- Dice and the 95% Hausdorff distance: the bootstrap.
"""
