"""Principal axes, without loading scikit-learn into the service."""

import numpy as np

from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats


def principal_axes(rows: Floats, count: int) -> Floats:
    """Finds the principal axes, strongest first: (features, at most `count`). It does not centre the rows."""
    wide = rows.shape[0] < rows.shape[1]
    values, vectors = np.linalg.eigh((rows @ rows.T if wide else rows.T @ rows).astype(np.float64))
    count = max(1, min(count, int((values > 1e-7 * values[-1]).sum())))
    strongest = vectors[:, : -count - 1 : -1].astype(rows.dtype)
    return unit_rows(strongest.T @ rows).T if wide else strongest
