"""Multi-omics analysis of the DPS groups."""
