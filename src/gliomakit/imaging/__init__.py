"""Studies, geometry, and reading and writing images."""
