from math import nan

import numpy as np
import pytest

from putamen.simulate.circuits.actor import Actor, LearningRates
from putamen.simulate.circuits.paradigms import MAZE
from putamen.simulate.circuits.plasticity import Synapses, apply_three_factor_rule
from putamen.simulate.cohort import create_cohort
from putamen.simulate.session import CircuitTraits
from putamen.simulate.tasks.interface import Trial


def train_one_trial(traits, outcome, **rates):
    actor = Actor(traits, np.random.default_rng(0), LearningRates(0.1, **rates))
    actor.learn_outcome(Trial("cue", ("a", "b"), (outcome, outcome)), 0)
    return actor


def test_learn_outcome_updates_only_chosen_channel():
    actor = train_one_trial(CircuitTraits(), 1.0)
    changed = actor.synapses["cue", "a"]
    assert changed.go == pytest.approx(0.525)
    assert changed.nogo == pytest.approx(0.475)
    assert actor.synapses["cue", "b"] == Synapses()
    assert actor.values["cue"] == pytest.approx(0.525)


@pytest.mark.parametrize(
    ("traits", "outcome", "avoids", "expected_go"),
    [
        (CircuitTraits(), nan, False, 0.5),
        (CircuitTraits(learner=False), 1.0, True, 0.5),
        (CircuitTraits(learner=False), 0.0, True, 0.475),
        (CircuitTraits(learner=False), 0.0, False, 0.5),
        (CircuitTraits(lesions=frozenset({"dopamine"})), 0.0, True, 0.5),
        (CircuitTraits(burst_gain=0.25), 1.0, False, 0.50625),
    ],
)
def test_learn_outcome_scales_with_dopamine_traits(traits, outcome, avoids, expected_go):
    actor = train_one_trial(traits, outcome, nonlearners_avoid=avoids)
    assert actor.synapses["cue", "a"].go == pytest.approx(expected_go)


def test_apply_three_factor_rule_only_potentiates_without_depression():
    assert apply_three_factor_rule(0.5, 0.5, 1.0, 1.0, 0.1, False) == pytest.approx((0.55, 0.5))
    assert apply_three_factor_rule(0.5, 0.5, 1.0, -1.0, 0.1, False) == pytest.approx((0.5, 0.55))


@pytest.mark.parametrize(
    ("null", "frozen"), [("frozen-weights", "recruitment"), ("frozen-surprise", "surprise")]
)
def test_simulate_runs_null_circuit_freezes_signal_and_preserves_behaviour(null, frozen):
    intact, changed = (
        create_cohort(1, 1, 5, lesions=lesions)[0].simulate_runs(MAZE, 1)[0]
        for lesions in ((), [null])
    )
    assert changed.events.equals(intact.events)
    assert changed.truth[frozen].nunique() == 1
    assert intact.truth[frozen].nunique() > 1


@pytest.mark.parametrize(("null", "expected"), [((), (0, 0.8)), (["direct-link"], (0.64, 0))])
def test_simulate_runs_thalamus_mediates_presma_drive_unless_direct_link(null, expected):
    runs = create_cohort(1, 1, 0, lesions=null)[0].simulate_runs(MAZE, 30)
    drives = np.vstack(
        [run.truth[["putamen_drive", "thalamus_drive", "presma_drive"]] for run in runs]
    )
    slopes = np.linalg.lstsq(drives[:, :2], drives[:, 2])[0]
    np.testing.assert_allclose(slopes, expected, atol=0.1)
