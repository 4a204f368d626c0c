"""One model's answer for one patient, without the rest of an analysis."""

import numpy as np

from gliomakit.core.names import MARKERS
from gliomakit.core.results import Result, Volumes
from gliomakit.genotype.known import parse_known
from gliomakit.genotype.margins import joint_of_types
from gliomakit.pipeline.recipes import sources
from gliomakit.predictors.base import Evidence
from gliomakit.predictors.combine import Entered, combine
from gliomakit.predictors.inputs import check_inputs
from gliomakit.predictors.nomogram.reading import Genotype
from gliomakit.predictors.prognosis import Patient, outlook
from gliomakit.predictors.trained import predict_one
from gliomakit.preprocess.scans import Scans


def evidence_of(mask, age=None, study=None, prepared=None):
    return Evidence(mask, mask.volumes(), age, study and Scans(study, prepared))


def prediction_of(model, mask, age=None, study=None, device="cpu"):
    return predict_one(model, evidence_of(mask, age, study), sources(), device)


def predict_case(model, volumes, age=None, known=None):
    """From volumes, which need no mask."""
    check_inputs(volumes.whole, volumes.enhancing, age)
    prediction = predict_one(model, Evidence(None, volumes, age), sources())
    combined = combine(prediction, [], Entered(parse_known(known or {})), volumes.enhancing)
    return Result(volumes, combined.markers, combined.who_type, combined.survival, combined.flags)


def read_nomogram(model, age, facts=None, **markers):
    """Its survival and its drawing. `markers` are probabilities, or results as booleans."""
    prediction = predict_one(model, Evidence(None, Volumes(50, 20, 10, 30), age, facts=facts or {}), sources())
    told = dict.fromkeys(("idh", "grade4", "codel_1p19q"), (np.nan,)) | {
        name: [float(chance)] for name, chance in markers.items()
    }
    joint = joint_of_types(told, np.array([np.nan]), list(MARKERS))
    genotype = Genotype(joint, set(markers), np.zeros_like(joint.states["idh"]))
    return outlook(prediction, None, [], [prediction], Patient(genotype, (), {}, None))
