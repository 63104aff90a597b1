"""Running steps as Nipype nodes, locally or on a Slurm cluster."""

import os

# Nipype otherwise asks a server for its latest version.
os.environ.setdefault("NIPYPE_NO_ET", "1")
os.environ.setdefault("NO_ET", "1")
