"""Open-set error rates, as NIST defines them, from arrays of scores. A refused attempt scores -inf."""

import numpy as np
from scipy.stats import beta

from kcnrc.plumbing.arrays import Floats


def fnir_at_fpir(genuine: Floats, strangers: Floats, fpir: Floats | float) -> Floats:
    """The share of genuine attempts missed at the threshold that, with hindsight, admits that share of strangers."""
    allowed = np.minimum(np.floor(np.multiply(fpir, len(strangers)) + 1e-9).astype(int), len(strangers) - 1)
    thresholds = np.sort(strangers)[::-1][allowed]
    return np.asarray(np.searchsorted(np.sort(genuine), thresholds, side="right") / len(genuine))


def confidence_interval(rate: float, trials: float) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    count = rate * trials
    low = float(beta.ppf(0.025, count, trials - count + 1)) if count > 0 else 0.0
    return low, float(beta.ppf(0.975, count + 1, trials - count)) if count < trials else 1.0
