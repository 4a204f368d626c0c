"""A network's weights, as a model folder holds them."""

import numpy as np
from torch import nn


def stored_weights(network: nn.Module) -> dict[str, np.ndarray]:
    """Half precision halves the file. Batch-norm statistics can exceed its range, and are few."""
    return {
        name: (w.half() if w.ndim > 1 else w).cpu().contiguous().numpy() for name, w in network.state_dict().items()
    }
