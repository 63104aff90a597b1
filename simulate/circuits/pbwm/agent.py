"""A PBWM network as an agent: it runs one trial at a time and reports population drives."""

from collections.abc import Callable, Hashable

import numpy as np

from putamen.simulate.circuits.pbwm.network import Network
from putamen.simulate.circuits.pbwm.settings import Settings
from putamen.simulate.circuits.pbwm.striatum import GO, GPE, NOGO, THALAMUS
from putamen.simulate.circuits.pbwm.trial import NO_UNIT, History
from putamen.simulate.session import CircuitTraits, Step
from putamen.simulate.tasks.interface import Trial

LESIONS = ("dopamine", "pfc")
SECONDS_PER_CYCLE = 0.1
_INSTRUCTION_SECONDS = 1.0

# Activity during a typical event, which is scaled to a drive of 1.
_TYPICAL_ACTIVITY = {
    "context": 0.6,
    "presma": 0.7,
    "acc": 0.3,
    "matrix": 0.7,
    "gpe": 0.25,
    "thalamus": 0.3,
    "stripes": 0.5,
}
_TYPICAL_DOPAMINE = 0.25


def _get_trial_key(trial: Trial) -> Hashable:
    return trial.state, trial.features, trial.target, frozenset(trial.columns.items())


class NetworkAgent:
    """An agent for any task whose trials are in the repertoire of ``network``."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._trial_indices = {
            _get_trial_key(trial): index for index, trial in enumerate(network.task.trials)
        }

    def act(self, trial: Trial) -> Step:
        """Run the network on ``trial``, and return its response, drives and signals."""
        network = self.network
        settings = network.settings
        trial_index = self._trial_indices.get(_get_trial_key(trial))
        if trial_index is None:
            raise ValueError(f"The network's repertoire does not contain {trial}.")
        history = network.run_trials([trial_index])
        latency = float(history.latency[0]) * SECONDS_PER_CYCLE
        error = float(history.dopamine[0])
        dopamine = error * (settings.burst_gain if error > 0 else settings.dip_gain)
        has_feedback = not np.isnan(history.reward[0])
        gating = float(history.opened[0, : settings.stripes].mean())
        choice_drive = self._compute_drives(history)
        outcome_drive = dict.fromkeys(("dopamine", "critic"), dopamine / _TYPICAL_DOPAMINE)
        # If an error can trigger an update, the stripes load during the outcome period.
        loading_drive = outcome_drive if settings.streak_go >= 0 else choice_drive
        loading_level = gating / _TYPICAL_ACTIVITY["stripes"] if settings.maintenance else 0.0
        loading_drive["stripes"] = loading_drive.get("stripes", 0.0) + loading_level
        return Step(
            choice=trial.options.index(network.responses[history.response[0]]),
            latency=latency if len(trial.options) > 1 else _INSTRUCTION_SECONDS,
            choice_drive=choice_drive,
            outcome_drive=outcome_drive,
            signals={
                "dopamine": dopamine if has_feedback else np.nan,
                "value": float(history.value[0]),
                "gating": gating,
                "conflict": float(history.conflict[0]),
            },
        )

    def _compute_drives(self, history: History) -> dict[str, float]:
        """Return the scaled mean g_e + g_i / 4 of the settled layers, which is zero at rest."""
        striatum = self.network.state.striatum
        layer_activity = striatum.excitation.mean(axis=1) + striatum.inhibition / 4
        levels = {
            "context": history.cortex_drive[0, 0],
            "presma": history.cortex_drive[0, 1],
            "acc": history.conflict[0],
            "matrix": (layer_activity[GO] + layer_activity[NOGO]) / 2,
            "gpe": layer_activity[GPE],
            "thalamus": layer_activity[THALAMUS],
            # Maintaining an item produces a quarter of the drive of loading it.
            "stripes": (history.held[0] != NO_UNIT).mean() / 4,
        }
        return {name: float(level) / _TYPICAL_ACTIVITY[name] for name, level in levels.items()}


def create_agent(
    pretrain: Callable[[Settings, np.random.Generator], Network],
    settings: Settings,
    traits: CircuitTraits,
    rng: np.random.Generator,
) -> NetworkAgent:
    """Create a participant's agent. Their ``traits`` also apply during ``pretrain``."""
    has_dopamine = "dopamine" not in traits.lesions
    participant_settings = settings._replace(
        burst_gain=float(traits.burst_gain) if has_dopamine and traits.learner else 0.0,
        dip_gain=float(traits.dip_gain) if has_dopamine else 0.0,
        tonic=float(traits.tonic),
        maintenance="pfc" not in traits.lesions,
    )
    return NetworkAgent(pretrain(participant_settings, rng))
