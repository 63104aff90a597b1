import subprocess
import sys

import pytest

SCRIPT = """
from functools import partial
from putamen.workflows.jobs import run_jobs
from putamen.workflows.resources import Resources

print(run_jobs([partial(pow, 2, n) for n in range(4)], "powers", Resources(nprocs=2)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a script needs its main guard")
@pytest.mark.slow
def test_run_jobs_does_not_rerun_a_script_without_a_main_guard(tmp_path):
    script = tmp_path / "plan.py"
    script.write_text(SCRIPT)
    assert subprocess.check_output([sys.executable, script], text=True) == "[1, 2, 4, 8]\n"
