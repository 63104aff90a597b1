"""The compiled trial loop: gate, respond, learn, then update working memory."""

from typing import NamedTuple

import numpy as np

from putamen.models.compilation import compile_cached
from putamen.simulate.arrays import Floats, Ints, Mask
from putamen.simulate.circuits.neuron import CLAMPED
from putamen.simulate.circuits.pbwm.cortex import (
    Cortex,
    run_minus_phase,
    run_plus_phase,
    select_response,
)
from putamen.simulate.circuits.pbwm.critic import (
    Critic,
    step_learned_value,
    update_pvlv,
    update_rescorla_wagner,
)
from putamen.simulate.circuits.pbwm.exploration import (
    ExplorationState,
    force_gates,
    force_update,
    record_outcome,
)
from putamen.simulate.circuits.pbwm.settings import Settings
from putamen.simulate.circuits.pbwm.striatum import (
    THALAMUS,
    Striatum,
    choose_gates,
    reinforce_gate,
    reinforce_traces,
    update_traces,
)

NO_UNIT = -1
"""The unit index of an absent item or target. It also pads ``NetworkInputs.features``."""


class NetworkInputs(NamedTuple):
    """A repertoire encoded as unit indices.

    Attributes
    ----------
    cue, item, target : ndarray of int, shape (n_trials,)
        Each trial's cue, attended item and target response.
    features : ndarray of int, shape (n_trials, max_features)
        The active feature units.
    available, outcomes : ndarray, shape (n_trials, n_responses)
        Whether each response is available, and its outcome.
    n_cues, n_features, n_items : int
        Number of units of each kind.
    """

    cue: Ints
    features: Ints
    item: Ints
    target: Ints
    available: Mask
    outcomes: Floats
    n_cues: int
    n_features: int
    n_items: int


class Stripes(NamedTuple):
    """The item that each prefrontal stripe maintains, and the cue with which it was loaded."""

    item: Ints
    cue: Ints


class NetworkState(NamedTuple):
    """All mutable state of a network."""

    stripes: Stripes
    striatum: Striatum
    critic: Critic
    exploration: ExplorationState
    cortex: Cortex


class History(NamedTuple):
    """The record of a sequence of trials.

    Attributes
    ----------
    response : ndarray of int, shape (n_trials,)
        The selected output unit.
    reward, value, dopamine : ndarray, shape (n_trials,)
        The outcome (NaN without feedback), the critic's value, and dopamine before any gain.
    latency, conflict : ndarray, shape (n_trials,)
        Response time in cycles, and response conflict.
    opened : ndarray of bool, shape (n_trials, n_gates)
        Open gates, with the maintenance gates first.
    held : ndarray of int, shape (n_trials, n_stripes)
        Each stripe's item at the start of the trial.
    cortex_drive : ndarray, shape (n_trials, 2)
        Mean g_e + g_i / 4 of the hidden and the output layer.
    """

    response: Ints
    reward: Floats
    value: Floats
    dopamine: Floats
    latency: Floats
    conflict: Floats
    opened: Mask
    held: Ints
    cortex_drive: Floats


@compile_cached(error_model="numpy")
def _set_cortex_inputs(
    cortex: Cortex, held: Ints, opened: Mask, inputs: NetworkInputs, trial: int, settings: Settings
) -> None:
    """Clamp the input units, which are ordered as features, cues, then each stripe's items."""
    gains = cortex.hidden_gains
    gains[:] = 0.0
    stripe_offset = inputs.n_features + inputs.n_cues
    for stripe in range(settings.stripes):
        is_exposed = not settings.output_gates or opened[settings.stripes + stripe]
        if held[stripe] != NO_UNIT and is_exposed:
            gains[stripe_offset + stripe * inputs.n_items + held[stripe]] = 1.0
    exposed_count = gains.sum()
    if exposed_count:
        gains *= settings.stripe_weight / exposed_count
    for feature in inputs.features[trial]:
        if feature != NO_UNIT:
            gains[feature] = settings.stimulus_weight
    # The cue specifies the operation and never the answer, so it has no direct projection.
    total = gains.sum()
    for unit in range(len(gains)):
        cortex.direct_gains[unit] = gains[unit] / (total or 1.0)
    gains[inputs.n_features + inputs.cue[trial]] = settings.cue_weight
    for unit in range(len(gains)):
        cortex.inputs[unit] = CLAMPED if gains[unit] else 0.0
        gains[unit] /= total + settings.cue_weight or 1.0


