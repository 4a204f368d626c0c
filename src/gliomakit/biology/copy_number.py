"""Copy-number segments, and their gains and losses: along the genome, by arm, and where they recur.

Log2 ratios are read every 100 kb of the autosomes. Absolute copy numbers are refused, as are positions of neither hg19
nor hg38. Where both builds fit, it is hg19. An arm is gained or lost if over half of its covered length is.

The G-score is a group's mean amplitude beyond the threshold. Its FDR is over the positions of both groups, both
directions and both scales together. This is simpler than GISTIC 2.0: there is no peel-off, and a peak has no confidence
limits. Fourteen landmark genes of glioma, such as EGFR and CDKN2A, are named and compared.

The default threshold is 0.2, and not GISTIC's 0.1, because its calls of +7/-10 agree better with TCGA's.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gliomakit.biology import plots
from gliomakit.biology.compare import compare, exact, false_discovery, medians, rank_sum
from gliomakit.biology.genome import BUILDS, STEP, Genome
from gliomakit.biology.options import Options
from gliomakit.biology.records import Form, Records
from gliomakit.biology.section import RANK_EFFECT, SHARE_EFFECT, Family, Section, by_patient, count_differential
from gliomakit.core.errors import GliomaError

SEG = Form(
    "Copy Number Segment",
    {
        "Sample": r"sample|sample id|sample name|id|gdc aliquot( id)?|(tumor sample )?barcode",
        "Chromosome": r"chr(om(osome)?)?",
    },
    {
        "Start": r"(loc )?start( position)?",
        "End": r"(loc )?end( position)?|stop",
        "Segment_Mean": r"seg(ment)? mean|log2( ratio)?|seg cn",
    },
)
SIGNS = {"gain": 1, "loss": -1}
# GISTIC's defaults: amplitudes are capped, and an event over half an arm is the arm's.
_CAP, _ARM_SHARE = 1.5, 0.5
# An arm is called if this much of it is covered. Centromeres and heterochromatin never are.
_MIN_COVERED = 0.25
# Amplitudes are counted in hundredths, so that the permutations' scores can be tallied exactly.
_UNIT = 100
_REGION = ["group", "kind", "scale", "chromosome", "start_mb", "end_mb", "peak_mb", "landmarks", "effect", "p", "fdr"]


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


def arm_calls(profiles: Profiles, threshold: float) -> pd.DataFrame:
    """Arms by patients: 1 is a gain, -1 a loss, 0 neither."""
    calls = {}
    for arm, points in profiles.genome.arms.items():
        ratios = profiles.ratios[:, points]
        covered = np.isfinite(ratios).sum(1)
        call = sum(sign * ((sign * ratios > threshold).sum(1) > _ARM_SHARE * covered) for sign in SIGNS.values())
        calls[arm] = np.where(covered >= _MIN_COVERED * ratios.shape[1], call, np.nan)
    return pd.DataFrame(calls, profiles.genes.columns).T.rename_axis("arm")


def arm_events(calls: pd.DataFrame) -> pd.DataFrame:
    """Each arm's gain and loss, and those of both arms of chromosomes 7 and 10."""
    events = {
        f"{arm} {kind}": (row == sign).astype(float).where(row.notna())
        for arm, row in calls.iterrows()
        for kind, sign in SIGNS.items()
    }
    for number, kind in ((7, "gain"), (10, "loss")):
        events[f"chromosome {number} {kind}"] = events[f"{number}p {kind}"] * events[f"{number}q {kind}"]
    return pd.DataFrame(events).T.rename_axis("event")


