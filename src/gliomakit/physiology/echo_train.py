"""The echoes of a CPMG train whose refocusing pulses fall short of 180 degrees, by extended phase graphs."""

import numpy as np

# Stimulated echoes hardly depend on T1, so one value serves for all tissue.
T1_S = 1.2


def echo_train(angles: np.ndarray, rates: np.ndarray, spacing: float, count: int) -> np.ndarray:
    """Amplitudes by refocusing angle (degrees), R2 and echo."""
    angle = np.radians(angles)[:, None, None]
    keep, swap, tip, stay = np.cos(angle / 2) ** 2, np.sin(angle / 2) ** 2, np.sin(angle), np.cos(angle)
    half = np.exp(-rates * spacing / 2)[None, :, None]
    # At each pulse only odd orders of dephasing are filled. Entry k is order 2k + 1.
    dephasing, rephasing, stored = np.zeros((3, len(angles), len(rates), count + 1))
    dephasing[..., :1] = half
    echoes = []
    for _ in range(count):
        dephasing, rephasing, stored = (
            keep * dephasing + swap * rephasing + tip * stored,
            swap * dephasing + keep * rephasing - tip * stored,
            (tip / 2 * (rephasing - dephasing) + stay * stored) * np.exp(-spacing / T1_S),
        )
        echoes.append((rephasing * half)[..., 0])
        dephasing = np.concatenate([rephasing[..., :1], dephasing[..., :-1]], axis=-1) * half**2
        rephasing = np.concatenate([rephasing[..., 1:], np.zeros_like(rephasing[..., :1])], axis=-1) * half**2
    return np.stack(echoes, axis=-1)
