"""Construction and training of a PBWM network for a repertoire of trials."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from putamen.simulate.arrays import Floats, Ints, Mask
from putamen.simulate.circuits.neuron import build_rate_table
from putamen.simulate.circuits.pbwm.cortex import create_cortex
from putamen.simulate.circuits.pbwm.critic import create_critic
from putamen.simulate.circuits.pbwm.exploration import create_exploration_state
from putamen.simulate.circuits.pbwm.settings import Settings
from putamen.simulate.circuits.pbwm.striatum import create_striatum
from putamen.simulate.circuits.pbwm.trial import (
    NO_UNIT,
    History,
    NetworkInputs,
    NetworkState,
    Stripes,
    run_trials,
)
from putamen.simulate.tasks.interface import Trial
from putamen.simulate.tasks.repertoire import Repertoire


def _assign_units(names: Iterable[str]) -> dict[str, int]:
    """Index the distinct ``names`` in order of first occurrence."""
    return {name: unit for unit, name in enumerate(dict.fromkeys(names))}


def encode_trials(trials: Sequence[Trial]) -> tuple[NetworkInputs, tuple[str, ...]]:
    """Assign a unit to each cue, feature, item and response; also return the response names."""
    items = [str(trial.columns.get("item", "none")) for trial in trials]
    cue_units = _assign_units(trial.state for trial in trials)
    feature_units = _assign_units(name for trial in trials for name in trial.features)
    item_units = _assign_units(name for name in items if name != "none")
    response_units = _assign_units(name for trial in trials for name in trial.options)
    features = np.full((len(trials), max(len(trial.features) for trial in trials)), NO_UNIT)
    available = np.zeros((len(trials), len(response_units)), bool)
    outcomes = np.full(available.shape, np.nan)
    for row, trial in enumerate(trials):
        features[row, : len(trial.features)] = [feature_units[name] for name in trial.features]
        option_units = [response_units[name] for name in trial.options]
        available[row, option_units] = True
        outcomes[row, option_units] = trial.outcomes
    targets = [response_units[trial.target] if trial.target else NO_UNIT for trial in trials]
    inputs = NetworkInputs(
        cue=np.array([cue_units[trial.state] for trial in trials]),
        features=features,
        item=np.array([item_units.get(name, NO_UNIT) for name in items]),
        target=np.array(targets),
        available=available,
        outcomes=outcomes,
        n_cues=len(cue_units),
        n_features=len(feature_units),
        n_items=len(item_units),
    )
    return inputs, tuple(response_units)


def _get_architecture(settings: Settings) -> tuple[int, bool, int]:
    return settings.stripes, settings.output_gates, settings.hidden


class Training(NamedTuple):
    """The error rate of each epoch, and whether the stopping criterion was met."""

    errors: Floats
    learned: bool


class Network:
    """A PBWM network with random initial weights.

    Parameters
    ----------
    task : Repertoire
        Determines the input and output units, and generates the epochs.
    settings : Settings
        Network constants. The attribute may be replaced between epochs, provided that
        ``stripes``, ``output_gates`` and ``hidden`` are unchanged.
    rng : Generator
        Draws the initial weights, the epochs and random Go.
    """

    def __init__(self, task: Repertoire, settings: Settings, rng: np.random.Generator) -> None:
        self.task = task
        self.settings = settings
        self.rng = rng
        self._architecture = _get_architecture(settings)
        self.inputs, self.responses = encode_trials(task.trials)
        self.epochs = task.epochs(rng)
        n_stripes = settings.stripes
        n_cues = self.inputs.n_cues
        n_items = self.inputs.n_items
        n_gates = n_stripes * (2 if settings.output_gates else 1)
        n_inputs = self.inputs.n_features + n_cues + n_stripes * n_items
        self.state = NetworkState(
            Stripes(np.full(n_stripes, NO_UNIT), np.full(n_stripes, NO_UNIT)),
            create_striatum(n_cues, n_gates, rng),
            create_critic(n_cues + n_stripes * (2 * n_items + n_cues)),
            create_exploration_state(n_gates),
            create_cortex(n_inputs, settings.hidden, len(self.responses), rng),
        )

    def run_trials(self, order: ArrayLike) -> History:
        """Run trials with learning.

        Parameters
        ----------
        order : array_like of int, shape (n_trials,)
            Indices into the repertoire's trials.

        Returns
        -------
        History
        """
        # Compiled code does not check bounds, so the sizes and the indices are validated here.
        if _get_architecture(self.settings) != self._architecture:
            raise ValueError("stripes, output_gates and hidden are fixed once a network is built.")
        trial_indices = np.arange(len(self.task.trials))[np.asarray(order)]
        trial_count = len(trial_indices)
        history = History(
            response=np.zeros(trial_count, np.int64),
            reward=np.zeros(trial_count),
            value=np.zeros(trial_count),
            dopamine=np.zeros(trial_count),
            latency=np.zeros(trial_count),
            conflict=np.zeros(trial_count),
            opened=np.zeros((trial_count, len(self.state.striatum.opened)), bool),
            held=np.zeros((trial_count, len(self.state.stripes.item)), np.int64),
            cortex_drive=np.zeros((trial_count, 2)),
        )
        tables = (build_rate_table(), build_rate_table(self.settings.cortex_gain))
        run_trials(self.state, self.inputs, trial_indices, self.settings, tables, self.rng, history)
        return history

    def run_epochs(self, count: int = 1) -> tuple[Ints, History]:
        """Run the task's next ``count`` epochs; return their trial indices and their history."""
        order = np.concatenate(list(islice(self.epochs, count)))
        return order, self.run_trials(order)

    def score_responses(self, order: Ints, history: History) -> Mask:
        """Return which responses matched the target or, without a target, were not punished."""
        target = self.inputs.target[order]
        return np.where(target == NO_UNIT, history.reward != 0, history.response == target)

    def train(self, limit: int, perfect: int) -> Training:
        """Train until performance reaches a criterion.

        Parameters
        ----------
        limit : int
            Maximum number of epochs.
        perfect : int
            Number of consecutive error-free epochs at which training stops.

        Returns
        -------
        Training
        """
        error_rates: list[float] = []
        streak = 0
        while streak < perfect and len(error_rates) < limit:
            error_rates.append(1 - self.score_responses(*self.run_epochs()).mean())
            streak = 0 if error_rates[-1] else streak + 1
        return Training(np.array(error_rates), streak >= perfect)
