"""Input past a stated limit is refused from its size or header, within a memory limit."""

import gzip
import json
import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest
from support.imaging import create_bandit_dataset

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS"),
]

MEMORY_LIMITED_SCRIPT = """
import contextlib, io, json, resource, sys
from putamen.workflows import api
from putamen.workflows.cli import main

api.check(sys.argv[2])  # Allocators reserve their address space on first use.
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**28
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for command in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()) as e:
        status = main(command)
    print(json.dumps([status, e.getvalue()]))
"""


def extend_to_gigabyte(path):
    with path.open("ab") as file:
        file.truncate(2**30)


def create_header_writer(*shape):
    def write_header(path):
        header = nib.Nifti1Header()
        header.set_data_shape(shape)
        header.set_data_offset(352)
        path.write_bytes(gzip.compress(header.binaryblock + bytes(4)))

    return write_header


def write_too_many_decisions(path):
    rows = (f"{t}\t0.001\t{'AB'[n % 2]}\t{n % 3 % 2}\t{t + 0.005}" for n, t in enumerate(ONSETS))
    path.write_text("\n".join(["onset\tduration\tchoice\treward\toutcome_onset", *rows]))


ONSETS = np.linspace(1, 90, 5001)
RUN = "run {bids} {out}"
SCAN = "derivatives/fmriprep/sub-02/func/*"
CASES = {
    "study file": (RUN, "code/study.toml", extend_to_gigabyte, "262,144"),
    "events": (RUN, "sub-02/func/*events.tsv", extend_to_gigabyte, "16,777,216"),
    "events to draft from": (
        "init {bids} --study {out}",
        "sub-*/func/*events.tsv",
        extend_to_gigabyte,
        "16,777,216",
    ),
    "decisions in a run": (RUN, "sub-02/func/*events.tsv", write_too_many_decisions, "5,000"),
    "participants": (RUN, "participants.tsv", extend_to_gigabyte, "67,108,864"),
    "table": (
        "fit {bids}/participants.tsv {out}",
        "participants.tsv",
        extend_to_gigabyte,
        "67,108,864",
    ),
    "confounds": (RUN, SCAN + "timeseries.tsv", extend_to_gigabyte, "67,108,864"),
    "sidecar": (RUN, SCAN + "bold.json", extend_to_gigabyte, "67,108,864"),
    "voxels": (
        RUN,
        SCAN + "bold.nii.gz",
        create_header_writer(257, 256, 256, 60),
        "16,777,216 voxels",
    ),
    "volumes": (
        RUN,
        SCAN + "bold.nii.gz",
        create_header_writer(97, 115, 20, 20_001),
        "20,000 volumes",
    ),
    "values": (
        RUN,
        SCAN + "bold.nii.gz",
        create_header_writer(256, 256, 256, 513),
        "8,589,934,592 values",
    ),
    "brain mask": (
        RUN,
        SCAN + "mask.nii.gz",
        create_header_writer(257, 256, 256),
        "16,777,216 voxels",
    ),
    "region": (RUN, "code/value.nii.gz", create_header_writer(513, 512, 512), "134,217,728 voxels"),
}


@pytest.fixture(scope="module")
def command_results(tmp_path_factory):
    """All cases share one process, whose imports take longer than they do."""
    directory = tmp_path_factory.mktemp("limits")
    valid_bids = create_bandit_dataset(directory / "valid", participant_count=2, n_trials=12)
    commands = []
    modified_paths = []
    for name, (command, pattern, modify_file, _) in CASES.items():
        bids = shutil.copytree(valid_bids, directory / name)
        modified_paths.append(sorted(bids.glob(pattern)))
        for path in modified_paths[-1]:
            modify_file(path)
        commands.append([word.format(bids=bids, out=directory / "out") for word in command.split()])
    stdout = subprocess.check_output(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, json.dumps(commands), valid_bids]
    )
    assert not (directory / "out").exists()
    results = zip(map(json.loads, stdout.splitlines()), modified_paths, strict=True)
    return dict(zip(CASES, results, strict=True))


@pytest.mark.parametrize("case", CASES)
def test_main_names_the_oversized_file_and_its_limit(command_results, case):
    (status, message), paths = command_results[case]
    assert status == 2
    assert str(paths[0]) in message
    assert CASES[case][-1] in message
