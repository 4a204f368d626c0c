"""mmFormer (Zhang et al. 2022): a transformer that segments from any subset of the sequences."""
