"""The autosomes of two builds, as one row of evenly spaced points. Positions are in Mb."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

STEP = 0.1
# fmt: off
_LENGTHS = {
    "hg19": (249.251, 243.200, 198.023, 191.155, 180.916, 171.116, 159.139, 146.365, 141.214, 135.535, 135.007,
             133.852, 115.170, 107.350, 102.532, 90.355, 81.196, 78.078, 59.129, 63.026, 48.130, 51.305),
    "hg38": (248.957, 242.194, 198.296, 190.215, 181.539, 170.806, 159.346, 145.139, 138.395, 133.798, 135.087,
             133.276, 114.365, 107.044, 101.992, 90.339, 83.258, 80.374, 58.618, 64.445, 46.710, 50.819),
}
# Where the p and q bands of UCSC's cytoBand table meet.
_CENTROMERES = {
    "hg19": (125.0, 93.3, 91.0, 50.4, 48.4, 61.0, 59.9, 45.6, 49.0, 40.2, 53.7,
             35.8, 17.9, 17.6, 19.0, 36.6, 24.0, 17.2, 26.5, 27.5, 13.2, 14.7),
    "hg38": (123.4, 93.9, 90.9, 50.0, 48.8, 59.8, 60.1, 45.2, 43.0, 39.8, 53.4,
             35.5, 17.7, 17.2, 19.0, 36.8, 25.1, 18.5, 26.2, 28.1, 12.0, 15.0),
}
# fmt: on
BUILDS = tuple(_LENGTHS)
# Their short arms are repeats, which no platform measures.
_ACROCENTRIC = (13, 14, 15, 21, 22)
# Genes that gliomas gain or lose: the chromosome, and the gene's middle in each build.
_LANDMARKS = {
    "MDM4": (1, 204.51, 204.54),
    "MYCN": (2, 16.08, 15.94),
    "PDGFRA": (4, 55.13, 54.26),
    "EGFR": (7, 55.18, 55.11),
    "CDK6": (7, 92.35, 92.72),
    "MET": (7, 116.38, 116.74),
    "MYC": (8, 128.75, 127.74),
    "CDKN2A": (9, 21.98, 21.98),
    "PTEN": (10, 89.68, 87.92),
    "CDK4": (12, 58.14, 57.75),
    "MDM2": (12, 69.22, 68.83),
    "RB1": (13, 48.97, 48.39),
    "TP53": (17, 7.58, 7.68),
    "NF1": (17, 29.56, 31.24),
}


@dataclass(frozen=True)
class Genome:
    build: str

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.array(_LENGTHS[self.build])

    @cached_property
    def starts(self) -> np.ndarray:
        """The first point of each chromosome, and then the number of points."""
        return np.concatenate([[0], np.cumsum(np.ceil(self.lengths / STEP).astype(int))])

    @cached_property
    def chromosomes(self) -> np.ndarray:
        return np.repeat(np.arange(1, 23), np.diff(self.starts))

    @cached_property
    def positions(self) -> np.ndarray:
        return ((np.arange(self.starts[-1]) - self.starts[self.chromosomes - 1] + 0.5) * STEP).round(2)

    @cached_property
    def arms(self) -> dict[str, slice]:
        arms = {}
        for number, centromere in enumerate(_CENTROMERES[self.build], 1):
            middle = self.starts[number - 1] + round(centromere / STEP)
            if number not in _ACROCENTRIC:
                arms[f"{number}p"] = slice(self.starts[number - 1], middle)
            arms[f"{number}q"] = slice(middle, self.starts[number])
        return arms

    @cached_property
    def landmarks(self) -> dict[str, tuple[int, float]]:
        return {gene: (int(place[0]), place[1 + BUILDS.index(self.build)]) for gene, place in _LANDMARKS.items()}

    def points_before(self, chromosomes: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The index of the first point at or after each position, or the chromosome's end."""
        within = np.ceil(positions / STEP - 0.5).astype(int)
        return np.minimum(self.starts[chromosomes - 1] + within, self.starts[chromosomes])
