"""A cohort through the pipeline, on one machine or a cluster, resuming where it stopped."""

from gliomakit.pipeline.batch.run import Batch, run_batch

__all__ = ["Batch", "run_batch"]
