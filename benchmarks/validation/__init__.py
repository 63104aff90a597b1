"""Error rates and power on simulated and real data. Run as ``python -m validation.NAME``."""

import sys
from pathlib import Path

# Make the tests' generators and references importable as the package `support`.
sys.path.append(str(Path(__file__).parents[2] / "tests"))
