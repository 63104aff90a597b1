"""Array types used throughout the models."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


def make_read_only(values: np.ndarray) -> np.ndarray:
    """Return a contiguous, read-only view, so that compiled callers all see one array type."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view
