"""From gradients to new weights."""

import math
from collections.abc import Sequence

import torch
from torch import nn

from gliomakit.training.devices import fast_dtype

_GRADIENT_LIMIT = 2.0
_MOMENTUM = 0.95
# Five rounds of this odd polynomial take every singular value from 0.002 to 1 near to 1.
_POLYNOMIAL, _ROUNDS = (3.4445, -4.7750, 2.0315), 5
# The root mean square of a usual AdamW step, so that one learning rate serves both.
_STEP_SIZE = 0.2


class Optimiser:
    """AdamW. With `muon`, convolutions step along their orthogonalised momentum instead.

    torch's own Muon takes only matrices, and is newer than the oldest torch that we accept.
    """

    def __init__(self, parameters: Sequence[nn.Parameter], weight_decay: float, muon: bool) -> None:
        self.parameters, self.weight_decay = parameters, weight_decay
        self.momenta = {p: torch.zeros_like(p) for p in parameters if muon and math.prod(p.shape[2:]) > 1}
        rest = [p for p in parameters if p not in self.momenta]
        groups = [
            {"params": [p for p in rest if p.ndim > 1], "weight_decay": weight_decay},
            {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self.adam = torch.optim.AdamW(groups, betas=(0.9, 0.99))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Use the gradients up."""
        nn.utils.clip_grad_norm_(self.parameters, _GRADIENT_LIMIT)
        for group in self.adam.param_groups:
            group["lr"] = rate
        self.adam.step()
        for kernel, momentum in self.momenta.items():
            if kernel.grad is not None:
                ahead = kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                size = rate * _STEP_SIZE * math.sqrt(max(ahead.shape))
                kernel.mul_(1 - rate * self.weight_decay).sub_(orthogonalised(ahead).view(kernel.shape), alpha=size)
        for parameter in self.parameters:
            parameter.grad = None


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """The same singular vectors, with singular values near 1."""
    if len(matrix) > len(matrix.T):
        return orthogonalised(matrix.T).T
    a, b, c = _POLYNOMIAL
    x = (matrix / matrix.norm().clamp(min=1e-12)).to(fast_dtype(matrix.device))
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
