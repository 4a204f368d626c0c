"""Recipes on feature tables."""
