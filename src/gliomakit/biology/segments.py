"""Copy-number segments, as each patient's log2 ratio along the genome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gliomakit.biology.genome import BUILDS, Genome
from gliomakit.biology.records import Form, Records
from gliomakit.core.errors import GliomaError

SEG = Form(
    "Copy Number Segment",
    {
        "Sample": r"sample|sample id|sample name|id|gdc aliquot( id)?|tumor sample barcode",
        "Chromosome": r"chr(om(osome)?)?",
    },
    {
        "Start": r"(loc )?start( position)?",
        "End": r"(loc )?end( position)?",
        "Segment_Mean": r"seg(ment)? mean|log2( ratio)?|seg cn",
    },
)


@dataclass(frozen=True)
class Profiles:
    """`ratios` is patients by the genome's points, and `genes` landmarks by patients. NaN is not covered."""

    genome: Genome
    ratios: np.ndarray
    genes: pd.DataFrame


def profiles(segments: Records, build: str) -> Profiles:
    rows = segments.rows.dropna(subset="Segment_Mean")
    number = pd.to_numeric(rows["Chromosome"].str.lower().str.removeprefix("chr"), errors="coerce")
    rows = rows.assign(number=number)[number.isin(range(1, 23))]
    if rows.empty:
        raise GliomaError("No segment lies on chromosomes 1 to 22.")
    chromosomes, means = rows["number"].to_numpy(int), rows["Segment_Mean"].to_numpy(float)
    starts, ends = (rows[name].to_numpy(float) / 1e6 for name in ("Start", "End"))
    if (wrong := ~((starts >= 0) & (starts <= ends))).any():
        raise GliomaError(f"A segment of {rows['id'].iloc[wrong.argmax()]} lacks a position, or ends before it starts.")
    typical = np.average(np.clip(means, -3, 3), weights=ends - starts + 1e-6)
    if typical > 0.6 and means.min() >= 0:
        raise GliomaError(
            f"Segment_Mean averages {typical:.1f} and is never negative, so it holds copy numbers or plain ratios. "
            "Give log2 ratios, which are 0 for two copies."
        )
    genome = _genome(chromosomes, ends, build)
    ids = list(segments.matching.chosen)
    owners = pd.Index(ids).get_indexer(rows["id"])
    ratios = np.full((len(ids), genome.starts[-1]), np.nan, "float32")
    first, last = genome.points_before(chromosomes, starts), genome.points_before(chromosomes, ends + 1e-6)
    # Where segments overlap, the shorter is the finer call, and is written last.
    order = np.lexsort((starts, starts - ends))
    for at in order:
        ratios[owners[at], first[at] : last[at]] = means[at]
    genes = np.full((len(genome.landmarks), len(ids)), np.nan)
    for row, (chromosome, position) in enumerate(genome.landmarks.values()):
        for at in order[((chromosomes == chromosome) & (starts <= position) & (position <= ends))[order]]:
            genes[row, owners[at]] = means[at]
    return Profiles(genome, ratios, pd.DataFrame(genes, pd.Index(list(genome.landmarks), name="gene"), ids))


def _genome(chromosomes: np.ndarray, ends: np.ndarray, build: str) -> Genome:
    """Some chromosomes are longer in one build and some in the other, so the segments' ends tell them apart."""
    builds = BUILDS if build == "auto" else (build,)
    for genome in map(Genome, builds):
        if (ends <= genome.lengths[chromosomes - 1]).all():
            return genome
    # Binned callers round the last segment up, so an overhang of under a bin of 1 Mb is let through.
    overhangs = {name: np.maximum(ends - Genome(name).lengths[chromosomes - 1], 0) for name in builds}
    best = min(overhangs, key=lambda name: overhangs[name].sum())
    if overhangs[best].max() > 1:
        at = overhangs[best].argmax()
        raise GliomaError(
            f"A segment ends at {ends[at]:.1f} Mb, past the end of chromosome {chromosomes[at]} in {best}. "
            f"The positions must be those of {' or '.join(builds)}."
        )
    return Genome(best)
