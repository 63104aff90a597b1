"""CPU time and memory, compared with peer libraries. Run as ``python -m speed.NAME``."""

import sys
from pathlib import Path

# Make the tests' generators and references importable as the package `support`.
sys.path.append(str(Path(__file__).parents[2] / "tests"))
