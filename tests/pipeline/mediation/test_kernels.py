import numpy as np
import pytest
from scipy.linalg import toeplitz
from support.mediation_studies import SCHEDULES, SIGNALS, build_run_model

from putamen.pipeline.first_level.default_specs import build_run_models
from putamen.pipeline.first_level.design import PERIODS, RunDesign
from putamen.pipeline.mediation.kernels import build_run_blocks, has_coinciding_periods


def build_choice_blocks(run, only_run=False):
    """Return the blocks for a series with a canonical mean response to choices."""
    series = run.design.get_events("choice").sum(axis=1)[:, None]
    return build_run_blocks(run, series, "choice", only_run=only_run)


@pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
def test_build_run_blocks_kernel_measures_only_trial_amplitudes(schedule):
    run = build_run_model(schedule, 0)
    (block,) = build_choice_blocks(run)
    choices, outcomes = (run.design.get_events(period).toarray() for period in PERIODS)
    times = run.design.times
    noise = toeplitz(np.random.default_rng(0).normal(size=len(times)) * (times < 39))
    covariances = (choices @ choices.T, outcomes @ outcomes.T, noise)
    traces = [np.vdot(block.kernel, covariance) for covariance in covariances]
    np.testing.assert_allclose(traces, [1, 0, 0], atol=1e-5)
    fixed_effects = np.column_stack([*run.design.nuisance.values(), choices.sum(1)])
    np.testing.assert_allclose(block.kernel @ fixed_effects, 0, atol=1e-6)


def test_build_run_blocks_halves_only_run():
    run = build_run_model(SCHEDULES["bandit"], 0)
    assert len(build_choice_blocks(run, only_run=True)) == 2


def test_build_run_blocks_treats_coinciding_periods_as_one_event():
    design = build_run_model(SCHEDULES["bandit"], 0).design
    trials = design.trials.assign(
        outcome_onset=design.trials["choice_onset"],
        outcome_duration=design.trials["choice_duration"],
    )
    coinciding = RunDesign("coinciding", design.times, trials, design.nuisance)
    assert has_coinciding_periods(coinciding)
    assert not has_coinciding_periods(design)
    assert build_choice_blocks(build_run_models([coinciding], SIGNALS)[0])
