"""A fitted recipe on features: from raw features to probabilities.

A patient who lacks an image or an age that the model reads gets no number. If over half of the model's features are
empty, or over a quarter lie 5 SD or more from the training mean, they get a number and no call.

`fusion` also gives the probability of each molecular group. A marker that it cannot predict takes its rate in TCGA,
given the others.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from gliomakit.core.errors import GliomaError
from gliomakit.core.names import MARKERS, SURVIVAL
from gliomakit.core.progress import Progress
from gliomakit.core.radiomics import FeatureRow
from gliomakit.core.summary import percent
from gliomakit.core.targets import OWN_TARGET, Target
from gliomakit.evaluation.records import WITHHELD
from gliomakit.genotype.groups import GROUP_MARKERS, GROUPS, group_of
from gliomakit.genotype.margins import joint_from_margins
from gliomakit.predictors.base import Caveat, Evidence, Explanation, FittedPredictor, Sources, State, Withhold
from gliomakit.predictors.table import CODEL, Table, objects
from gliomakit.predictors.tabular.arrays import ArrayModel
from gliomakit.predictors.tabular.preparation import ARRAYS, LIMIT_SD, Preparation
from gliomakit.preprocess.prepare import DEFAULTS
from gliomakit.survival.hazard import Hazard
from gliomakit.survival.time import LANDMARK_MONTHS

if TYPE_CHECKING:
    from pandas import DataFrame

    from gliomakit.predictors.tabular.extraction import Extraction

# The source of age, sex and the like, as against an image's name.
CLINICAL = "clinical"
# The source of a network's features.
DEEP = "deep"
BATCHES = ("scanner", "site")
# What is known before surgery. Grade and collection are never among it: they give the labels away.
# Beside each column stand the words that each get an input of their own.
VARIABLES = {
    "age": (),
    "sex": ("m",),
    "kps": (),
    "side": ("left", "right"),
    "lobe": ("frontal", "temporal", "parietal", "occipital", "insula"),
}
# The one input of a model that was fitted on another tool's table.
FEATURE_TABLE = "features"
TABLES_ONLY = (
    "This model was trained on another tool's feature table, so it cannot run on images. Score a table from that tool "
    "with `glioma predict MODEL COHORT --features TABLE`."
)
_NO_FEATURES = "There are no features: no row in the table, or no tumour, mask or image."
_GAPS = "Most of the features that this model reads are empty."
_UNLIKE = "Many features are far outside the range of the training patients. Check the images, units and mask."
_UNHARMONISED = "The scanner or site is not one that the model was trained on, so the features are not harmonised."
_MEDIAN = "Unknown clinical inputs were taken as the training patients' median."
# With more than this share of its features at the limit, a patient gets no call.
_MOST_EXTREME = 0.25
# Patients predicted at once, each of whom passes through every tree.
_CHUNK = 500


@dataclass(frozen=True, eq=False)
class FittedTabular(FittedPredictor):
    """A table's column `features` is a matrix, with a column for each of `names`, from the image in `sources`.

    The model of 1p/19q is that among IDH-mutant tumours. Without one of IDH, it is scaled by `mutant_share`.
    """

    names: np.ndarray
    sources: np.ndarray
    # None where another tool made the features.
    extraction: "Extraction | None"
    preparation: Preparation
    combat: str
    mutant_share: float
    models: Mapping[str, ArrayModel]
    # The models that were fitted beside it, by the prefix of their scores and then by marker.
    comparators: Mapping[str, Mapping[str, ArrayModel]] = field(default_factory=dict)
    target: Target | None = None
    # All of `models` as they were fitted, where some then failed validation. A test cohort may still judge those.
    withheld: Mapping[str, ArrayModel] = field(default_factory=dict)

    @property
    def inputs(self) -> Sequence[str]:
        clinical = [name.partition("=")[0] for name in self.names[self._used(clinical=True)]]
        images = ["mask", *self.extraction["images"]] if self.extraction else [FEATURE_TABLE]
        return list(dict.fromkeys([*images, *clinical]))

    @property
    def outputs(self) -> Sequence[str]:
        return list(self.models)

    def reads_age(self, output: str) -> bool:
        return "age" in self.names[self.models[output].used()]

    def _used(self, *, clinical: bool) -> np.ndarray:
        """The columns that some model reads: the clinical ones, or else the features."""
        used = np.unique(np.concatenate([np.zeros(0, int), *(model.used() for model in self.models.values())]))
        return used[(self.sources[used] == CLINICAL) == clinical]

    def read_patient(self, evidence: Evidence, sources: Sources) -> Table:
        from gliomakit.predictors.tabular.extraction import extract, require_current

        if not self.extraction:
            raise GliomaError(TABLES_ONLY)
        scans, images = evidence.scans, self.extraction["images"]
        if lacking := [name for name in images if not scans or name not in scans.study.images]:
            raise GliomaError(f"This model reads {', '.join(images)}. Not given: {', '.join(lacking)}.")
        require_current(self.extraction)
        row = FeatureRow({})
        if len(self._used(clinical=False)):
            # The mask was checked against these scans when it was placed, and an edit must not be refused.
            options = replace(scans.options, check_match=False) if scans else DEFAULTS
            row = extract(self.extraction, scans.study if scans else None, evidence.mask, sources, options)
        given = {name: [value] for name, value in (row.values | {"age": evidence.age}).items()}
        patient = Table(age=np.array([evidence.age], float), warnings=objects([row.warnings]))
        return Table(patient | {"features": feature_matrix(self.names, given, 1)})

    def read_cohort(self, cohort: "DataFrame", sources: Sources, progress: Progress) -> Iterator[Table]:
        from gliomakit.cohort.features import cohort_features, listed, with_shapes

        found = cohort_features(cohort, sources.tables, sources.reading, self.names.tolist())
        found = with_shapes(found, dict(zip(self.names.tolist(), self.sources.tolist(), strict=True)))
        absent = [name for name in self.names[self._used(clinical=False)].tolist() if name not in found.sources]
        # Its withheld models and its comparators read features even where it reads none itself.
        is_tabled = sources.tables or not found.sources.keys().isdisjoint(self.names.tolist())
        if absent or (self.extraction and "mask" in cohort and not is_tabled):
            if sources.tables or (found.sources and not self.extraction):
                raise GliomaError(
                    f"This model needs features that were not given: {listed(absent, 3)}. Where a name starts with "
                    "an image and the table's headings do not, give the table as --features IMAGE=TABLE. Where it does "
                    "not, leave IMAGE= out."
                )
            if not self.extraction:
                raise GliomaError(TABLES_ONLY)
            if "mask" not in cohort:
                raise GliomaError("This model needs a mask column, or its features as --features TABLE.")
            from gliomakit.predictors.tabular.extraction import require_current
            from gliomakit.predictors.tabular.extraction_cache import extract_cohort

            require_current(self.extraction)
            found = extract_cohort(cohort, self.extraction, sources, progress)
        return feature_table(self.names, cohort, found.values).chunks(_CHUNK)

    def check(self, patients: Table) -> Iterator[tuple[np.ndarray | int, Caveat]]:
        raw, used, clinical = patients["features"], self._used(clinical=False), self._used(clinical=True)
        images = np.unique(self.sources[used])
        lacking = {image: np.isnan(raw[:, self.sources == image]).all(axis=1) for image in images}
        if lacking:
            yield np.all(list(lacking.values()), axis=0), Caveat("no_features", _NO_FEATURES, Withhold.NUMBERS)
        for image, rows in lacking.items():
            yield (
                rows,
                Caveat("no_features", f"There are no features of {image}, which this model needs.", Withhold.NUMBERS),
            )
        if "age" in self.inputs:
            yield np.isnan(patients["age"]), Caveat("no_age", "This model needs the patient's age.", Withhold.NUMBERS)

        empty, extreme = np.isnan(raw[:, used]), np.abs(self.prepared(patients)[:, used]) == LIMIT_SD
        yield empty.sum(axis=1) > len(used) / 2, Caveat("feature_gaps", _GAPS, Withhold.CALLS)
        unlike = extreme.sum(axis=1) > len(used) * _MOST_EXTREME
        if self.preparation.batches:
            unknown = ~np.isin(batches(patients, self.combat), self.preparation.batches)
            # A patient is shown one caveat, and the new scanner is the likely cause of unusual features.
            yield unknown & unlike, Caveat("out_of_range", f"{_UNHARMONISED} {_UNLIKE}", Withhold.CALLS)
            yield unknown, Caveat("unharmonised", _UNHARMONISED, Withhold.NOTHING)
        yield unlike, Caveat("out_of_range", _UNLIKE, Withhold.CALLS)
        yield np.isnan(raw[:, clinical]).any(axis=1), Caveat("missing_input", _MEDIAN, Withhold.NOTHING)

    def prepared(self, patients: Table) -> np.ndarray:
        return self.preparation.apply(patients["features"], batches(patients, self.combat))

    def predict(self, patients: Table) -> Table:
        scores = self._scores(patients)
        if self.withheld:
            whole = replace(self, models=self.withheld, comparators={})
            refused = np.zeros(patients.size, bool)
            for rows, caveat in whole.check(patients):
                refused[rows] |= caveat.withholds is Withhold.NUMBERS
            scores |= {WITHHELD + name: np.where(refused, np.nan, own) for name, own in whole._scores(patients).items()}
        return scores

    def _scores(self, patients: Table) -> Table:
        """With its comparators' scores, for the patients who have at least half of a comparator's inputs."""
        x, unknown = self.prepared(patients), np.isnan(patients["features"])
        scores = self._probabilities("pred", self.models, x)
        for prefix, models in self.comparators.items():
            scores |= self._probabilities(prefix, models, x)
            for marker, model in models.items():
                lacking = unknown[:, model.used()]
                scores[f"{prefix}_{marker}"][lacking.sum(axis=1) > lacking.shape[1] / 2] = np.nan
        return scores

    def _probabilities(self, prefix: str, models: Mapping[str, ArrayModel], x: np.ndarray) -> Table:
        scores = Table({f"{prefix}_{marker}": model.predict(x).clip(0, 1) for marker, model in models.items()})
        if CODEL in models:
            scores[f"{prefix}_{CODEL}"] *= scores.get(f"{prefix}_idh", self.mutant_share)
        return scores

    def explain(self, patient: Table, evidence: Evidence) -> Explanation:
        notes = list(patient["warnings"][0])
        if CODEL in self.models and "idh" not in self.models:
            notes.append(f"1p/19q assumes that {self.mutant_share:.0%} of tumours are IDH-mutant, as in training.")
        scores = replace(self, comparators={})._scores(patient)
        if self.target and OWN_TARGET in self.models:
            probability = percent(float(scores[f"pred_{OWN_TARGET}"][0]))
            notes.append(f"The probability that {self.target['column']} is {self.target['positive']}: {probability}.")
        return Explanation(scores, notes=notes)

    def keeping(self, validated: Collection[str]) -> Self:
        kept = {marker: model for marker, model in self.models.items() if marker in validated}
        if kept.keys() == self.models.keys():
            return self
        return replace(self, models=kept, withheld=self.withheld or self.models)

    def state(self) -> State:
        weights = {f"preparation.{name}": getattr(self.preparation, name) for name in ARRAYS}
        stored: dict[ArrayModel, str] = {}

        def pack(prefix: str, models: Mapping[str, ArrayModel]) -> dict[str, Any]:
            outlines = {}
            for marker, model in models.items():
                outlines[marker], arrays = model.pack(prefix + marker, stored)
                weights.update(arrays)
            return outlines

        settings = {
            "extraction": self.extraction,
            "combat": {"by": self.combat, "batches": list(self.preparation.batches)},
            "mutant_share": self.mutant_share,
            "models": pack("", self.models),
            "comparators": {prefix: pack(f"{prefix}.", models) for prefix, models in self.comparators.items()},
            "withheld": pack(WITHHELD, self.withheld),
            "target": self.target,
            # In the order of the weights' columns.
            "features": [f"{source}:{name}" for source, name in zip(self.sources, self.names, strict=True)],
        }
        return State(weights, settings)

    @classmethod
    def restore(cls, state: State, device: str) -> Self:
        weights, settings = state.weights, state.settings
        sources, names = np.array([feature.split(":", 1) for feature in settings["features"]]).T
        arrays = {name: weights[f"preparation.{name}"] for name in ARRAYS}
        stored: dict[str, ArrayModel] = {}

        def unpack(prefix: str, outlines: Mapping[str, Any]) -> dict[str, ArrayModel]:
            return {name: ArrayModel.unpack(prefix + name, one, weights, stored) for name, one in outlines.items()}

        model = cls(
            names,
            sources,
            settings["extraction"],
            Preparation(**arrays, batches=settings["combat"]["batches"]),
            settings["combat"]["by"],
            float(settings["mutant_share"]),
            unpack("", settings["models"]),
            {prefix: unpack(f"{prefix}.", outlines) for prefix, outlines in settings.get("comparators", {}).items()},
            settings.get("target"),
            unpack(WITHHELD, settings.get("withheld", {})),
        )._with_rest(state)
        model.predict(Table(features=feature_matrix(names, {}, 1)))
        return model

    def _with_rest(self, state: State) -> Self:
        """With what a subclass has added to its state."""
        return self


@dataclass(frozen=True, eq=False)
class FittedSignature(FittedTabular):
    """Its one model gives the log hazard, against the average training patient. `hazard` makes curves of that."""

    hazard: Hazard | None = None
    high_risk_over: float = 0.0

    def _scores(self, patients: Table) -> Table:
        if SURVIVAL not in self.models or not self.hazard:
            return Table()
        risk, certain = self.models[SURVIVAL].predict(self.prepared(patients)), np.ones((patients.size, 1))
        alive = {
            f"alive_{months}": self.hazard.alive(risk[:, None, None], certain, months) for months in LANDMARK_MONTHS
        }
        return Table(risk=risk, high_risk=(risk > self.high_risk_over) * 1.0, **alive)

    def explain(self, patient: Table, evidence: Evidence) -> Explanation:
        found = super().explain(patient, evidence)
        if not found.scores:
            return found
        event = f"{self.target['column']} being {self.target['positive']}" if self.target else "death"
        note = (
            f"The signature's score for {event} is {found.scores['risk'][0]:+.2f}. "
            f"High risk means a score above the training median, {self.high_risk_over:+.2f}."
        )
        return replace(found, notes=[*found.notes, note])

    def state(self) -> State:
        state, curves = super().state(), self.hazard.pack("hazard") if self.hazard else {}
        return State({**state.weights, **curves}, state.settings, {"high_risk_over": self.high_risk_over})

    def _with_rest(self, state: State) -> Self:
        hazard = Hazard.unpack("hazard", state.weights) if self.models or self.withheld else None
        return replace(self, hazard=hazard, high_risk_over=float(state.thresholds["high_risk_over"]))


class FittedFusion(FittedTabular):
    def explain(self, patient: Table, evidence: Evidence) -> Explanation:
        """With the probability of each molecular group."""
        found = super().explain(patient, evidence)
        if "idh" not in self.models:
            return found
        joint = joint_from_margins({marker: found.scores[f"pred_{marker}"] for marker in self.models}, GROUP_MARKERS)
        group, notes = group_of(*(joint.states[marker] for marker in GROUP_MARKERS)), list(found.notes)
        if unknown := " and ".join(MARKERS[marker].title for marker in GROUP_MARKERS if marker not in self.models):
            notes.append(f"The molecular groups take {unknown} from the rates in TCGA, given the rest.")
        shares = {name: float(joint.probability(group == name)[0]) for name in GROUPS}
        return replace(found, molecular_groups=shares, notes=notes)


def is_deep(heading: str) -> bool:
    return re.fullmatch(r"deep_\d+", heading) is not None


def batches(patients: Table, kind: str) -> np.ndarray:
    """Each patient's scanner or site, with "" for unknown."""
    return patients.get(f"batch_{kind}", np.full(patients.size, ""))


