"""Diffusion, perfusion, oxygen and vessel maps."""
