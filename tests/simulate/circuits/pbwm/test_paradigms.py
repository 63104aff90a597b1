import pickle

import numpy as np
import pandas as pd
import pytest

from putamen.simulate.circuits.pbwm.paradigms import PARADIGMS
from putamen.simulate.clock import simulate_run
from putamen.simulate.session import BIN_DURATION, CircuitTraits
from putamen.simulate.tasks.interface import Trial

PARADIGMS_BY_NAME = {paradigm.name: paradigm for paradigm in PARADIGMS}


def simulate_session(name, seed=0, **traits):
    paradigm = PARADIGMS_BY_NAME[name]
    rng = np.random.default_rng(seed)
    return simulate_run(paradigm.agent(CircuitTraits(**traits), rng), paradigm, 0, rng)


def center_drive_and_signal(run, population, signal, period):
    # In the first trials the stripes are still filling, which also drives them.
    events = run.events[6:].dropna(subset=f"{period}_onset")
    drive = run.drives[population][(events[f"{period}_onset"] / BIN_DURATION).astype(int) + 2]
    pair = np.array([drive, events[signal]])
    return pair - pair.mean(axis=1, keepdims=True)


@pytest.mark.parametrize("paradigm", PARADIGMS, ids=PARADIGMS_BY_NAME)
def test_simulate_run_signals_correlate_with_population_drives(paradigm):
    # In about one run in five, gating is nearly constant, so the runs are pooled.
    runs = [simulate_session(paradigm.name, seed) for seed in range(5)]
    populations = {"dopamine": "critic", "gating": "stripes", "conflict": "acc"}
    for name, signal in paradigm.study["signals"].items():
        pairs = [
            center_drive_and_signal(run, populations[name], name, signal["period"]) for run in runs
        ]
        assert np.corrcoef(np.hstack(pairs))[0, 1] > 0.85
    run = runs[0]
    assert all(np.abs(drive).max() < 8 for drive in run.drives.values())
    assert (
        run.events["dopamine" if "dopamine" in run.events else "outcome"]
        .isna()
        .equals(run.events["outcome_onset"].isna())
    )
    assert pickle.loads(pickle.dumps(paradigm)).name == paradigm.name


def test_simulate_run_dopamine_equals_outcome_minus_value():
    run = simulate_session("sir")
    np.testing.assert_allclose(run.truth["dopamine"], run.events["outcome"] - run.truth["value"])


@pytest.mark.slow
def test_simulate_run_conflict_is_highest_on_conflicting_stroop_items():
    events = pd.concat(simulate_session("stroop", seed).events for seed in range(8))
    conflict = events.groupby("condition")["conflict"].mean()
    assert conflict["conflict"] > max(conflict["neutral"], conflict["congruent"])


def test_create_agent_applies_traits():
    assert simulate_session("sir", learner=False).events["dopamine"].max() == 0
    assert not simulate_session("sir", lesions=frozenset({"dopamine"})).drives["critic"].any()
    assert not simulate_session("sir", lesions=frozenset({"pfc"})).drives["stripes"].any()


def test_act_rejects_trial_outside_repertoire():
    agent = PARADIGMS_BY_NAME["axcpt"].agent(CircuitTraits(), np.random.default_rng(0))
    with pytest.raises(ValueError, match="repertoire"):
        agent.act(Trial("Q", ("left", "right"), (0.0, 1.0)))
