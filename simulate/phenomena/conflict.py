"""Conflict in the anterior cingulate as a source of error-related potentials."""

from collections import defaultdict

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.loop import BURST, CYCLE, DIP, FEEDBACK_DELAY_CYCLES, Loop
from putamen.simulate.circuits.paradigms import FLANKER
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    is_significantly_decreasing,
    is_significantly_greater,
    phenomenon,
    summarize_series,
)
from putamen.simulate.tasks.choices import compute_flanker_priming

SOURCE = "Cockburn & Frank"

_UNTRAINED_INPUTS = np.full(2, 0.5), np.full(2, 0.5), np.full(2, 0.2)
_TRIAL_COUNT = 40
_FEEDBACK_CYCLES = 300


def _simulate_feedback(
    replicates: Replicates, condition: int, level: float = DIP, pause: int = 50, bias: float = 0.02
) -> tuple[Floats, Floats]:
    """Return each replicate's mean conflict after feedback, and its rate of response recovery."""
    waveforms = []
    recovery_rates = []
    for rng in replicates.spawn_generators(condition=condition):
        loop = Loop(2, rng)
        conflict = []
        recovered = []
        for _ in range(_TRIAL_COUNT):
            response, cycles = loop.select_response(*_UNTRAINED_INPUTS)
            loop.run_feedback(level, pause, bias, _FEEDBACK_CYCLES)
            conflict.append(loop.conflict[cycles + FEEDBACK_DELAY_CYCLES :])
            recovered.append(loop.winning_channel == response)
        waveforms.append(np.mean(conflict, axis=0))
        recovery_rates.append(np.mean(recovered))
    return np.array(waveforms), np.array(recovery_rates)


def _index_by_millisecond(waveforms: Floats) -> dict[int, Floats]:
    return {
        round(1000 * CYCLE * cycle): waveforms[:, cycle]
        for cycle in range(0, waveforms.shape[1], 10)
    }


@phenomenon(
    11,
    "Feedback ERN",
    SOURCE,
    "A negativity 200 to 350 ms after negative feedback",
    "Conflict peaks above 0.25 after dips and below 0.05 after bursts, and returns to baseline; "
    "the response recovers in ≥ 85%",
)
def feedback_negativity(replicates: Replicates) -> Measurement:
    dips, recovery_rates = _simulate_feedback(replicates, 0)
    bursts, _ = _simulate_feedback(replicates, 1, BURST)
    erp = dips.mean(axis=0)
    burst_peak = bursts.mean(axis=0).max()
    return Measurement(
        f"{erp.max():.2f} at {1000 * CYCLE * erp.argmax():.0f} ms, ending at {erp[-1]:.3f}; "
        f"{burst_peak:.3f} after bursts; {recovery_rates.mean():.0%} recover",
        erp.max() > 0.25 and burst_peak < 0.05 and erp[-1] < 0.01 and recovery_rates.mean() >= 0.85,
        summarize_series(
            {"dip": _index_by_millisecond(dips), "burst": _index_by_millisecond(bursts)}
        ),
        MeasurementPlot("line", "Time from feedback (ms)", "Conflict"),
    )


@phenomenon(
    12,
    "A longer pause gives more conflict",
    SOURCE,
    "The ERN grows with the pause in dopamine",
    "The area under conflict rises over pauses of 10, 30, 40, 50 and 70 cycles",
)
def pause_duration(replicates: Replicates) -> Measurement:
    areas = {
        pause: _simulate_feedback(replicates, pause, pause=pause)[0].sum(axis=1)
        for pause in (10, 30, 40, 50, 70)
    }
    return Measurement(
        ", ".join(f"{area.mean():.0f}" for area in areas.values()),
        is_significantly_decreasing(reversed(areas.values())),
        summarize_series({"": areas}),
        MeasurementPlot("line", "Pause (cycles)", "Area under conflict"),
    )


@phenomenon(
    13,
    "Top-down bias damps conflict",
    SOURCE,
    "The ERN shrinks with support for the chosen response",
    "The peak falls over biases of 0, 0.02, 0.04 and 0.08",
)
def top_down_bias(replicates: Replicates) -> Measurement:
    peaks = {
        bias: _simulate_feedback(replicates, index, bias=bias)[0].max(axis=1)
        for index, bias in enumerate((0, 0.02, 0.04, 0.08))
    }
    return Measurement(
        ", ".join(f"{peak.mean():.2f}" for peak in peaks.values()),
        is_significantly_decreasing(peaks.values()),
        summarize_series({"": peaks}),
        MeasurementPlot("line", "Bias", "Peak conflict"),
    )


def _simulate_flanker_session(rng: np.random.Generator) -> Floats:
    """Return the mean conflict in four conditions, then the error rate on incongruent trials.

    The conditions are: before correct congruent and incongruent responses, after correct
    incongruent responses, and after errors. Conflict is recorded before any feedback. Dopamine
    comes from a critic that has learned the value of each stimulus and stimulus-response pair.
    """
    loop = Loop(2, rng)
    rows = []
    values: dict[tuple, float] = defaultdict(lambda: 0.5)
    for trial in FLANKER.task(rng, 0, 400):
        response, cycles = loop.select_response(*_UNTRAINED_INPUTS, *compute_flanker_priming(trial))
        stimulus_key = (trial.columns["stimulus"],)
        response_key = (trial.columns["stimulus"], response)
        loop.run_graded_feedback(values[response_key] - values[stimulus_key], 200)
        reward = trial.outcomes[response]
        for key in (stimulus_key, response_key):
            values[key] += 0.3 * (reward - values[key])
        conflict = loop.conflict
        rows.append(
            (reward, trial.state == "incongruent", conflict[:cycles].sum(), conflict[cycles:].sum())
        )
    rewards, incongruence, conflict_before, conflict_after = np.array(rows).T
    is_correct = rewards > 0
    is_incongruent = incongruence > 0
    conditions = [
        conflict_before[is_correct & ~is_incongruent],
        conflict_before[is_correct & is_incongruent],
        conflict_after[is_correct & is_incongruent],
        conflict_after[~is_correct],
    ]
    means = [samples.mean() if len(samples) else np.nan for samples in conditions]
    return np.array([*means, 1 - rewards[is_incongruent].mean()])


@phenomenon(
    19,
    "N2 and response ERN",
    f"Our extension of {SOURCE}",
    "Proposed, not simulated",
    "In the flanker task, more conflict before correct incongruent responses, and after errors",
)
def flanker_potentials(replicates: Replicates) -> Measurement:
    sessions = np.array([_simulate_flanker_session(rng) for rng in replicates.spawn_generators()])
    congruent, incongruent, correct, errors, error_rate = sessions.T
    means = np.nanmean(sessions, axis=0)
    return Measurement(
        f"before: {means[1]:.1f} against {means[0]:.1f}; after: {means[3]:.1f} against "
        f"{means[2]:.1f}; {error_rate.mean():.0%} errors on incongruent trials",
        is_significantly_greater(incongruent - congruent)
        and is_significantly_greater(errors - correct),
        summarize_series(
            {
                "before a correct response": {"congruent": congruent, "incongruent": incongruent},
                "after an incongruent response": {"correct": correct, "error": errors},
            }
        ),
        MeasurementPlot("bar", "Trial", "Area under conflict"),
    )


PHENOMENA = (feedback_negativity, pause_duration, top_down_bias, flanker_potentials)
