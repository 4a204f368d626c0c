"""The figures of mutations and copy number, each as SVG."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from gliomakit.biology.figures import FONT, WIDTH, label
from gliomakit.biology.genome import Genome
from gliomakit.report.charts import COLOURS, INK, MUTED, RULE, new_figure, svg

_KIND_COLOURS = (COLOURS[2], COLOURS[1], COLOURS[0], COLOURS[4], COLOURS[3], COLOURS[5], INK)
_DIRECTIONS = (("gain", 1, "#b2182b"), ("loss", -1, "#2166ac"))


def oncoplot(kinds: pd.DataFrame, names: Sequence[str], counts: pd.Series) -> str:
    """`kinds` is genes by patients, each one of `names` or missing. `counts` is each patient's mutations."""
    codes = np.array([pd.Index(names).get_indexer(row) + 1 for row in kinds.to_numpy(object)])
    order = np.lexsort((codes == 0)[::-1])
    genes, patients = codes.shape
    figure = new_figure(WIDTH, 1.4 + 0.16 * genes)
    top, axes = figure.subplots(2, sharex=True, height_ratios=[4, genes])
    top.stairs(counts.to_numpy()[order], np.arange(patients + 1) - 0.5, fill=True, color=MUTED)
    top.set_yscale("symlog", linthresh=10, linscale=0.3)
    top.set_yticks([10**power for power in range(1, 6) if 10**power <= max(10, counts.max())])
    top.yaxis.set_major_formatter("{x:g}")
    top.set_ylabel("Mutations", size=FONT)
    colours = ListedColormap(["#eef1f4", *_KIND_COLOURS])
    axes.imshow(codes[:, order], colours, vmin=-0.5, vmax=len(names) + 0.5, aspect="auto", interpolation="none")
    axes.hlines(np.arange(genes - 1) + 0.5, -0.5, patients - 0.5, color="white", lw=1)
    if patients <= 120:
        axes.vlines(np.arange(patients - 1) + 0.5, -0.5, genes - 0.5, color="white", lw=0.6)
    shares = (codes > 0).mean(1)
    axes.set_yticks(range(genes), [f"{label(g)} {s:.0%}" for g, s in zip(kinds.index, shares, strict=True)], size=7.5)
    axes.set_xticks([])
    handles = [Patch(color=colour, label=name) for name, colour in zip(names, _KIND_COLOURS, strict=True)]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(names), frameon=False, fontsize=7.5)
    return svg(figure)


def interactions(table: pd.DataFrame, genes: Mapping[str, Sequence[str]], fdr: float) -> str:
    figure = new_figure(WIDTH, 4.6)
    panels = figure.subplots(1, len(genes), squeeze=False)[0]
    for axes, (group, names) in zip(panels, genes.items(), strict=True):
        pairs = table.xs(group)
        across, down = (pd.Index(names).get_indexer(pairs.index.get_level_values(level)) for level in (0, 1))
        grid = np.full((len(names), len(names)), np.nan)
        grid[down, across] = np.sign(pairs["effect"].fillna(0)) * -np.log10(pairs["p"].clip(lower=1e-300))
        image = axes.imshow(grid[1:, :-1], "BrBG", vmin=-3, vmax=3, aspect="auto", interpolation="none")
        significant = (pairs["fdr"] < fdr).to_numpy()
        axes.plot(across[significant], down[significant] - 1, "*", color="white", mec=INK, mew=0.4, ms=8)
        axes.set_xticks(range(len(names) - 1), list(map(label, names[:-1])), rotation=90, size=7.5)
        axes.set_yticks(range(len(names) - 1), list(map(label, names[1:])), size=7.5)
        axes.set_title(f"{group} group", size=FONT)
    bar = figure.colorbar(image, ax=panels, shrink=0.6, pad=0.015)
    bar.set_label("-log10 p: exclusive below zero, together above", size=FONT)
    return svg(figure)


def along_genome(genome: Genome, along: pd.DataFrame, measure: str, regions: pd.DataFrame | None = None) -> str:
    """Gains up and losses down, from the columns such as `high_gain_<measure>`."""
    figure = new_figure(WIDTH, 4)
    figure.set_dpi(200)
    panels = figure.subplots(2, sharex=True, sharey=True)
    for axes, group in zip(panels, ("low", "high"), strict=True):
        for kind, sign, colour in _DIRECTIONS:
            heights = sign * along.get(f"{group}_{kind}_{measure}", 0 * along["chromosome"]).fillna(0).to_numpy()
            # Only the points at which the height changes are drawn.
            edges = np.unique([0, len(heights) - 1, *(np.flatnonzero(np.diff(heights)) + 1)])
            axes.fill_between(edges, heights[edges], step="post", color=colour, lw=0.4, rasterized=True)
            if regions is None:
                continue
            chosen = regions[(regions["group"] == group) & (regions["kind"] == kind) & (regions["scale"] == "focal")]
            for region in chosen[chosen["landmarks"] != ""].itertuples():
                peak = genome.points_before(np.array([region.chromosome]), np.array([region.peak_mb - 0.01]))[0]
                shift = {"xytext": (2, sign), "textcoords": "offset points", "va": "bottom" if sign > 0 else "top"}
                axes.annotate(region.landmarks, (peak, heights[peak]), size=7, **shift)
        axes.vlines(genome.starts, 0, 1, transform=axes.get_xaxis_transform(), color=RULE, lw=0.5, zorder=0)
        axes.set_ylabel(f"{group} group", size=FONT)
        axes.margins(x=0, y=0.12)
    if measure == "share":
        panels[0].set_ylim(-1, 1)
    panels[0].yaxis.set_major_formatter(lambda y, _: f"{abs(y):.0%}" if measure == "share" else f"{abs(y):.2g}")
    panels[1].set_xticks((genome.starts[:-1] + genome.starts[1:]) / 2, list(map(str, range(1, 23))), size=7)
    panels[1].set_xlabel("Chromosome", size=FONT)
    return svg(figure)
