"""Predictions of learning by efference copy (Fee 2012)."""

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.efference import WIRINGS, CircuitVariant, EfferenceCopyCircuit
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    is_significantly_decreasing,
    is_significantly_greater,
    phenomenon,
    summarize_series,
)

SOURCE = "Fee 2012"

_CUES = np.eye(2)
_TRIAL_COUNT = 200
_FINAL_TRIAL_COUNT = 50
_INTERTRIAL_SECONDS = 1000.0  # Long enough for the eligibility traces to decay to zero.
_ACCURACY_LABEL = "Correct saccades"


def _train_circuit(
    rng: np.random.Generator, variant: CircuitVariant, delay: float = 0.5, imposed: bool = False
) -> Floats:
    """Return the cues and the correctness of the circuit's choices, shape (2, n_trials).

    Cue i rewards saccade i. With ``imposed``, a random saccade is executed instead of the choice.
    """
    circuit = EfferenceCopyCircuit(2, 2, rng, variant)
    history = []
    for cue in rng.integers(2, size=_TRIAL_COUNT):
        preferred = circuit.choose_action(_CUES[cue])
        action = int(rng.integers(2)) if imposed else preferred
        circuit.execute_action(_CUES[cue], action, imposed)
        circuit.decay_traces(delay)
        circuit.apply_reward(_CUES[cue], float(action == cue))
        circuit.decay_traces(_INTERTRIAL_SECONDS)
        history.append((cue, preferred == cue))
    return np.array(history, float).T


def _train_replicates(
    replicates: Replicates,
    condition: int,
    variant: CircuitVariant,
    delay: float = 0.5,
    imposed: bool = False,
) -> Floats:
    generators = replicates.spawn_generators(condition=condition)
    return np.array([_train_circuit(rng, variant, delay, imposed) for rng in generators])


def _compute_final_accuracy(histories: Floats) -> Floats:
    return histories[:, 1, -_FINAL_TRIAL_COUNT:].mean(axis=1)


def _compute_learning_curve(successes: Floats) -> dict[int, Floats]:
    ends = range(25, successes.shape[1] + 1, 25)
    return {end: successes[:, end - 25 : end].mean(axis=1) for end in ends}


def _format_percentages(conditions: dict) -> str:
    return ", ".join(f"{np.mean(samples):.0%}" for samples in conditions.values())


@phenomenon(
    1,
    "Learning with silent spiny neurons",
    SOURCE,
    "A copy of the action lets cells learn before they fire",
    "Last 50 of 200 trials ≥ 90% correct; Hebbian control ≤ 55%",
)
def silent_cells(replicates: Replicates) -> Measurement:
    copy = _train_replicates(replicates, 0, CircuitVariant())
    hebbian = _train_replicates(replicates, 1, CircuitVariant(hebbian=True))
    accuracy = _compute_final_accuracy(copy).mean()
    control = _compute_final_accuracy(hebbian).mean()
    return Measurement(
        f"{accuracy:.0%}; Hebbian control {control:.0%}",
        accuracy >= 0.9 and control <= 0.55,
        summarize_series(
            {
                "efference copy": _compute_learning_curve(copy[:, 1]),
                "Hebbian": _compute_learning_curve(hebbian[:, 1]),
            }
        ),
        MeasurementPlot("line", "Trial", _ACCURACY_LABEL, 0.5),
    )


def _measure_weight_changes(
    rng: np.random.Generator, reward: float
) -> tuple[Floats, Floats, float]:
    """Return the Go and NoGo changes, active synapse first, and the largest copy-weight change."""
    circuit = EfferenceCopyCircuit(3, 3, rng, CircuitVariant())
    contexts = np.eye(3)
    circuit.go, circuit.nogo = rng.uniform(0.1, 0.9, (2, 3, 3))
    circuit.values[:] = rng.uniform(0.2, 0.8, 3)
    before = np.array([circuit.go, circuit.nogo, circuit.copy_weights])
    cue = int(rng.integers(3))
    action = circuit.choose_action(contexts[cue])
    circuit.execute_action(contexts[cue], action)
    circuit.decay_traces(0.5)
    circuit.apply_reward(contexts[cue], reward)
    change = np.array([circuit.go, circuit.nogo, circuit.copy_weights]) - before
    go, nogo, copy = np.roll(change, (-cue, -action), axis=(1, 2)).reshape(3, -1)
    return go, nogo, np.abs(copy).max()


