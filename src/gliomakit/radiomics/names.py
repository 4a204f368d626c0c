"""PyRadiomics' feature names. Each tuple is in the order in which our code returns the values."""

SHAPE = (
    "MeshVolume", "VoxelVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity",
    "Compactness1", "Compactness2", "SphericalDisproportion",
    "Maximum2DDiameterSlice", "Maximum2DDiameterColumn", "Maximum2DDiameterRow", "Maximum3DDiameter",
    "LeastAxisLength", "MinorAxisLength", "MajorAxisLength", "Flatness", "Elongation",
)  # fmt: skip
SHAPE_2D = (
    "MeshSurface", "PixelSurface", "Perimeter", "PerimeterSurfaceRatio", "Sphericity", "SphericalDisproportion",
    "MaximumDiameter", "MinorAxisLength", "MajorAxisLength", "Elongation",
)  # fmt: skip
FIRST_ORDER = (
    "Minimum", "10Percentile", "Median", "90Percentile", "Maximum", "InterquartileRange", "Range",
    "Mean", "Variance", "StandardDeviation", "Skewness", "Kurtosis",
    "MeanAbsoluteDeviation", "RobustMeanAbsoluteDeviation",
    "Energy", "TotalEnergy", "RootMeanSquared", "Entropy", "Uniformity",
)  # fmt: skip
GLCM = (
    "Autocorrelation", "JointAverage", "SumSquares", "Correlation",
    "JointEnergy", "JointEntropy", "MaximumProbability", "Imc1", "Imc2",
    "SumAverage", "SumEntropy", "ClusterTendency", "ClusterShade", "ClusterProminence",
    "DifferenceAverage", "DifferenceEntropy", "DifferenceVariance", "Contrast",
    "Id", "Idn", "Idm", "Idmn", "InverseVariance", "MCC",
)  # fmt: skip
NGTDM = ("Coarseness", "Contrast", "Busyness", "Complexity", "Strength")


def _emphases(small: str, large: str, size: str, unit: str, low: str, high: str) -> tuple[str, ...]:
    """Runs, zones and dependences share sixteen formulas, under different words."""
    return (
        f"{small}Emphasis", f"{large}Emphasis", f"{low}Emphasis", f"{high}Emphasis",
        f"{small}LowGrayLevelEmphasis", f"{small}HighGrayLevelEmphasis",
        f"{large}LowGrayLevelEmphasis", f"{large}HighGrayLevelEmphasis",
        "GrayLevelNonUniformity", "GrayLevelNonUniformityNormalized",
        f"{size}NonUniformity", f"{size}NonUniformityNormalized",
        "GrayLevelVariance", f"{unit}Variance", f"{unit}Entropy", f"{unit}Percentage",
    )  # fmt: skip


COMPUTED = {
    "firstorder": FIRST_ORDER,
    "glcm": GLCM,
    "gldm": _emphases(
        "SmallDependence", "LargeDependence", "Dependence", "Dependence", "LowGrayLevel", "HighGrayLevel"
    ),
    "glrlm": _emphases("ShortRun", "LongRun", "RunLength", "Run", "LowGrayLevelRun", "HighGrayLevelRun"),
    "glszm": _emphases("SmallArea", "LargeArea", "SizeZone", "Zone", "LowGrayLevelZone", "HighGrayLevelZone"),
    "ngtdm": NGTDM,
    "shape": SHAPE,
    "shape2D": SHAPE_2D,
}
SHAPE_CLASSES = ("shape", "shape2D")
TEXTURE_CLASSES = ("glcm", "gldm", "glrlm", "glszm", "ngtdm")

# Functions of other features, given only when asked for by name.
ON_REQUEST = {
    "firstorder": {"StandardDeviation"},
    "shape": {"Compactness1", "Compactness2", "SphericalDisproportion"},
    "shape2D": {"SphericalDisproportion"},
}
# Names that PyRadiomics accepts and gives no value for, with what to use instead.
WITHDRAWN = {
    "glcm": {
        "Dissimilarity": "glcm DifferenceAverage",
        "Homogeneity1": "glcm Id",
        "Homogeneity2": "glcm Idm",
        "SumVariance": "glcm ClusterTendency",
    },
    "gldm": {"GrayLevelNonUniformityNormalized": "firstorder Uniformity", "DependencePercentage": "1"},
}


# In PyRadiomics' order, which is that of its methods' names.
_AVAILABLE = {
    feature_class: sorted(set(names) - set(WITHDRAWN.get(feature_class, ())), key=lambda name: name + "FeatureValue")
    for feature_class, names in COMPUTED.items()
}


def available(feature_class: str) -> list[str]:
    return list(_AVAILABLE[feature_class])


def usual(feature_class: str) -> list[str]:
    """What a class gives when no feature is named."""
    on_request = ON_REQUEST.get(feature_class, ())
    return [name for name in _AVAILABLE[feature_class] if name not in on_request]
