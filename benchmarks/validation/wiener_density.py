"""Our Wiener first-passage density beside that of hddm-wfpt."""

import numpy as np
from support.reference_wiener import TOLERANCE, compare_densities


def main() -> None:
    table = compare_densities(21)
    compared = table.dropna(subset="expected")
    log_error = (compared["actual"] - compared["expected"]).abs().max(skipna=False)
    error = (np.exp(table["actual"]) - np.exp(table["expected"]).fillna(0)).abs().max(skipna=False)
    print(f"density, {len(table):,} points: largest difference {error:.1e}")
    print(f"log density, {len(compared):,} points: largest difference {log_error:.1e}")
    print(f"target: {TOLERANCE:.0e}")
    raise SystemExit(int(not (error <= TOLERANCE and log_error <= TOLERANCE)))


if __name__ == "__main__":
    main()
