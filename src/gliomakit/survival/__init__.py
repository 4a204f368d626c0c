"""Survival curves from a Cox model."""
