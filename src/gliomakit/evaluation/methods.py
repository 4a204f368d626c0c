"""The methods paragraph of an evaluation. It describes only what was run."""

from gliomakit.core.targets import BINARY
from gliomakit.evaluation.records import Metrics
from gliomakit.evaluation.references import Methods
from gliomakit.evaluation.survival import SUMMARY_KEYS
from gliomakit.evaluation.verdicts import covariates_text
from gliomakit.evaluation.wording import joined, output_title
from gliomakit.models.folder import Card
from gliomakit.stats.bootstrap import RESAMPLES

_SHORT_CHECKSUM = 12
_PUBLISHED = ("multitask", "fusion", "forest", "physio")


def methods_of(card: Card, metrics: Metrics) -> Methods:
    methods = Methods()
    _model(methods, card, metrics)
    _patients(methods, metrics)
    _statistics(methods, metrics)
    _baseline(methods, metrics)
    methods.say("P values are two-sided, and are not corrected for the number of tests.")
    methods.name_software("NumPy", "SciPy")
    return methods


def agreement_methods(patients: int, preset: str | None) -> Methods:
    """Of a comparison of two sets of masks. `preset` is that of the radiomic features, if any were compared."""
    methods = Methods()
    methods.say(
        f"We compared the masks of {patients} patients with their reference masks, on the reference's voxel grid.",
        "Overlap was measured by the Dice coefficient, and distance by the larger of the two directed 95th percentiles "
        "of the distances between surface voxels (HD95).",
        f"Lesion-wise Dice and lesion detection followed the BraTS 2023 challenge {methods.cite('brats')}, with its "
        "settings for glioma.",
        f"Volumes were compared by their limits of agreement {methods.cite('bland_altman')}, and by the intraclass "
        f"correlation for the absolute agreement of single ratings, ICC(2,1) {methods.cite('icc')}.",
    )
    if preset:
        methods.say(
            f"The same ICC was computed for each radiomic feature {methods.cite('ibsi')} of the preset '{preset}'."
        )
    methods.say(f"The 95% intervals of means come from {RESAMPLES:,} bootstrap resamples of the patients.")
    methods.name_software("NumPy", "SciPy")
    return methods


def _model(methods: Methods, card: Card, metrics: Metrics) -> None:
    checksum = metrics["model"]["checksum"][:_SHORT_CHECKSUM]
    methods.say(f"We evaluated the model '{card.name}' (recipe {card.recipe}, checksum {checksum}).")
    if card.description:
        methods.say(f'Its card describes it as: "{card.description}"')
    if card.recipe in _PUBLISHED:
        methods.say(f"The recipe is adapted from a published method {methods.cite(card.recipe)}.")
    if target := metrics.get("target"):
        event = f"'{target['column']}' being '{target['positive']}' and not '{target['negative']}'"
        methods.say(f"Its target was {event}" + (f", at the time in '{target['time']}'." if target["time"] else "."))
    if (extraction := card.settings.get("extraction")) and extraction["images"]:
        methods.say(
            f"Radiomic features {methods.cite('ibsi')} were extracted with the preset '{extraction['preset']}' from "
            f"{joined(extraction['images'])}, in the regions {joined(extraction['regions'])}."
        )
    if (combat := card.settings.get("combat")) and combat["batches"]:
        methods.say(f"Features were harmonised by {combat['by']} with ComBat {methods.cite('combat')}.")
    if card.recipe == "cox":
        settings = card.settings["recipe"]
        methods.say(
            f"The elastic-net penalty {methods.cite('elastic_net')} had an L1 ratio of {settings['l1_ratio']:g}, and "
            f"its strength was chosen by the partial likelihood in {settings['inner_folds']} inner folds."
        )
    if (preset := card.settings.get("recipe", card.settings.get("network", {})).get("preset")) and preset != "default":
        methods.say(f"The recipe's settings were those of the preset '{preset}'.")
    if patients := card.training.get("patients"):
        release = f" with GliomaKit {card.training['version']}" if "version" in card.training else ""
        methods.say(f"It was trained on {patients} patients{release}.")


def _patients(methods: Methods, metrics: Metrics) -> None:
    if metrics["source"] == "cohort":
        methods.say(f"It was tested, unchanged, on {metrics['patients']} patients.")
        if metrics.get("training_patients_included"):
            methods.say(f"Of the patients given, {metrics['training_patients_included']} were in its training data.")
    else:
        methods.say(f"It was validated on {metrics['patients']} patients ({metrics['method']}).")
    if (flow := metrics.get("flow")) and flow["excluded"]:
        reasons = "; ".join(f"{why[0].lower()}{why[1:]}, {count}" for why, count in flow["excluded"].items())
        methods.say(f"Of {flow['given']} studies, {flow['given'] - flow['analysed']} were excluded ({reasons}).")


def _statistics(methods: Methods, metrics: Metrics) -> None:
    if metrics["dice"]:
        distance = " and the 95% Hausdorff distance" if metrics.get("hd95") else ""
        methods.say(f"Masks were compared with the reference by the Dice coefficient{distance}, for each patient.")
    if metrics["markers"]:
        methods.say(
            "Classification was measured by the area under the ROC curve (AUC), and AUCs were compared by DeLong's "
            f"test {methods.cite('delong')}."
        )
    if metrics.get("classification"):
        methods.say(
            "Calibration was measured by its slope and the Brier score, and clinical usefulness by net benefit "
            f"{methods.cite('decision_curve')}. Proportions have Wilson's intervals."
        )
    if any(metrics.get(key) for key in SUMMARY_KEYS.values()):
        methods.say(f"The ranking of times to an event was measured by Harrell's C-index {methods.cite('harrell')}.")
    prognosis = metrics.get("prognosis", {}).values()
    if any(detail["kaplan_meier"]["log_rank"] for detail in prognosis):
        methods.say("Risk groups were formed at the model's own cut-off, and compared by the log-rank test.")
    if any(detail["landmarks"] for detail in prognosis):
        methods.say(f"Time-dependent AUCs were weighted for censoring {methods.cite('timed_auc')}.")
    methods.say(f"The 95% intervals of the headline metrics come from {RESAMPLES:,} bootstrap resamples of patients.")
    if other := metrics.get("against"):
        methods.say(f"The model was compared with '{other['name']}' on the same {other['patients']} patients.")


def _baseline(methods: Methods, metrics: Metrics) -> None:
    comparisons = metrics.get("clinical", {})
    outputs: dict[str, list[str]] = {}
    for output, found in comparisons.items():
        kind = "logistic regression" if output in BINARY else f"Cox regression {methods.cite('cox')}"
        outputs.setdefault(f"{kind} on {covariates_text(found)}", []).append(output_title(metrics, output))
    for regression, titles in outputs.items():
        methods.say(f"The clinical baseline was a {regression} for: {joined(titles)}.")
    if comparisons:
        methods.say(
            "The baseline was fitted on the evaluated patients who had every covariate. The model's score was then "
            "added to it, and its contribution was tested by the likelihood ratio."
        )
    if any("proportional_hazards" in found for found in comparisons.values()):
        methods.say(
            "Ties were handled by Efron's method, and proportional hazards were checked by the score test on "
            f"Schoenfeld residuals {methods.cite('proportional_hazards')}."
        )
