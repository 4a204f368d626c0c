"""A model's figures on a cohort."""