def feature_matrix(names: np.ndarray, given: Mapping[str, Any], patients: int) -> np.ndarray:
    unknown = np.full(patients, np.nan)
    return np.array([given.get(name, unknown) for name in names.tolist()], float).T


def feature_table(names: np.ndarray, cohort: "DataFrame", features: "DataFrame") -> Table:
    """The columns `names`, out of the features and the cohort's clinical variables; the ages; and the batches."""
    given = {str(name): values.to_numpy() for name, values in features.items()} | clinical_inputs(cohort, VARIABLES)
    patients = Table(Table.of(cohort, ["age"]) | {"features": feature_matrix(names, given, len(cohort))})
    for kind in (kind for kind in BATCHES if kind in cohort):
        patients[f"batch_{kind}"] = cohort[kind].astype(object).fillna("").to_numpy(str)
    return patients


def clinical_inputs(cohort: "DataFrame", wanted: Collection[str]) -> dict[str, np.ndarray]:
    """Those of the `wanted` variables that the cohort has, as numbers, with NaN for unknown."""
    inputs = {}
    for name in (name for name in VARIABLES if name in wanted and name in cohort):
        if not VARIABLES[name]:
            inputs[name] = cohort[name].to_numpy(float, na_value=np.nan)
        for word in VARIABLES[name]:
            said = [_says(cell.casefold(), word) if isinstance(cell, str) else np.nan for cell in cohort[name]]
            inputs[f"{name}={word}"] = np.array(said, float)
    return inputs


def _says(text: str, word: str) -> bool:
    """L is left, and left frontotemporal is frontal and temporal."""
    return text == word[0] or (len(word) > 1 and word[:5] in text)
