"""Trained networks, with the thresholds and curves that their outputs are read against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.genotype.calls import Band, make_calls
from gliomakit.genotype.joint import Joint, States, build_joint
from gliomakit.genotype.who import LETTERS, type_probabilities
from gliomakit.learners.columns import Columns
from gliomakit.learners.doubts import doubts
from gliomakit.networks.losses import probability
from gliomakit.networks.network import DEEP_FEATURES, Network, Outputs, full_precision
from gliomakit.networks.reference import Reference
from gliomakit.networks.settings import Settings
from gliomakit.survival.time import LANDMARK_MONTHS

DEEP_COLUMNS = [f"deep_{number:02}" for number in range(1, DEEP_FEATURES + 1)]
Scores = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """One multi-task network, or several for each marker. `tasks` are those that were taught."""

    settings: Settings
    tasks: Sequence[str]
    members: Sequence[Network]
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)
    bands: Mapping[str, Band] = field(default_factory=dict)
    reference: Reference | None = None

    @property
    def markers(self) -> list[str]:
        return [task for task in self.tasks if task != SURVIVAL]

    @property
    def device(self) -> torch.device:
        return self.members[0].balance.device

    def combine(self, outputs: Sequence[Outputs]) -> Scores:
        """From each member's outputs. The median passes a threshold just when most members do, so it is their vote."""
        votes: dict[str, list[np.ndarray]] = {marker: [] for marker in self.markers}
        for member, output in zip(self.members, outputs, strict=True):
            chances = probability(output.logits.detach(), member.balance, self.settings.focal).cpu().numpy()
            for marker in set(member.markers) & set(votes):
                votes[marker].append(chances[:, member.markers.index(marker)])
        scores = {f"pred_{marker}": np.median(each, axis=0) for marker, each in votes.items()}
        if {"idh", "codel_1p19q"} <= set(votes):
            scores["pred_codel_1p19q"] *= scores["pred_idh"]
        if SURVIVAL in self.tasks and (first := outputs[0]).dps is not None and first.deep is not None:
            values = torch.column_stack([first.dps, first.deep]).detach().double().cpu().numpy()
            scores |= dict(zip(("dps", *DEEP_COLUMNS), values.T, strict=True))
        # Further digits differ between processors.
        return {name: values.round(5) for name, values in scores.items()}

    @torch.no_grad()
    def outputs(self, volumes: Sequence[torch.Tensor], ages: np.ndarray) -> Scores:
        parts = []
        for volume, age in zip(volumes, torch.tensor(ages, dtype=torch.float32), strict=True):
            patient = volume[None].to(self.device), age[None].to(self.device)
            with full_precision():
                parts.append(self.combine([member(*patient) for member in self.members]))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def judged(self, outputs: Scores, inputs: Columns) -> Scores:
        """`outputs`, with the further columns that `evaluation.metrics.summarise` reads."""
        scores, doubted = dict(outputs), np.array(doubts(self.ranges, inputs)) != ""
        calls = make_calls(self.bands, {marker: outputs[f"pred_{marker}"] for marker in self.bands})
        scores |= {f"call_{marker}": np.where(doubted, np.nan, called) for marker, called in calls.items()}
        if self.reference:
            dps, hazard = outputs["dps"], self.reference.hazard
            scores |= {"risk": dps, "high_risk": np.where(doubted, np.nan, dps > self.reference.cut_off)}
            scores["dps_group"] = np.where(dps > self.reference.cut_off, "high", "low")
            scores |= {f"alive_{m}": hazard.alive(dps[:, None, None], np.ones(1), m) for m in LANDMARK_MONTHS}
        return scores


def joint_of(scores: Scores, markers: Sequence[str]) -> Joint:
    """The tree's nodes are separate networks, so `markers` are independent. The rest take their rates in TCGA."""
    chances = {marker: scores[f"pred_{marker}"][:, None] for marker in markers}
    if "codel_1p19q" in chances:
        chances["codel_1p19q"] = chances["codel_1p19q"] / np.maximum(chances["idh"], 1e-5)
    return build_joint(len(chances["idh"]), {m: partial(_constant, p) for m, p in chances.items()}, list(MARKERS))


def type_scores(scores: Scores, markers: Sequence[str]) -> Scores:
    """The probability of each WHO type, from `markers`. There is none without IDH."""
    if "idh" not in markers:
        return {}
    found = type_probabilities(joint_of(scores, markers))
    return {f"type_{letter}": found[name] for letter, name in LETTERS.items()}


def _constant(chance: np.ndarray, states: States) -> np.ndarray:
    return chance