@phenomenon(
    2,
    "Specific plasticity",
    SOURCE,
    "Context, copy and dopamine must coincide",
    "Only the active context's synapse on the executed channel changes; dips raise NoGo; "
    "copy weights never change",
)
def specific_plasticity(replicates: Replicates) -> Measurement:
    changes: dict[str, dict[str, Floats]] = {}
    for name, reward in (("burst", 1), ("dip", 0)):
        results = [
            _measure_weight_changes(rng, reward)
            for rng in replicates.spawn_generators(condition=reward)
        ]
        go, nogo, copy = map(np.array, zip(*results, strict=True))
        other_changes = np.abs(np.hstack([go[:, 1:], nogo[:, 1:]])).max(axis=1)
        changes[name] = {
            "Go": go[:, 0],
            "NoGo": nogo[:, 0],
            "all others": other_changes,
            "copy": copy,
        }
    largest_other_change = max(
        synapse_changes[kind].max()
        for synapse_changes in changes.values()
        for kind in ("all others", "copy")
    )
    go = changes["burst"]["Go"]
    nogo = changes["dip"]["NoGo"]
    return Measurement(
        f"Go {go.mean():+.3f} after bursts, NoGo {nogo.mean():+.3f} after dips; "
        f"largest other change {largest_other_change:g}",
        largest_other_change == 0
        and is_significantly_greater(go)
        and is_significantly_greater(nogo),
        summarize_series(changes),
        MeasurementPlot("bar", "Synapse", "Change in weight", 0),
    )


@phenomenon(
    3,
    "Crosstalk harms learning",
    SOURCE,
    "The copy must keep to its own channel",
    "Accuracy falls over crosstalk of 0.1, 0.25, 0.4 and 0.5",
)
def crosstalk(replicates: Replicates) -> Measurement:
    accuracy = {
        fraction: _compute_final_accuracy(
            _train_replicates(replicates, index, CircuitVariant(crosstalk=fraction))
        )
        for index, fraction in enumerate((0.1, 0.25, 0.4, 0.5))
    }
    plot = MeasurementPlot("line", "Share of the copy in the wrong channel", _ACCURACY_LABEL, 0.5)
    return Measurement(
        _format_percentages(accuracy),
        is_significantly_decreasing(accuracy.values()),
        summarize_series({"": accuracy}),
        plot,
    )


@phenomenon(
    4,
    "Context must diverge",
    SOURCE,
    "Every context must reach every channel",
    "The direct pathway does not learn an unconnected pair (≤ 55%), but does a connected one",
)
def divergence(replicates: Replicates) -> Measurement:
    connected = np.array([[False, True], [True, True]])
    variants = {
        "direct potentiation": CircuitVariant(
            depression=False, indirect=False, connected=connected
        ),
        "whole rule": CircuitVariant(connected=connected),
    }
    accuracy = {}
    for index, (name, variant) in enumerate(variants.items()):
        cues, successes = _train_replicates(replicates, index, variant)[
            ..., _TRIAL_COUNT // 2 :
        ].swapaxes(0, 1)
        accuracy[name] = {
            pair: np.mean(successes, axis=1, where=cues == cue)
            for cue, pair in enumerate(("unconnected", "connected"))
        }
    unconnected_accuracy, connected_accuracy = accuracy["direct potentiation"].values()
    whole_rule_accuracy = accuracy["whole rule"]["unconnected"].mean()
    return Measurement(
        f"unconnected {unconnected_accuracy.mean():.0%}, "
        f"connected {connected_accuracy.mean():.0%}; "
        f"the whole rule reaches {whole_rule_accuracy:.0%} without the pair, "
        "by suppressing the only other saccade",
        unconnected_accuracy.mean() <= 0.55
        and is_significantly_greater(connected_accuracy, unconnected_accuracy),
        summarize_series(accuracy),
        MeasurementPlot("bar", "Cue and its rewarded saccade", _ACCURACY_LABEL, 0.5),
    )


