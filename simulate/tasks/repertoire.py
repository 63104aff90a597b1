"""Tasks with a finite set of trials, so that training can pass trial indices to compiled code."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from putamen.simulate.tasks.interface import Trial, Trials

Epochs = Iterator[list[int]]


@dataclass(frozen=True)
class Repertoire:
    """A finite set of trials and the order in which they occur.

    An instance is also a ``Task``: a run is the first ``n_trials`` of a new series of epochs.

    Attributes
    ----------
    trials : tuple of Trial
        Every trial that can occur.
    epochs : callable
        Takes a random generator and yields epochs indefinitely, as lists of indices into
        ``trials``.
    """

    trials: tuple[Trial, ...]
    epochs: Callable[[np.random.Generator], Epochs]

    def __call__(self, rng: np.random.Generator, run: int, n_trials: int) -> Trials:
        for index in islice(chain.from_iterable(self.epochs(rng)), n_trials):
            yield self.trials[index]


def build_instruction_trial(item: str, columns: Mapping[str, str]) -> Trial:
    """Return a trial that presents ``item`` for maintenance, with one response and no feedback."""
    return Trial("instruction", ("ready",), (np.nan,), columns={"item": item, **columns})


def question(
    cue: str,
    features: tuple[str, ...],
    item: str,
    options: tuple[str, ...],
    answer: str,
    *,
    rewarded: bool,
    taught: bool = True,
    columns: Mapping[str, str] | None = None,
) -> Trial:
    """Build a trial with one correct response.

    Parameters
    ----------
    cue : str
        The trial's state, which is the input to the gates.
    features : tuple of str
        The stimulus features on the screen.
    item : str
        The attended item, which a gate can load into working memory. Empty if there is none.
    options : tuple of str
        The available responses.
    answer : str
        The correct response.
    rewarded : bool
        Whether there is feedback: 1 for ``answer`` and 0 otherwise.
    taught : bool
        Whether ``answer`` is revealed as the target of supervised learning.
    columns : mapping of str to str, optional
        Additional cells of the trial's row in the events table.

    Returns
    -------
    Trial
    """
    outcomes = tuple(float(option == answer) if rewarded else np.nan for option in options)
    cells = {"item": item or "none", **(columns or {})}
    return Trial(cue, options, outcomes, features, answer if taught else None, cells)
