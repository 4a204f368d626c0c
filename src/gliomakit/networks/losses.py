"""The losses of markers and survival. An unknown label is NaN, and counts for nothing."""

import torch
from torch.nn import functional as F


def marker_loss(logits: torch.Tensor, labels: torch.Tensor, balance: torch.Tensor, focal: float = 0.0) -> torch.Tensor:
    """The sum over markers of the mean focal loss, which for `focal` 0 is cross-entropy. Labels may be soft."""
    known, altered = ~labels.isnan(), labels.nan_to_num()
    each = torch.zeros_like(logits)
    for share, sign in ((altered, 1), (1 - altered, -1)):
        miss = (focal * F.logsigmoid(-sign * logits)).exp()
        each = each - share * 2 * (sign * balance).sigmoid() * miss * F.logsigmoid(sign * logits)
    return ((each * known).sum(0) / known.sum(0).clamp(min=1)).sum()


def probability(logits: torch.Tensor, balance: torch.Tensor, focal: float) -> torch.Tensor:
    """The probability for which these logits minimise `marker_loss`: both of its weightings distort them."""

    def log_pull(z: torch.Tensor) -> torch.Tensor:
        # The log of how steeply the loss of one class falls with its own logit.
        return focal * F.logsigmoid(-z) + ((-z).sigmoid() - focal * z.sigmoid() * F.logsigmoid(z)).log()

    z = logits.double().clamp(-30, 30)
    return (log_pull(-z) - log_pull(z) - balance).sigmoid()


def cox_loss(risk: torch.Tensor, days: torch.Tensor, died: torch.Tensor) -> torch.Tensor:
    """The negative log partial likelihood for each death, with Breslow's ties. It is 0 without deaths."""
    known = ~(days + died).isnan()
    risk, days, deaths = risk[known], days[known], died[known] == 1
    at_risk = risk.where(days >= days[deaths, None], -torch.inf).logsumexp(1)
    return (at_risk - risk[deaths]).sum() / deaths.sum().clamp(min=1)
