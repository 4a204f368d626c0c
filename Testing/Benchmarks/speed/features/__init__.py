"""A module for each feature, in the order of the tables. At their top they import only the standard library."""

from importlib import import_module

from Benchmarks.speed.job import JOBS

__all__ = ["JOBS"]

_ON_A_CASE = ("start", "analyze", "segment", "stroke", "review", "radiomics", "maps")
_ON_A_COHORT = ("batch", "tables", "train", "evaluate", "biology")
for _name in _ON_A_CASE + _ON_A_COHORT:
    import_module(f"{__name__}.{_name}")
