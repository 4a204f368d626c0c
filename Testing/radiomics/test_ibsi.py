"""The IBSI digital phantom against the consensus values."""

import csv

import pytest

from gliomakit.radiomics import RadiomicsFeatureExtractor, names

# IBSI's tags, in the order of `names.COMPUTED`. A dash marks a feature that IBSI does not have.
SHAPE = (
    "volume vol_approx area_mesh av sphericity comp_1 comp_2 sph_dispr - - - diam "
    "pca_least_axis pca_min_axis pca_maj_axis pca_flatness pca_elongation"
)
STATISTICS = "min p10 median p90 max iqr range mean var - skew kurt mad rmad energy - rms"
GLCM = (
    "auto_corr joint_avg joint_var corr energy joint_entr joint_max info_corr1 info_corr2 sum_avg sum_entr clust_tend "
    "clust_shade clust_prom diff_avg diff_entr diff_var contrast inv_diff inv_diff_norm inv_diff_mom "
    "inv_diff_mom_norm inv_var -"
)
RUNS = "sre lre lgre hgre srlge srhge lrlge lrhge glnu glnu_norm rlnu rlnu_norm gl_var rl_var rl_entr r_perc"
ZONES = "sze lze lgze hgze szlge szhge lzlge lzhge glnu glnu_norm zsnu zsnu_norm gl_var zs_var zs_entr z_perc"
DEPENDENCES = "lde hde lgce hgce ldlge ldhge hdlge hdhge glnu - dcnu dcnu_norm gl_var dc_var dc_entr -"


def tags(aggregation):
    patterns = {
        "shape": ("morph_{}", SHAPE),
        "firstorder": ("stat_{}", STATISTICS),
        "glcm": (f"cm_{{}}_3D_{aggregation}", GLCM),
        "glrlm": (f"rlm_{{}}_3D_{aggregation}", RUNS),
        "glszm": ("szm_{}_3D", ZONES),
        "gldm": ("ngl_{}_3D", DEPENDENCES),
        "ngtdm": ("ngt_{}_3D", " ".join(names.NGTDM).lower()),
    }
    return {
        f"original_{family}_{name}": pattern.format(tag)
        for family, (pattern, words) in patterns.items()
        for name, tag in zip(names.COMPUTED[family], words.split(), strict=False)
        if tag != "-"
    } | {"original_firstorder_Entropy": "ih_entropy", "original_firstorder_Uniformity": "ih_uniformity"}


@pytest.mark.parametrize(("aggregation", "weighting"), [("avg", None), ("comb", "no_weighting")])
def test_phantom(data, aggregation, weighting):
    with (data / "ibsi" / "reference_values.csv").open(encoding="utf-8-sig") as file:
        consensus = {row["tag"]: row for row in csv.DictReader(file)}
    extractor = RadiomicsFeatureExtractor(binWidth=1, weightingNorm=weighting)
    extractor.enableFeaturesByName(shape=names.available("shape"))
    found = extractor.execute(data / "ibsi" / "phantom.nii.gz", data / "ibsi" / "mask.nii.gz")
    found["original_firstorder_Kurtosis"] -= 3  # IBSI's is the excess.
    for axis in ("Least", "Minor", "Major"):
        found[f"original_shape_{axis}AxisLength"] *= (74 / 73) ** 0.5  # IBSI divides the covariance by n - 1.
    wrong = {}
    for name, tag in tags(aggregation).items():
        expected, tolerance = float(consensus[tag]["reference value"]), float(consensus[tag]["tolerance"] or 0)
        # The values are published to three digits.
        if abs(found[name] - expected) > tolerance and float(f"{found[name]:.3g}") != expected:
            wrong[name] = (found[name], expected)
    assert len(tags(aggregation)) == 105
    assert wrong == {}
