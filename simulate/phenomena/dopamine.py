"""Probabilistic selection in Parkinson's disease, off and on medication."""

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.actor import Actor, LearningRates
from putamen.simulate.circuits.paradigms import SELECTION
from putamen.simulate.cohort import DOPAMINE_STATES
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    is_significantly_greater,
    phenomenon,
    summarize_series,
)


def _simulate_session(rng: np.random.Generator, state: str, rule: str) -> dict[str, float]:
    """Return test accuracy on the pairs with A and with B, and each symbol's Go minus NoGo."""
    actor = Actor(DOPAMINE_STATES[state], rng, LearningRates(rule=rule))
    test_choices = [
        (trial, trial.options[selection.response])
        for trial, selection in actor.run_trials(SELECTION.task(rng, 0, SELECTION.n_trials))
        if trial.columns["phase"] == "test"
    ]
    scores = {}
    for name, symbol in (("choose A", "A"), ("avoid B", "B")):
        correct = [
            choice == trial.target for trial, choice in test_choices if symbol in trial.options
        ]
        scores[name] = float(np.mean(correct))
        synapses = actor.synapses["stimulus", symbol]
        scores[symbol] = synapses.go - synapses.nogo
    return scores


def _simulate_groups(
    replicates: Replicates, group_size: int, rule: str, measures: tuple[str, str]
) -> dict[str, dict[str, Floats]]:
    groups = {}
    for index, state in enumerate(DOPAMINE_STATES):
        sessions = [
            _simulate_session(rng, state, rule)
            for rng in replicates.spawn_generators(group_size, index)
        ]
        groups[state] = {name: np.array([scores[name] for scores in sessions]) for name in measures}
    return groups


def _format_group_means(groups: dict[str, dict[str, Floats]], format_spec: str) -> str:
    return "; ".join(
        f"{state} " + "/".join(format(samples.mean(), format_spec) for samples in measures.values())
        for state, measures in groups.items()
    )


@phenomenon(
    17,
    "Striatal learning bias",
    "Frank 2005",
    "Go less NoGo for good/bad responses, in the source's units: intact 1.47/−1.85; "
    "off −0.58/−1.87; on 3.45/0.45",
    "Under the additive rule, Go less NoGo is lower for A off medication, and higher for B on it",
)
def learning_bias(replicates: Replicates) -> Measurement:
    groups = _simulate_groups(replicates, 50, "additive", ("A", "B"))
    intact, off, on = groups.values()
    return Measurement(
        _format_group_means(groups, ".2f"),
        is_significantly_greater(intact["A"], off["A"])
        and is_significantly_greater(on["B"], intact["B"]),
        summarize_series(groups),
        MeasurementPlot("bar", "Symbol", "Go less NoGo weight", 0),
    )


@phenomenon(
    18,
    "Medication crossover",
    "Frank et al. 2004",
    "Choose A/avoid B, read from a plot: controls 68%/63%; off 65%/82%; on 79%/58%",
    "Over 200 replicates, choosing A is better on medication and avoiding B is better off it",
)
def crossover(replicates: Replicates) -> Measurement:
    groups = _simulate_groups(replicates, 200, "multiplicative", ("choose A", "avoid B"))
    _, off, on = groups.values()
    return Measurement(
        _format_group_means(groups, ".0%"),
        is_significantly_greater(on["choose A"], off["choose A"])
        and is_significantly_greater(off["avoid B"], on["avoid B"]),
        summarize_series(groups),
        MeasurementPlot("bar", "Test", "Share correct", 0.5),
    )


PHENOMENA = (learning_bias, crossover)
