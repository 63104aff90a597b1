import pandas as pd
import pytest
from support.validation import SMALL

from putamen.workflows.evaluation.power.curves import compute_power_curves
from putamen.workflows.evaluation.power.scenario import PowerScenario
from putamen.workflows.evaluation.power.sessions import ScannedStudy, scan_sessions
from putamen.workflows.resources import Resources
from putamen.workflows.simulation.regional import create_regional_sensor, play_study


def compute_conflict_power(scenario, **options):
    table = compute_power_curves(
        scenario, [1], [5], Resources(1), cohorts=80, seed=0, pool=10, **options
    )
    return table.set_index("finding").loc["Conflict", "power"]


@pytest.mark.slow
def test_compute_power_curves_applies_correction():
    scenario = PowerScenario(SMALL.replace_settings(task="flanker", trials=30))
    # With five participants the smallest two-sided sign-flip p-value exceeds 0.05.
    assert compute_conflict_power(scenario) == 0
    assert compute_conflict_power(scenario, regional=True) == 0
    assert compute_conflict_power(scenario.replace_correction("none")) > 0


@pytest.mark.slow
def test_scan_sessions_first_runs_equal_shorter_session():
    scenario = PowerScenario(SMALL.replace_settings(trials=30))
    short_plan = scenario.create_plan(3, 2, 0)
    sensor = create_regional_sensor(short_plan, {"a": "putamen"})
    sessions = scan_sessions(scenario.create_plan(3, 3, 0), sensor, Resources(1))
    first_runs = {participant_id: runs[:2] for participant_id, runs in sessions.items()}
    truncated_study = ScannedStudy.from_sessions(short_plan, first_runs)
    short_study = play_study(short_plan)
    pd.testing.assert_frame_equal(truncated_study.decisions, short_study.decisions)
    for participant in short_plan.cohort:
        actual_recordings = truncated_study.get_recordings(participant, sensor)
        expected_recordings = short_study.get_recordings(participant, sensor)
        for actual, expected in zip(actual_recordings, expected_recordings, strict=True):
            pd.testing.assert_frame_equal(actual.series, expected.series)
            pd.testing.assert_frame_equal(actual.scan.confounds, expected.scan.confounds)
