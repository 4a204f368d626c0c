"""Models that learn one marker from a table of features, all behind `interface.Estimator`."""
