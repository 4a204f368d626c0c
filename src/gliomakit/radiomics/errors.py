"""What the engine refuses."""

from gliomakit.core.errors import GliomaError


class RadiomicsError(GliomaError, ValueError):
    """Also a ValueError, which is what scripts written for PyRadiomics catch."""


class RegionError(RadiomicsError):
    """A region is empty or too small. In a patient's row this empties cells instead of failing."""
