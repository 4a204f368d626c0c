"""Measures of a tumour mask that a reader would report."""

from gliomakit.measures.tumour import measure

__all__ = ["measure"]
