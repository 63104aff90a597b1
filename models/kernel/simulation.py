"""Agents on the recorded decisions; the kernel and the choice rule alternate."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from putamen.models.arrays import Floats, Ints, make_read_only
from putamen.models.choice_rules import draw_observation
from putamen.models.choices import Choices
from putamen.models.compilation import jit_entry_point, jit_inline
from putamen.models.kernel.layout import (
    CHOSEN,
    FIRST_CHOICE,
    FIRST_STATE,
    GAUSSIAN,
    OUTCOME,
    PREDICT,
    RESPONSE,
    STAGE,
    STATE,
    UPDATE,
    WIENER,
    CohortArrays,
    KernelBuffers,
    create_buffers,
)
from putamen.models.kernel.passes import (
    fill_rule_inputs,
    get_decision_range,
    run_kernel,
    set_parameters,
)
from putamen.models.kernel.perseveration import fill_repeat_feature, remember_choice


class Simulation(NamedTuple):
    """A task's responses to each possible choice, and the observations that a simulation makes.

    ``codes``, ``numbers`` and ``repeat_feature`` are writable views of the cohort's arrays.
    """

    outcomes: Floats  # (decisions, positions)
    successors: Ints  # (decisions, positions): the decision whose state and options come next
    references: Ints  # the position from which each decision's features are measured
    codes: Ints
    numbers: Floats
    repeat_feature: Floats  # (rule inputs, decisions); empty without perseveration
    templates: Ints  # the recorded decision that each simulated one was made on
    chosen: Ints
    responses: Floats


@jit_inline
def _simulate_decision(
    cohort: CohortArrays,
    simulation: Simulation,
    t: int,
    slots: Floats,
    buffers: tuple[KernelBuffers, Floats, Floats],
    rng: np.random.Generator,
) -> bool:
    kernel_buffers, inputs, repeats = buffers
    template = simulation.templates[t]
    simulation.codes[template, CHOSEN] = simulation.references[template]
    if simulation.repeat_feature.size:
        fill_repeat_feature(cohort.trials, template, repeats, simulation.repeat_feature)
    if not run_kernel(cohort, kernel_buffers, template, template + 1, PREDICT):
        return False
    fill_rule_inputs(cohort, template, 1, slots, kernel_buffers.outputs[0], inputs)
    lapse = slots[cohort.lanes.size]
    chosen, response = draw_observation(cohort, template, lapse, inputs.reshape(-1), rng)
    if not math.isnan(simulation.numbers[template, RESPONSE]):
        simulation.numbers[template, RESPONSE] = simulation.responses[t] = response
    simulation.codes[template, CHOSEN] = simulation.chosen[t] = chosen
    simulation.numbers[template, OUTCOME] = simulation.outcomes[template, chosen]
    remember_choice(cohort.trials, template, repeats)
    return run_kernel(cohort, kernel_buffers, template, template + 1, UPDATE)


@jit_inline
def _follow_transition(cohort: CohortArrays, simulation: Simulation, t: int) -> None:
    """Choose the second stage ``t``, given the choice made at ``t - 1``."""
    chosen = simulation.chosen[t - 1]
    template = simulation.templates[t] = simulation.successors[t - 1, chosen]
    simulation.codes[template, FIRST_STATE] = simulation.codes[t - 1, STATE]
    simulation.codes[template, FIRST_CHOICE] = cohort.trials.options[t - 1, chosen]


@jit_entry_point
def simulate_cohort(
    cohort: CohortArrays, simulation: Simulation, slots: Floats, rng: np.random.Generator
) -> None:
    """Let an agent with each row of ``slots`` make that participant's decisions."""
    inputs = np.zeros((cohort.rule.is_offered.shape[0], 1))
    repeats = np.zeros((cohort.trials.max_state_count, cohort.trials.max_option_count))
    buffers = (create_buffers(cohort)[0], inputs, repeats)
    for participant in range(slots.shape[0]):
        start, count = get_decision_range(cohort, participant)
        set_parameters(buffers[0], slots[participant])
        for t in range(start, start + count):
            if simulation.codes[t, STAGE] == 2:
                _follow_transition(cohort, simulation, t)
            if not _simulate_decision(cohort, simulation, t, slots[participant], buffers, rng):
                break


def prepare_simulation(
    cohort: CohortArrays, outcomes: Floats, successors: Ints | None, has_perseveration: bool
) -> tuple[CohortArrays, Simulation]:
    """Return a copy of ``cohort`` whose decisions the returned simulation overwrites."""
    trials = cohort.trials
    indices = np.arange(len(outcomes))
    if successors is None:
        successors = np.repeat(indices[:, None] + 1, outcomes.shape[1], axis=1)
    features = cohort.rule.features.copy()
    simulation = Simulation(
        outcomes=np.array(outcomes, float, order="C"),
        successors=successors,
        references=trials.codes[:, CHOSEN].copy(),
        codes=trials.codes.copy(),
        numbers=trials.numbers.copy(),
        repeat_feature=features[0] if has_perseveration else np.empty((0, 0)),
        templates=indices,
        chosen=trials.codes[:, CHOSEN].copy(),
        responses=trials.numbers[:, RESPONSE].copy(),
    )
    trials = trials._replace(
        codes=make_read_only(simulation.codes), numbers=make_read_only(simulation.numbers)
    )
    rule = cohort.rule._replace(features=make_read_only(features))
    return cohort._replace(trials=trials, rule=rule), simulation


def collect_choices(
    recorded: Choices, simulation: Simulation, outcomes: Floats, rule_kind: int
) -> Choices:
    """Return ``recorded`` with the simulation's states, choices, outcomes and responses."""
    templates = simulation.templates
    decisions = recorded.decisions
    if recorded.has_second_stage:
        decisions = replace(decisions.select(templates), rows=decisions.rows)
    chosen = simulation.chosen
    decisions = replace(decisions, chosen=chosen, outcomes=outcomes[templates, chosen])
    if rule_kind == GAUSSIAN:
        decisions = replace(decisions, responses=simulation.responses)
    elif rule_kind == WIENER:
        decisions = replace(decisions, response_times=simulation.responses)
    return replace(recorded, decisions=decisions)
