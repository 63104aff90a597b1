"""Response latency in the action-selection loop, and habit formation."""

from dataclasses import replace
from itertools import repeat

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.actor import Actor, LearningRates
from putamen.simulate.circuits.loop import GO, GPI, Loop
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    is_significantly_decreasing,
    is_significantly_greater,
    phenomenon,
    summarize_series,
)
from putamen.simulate.session import CircuitTraits
from putamen.simulate.tasks.choices import SIDES, compute_saccade_priming, generate_saccade_trials
from putamen.simulate.tasks.interface import Trial

_HABIT_INPUT = np.full(2, 0.2)


def _simulate_saccade_blocks(rng: np.random.Generator) -> Floats:
    """Return mean latency, Go rate and GPi rate late in each block, shape (2 blocks, 2 sides, 3).

    Side 0 is rewarded in the first block.
    Rates are those of the target's channel over the first 40 cycles, before any response.
    """
    actor = Actor(CircuitTraits(), rng, LearningRates(), compute_saccade_priming)
    sums = np.zeros((2, 2, 3))
    counts = np.zeros((2, 2, 1))
    first_rewarded_side = None
    for index, (trial, selection) in enumerate(
        actor.run_trials(generate_saccade_trials(rng, 0, 120))
    ):
        first_rewarded_side = first_rewarded_side or trial.columns["rewarded_side"]
        if index % 60 >= 40:
            rates = actor.get_loop(trial).rates[:40, :, SIDES.index(trial.state)].mean(axis=0)
            cell = index // 60, int(trial.state != first_rewarded_side)
            sums[cell] += selection.cycles, rates[GO], rates[GPI]
            counts[cell] += 1
    return sums / counts


@phenomenon(
    7,
    "Rewarded saccades are faster",
    "Fee 2012",
    "Saccades in the rewarded direction start sooner",
    "Latencies differ by ≥ 10% and reverse with the block; Go is higher and GPi lower",
)
def rewarded_saccades(replicates: Replicates) -> Measurement:
    blocks = np.array([_simulate_saccade_blocks(rng) for rng in replicates.spawn_generators()])
    rewarded = blocks[:, (0, 1), (0, 1)]
    unrewarded = blocks[:, (0, 1), (1, 0)]
    fast = rewarded[..., 0].mean(axis=0)
    slow = unrewarded[..., 0].mean(axis=0)
    latency_difference, go, gpi = (unrewarded - rewarded).T
    is_ordered = all(map(is_significantly_greater, (*latency_difference, *-go, *gpi)))
    latencies = {
        side: {"first": blocks[:, 0, index, 0], "reversed": blocks[:, 1, index, 0]}
        for index, side in enumerate(("side that paid first", "other side"))
    }
    return Measurement(
        f"{fast[0]:.0f} against {slow[0]:.0f} cycles, then {fast[1]:.0f} against {slow[1]:.0f}; "
        f"Go {-go.mean():+.2f}, GPi {-gpi.mean():+.2f}",
        is_ordered and bool((fast <= 0.9 * slow).all()),
        summarize_series(latencies),
        MeasurementPlot("bar", "Block", "Latency (cycles)"),
    )


def _measure_selections(loops: list[Loop], go: Floats) -> Floats:
    """Return the rate of response 1 and the mean latency over 40 trials, shape (2, n_loops)."""
    trials = [[loop.select_response(go, 1 - go, _HABIT_INPUT) for _ in range(40)] for loop in loops]
    return np.mean(trials, axis=1).T


@phenomenon(
    14,
    "The STN prevents haste",
    "Frank 2006",
    "Without the STN, responses under conflict are premature",
    "Between two close options, a lesion is faster and less accurate",
)
def stn_lesion(replicates: Replicates) -> Measurement:
    go = np.array([0.5, 0.55])
    intact = _measure_selections([Loop(2, rng) for rng in replicates.spawn_generators()], go)
    lesioned = _measure_selections(
        [Loop(2, rng, lesions=["stn"]) for rng in replicates.spawn_generators(condition=1)], go
    )
    return Measurement(
        f"{intact[1].mean():.0f} to {lesioned[1].mean():.0f} cycles; "
        f"{intact[0].mean():.0%} to {lesioned[0].mean():.0%} correct",
        is_significantly_greater(intact[0], lesioned[0])
        and is_significantly_greater(intact[1], lesioned[1]),
        summarize_series(
            {
                name: {"accuracy": accuracy, "latency": cycles / intact[1].mean()}
                for name, (accuracy, cycles) in {"intact": intact, "STN lesion": lesioned}.items()
            }
        ),
        MeasurementPlot("bar", "Measure", "Share correct; latency relative to intact"),
    )


@phenomenon(
    15,
    "Dopamine speeds responses",
    "Frank 2005",
    "Low dopamine slows the start of movement",
    "Latency falls over tonic levels of 0.45, 0.5 and 0.6",
)
def tonic_dopamine(replicates: Replicates) -> Measurement:
    latencies = {}
    for index, level in enumerate((0.45, 0.5, 0.6)):
        loops = [Loop(2, rng, level) for rng in replicates.spawn_generators(condition=index)]
        latencies[level] = _measure_selections(loops, np.full(2, 0.5))[1]
    return Measurement(
        ", ".join(f"{cycles.mean():.0f}" for cycles in latencies.values()) + " cycles",
        is_significantly_decreasing(latencies.values()),
        summarize_series({"": latencies}),
        MeasurementPlot("line", "Tonic dopamine", "Latency (cycles)"),
    )


_TRAINING_TRIAL_COUNTS = (200, 2000, 4000, 6000, 8000, 10000)


def _measure_habit(rng: np.random.Generator) -> list[float]:
    """Return the rate of correct responses before the timeout, with Go lesioned, by training."""
    trial = Trial("cue", SIDES, (1.0, 0.0))
    actor = Actor(CircuitTraits(), rng, LearningRates(habit=True))
    accuracy = []
    for additional_trials in np.diff(_TRAINING_TRIAL_COUNTS, prepend=0).tolist():
        actor.traits = CircuitTraits()
        for _ in actor.run_trials(repeat(trial, additional_trials)):
            pass
        actor.traits = replace(actor.traits, lesions=frozenset({"go"}))
        probes = [actor.choose_response(trial) for _ in range(20)]
        correct = [probe.response == 0 and not probe.timed_out for probe in probes]
        accuracy.append(float(np.mean(correct)))
    return accuracy


@phenomenon(
    16,
    "Habit",
    "Frank 2005",
    "With practice, cortex selects without the basal ganglia",
    "After overtraining, ≥ 90% correct without Go, before the deadline",
)
def habit(replicates: Replicates) -> Measurement:
    accuracy = np.array([_measure_habit(rng) for rng in replicates.spawn_generators()]).T
    return Measurement(
        f"{accuracy[-1].mean():.0%} after {_TRAINING_TRIAL_COUNTS[-1]:,} trials; "
        f"{accuracy[0].mean():.0%} after {_TRAINING_TRIAL_COUNTS[0]}",
        accuracy[-1].mean() >= 0.9 and is_significantly_greater(accuracy[-1] - accuracy[0]),
        summarize_series({"": dict(zip(_TRAINING_TRIAL_COUNTS, accuracy, strict=True))}),
        MeasurementPlot("line", "Trials of practice", "Correct in time without Go", 0.9),
    )


PHENOMENA = (rewarded_saccades, stn_lesion, tonic_dopamine, habit)