@compile_cached()
def _set_critic_inputs(
    critic_inputs: Floats,
    stripes: Stripes,
    opened: Mask,
    inputs: NetworkInputs,
    cue: int,
    settings: Settings,
) -> None:
    """Fill ``critic_inputs`` with the cue, the maintained items and the output-gated items.

    For Rescorla-Wagner these three projections have equal weight, because a plain mean would slow
    learning with each added stripe. PVLV also receives the cue with which each item was loaded,
    which distinguishes Store from Ignore.
    """
    critic_inputs[:] = 0.0
    critic_inputs[cue] = 1.0
    held_count = output_count = 0
    for stripe in range(settings.stripes):
        if stripes.item[stripe] != NO_UNIT:
            held_count += 1
            if settings.output_gates and opened[settings.stripes + stripe]:
                output_count += 1
    for stripe in range(settings.stripes):
        item = stripes.item[stripe]
        if item == NO_UNIT:
            continue
        offset = inputs.n_cues + stripe * (2 * inputs.n_items + inputs.n_cues)
        critic_inputs[offset + item] = 1.0 if settings.pvlv else 1 / held_count
        if settings.output_gates and opened[settings.stripes + stripe]:
            critic_inputs[offset + inputs.n_items + item] = (
                1.0 if settings.pvlv else 1 / output_count
            )
        if settings.pvlv:
            critic_inputs[offset + 2 * inputs.n_items + stripes.cue[stripe]] = 1.0


@compile_cached()
def _train_gates(
    striatum: Striatum, forced: Mask, cue: int, dopamine: float, settings: Settings, table: Floats
) -> None:
    """Apply the trace rule or the third-phase rule, and reinforce gates forced by dopamine_go."""
    scaled_dopamine = dopamine * (settings.burst_gain if dopamine > 0 else settings.dip_gain)
    if not settings.third_phase:
        update_traces(striatum, cue)
        if scaled_dopamine:
            reinforce_traces(striatum, settings.matrix_rate * scaled_dopamine)
    for gate in range(len(forced)):
        if forced[gate] and settings.dopamine_go:
            reinforce_gate(striatum, cue, gate, settings.burst_gain, settings.matrix_rate, table)
        elif settings.third_phase and scaled_dopamine and striatum.opened[gate]:
            gate_dopamine = scaled_dopamine * striatum.rates[THALAMUS, gate]
            reinforce_gate(striatum, cue, gate, gate_dopamine, settings.matrix_rate, table)


@compile_cached()
def run_trials(
    state: NetworkState,
    inputs: NetworkInputs,
    order: Ints,
    settings: Settings,
    tables: tuple[Floats, Floats],
    rng: np.random.Generator,
    history: History,
) -> None:
    """Run a sequence of trials with learning.

    Parameters
    ----------
    state : NetworkState
        Updated in place.
    inputs : NetworkInputs
        The encoded repertoire.
    order : ndarray of int, shape (n_trials,)
        Indices into the repertoire. They are not bounds-checked.
    settings : Settings
        Network constants.
    tables : tuple of ndarray
        Rate tables of the basal ganglia and of cortex.
    rng : Generator
        Draws random Go.
    history : History
        Output arrays with n_trials rows.
    """
    stripes, striatum, critic, exploration, cortex = state
    striatum_table, cortex_table = tables
    opened = striatum.opened
    for row, trial in enumerate(order):
        cue = inputs.cue[trial]
        choose_gates(striatum, cue, settings, striatum_table)
        force_gates(exploration, opened, settings, rng)

        _set_cortex_inputs(cortex, stripes.item, opened, inputs, trial, settings)
        available = inputs.available[trial]
        history.latency[row], hidden_inhibition, output_inhibition = run_minus_phase(
            cortex, available, settings, cortex_table
        )
        history.cortex_drive[row, 0] = cortex.hidden.excitation.mean() + hidden_inhibition / 4
        history.cortex_drive[row, 1] = cortex.output.excitation.mean() + output_inhibition / 4
        response, history.conflict[row] = select_response(cortex.output, available)
        reward = inputs.outcomes[trial, response]
        if settings.cortex_rate and inputs.target[trial] != NO_UNIT:
            run_plus_phase(cortex, inputs.target[trial], settings, cortex_table)

        _set_critic_inputs(critic.inputs, stripes, opened, inputs, cue, settings)
        if settings.pvlv:
            value, dopamine = update_pvlv(critic, reward)
        else:
            value, dopamine = update_rescorla_wagner(critic, reward, settings.critic_rate)
        if reward < 0.5:
            force_update(exploration, opened, settings, rng)
        for stripe in range(settings.stripes):
            history.held[row, stripe] = stripes.item[stripe]
            if opened[stripe] and settings.maintenance:
                stripes.item[stripe] = inputs.item[trial]
                stripes.cue[stripe] = cue
        if settings.pvlv:
            # The learned value is read after the update, so that it evaluates this trial's gating.
            _set_critic_inputs(critic.inputs, stripes, opened, inputs, cue, settings)
            dopamine += step_learned_value(critic)
        _train_gates(striatum, exploration.forced, cue, dopamine, settings, striatum_table)
        record_outcome(exploration, opened, reward, dopamine)

        history.response[row] = response
        history.reward[row] = reward
        history.value[row] = value
        history.dopamine[row] = dopamine
        for gate in range(len(opened)):
            history.opened[row, gate] = opened[gate]
