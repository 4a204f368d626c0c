"""Which sample of a file stands for each scored patient."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from gliomakit.biology.patients import sample_key
from gliomakit.core.errors import GliomaError

PRIMARY, OTHER_TUMOUR, NORMAL = 0, 1, 2
OUTCOMES = ("used", "used, not primary", "further sample", "not tumour", "no score", "no values")
_SAMPLE_TYPE = re.compile(r"TCGA[-._]\w\w[-._]\w{4}[-._](\d\d)", re.IGNORECASE)


@dataclass(frozen=True)
class Sample:
    name: str
    key: str
    kind: int

    @classmethod
    def named(cls, name: str) -> "Sample":
        """In a TCGA barcode, type 01 is the primary tumour, up to 09 another tumour, and the rest normal or control."""
        code = int(found[1]) if (found := _SAMPLE_TYPE.match(name.strip())) else 1
        return cls(name, sample_key(name), PRIMARY if code == 1 else OTHER_TUMOUR if code < 10 else NORMAL)


@dataclass(frozen=True)
class Matching:
    """`chosen` gives each patient's place among the file's samples. `table` gives the fate of every sample."""

    chosen: dict[str, int]
    table: pd.DataFrame

    def without(self, empty: Sequence[str]) -> "Matching":
        """Less these patients, whose chosen samples turned out to hold nothing."""
        dropped = self.table["id"].isin(empty) & self.table["outcome"].str.startswith("used")
        return Matching(
            {patient: place for patient, place in self.chosen.items() if patient not in empty},
            self.table.assign(outcome=self.table["outcome"].mask(dropped, "no values")),
        )


def patient_ids(patients: pd.DataFrame) -> dict[str, str]:
    """The id behind each key. A sample may be named after the study's id or after its patient."""
    return {sample_key(name): name for name in patients.index} | dict(zip(patients["key"], patients.index, strict=True))


def match(samples: Sequence[Sample], patients: pd.DataFrame) -> Matching:
    """A patient's primary tumour comes first, and among equals the first name, whatever the order in the file."""
    ids = patient_ids(patients)
    chosen: dict[str, int] = {}
    rows = []
    for place, sample in sorted(enumerate(samples), key=lambda item: (item[1].kind, item[1].name)):
        if "\ufffd" in sample.name:
            raise GliomaError(f"The sample name {sample.name!r} is not UTF-8 text. Save the file as UTF-8.")
        patient = ids.get(sample.key)
        if sample.kind == NORMAL:
            outcome = "not tumour"
        elif patient is None:
            outcome = "no score"
        elif chosen.setdefault(patient, place) != place:
            outcome = "further sample"
        else:
            outcome = "used" if sample.kind == PRIMARY else "used, not primary"
        rows.append((sample.name, patient, outcome))
    return Matching(dict(sorted(chosen.items())), pd.DataFrame(rows, columns=["sample", "id", "outcome"]))
