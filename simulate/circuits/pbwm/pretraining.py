"""Pretraining that gives a network the prior experience that a task assumes."""

import numpy as np

from putamen.simulate.circuits.pbwm.network import Network
from putamen.simulate.circuits.pbwm.settings import Settings
from putamen.simulate.tasks.repertoire import Repertoire
from putamen.simulate.tasks.stroop import STROOP_TRAINING
from putamen.simulate.tasks.wcst import INSTRUCTED_SORTING

_MAX_EPOCHS = 100


def pretrain_to_accuracy(
    task: Repertoire, accuracy: float, settings: Settings, rng: np.random.Generator
) -> Network:
    """Train a new network until an epoch reaches ``accuracy`` at feedback, for up to 100 epochs.

    An ``accuracy`` of 0 skips training. A fully trained network would make no errors, and so have
    no dopamine signal to measure.
    """
    network = Network(task, settings, rng)
    if accuracy == 0:
        return network
    for _ in range(_MAX_EPOCHS):
        _, history = network.run_epochs()
        if np.nanmean(history.reward) >= accuracy:
            break
    return network


def pretrain_stroop(settings: Settings, rng: np.random.Generator) -> Network:
    """Train a new network on more reading than naming, then freeze its cortical weights."""
    network = Network(STROOP_TRAINING, settings, rng)
    network.run_epochs(55)
    network.settings = settings._replace(cortex_rate=0.0)
    return network


def pretrain_card_sorting(
    streak_go: float, settings: Settings, rng: np.random.Generator
) -> Network:
    """Train a new network on instructed sorting, then replace ``error_go`` by ``streak_go``."""
    network = Network(INSTRUCTED_SORTING, settings, rng)
    network.train(limit=_MAX_EPOCHS, perfect=2)
    network.settings = settings._replace(error_go=0.0, streak_go=streak_go)
    return network
