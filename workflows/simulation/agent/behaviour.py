"""A behavioural model's simulated choices and signals on a table of trials."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats, Ints
from putamen.models.base import Wiener
from putamen.models.choices import Decisions, tabulate_options
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.instance import ModelInstance
from putamen.pipeline.behaviour.inputs import read_inputs
from putamen.pipeline.behaviour.signals import compute_trial_signals
from putamen.pipeline.errors import InputError
from putamen.workflows.analysis.model_files import convert_model_errors
from putamen.workflows.simulation.agent.settings import AgentSettings


@dataclass(frozen=True)
class SimulatedBehaviour:
    """The simulated behaviour of a cohort of agents.

    Attributes
    ----------
    trials : DataFrame
        The table of decisions, with a column for each of ``signal_names``.
    parameters : DataFrame
        A row for each agent.
    signal_names : list of str
    has_response_times : bool
        Whether the response times are the model's, and not those of the input trials.
    """

    trials: pd.DataFrame
    parameters: pd.DataFrame
    signal_names: list[str]
    has_response_times: bool


class _OutcomesWithTestTrials(CounterfactualOutcomes):
    """A trial that withheld the outcome of an option that has outcomes withholds every option's."""

    def draw_outcomes(self, participant_indices: Ints, rng: np.random.Generator) -> Floats:
        outcomes = super().draw_outcomes(participant_indices, rng)
        decisions = self.choices.decisions
        chosen_codes = decisions.get_chosen(decisions.option_codes)
        has_outcome = ~np.isnan(decisions.outcomes)
        is_withheld = ~has_outcome & np.isin(chosen_codes, chosen_codes[has_outcome])
        outcomes[is_withheld[self.choices.get_decision_indices(participant_indices)]] = np.nan
        return outcomes


def _create_instance(agent: AgentSettings, decisions: pd.DataFrame) -> ModelInstance:
    inputs = read_inputs(decisions, agent.study, agent.model_files.load_models())
    model = {model.label: model for model in inputs.usable}.get(agent.label, inputs.usable[0])
    return ModelInstance(inputs.choices, model, inputs.known)


def _select_points(agent: AgentSettings, instance: ModelInstance) -> Floats:
    """Return each agent's free parameters: the fitted participants' in turn, or prior medians."""
    if agent.parameters is None:
        return np.tile(instance.prior_point, (instance.participant_count, 1))
    fitted = agent.parameters
    if "alpha" not in fitted and "alpha_gain" in fitted:
        fitted = fitted.assign(alpha=fitted["alpha_gain"])
    if missing := [name for name in instance.free_names if name not in fitted]:
        raise InputError(
            f"agent: on these trials, {agent.label!r} has the parameter {missing[0]!r}, which the "
            "fit lacks. Use trials with the same options as the fitted study's."
        )
    rows = np.arange(instance.participant_count) % len(fitted)
    return fitted[instance.free_names].to_numpy(float)[rows]


def _get_chosen_labels(options: pd.Series, positions: np.ndarray) -> np.ndarray:
    return tabulate_options(options)[np.arange(len(options)), positions]


def _decode_second_stage(
    trials: pd.DataFrame, recorded: Decisions, simulated: Decisions
) -> pd.DataFrame:
    """Each simulated state and its options take the labels of a recorded trial that had them."""
    is_second = recorded.stages == 2

    def list_keys(decisions: Decisions) -> list[bytes]:
        codes = np.column_stack([decisions.state_codes, decisions.option_codes])
        return [row.tobytes() for row in codes[is_second]]

    rows_by_key = dict(zip(list_keys(recorded), recorded.rows[is_second], strict=True))
    labels = trials.iloc[[rows_by_key[key] for key in list_keys(simulated)]]
    return trials.assign(
        second_state=labels["second_state"].to_numpy(),
        second_options=labels["second_options"].to_numpy(),
        second_choice=_get_chosen_labels(labels["second_options"], simulated.chosen[is_second]),
        outcome=simulated.outcomes[is_second],
    )


def _decode_decisions(
    trials: pd.DataFrame, recorded: Decisions, simulated: Decisions
) -> pd.DataFrame:
    is_first = recorded.stages == 1
    trials = trials.assign(
        choice=_get_chosen_labels(trials["options"], simulated.chosen[is_first]),
        outcome=simulated.outcomes[is_first],
        response_time=simulated.response_times[is_first],
    )
    if "response" in trials:
        trials["response"] = simulated.responses[is_first]
    return trials if is_first.all() else _decode_second_stage(trials, recorded, simulated)


def simulate_behaviour(
    agent: AgentSettings, decisions: pd.DataFrame, rng: np.random.Generator
) -> SimulatedBehaviour:
    """Replace the choices and outcomes of ``decisions`` with those of ``agent``.

    Parameters
    ----------
    agent : AgentSettings
    decisions : DataFrame
        Each agent's trials in turn, with a range index and none missed.
    rng : Generator

    Returns
    -------
    SimulatedBehaviour
    """
    with convert_model_errors():
        instance = _create_instance(agent, decisions)
        points = _select_points(agent, instance)
        indices = np.arange(instance.participant_count)
        choices = _OutcomesWithTestTrials(instance.choices).simulate(instance, indices, points, rng)
        trials = _decode_decisions(decisions, instance.choices.decisions, choices.decisions)
        # The recorded trials may have signal columns, which the agents' replace.
        signals = compute_trial_signals(
            replace(instance, choices=choices), points, trials[["outcome"]], agent.study
        )
    parameters = instance.tabulate_parameters(points)
    parameters.insert(0, "participant_id", choices.participants)
    return SimulatedBehaviour(
        trials=trials.assign(**signals),
        parameters=parameters,
        signal_names=list(signals),
        has_response_times=isinstance(instance.definition.choice_rule, Wiener),
    )
