"""Compare each task's targets with its rules, applied independently to the displayed stimuli."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from putamen.simulate.tasks.interface import Response
from putamen.simulate.tasks.memory import AX_CPT, ONE_TWO_AX, SIR, SIR2
from putamen.simulate.tasks.multitask import MULTITASK
from putamen.simulate.tasks.stroop import STROOP, STROOP_TRAINING
from putamen.simulate.tasks.wcst import DIMENSIONS, generate_wcst_trials


def draw_trials(task, n_trials=6000):
    return list(task(np.random.default_rng(0), 0, n_trials))


def get_rewarded_options(trial):
    return [
        option
        for option, outcome in zip(trial.options, trial.outcomes, strict=True)
        if outcome == 1
    ]


@pytest.mark.parametrize(("task", "ignore_fraction"), [(SIR, 1 / 2), (SIR2, 1 / 3)])
def test_sir_recall_targets_letter_stored_in_slot(task, ignore_fraction):
    memory = {}
    trials = draw_trials(task)
    for trial in trials:
        if trial.state.startswith("recall"):
            assert get_rewarded_options(trial) == [trial.target]
            assert trial.target == memory.pop(trial.state[6:])
            assert not trial.features
            continue
        assert trial.features == (trial.target,)
        assert np.isnan(trial.outcomes).all()
        if trial.state.startswith("store"):
            assert trial.state[5:] not in memory
            memory[trial.state[5:]] = trial.target
    assert np.mean([trial.state == "ignore" for trial in trials]) == pytest.approx(
        ignore_fraction, abs=0.02
    )


def test_ax_cpt_has_expected_targets_and_pair_frequencies():
    trials = draw_trials(AX_CPT)
    for first, second in pairwise(trials):
        assert (second.target == "right") == (first.state + second.state == "AX")
    pairs = Counter(
        cue.state + probe.state for cue, probe in zip(trials[::2], trials[1::2], strict=True)
    )
    frequencies = {pair: count / 3000 for pair, count in pairs.items()}
    assert frequencies == pytest.approx({"AX": 0.7, "AY": 0.1, "BX": 0.1, "BY": 0.1}, abs=0.02)


def test_one_two_ax_targets_depend_on_last_digit():
    trials = draw_trials(ONE_TWO_AX, 20_000)
    for first, second in pairwise(trials):
        if first.state in "12":
            target_pair = {"1": "AX", "2": "BY"}[first.state]
        assert (second.target == "right") == (first.state + second.state == target_pair)
        assert get_rewarded_options(second) == ([second.target] if second.state in "XYZ" else [])
    probes = [trial.target == "right" for trial in trials if trial.state in "XYZ"]
    assert np.mean(probes) == pytest.approx(1 / 4 + 1 / 18, abs=0.02)
    assert len(probes) / sum(trial.state in "12" for trial in trials) == pytest.approx(2.5, abs=0.1)


def test_stroop_targets_follow_instruction():
    trials = draw_trials(STROOP, 24)
    for cue, item in zip(trials[::2], trials[1::2], strict=True):
        displayed = dict(feature.split() for feature in item.features)
        assert item.target == displayed[{"read": "word", "name": "ink"}[cue.columns["item"]]]
        agreement = {(1, 1): "neutral", (2, 1): "congruent", (2, 2): "conflict"}
        assert item.columns["condition"] == agreement[len(displayed), len(set(displayed.values()))]


def test_stroop_training_has_three_words_per_ink():
    displayed = Counter(trial.features for trial in draw_trials(STROOP_TRAINING, 32)[1::2])
    assert displayed == {("word red",): 6, ("word green",): 6, ("ink red",): 2, ("ink green",): 2}


def test_generate_wcst_trials_switches_hidden_rule_after_ten_correct():
    trials = generate_wcst_trials(np.random.default_rng(0), 0, 100)
    trial = next(trials)
    rules = []
    for number in range(45):
        (answer,) = get_rewarded_options(trial)
        assert answer in trial.features
        assert trial.target is None
        rules += [name for name, values in DIMENSIONS.items() if answer in values]
        trial = trials.send(Response(answer, float(number != 15), 0.0))
    assert [index for index in range(1, 45) if rules[index] != rules[index - 1]] == [10, 26, 36]


def test_multitask_targets_follow_each_task_rule():
    previous = target_pair = ""
    trials = draw_trials(MULTITASK)
    for trial in trials:
        instruction, _, colour, item = (feature.split()[-1] for feature in trial.features)
        target_pair = {"1": "AX", "2": "BY"}.get(item, target_pair)
        answers = {
            "read": f"say {item.lower()}",
            "name": f"say {colour}",
            "AX-CPT": "right" if previous + item == "AX" else "left",
            "1-2-AX": "right" if previous + item == target_pair else "left",
        }
        assert trial.target == answers[instruction]
        previous = item
    assert len(trials[0].options) == 25
    assert {trial.columns["task"] for trial in trials[:100]} == {"Stroop", "AX-CPT", "1-2-AX"}
