"""Cohort tables and folders: columns, spellings, validation."""
