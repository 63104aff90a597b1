from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from putamen.simulate.clock import bin_drive_intervals, simulate_run
from putamen.simulate.session import BIN_DURATION, Paradigm, Step, Timing
from putamen.simulate.tasks.interface import Periods, Trial

TIMING = Timing(0.5, (2, 2), 1.0, (3, 3), approach=0.1)


class FirstOptionAgent:
    def __init__(self, population="putamen"):
        self.population = population

    def act(self, trial):
        return Step(
            0, 0.5, {self.population: 2.0}, {"critic": 4.0}, {"reported": 7.0, "hidden": 1.0}, 0.5
        )


def simulate_trials(trials, agent=None, timing=TIMING):
    def generate_trials(rng, run, n_trials):
        for trial in trials:  # noqa: UP028 (a list cannot be sent responses)
            yield trial

    paradigm = Paradigm(
        "t",
        "",
        generate_trials,
        FirstOptionAgent,
        {"signals": {"signal": "reported"}},
        timing=timing,
    )
    return simulate_run(agent or FirstOptionAgent(), paradigm, 0, np.random.default_rng(0))


def test_simulate_run_choice_period_spans_deferrals_and_approach():
    deferred = Trial("s", ("pass", "go"), (nan, 1), deferral="pass")
    executed = Trial("s", ("go", "pass"), (1.0, nan), deferral="pass")
    run = simulate_trials([deferred, executed, Trial("test", ("a", "b"), (nan, nan))])
    times = run.events[["onset", "choice_onset", "choice_duration", "outcome_onset"]]
    np.testing.assert_allclose(times, [[0, nan, nan, nan], [1, 0, 2.2, 4], [8, 8, 1.2, nan]])
    assert run.duration == pytest.approx(9.2)
    assert run.drives["putamen"].sum() * BIN_DURATION == pytest.approx(2 * (2.2 + 1.2))
    assert np.flatnonzero(run.drives["critic"] > 1e-9).tolist() == list(range(80, 90))
    assert "reported" in run.events
    assert "hidden" not in run.events
    assert "hidden" in run.truth


@pytest.mark.parametrize(("window", "expected_duration"), [(0.4, 1.0), (1.5, 1.5)])
def test_simulate_run_window_extends_choice_but_not_response_time(window, expected_duration):
    timing = Timing(delay=(2, 2), window=window)
    run = simulate_trials([Trial("s", ("a", "b"), (1.0, 0.0))], timing=timing)
    times = run.events.loc[0, ["response_time", "choice_duration", "outcome_onset"]]
    assert times.tolist() == pytest.approx([1, expected_duration, expected_duration + 2])
    assert run.drives["putamen"].sum() * BIN_DURATION == pytest.approx(2 * expected_duration)


def test_simulate_run_keeps_fixed_periods_and_drives_impulses():
    run = simulate_trials([Trial("s", ("a", "b"), (1.0, 0.0), periods=Periods(10, 0, 13, 0))])
    assert run.events.loc[0, list(Periods._fields)].tolist() == [10, 0, 13, 0]
    assert run.drives["putamen"].sum() * BIN_DURATION == pytest.approx(2)


def test_simulate_run_rejects_unknown_population():
    with pytest.raises(ValueError, match="cerebellum"):
        simulate_trials([Trial("s", ("a",), (1.0,))], FirstOptionAgent("cerebellum"))


@given(st.floats(0, 5), st.floats(0.01, 3), st.lists(st.floats(-2, 2), min_size=1, max_size=9))
def test_bin_bursts_matches_oversampled_reference(onset, duration, levels):
    times = (np.arange(161_000) + 0.5) * BIN_DURATION / 1000
    in_burst = (times >= onset) & (times < onset + duration)
    index = ((times - onset) / duration * len(levels)).astype(int).clip(0, len(levels) - 1)
    expected = (np.array(levels)[index] * in_burst).reshape(-1, 1000).mean(axis=1)
    np.testing.assert_allclose(
        bin_drive_intervals([(onset, duration, np.array(levels))], 8), expected, atol=0.02
    )
