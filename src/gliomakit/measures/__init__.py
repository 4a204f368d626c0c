"""Measures of a tumour mask that a reader would report."""
