"""As in a container: the installation, the data and the home directory are read-only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.imaging import create_bandit_dataset

from putamen.workflows import cli

# Root ignores permissions unless it gives up that capability.
DROP_PRIVILEGES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
pytestmark = pytest.mark.slow

SCRIPT = """
import os, sys
if sys.argv[2] == "command":
    from putamen.workflows import cli
    assert cli.main(["check", sys.argv[1]]) == 0
else:
    import putamen.workflows.engine.slurm_job
from putamen.pipeline.mediation import bootstrap
import numpy as np
assert bootstrap.__file__.startswith(os.environ["HOME"]) and not os.access(sys.argv[1], os.W_OK)
values = np.c_[1:10].astype(float)
print(bootstrap.compute_bca_intervals(values, np.asarray, 100, np.random.default_rng(0)).estimate)
"""


@pytest.mark.skipif(
    bool(DROP_PRIVILEGES) and not shutil.which("setpriv"), reason="root may write anywhere"
)
@pytest.mark.parametrize("entry_point", ["command", "slurm job"])
def test_entry_point_compiles_in_a_read_only_installation_and_leaves_no_cache(
    tmp_path, entry_point
):
    read_only_root = tmp_path / "read only"
    temporary_directory = tmp_path / "tmp"
    for package in ("models", "pipeline", "simulate", "workflows"):
        source = Path(cli.__file__).parents[1] / package
        copy = read_only_root / "putamen" / package
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns("*.nb?"))
    bids = create_bandit_dataset(read_only_root / "bids", participant_count=2, n_trials=12)
    temporary_directory.mkdir()
    environment = {
        "HOME": read_only_root,
        "PYTHONPATH": read_only_root,
        "TMPDIR": temporary_directory,
        "PATH": os.environ["PATH"],
    }
    subprocess.run(["chmod", "-R", "a-w", read_only_root], check=True)
    try:
        command = [*DROP_PRIVILEGES, sys.executable, "-c", SCRIPT, bids, entry_point]
        process = subprocess.run(
            command, env=environment, cwd=read_only_root, capture_output=True, text=True
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", read_only_root], check=True)
    assert process.stderr == ""
    assert process.returncode == 0
    assert process.stdout.endswith("[5.]\n")
    assert not list(temporary_directory.iterdir())
