import pytest
from support.bids import get_run_path, parse_test_study, write_events, write_tsv

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.errors import InputError

EVENTS = "onset duration c r\n0 1 A 1\n5 1 B {}"


def read_test_dataset(root, extra="", task="x"):
    rules = f'task = "{task}"\n[decisions]\nchoice = "c"\noutcome = "r"\n{extra}'
    return read_dataset(root, parse_test_study(rules))


def write_and_order_runs(root, names, extra=""):
    for name in names:
        write_events(root, f"sub-01_{name}", EVENTS.format(0))
    return [
        run.removeprefix("sub-01_")
        for run in read_test_dataset(root, extra).decisions["run"].unique()
    ]


@pytest.mark.parametrize(
    "names",
    [
        ["task-x_run-2", "task-x_run-10"],
        ["task-x", "task-x_run-2"],
        ["task-x_dir-PA_run-1", "task-x_dir-AP_run-2"],
        ["ses-day2_task-x_run-2", "ses-day10_task-x_run-1"],
        ["ses-pre_task-x", "ses-post_task-x"],
        ["ses-a_task-x", "ses-b_task-x"],
    ],
)
def test_order_runs_sorts_by_entities(names, tmp_path):
    assert write_and_order_runs(tmp_path, names) == names


def test_order_runs_rejects_unknown_order_only_if_values_carry(tmp_path):
    names = ["ses-placebo_task-x", "ses-drug_task-x"]
    with pytest.raises(InputError, match=r'order = \["ses-drug", "ses-placebo"\]'):
        write_and_order_runs(tmp_path, names)
    assert sorted(write_and_order_runs(tmp_path, names, 'reset = "session"')) == sorted(names)
    assert write_and_order_runs(tmp_path, names, 'order = ["ses-placebo", "ses-drug"]') == names
    sessions = "session_id acq_time\nses-drug 2020-02-01T10:00:00\nses-placebo 2020-01-01T10:00:00"
    write_tsv(tmp_path / "sub-01/sub-01_sessions.tsv", sessions)
    assert write_and_order_runs(tmp_path, names) == names


def test_order_runs_prefers_acquisition_times_to_run_numbers(tmp_path):
    (tmp_path / "sub-01").mkdir()
    rows = (
        f"func/sub-01_task-x_run-{number}_bold.nii.gz 2020-01-01T1{3 - number}:00:00"
        for number in (1, 2)
    )
    write_tsv(tmp_path / "sub-01/sub-01_scans.tsv", "\n".join(["filename acq_time", *rows]))
    names = ["task-x_run-2", "task-x_run-1"]
    assert write_and_order_runs(tmp_path, names) == names


def test_find_runs_filters_by_entities(tmp_path):
    names = [f"ses-{session}_task-x_run-0{run}" for session in (1, 2) for run in (1, 2, 3)]
    assert write_and_order_runs(tmp_path, names, "files = { ses = 2, run = [1, 3] }") == [
        names[3],
        names[5],
    ]


def test_find_runs_uses_most_specific_inherited_events(tmp_path):
    for run in ("01_task-x_run-1", "01_task-x_run-2", "02_task-x_run-1", "03_task-x_run-1"):
        for echo in (1, 2):
            get_run_path(tmp_path, f"sub-{run}_echo-{echo}", "bold.nii.gz").touch()
    write_tsv(tmp_path / "task-x_events.tsv", EVENTS.format(7))
    write_tsv(tmp_path / "sub-01/sub-01_task-x_events.tsv", EVENTS.format(8))
    write_events(tmp_path, "sub-01_task-x_run-02", EVENTS.format(9))
    write_events(tmp_path, "sub-03_task-x", EVENTS.format(6))
    assert read_test_dataset(tmp_path).decisions["outcome"][1::2].tolist() == [8, 9, 7, 6]


def test_find_runs_reports_image_without_events(tmp_path):
    get_run_path(tmp_path, "sub-01_task-x_run-2", "bold.nii.gz").touch()
    write_and_order_runs(tmp_path, ["task-x_run-1"])
    assert read_test_dataset(tmp_path).record.facts.runs_without_events == ["sub-01_task-x_run-2"]


def test_find_runs_skips_behavioural_files_of_scanned_session(tmp_path):
    write_tsv(get_run_path(tmp_path, "sub-01_ses-1_task-x", "beh.tsv", "beh"), "c r\nA 1\nB 0")
    write_tsv(get_run_path(tmp_path, "sub-01_ses-2_task-x", "beh.tsv", "beh"), "c r\nA 1\nB 0")
    get_run_path(tmp_path, "sub-01_ses-2_task-x", "x").with_name(
        "._sub-01_task-x_events.tsv"
    ).touch()
    assert write_and_order_runs(tmp_path, ["ses-2_task-x_run-1"]) == [
        "ses-1_task-x",
        "ses-2_task-x_run-1",
    ]


@pytest.mark.parametrize(
    ("run", "tail", "message"),
    [
        ("sub-01_task-x_run-01", "events.tsv", "are the same run"),
        ("sub-01_task-x_run-1_desc-old", "events.tsv", "are the same run"),
        ("sub-01_task-x_2", "events.tsv", "not a BIDS name"),
        ("sub-01_task-x_run-2", "events.csv", "ends in .tsv"),
    ],
)
def test_find_runs_rejects_duplicate_or_misnamed_events(run, tail, message, tmp_path):
    write_tsv(get_run_path(tmp_path, run, tail), EVENTS.format(0))
    with pytest.raises(InputError, match=message):
        write_and_order_runs(tmp_path, ["task-x_run-1"])


def test_find_runs_rejects_wrong_task_or_directory(tmp_path):
    write_and_order_runs(tmp_path, ["task-bandit", "task-x"])
    with pytest.raises(InputError, match="Did you mean 'bandit'"):
        read_test_dataset(tmp_path, task="Bandit")
    with pytest.raises(InputError, match="root directory of a BIDS dataset"):
        read_test_dataset(tmp_path / "sub-01")
    with pytest.raises(InputError, match="cannot be read"):
        read_test_dataset(tmp_path / "absent")
