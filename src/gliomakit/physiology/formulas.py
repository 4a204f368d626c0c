"""The physiology paper's equations 2 to 7, with its misprints corrected.

Blood volume is a fraction, flow is in mL/100 g/min, rates are in 1/s and the ADC in mm²/s.

    OEF     = (R2* - R2) / (k CBV)           k = 4/3 pi gamma dchi Hct B0, which is 316.8 /s at 3 T
    CMRO2   = Ca CBF OEF                     the paper prints Ca in mmol/mL, for µmol/mL
    capiPO2 = P50 (2/OEF - 1)^(1/h)
    mitoPO2 = capiPO2 - CMRO2 / L            the paper prints L in mmol/Hg per minute
    Q       = max dR2_SE / max dR2_GE^(2/3)  the paper prints the gradient echo twice
    MVD     = Q/beta (CBV² / (4 pi² ADC R^4))^(1/3)    the paper prints R^4 = 3 µm, for R
    VSI     = (CBV ADC beta³ / (2 pi Q³))^(1/2)
    MTI     = the area of the loop x = dR2_SE^(3/2), y = dR2_GE

Q is derived, not quoted. For random cylinders of radius r, dR2_GE = 2/3 dw CBV, and dR2_SE = 0.694 dw^(2/3) ADC^(1/3)
CBV r^(-2/3). This Q cancels the dose dw, gives the paper's beta, and makes VSI return r.
"""

import math

import numpy as np

GYROMAGNETIC_RATIO = 2.67502e8  # rad/s/T
SUSCEPTIBILITY_DIFFERENCE = 0.264e-6
SMALL_VESSEL_HAEMATOCRIT_SHARE = 0.85
ARTERIAL_OXYGEN = 8.68  # µmol/mL
HALF_SATURATION_MMHG = 27.0
HILL = 2.7
CONDUCTIVITY = 4.4  # µmol/100 g/min/mmHg
BETA = 1.6781
LUMEN_RADIUS_MM = 3e-3


def oxygen_maps(
    r2prime: np.ndarray, volume: np.ndarray, flow: np.ndarray, tesla: float, haematocrit: float
) -> dict[str, np.ndarray]:
    """Values as the formulas give them, whether or not they are possible."""
    shift = 4 / 3 * math.pi * GYROMAGNETIC_RATIO * SUSCEPTIBILITY_DIFFERENCE * tesla
    oef = r2prime / (shift * haematocrit * SMALL_VESSEL_HAEMATOCRIT_SHARE * volume)
    cmro2 = ARTERIAL_OXYGEN * flow * oef
    capillary = HALF_SATURATION_MMHG * (2 / oef - 1) ** (1 / HILL)
    return {"oef": oef, "cmro2": cmro2, "capipo2": capillary, "mitopo2": capillary - cmro2 / CONDUCTIVITY}


def vessel_maps(peak_ge: np.ndarray, peak_se: np.ndarray, volume: np.ndarray, adc: np.ndarray) -> dict[str, np.ndarray]:
    """Vessels per mm², and their radius in µm, from the first pass's largest changes in R2* and R2."""
    q = peak_se / peak_ge ** (2 / 3)
    density = q / BETA * (volume**2 / (4 * math.pi**2 * adc * LUMEN_RADIUS_MM**4)) ** (1 / 3)
    return {"mvd": density, "vsi": 1000 * np.sqrt(volume * adc * BETA**3 / (2 * math.pi * q**3))}


def loop_area(ge: np.ndarray, se: np.ndarray) -> np.ndarray:
    """The area of the closed loop x = se^(3/2), y = ge, with time on the first axis. Clockwise is positive."""
    x = se * np.sqrt(se)
    return (ge * (np.roll(x, -1, axis=0) - np.roll(x, 1, axis=0))).sum(axis=0) / 2
