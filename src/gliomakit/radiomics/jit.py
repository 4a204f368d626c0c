"""Compiling kernels."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, *, reorder: bool = False) -> Any:
    """Compile on first use, without the GIL. `reorder` lets sums be vectorised, which changes their last bits.

    Numba keeps the machine code beside the source or, where that is read-only, in the user's cache folder.
    """
    if function is None:
        return lambda later: kernel(later, reorder=reorder)
    options: dict[str, Any] = {
        "nogil": True,
        # Saves compiling an entry point that only kernels passed as values would use.
        "no_cfunc_wrapper": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract"} if reorder else False,
    }
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder is writable.
        return numba.njit(**options)(function)
