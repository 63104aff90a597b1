import pytest
from support.scans import ScanDataset


@pytest.fixture
def scan_dataset(tmp_path):
    return ScanDataset(tmp_path)