def g_scores(amplitudes: np.ndarray, permutations: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean amplitude at each point, and its p-value when each patient's genome is rotated at random.

    A rotation keeps a patient's events whole. It makes all points alike, so their scores pool into one null.
    """
    whole = np.rint(np.minimum(amplitudes, _CAP) * _UNIT).astype(np.int32)
    count, size = whole.shape
    observed = whole.sum(0)
    # Only the steps between events move, which is far less than the points.
    steps = whole - np.roll(whole, 1, axis=1)
    owners, places = np.nonzero(steps)
    heights = steps[owners, places].astype(float)
    generator, tally = np.random.default_rng(seed), np.zeros(round(_CAP * _UNIT) * count + 1, int)
    for _ in range(permutations):
        shifts = generator.integers(size, size=count)
        before = whole[np.arange(count), size - 1 - shifts].sum()
        scores = before + np.cumsum(np.bincount((places + shifts[owners]) % size, heights, size))
        tally += np.bincount(scores.astype(int), minlength=len(tally))
    as_high = np.cumsum(tally[::-1])[::-1]
    return observed / (_UNIT * count), (as_high[observed] + 1) / (permutations * size + 1)


def _focal(profiles: Profiles) -> np.ndarray:
    """The ratios less their arm's median, so that a gain of the whole arm does not hide a peak on it."""
    focal = np.full_like(profiles.ratios, np.nan)
    for points in profiles.genome.arms.values():
        focal[:, points] = profiles.ratios[:, points] - medians(profiles.ratios[:, points])[:, None]
    return focal


def _regions(genome: Genome, points: np.ndarray, tests: pd.DataFrame, fdr: float) -> list[dict[str, object]]:
    """Runs of significant points on one chromosome. `tests` has a row for each of `points`."""
    significant = np.flatnonzero(tests["fdr"] < fdr)
    if not len(significant):
        return []
    breaks = (np.diff(significant) > 1) | (np.diff(genome.chromosomes[points[significant]]) > 0)
    regions = []
    for run in np.split(significant, np.flatnonzero(breaks) + 1):
        scores = tests["effect"].to_numpy()[run]
        tops = run[scores == scores.max()]
        peak = tops[len(tops) // 2]
        chromosome, positions = int(genome.chromosomes[points[peak]]), genome.positions[points[run]]
        start, end = round(positions[0] - STEP / 2, 1), round(positions[-1] + STEP / 2, 1)
        genes = [gene for gene, (on, at) in genome.landmarks.items() if on == chromosome and start <= at <= end]
        place = {"chromosome": chromosome, "start_mb": start, "end_mb": end, "peak_mb": genome.positions[points[peak]]}
        regions.append(place | {"landmarks": " ".join(genes)} | tests.iloc[peak].to_dict())
    return regions


def recurrent_regions(
    genome: Genome, scans: dict[tuple[str, str, str], pd.DataFrame], fdr: float
) -> list[dict[str, object]]:
    """Each scan, of one group, direction and scale, is indexed by point. They share one table, and so one family."""
    rates = false_discovery(np.concatenate([[], *(scan["p"] for scan in scans.values())]))
    regions = []
    for (group, kind, scale), scan in scans.items():
        own, rates = np.split(rates, [len(scan)])
        found = _regions(genome, scan.index.to_numpy(), scan.assign(fdr=own), fdr)
        regions += [{"group": group, "kind": kind, "scale": scale} | region for region in found]
    return regions


def copy_number(profiles: Profiles, patients: pd.DataFrame, options: Options) -> Section:
    genome, ids = profiles.genome, list(profiles.genes.columns)
    high = patients.loc[ids, "high"].to_numpy(bool)
    along = pd.DataFrame({"chromosome": genome.chromosomes, "position_mb": genome.positions})
    scans, scales = {}, {"all": profiles.ratios, "focal": _focal(profiles)}
    for group, members in (("low", ~high), ("high", high)):
        covered = np.isfinite(profiles.ratios[members]).sum(0)
        points = np.flatnonzero(covered >= members.sum() / 2)
        if not len(points):
            continue
        for kind, sign in SIGNS.items():
            for scale, ratios in scales.items():
                signed = sign * ratios[members][:, points]
                altered = signed > options.copy_threshold
                scores, p = g_scores(np.where(altered, signed, 0), options.permutations, options.seed)
                scans[group, kind, scale] = pd.DataFrame({"effect": scores, "p": p}, points)
                if scale == "all":
                    along[f"{group}_{kind}_share"] = pd.Series(altered.sum(0) / covered[points], points)
                along[f"{group}_{kind}_g_{scale}"] = pd.Series(scores, points)
    regions = recurrent_regions(genome, scans, options.fdr)
    calls = arm_calls(profiles, options.copy_threshold)
    events = compare(exact, arm_events(calls), patients)
    section = Section(
        ids,
        [
            f"Positions are those of {genome.build}. A gain or loss is a log2 ratio beyond {options.copy_threshold:g}. "
            + count_differential(events, "arm-level events", options.fdr)
        ],
        [("Share of patients with a gain (up) or a loss (down).", plots.along_genome(genome, along, "share"))],
        {
            "arm_differences": Family(events, f"Fisher's test. {SHARE_EFFECT}"),
            "gene_copy_differences": Family(
                compare(rank_sum, profiles.genes, patients), f"Log2 ratios at landmark genes. {RANK_EFFECT}", 5
            ),
        },
        {"arm_calls": by_patient(calls, patients), "copy_number_frequency": along.set_index("chromosome")},
    )
    table = pd.DataFrame(regions, columns=_REGION).sort_values(["p", "effect"], ascending=[True, False], kind="stable")
    caption = "Focal G-scores, of what is left after each arm's median. Landmark genes in recurrent regions are named."
    section.plots.append((caption, plots.along_genome(genome, along, "g_focal", table)))
    section.tests["recurrent_regions"] = Family(
        table.set_index(_REGION[:3]),
        f"Recurrent regions within each group, by {options.permutations:,} rotations of each patient's genome. "
        "The effect is the G-score at the peak.",
        12,
    )
    return section
