from putamen.simulate.circuits.paradigms import MAZE
from putamen.simulate.cohort import create_cohort


def test_create_cohort_assigns_exact_learner_count_and_alternates_states():
    cohort = create_cohort(55, 0.28, 1, ("off", "on"))
    assert sum(participant.traits.learner for participant in cohort) == 15
    assert [participant.dopamine for participant in cohort[:3]] == ["off", "on", "off"]
    assert {participant.traits.burst_gain for participant in cohort} == {0, 0.25, 1}


def test_simulate_runs_depends_on_seed_but_not_cohort_size():
    small, large, reseeded = (
        create_cohort(size, 1, seed)[1].simulate_runs(MAZE, 1)[0]
        for size, seed in ((2, 0), (9, 0), (2, 1))
    )
    assert small.events.equals(large.events)
    assert not small.events.equals(reseeded.events)


def test_simulate_runs_resets_learning_with_fresh_cues():
    for run in create_cohort(1, 1, 0)[0].simulate_runs(MAZE, 3):
        assert run.truth["advantage"].iloc[0] == 0
        assert run.truth["advantage"].iloc[-1] > 0