@phenomenon(
    5,
    "A low-level copy helps",
    SOURCE,
    "Only a copy from the colliculus reports saccades that other circuits start",
    "After imposed saccades, preference ≥ 90% in wirings 4B and 4C, ≤ 55% in 3A and 4A",
)
def low_level_copy(replicates: Replicates) -> Measurement:
    preference = {
        name: _compute_final_accuracy(
            _train_replicates(replicates, index, CircuitVariant(wiring), imposed=True)
        )
        for index, (name, wiring) in enumerate(WIRINGS.items())
    }
    means = {name: samples.mean() for name, samples in preference.items()}
    return Measurement(
        ", ".join(f"{name} {mean:.0%}" for name, mean in means.items()),
        min(means["4B"], means["4C"]) >= 0.9 and max(means["3A"], means["4A"]) <= 0.55,
        summarize_series({"": preference}),
        MeasurementPlot("bar", "Wiring", "Preference for the rewarded saccade", 0.5),
    )


@phenomenon(
    6,
    "The trace bridges a delay",
    SOURCE,
    "An eligibility trace carries credit to a later reward",
    "Accuracy falls over delays of 0, 2 and 5 s",
)
def delayed_reward(replicates: Replicates) -> Measurement:
    accuracy = {
        delay: _compute_final_accuracy(
            _train_replicates(replicates, delay, CircuitVariant(), delay)
        )
        for delay in (0, 2, 5)
    }
    plot = MeasurementPlot("line", "Delay of reward (s)", _ACCURACY_LABEL, 0.5)
    return Measurement(
        _format_percentages(accuracy),
        is_significantly_decreasing(accuracy.values()),
        summarize_series({"": accuracy}),
        plot,
    )


def _train_sequence(rng: np.random.Generator, action_as_context: bool) -> list[bool]:
    """Return success by trial, when a brief cue starts two actions and only (0, 1) is rewarded."""
    circuit = EfferenceCopyCircuit(3, 2, rng, CircuitVariant())
    cue, *action_contexts = np.eye(3)
    successes = []
    for _ in range(2 * _TRIAL_COUNT):
        context = cue
        actions = []
        for _ in range(2):
            actions.append(circuit.choose_action(context))
            circuit.execute_action(context, actions[-1])
            circuit.decay_traces(0.5)
            context = action_contexts[actions[-1]] if action_as_context else np.zeros(3)
        successes.append(actions == [0, 1])
        circuit.apply_reward(cue, float(successes[-1]))
        circuit.decay_traces(_INTERTRIAL_SECONDS)
    return successes


@phenomenon(
    10,
    "Sequences",
    SOURCE,
    "An action can be the context of the next",
    "A then B on ≥ 90% of trials, only with the last action as context",
)
def sequences(replicates: Replicates) -> Measurement:
    cue_only, chained = (
        np.array(
            [
                _train_sequence(rng, bool(condition))
                for rng in replicates.spawn_generators(condition=condition)
            ]
        )
        for condition in (0, 1)
    )
    accuracy = chained[:, -_FINAL_TRIAL_COUNT:].mean()
    control = cue_only[:, -_FINAL_TRIAL_COUNT:].mean()
    return Measurement(
        f"{accuracy:.0%}; {control:.0%} without",
        accuracy >= 0.9 > control,
        summarize_series(
            {
                "action as context": _compute_learning_curve(chained),
                "cue alone": _compute_learning_curve(cue_only),
            }
        ),
        MeasurementPlot("line", "Trial", "A then B", 0.25),
    )


PHENOMENA = (
    silent_cells,
    specific_plasticity,
    crosstalk,
    divergence,
    low_level_copy,
    delayed_reward,
    sequences,
)
