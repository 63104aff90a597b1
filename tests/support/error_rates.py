"""The acceptance limit for a measured false-positive rate."""

from scipy.stats import binom


def compute_rate_limit(study_count: int, test_count: int, rate: float = 0.05) -> float:
    """Return the highest rate not significantly above ``rate``, corrected for ``test_count``."""
    return float(binom.isf(0.05 / test_count, study_count, rate) / study_count)
