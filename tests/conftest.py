import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run two at a time; a thread pool in each would only compete for the CPUs.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The directory of public data sets, which is not part of the repository."""
    directory = os.environ.get("PUTAMEN_TEST_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("PUTAMEN_TEST_DATA does not name the directory of public data sets")
    return Path(directory)
