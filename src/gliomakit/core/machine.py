"""What this process may use of its machine."""

import os


def cores() -> int:
    """A cluster job is often given only some of a node's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
