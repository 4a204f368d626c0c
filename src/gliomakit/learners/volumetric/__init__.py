"""Markers and survival from age and two tumour volumes."""
