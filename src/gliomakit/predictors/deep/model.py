"""Fitted networks: a table's scores, and one patient's overlays."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import torch

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SEQUENCE_TITLES, SURVIVAL
from gliomakit.core.progress import Progress, portion
from gliomakit.core.results import CurvePoint, Score
from gliomakit.genotype.joint import Joint, States, build_joint
from gliomakit.genotype.who import LETTERS, type_probabilities
from gliomakit.imaging.image import Image
from gliomakit.predictors.base import Caveat, Evidence, Explanation, FittedPredictor, Sources, State, Withhold
from gliomakit.predictors.deep.inputs import Reader, filled, read_volumes, tumour_box
from gliomakit.predictors.deep.local import LocalNetwork, Member, new_member
from gliomakit.predictors.deep.network import DEEP_FEATURES, Network, Outputs, full_precision, probability
from gliomakit.predictors.deep.overlays import grad_cam, overlays, smoothed, through_idh
from gliomakit.predictors.deep.settings import Settings
from gliomakit.predictors.inputs import Ranges, out_of_range, volumes_and_age
from gliomakit.predictors.table import CODEL, Table, objects
from gliomakit.stats.cutpoint import max_rank_cut
from gliomakit.stats.inference import Z_95, wilson_interval
from gliomakit.stats.kaplan_meier import survival_at
from gliomakit.survival.hazard import Hazard
from gliomakit.survival.time import DAYS_PER_MONTH, LANDMARK_MONTHS
from gliomakit.training.devices import choose_device
from gliomakit.training.workspace import stored_weights

if TYPE_CHECKING:
    from pandas import DataFrame

DEEP_COLUMNS = [f"deep_{number:02}" for number in range(1, DEEP_FEATURES + 1)]
_PERCENTS = np.arange(101)
_CURVES = ("percentiles", "low", "high")
# Patients whose volumes are on disk at once.
_CHUNK = 32


@dataclass(frozen=True, eq=False)
class Reference:
    """What a DPS is read against: the training patients' held-out scores, their cut-off and their survival.

    `low` and `high` hold each group's share alive, and its interval, a row a month: no patient's time is kept.
    """

    cut_off: float
    percentiles: np.ndarray
    low: np.ndarray
    high: np.ndarray
    hazard: Hazard

    @classmethod
    def fit(cls, dps: np.ndarray, days: np.ndarray, died: np.ndarray) -> Self:
        hazard, (cut_off, _) = Hazard.fit(dps[:, None], days, died, ridge=0.1), max_rank_cut(dps, days, died)

        def group(members: np.ndarray) -> np.ndarray:
            when = np.arange(len(hazard.baseline)) * DAYS_PER_MONTH
            alive, se = survival_at(days[members], died[members], when[when <= days[members].max() + DAYS_PER_MONTH])
            curve = np.c_[alive, alive - Z_95 * se, alive + Z_95 * se].clip(0, 1)
            # Before the first death and after the last, the standard error is zero.
            for month in np.flatnonzero(~(se > 0))[1:]:
                curve[month, 1:] = wilson_interval(alive[month], int(members.sum()))
            return curve

        return cls(cut_off, np.percentile(dps, _PERCENTS), group(dps <= cut_off), group(dps > cut_off), hazard)

    def score(self, dps: float, features: list[float]) -> Score:
        groups = {"low": self.low, "high": self.high}
        return Score(
            value=dps,
            cut_off=self.cut_off,
            group="high" if dps > self.cut_off else "low",
            training=self.percentiles.round(4).tolist(),
            percentile=round(float(np.interp(dps, self.percentiles, _PERCENTS)), 1),
            curve=self.hazard.curve(np.array([[dps]]), np.ones(1)),
            group_curves={
                name: [CurvePoint(float(month), *point) for month, point in enumerate(rows.round(4).tolist())]
                for name, rows in groups.items()
            },
            features=features,
        )


@dataclass(frozen=True, eq=False)
class Ensemble(FittedPredictor):
    """One multi-task network, or several for each marker. `tasks` are those that were fitted."""

    settings: Settings
    tasks: Sequence[str]
    members: Sequence[Member]
    ranges: Ranges = field(default_factory=dict)
    reference: Reference | None = None
    # These have no say in the WHO type. The DPS keeps its number, and so does a marker under `show_unproven`.
    unvalidated: Collection[str] = ()

    @property
    def inputs(self) -> Sequence[str]:
        return [*self.reader.settings.sequences, "mask", *(["age"] if self.settings.age else [])]

    @property
    def outputs(self) -> Sequence[str]:
        hidden = set() if self.settings.show_unproven else set(self.unvalidated) - {SURVIVAL}
        return [task for task in self.tasks if task not in hidden]

    @property
    def markers(self) -> list[str]:
        return [task for task in self.tasks if task != SURVIVAL]

    @property
    def device(self) -> torch.device:
        return self.members[0].balance.device

    @property
    def reader(self) -> Reader:
        if self.members and isinstance(network := self.members[0], LocalNetwork):
            return Reader(replace(self.settings, sequences=tuple(network.sequences)), network.encoder)
        return Reader(self.settings)

    def read_patient(self, evidence: Evidence, sources: Sources) -> Table:
        found = self.reader.read(evidence)
        read = {"unread": found} if isinstance(found, str) else found | {"unread": ""}
        return Table(volumes_and_age(evidence) | {name: objects([value]) for name, value in read.items()})

    def read_cohort(self, cohort: "DataFrame", sources: Sources, progress: Progress) -> Iterator[Table]:
        if "mask" not in cohort:
            raise GliomaError("This model needs a mask column. `glioma batch` segments studies as it predicts.")
        for start in range(0, len(cohort), _CHUNK):
            part = portion(progress, start / len(cohort), min((start + _CHUNK) / len(cohort), 1))
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as store:
                yield read_volumes(cohort[start : start + _CHUNK], self.reader, Path(store), part)

    def check(self, patients: Table) -> Iterator[tuple[np.ndarray | int, Caveat]]:
        for row, cause in enumerate(patients.get("unread", ())):
            if cause:
                yield row, Caveat("unread", f"Nothing is predicted, because {cause}.", Withhold.NUMBERS)
        yield from out_of_range(self.ranges, patients)

    def vote(self, outputs: Sequence[Outputs]) -> Table:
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
        return Table({name: values.round(5) for name, values in scores.items()})

    def _tensors(self, patients: Table, row: int) -> tuple[torch.Tensor, torch.Tensor]:
        age = torch.tensor(patients["age"][[row]], dtype=torch.float32)
        return patients["volume"][row][None].to(self.device), age.to(self.device)

    @torch.no_grad()
    def predict(self, patients: Table) -> Table:
        if not self.members:
            return Table()
        with full_precision():
            each = [
                self.vote([member(*self._tensors(patients, row)) for member in self.members])
                for row in range(patients.size)
            ]
        scores = Table({name: np.concatenate([one[name] for one in each]) for name in each[0]})
        if joint := self._joint(scores):
            types = type_probabilities(joint)
            scores |= {f"type_{letter}": types[name] for letter, name in LETTERS.items()}
        if self.reference:
            dps, hazard = scores["dps"], self.reference.hazard
            high = dps > self.reference.cut_off
            scores |= {"risk": dps, "high_risk": high, "dps_group": np.where(high, "high", "low")}
            scores |= {f"alive_{m}": hazard.alive(dps[:, None, None], np.ones(1), m) for m in LANDMARK_MONTHS}
        hidden = {f"pred_{marker}" for marker in self.markers if marker not in self.outputs}
        return Table({name: values for name, values in scores.items() if name not in hidden})

    def _joint(self, scores: Table) -> Joint | None:
        """The tree's nodes are separate networks, so the markers are independent. There is none without IDH."""
        chances = {m: scores[f"pred_{m}"][:, None] for m in self.markers if m not in self.unvalidated}
        if "idh" not in chances:
            return None
        if CODEL in chances:
            chances[CODEL] = chances[CODEL] / np.maximum(chances["idh"], 1e-5)
        return build_joint(scores.size, {m: partial(_constant, p) for m, p in chances.items()}, list(MARKERS))

    def explain(self, patient: Table, evidence: Evidence) -> Explanation:
        local = self.members[0]
        outputs, maps = self._exact(local, patient) if isinstance(local, LocalNetwork) else self._grad_cam(patient)
        scores, dps = self.vote(outputs), None
        if {"idh", CODEL} <= set(self.markers):
            maps[CODEL] = through_idh(maps[CODEL], maps["idh"], scores[f"pred_{CODEL}"][0], scores["pred_idh"][0])
        shown = {marker: maps[marker] for marker in MARKERS if marker in self.outputs}
        if "cells" in patient and self.reader.settings.sequences and not patient["cells"][0].tissue:
            # Without scans the network has no part in the default predictor's markers, so these would explain nothing.
            shown = {}
        if self.reference:
            dps = self.reference.score(float(scores["dps"][0]), [float(scores[name][0]) for name in DEEP_COLUMNS])
            shown["dps"] = maps["dps"]
        if "cells" in patient:
            regions = patient["cells"][0].filled
        else:
            tumour, grid = tumour_box(evidence.mask), next(iter(maps.values())).grid
            regions = {region: filled(tumour, region, grid) for region in tumour.regions - {"oedema"}}
        images, shares = overlays(shown, regions, self.settings.surroundings)
        notes = list(self._notes(patient))
        return Explanation(scores, self._joint(scores), dps=dps, overlays=images, overlay_shares=shares, notes=notes)

    @torch.no_grad()
    def _exact(self, network: LocalNetwork, patient: Table) -> tuple[list[Outputs], dict[str, Image]]:
        table, age = self._tensors(patient, 0)
        maps = {name: patient["cells"][0].image(one[0].cpu().numpy()) for name, one in network.evidence(table).items()}
        return [network(table, age)], maps

    def _grad_cam(self, patient: Table) -> tuple[list[Outputs], dict[str, Image]]:
        """The pass that gives the numbers also gives the overlays."""
        each = [grad_cam(member, *self._tensors(patient, 0)) for member in self.members if isinstance(member, Network)]
        names = {name for _, maps in each for name in maps}
        means = {name: smoothed([maps[name] for _, maps in each if name in maps], patient["grid"][0]) for name in names}
        return [outputs for outputs, _ in each], means

    def _notes(self, patient: Table) -> Iterator[str]:
        if self.settings.age and np.isnan(patient["age"][0]):
            yield "Predicted without the age, which is weaker than the validation metrics say."
        if "cells" in patient:
            given = patient["cells"][0].given()
            if missing := [SEQUENCE_TITLES[name] for name in self.reader.settings.sequences if name not in given]:
                yield f"Predicted without {' or '.join(missing)}."

    def keeping(self, validated: Collection[str]) -> Self:
        return replace(self, unvalidated={*self.unvalidated, *self.tasks} - set(validated))

    def state(self) -> State:
        weights: dict[str, np.ndarray] = {}
        for index, member in enumerate(self.members):
            weights |= {f"{index}.{name}": array for name, array in stored_weights(member).items()}
        if self.reference:
            weights |= {f"dps.{name}": getattr(self.reference, name) for name in _CURVES}
            weights |= self.reference.hazard.pack("hazard")
        members = [member.tasks for member in self.members]
        settings = {"network": asdict(self.settings), "tasks": self.tasks, "members": members}
        return State(
            weights, settings, {"high_dps_over": self.reference and self.reference.cut_off, "ranges": self.ranges}
        )

    @classmethod
    def restore(cls, state: State, device: str) -> Self:
        weights, settings, tasks, reference = state.weights, Settings.of(state.settings), state.settings["tasks"], None
        members = [new_member(settings, own) for own in state.settings["members"]]
        for index, member in enumerate(members):
            member.load_state_dict({name: torch.tensor(weights[f"{index}.{name}"]) for name in member.state_dict()})
            member.eval().to(choose_device(device), memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
            if isinstance(member, LocalNetwork):
                # Its features are rounded to half precision, and a GPU would round a few of them the other way.
                member.encoder.cpu()
        if SURVIVAL in tasks:
            curves = {name: weights[f"dps.{name}"] for name in _CURVES}
            reference = Reference(
                float(state.thresholds["high_dps_over"]), hazard=Hazard.unpack("hazard", weights), **curves
            )
        return cls(settings, tasks, members, state.thresholds["ranges"], reference)


def _constant(chance: np.ndarray, states: States) -> np.ndarray:
    return chance
