"""The recipe registry, one case, a batch, and the worker: what every interface runs."""
