"""Assembly of the kernel's arrays from a cohort's decisions."""

from collections.abc import Sequence

import numpy as np

from putamen.models.arrays import Floats, make_read_only
from putamen.models.base import Gaussian, LearningModel, Softmax, Wiener
from putamen.models.choices import Choices
from putamen.models.kernel import layout
from putamen.models.kernel.layout import RuleArrays, TrialArrays
from putamen.models.kernel.perseveration import compute_repeat_feature

_MIN_CONTAMINANT_RANGE = 5.0
"""Seconds. With it, contaminant response times have HDDM's density of 0.1 at each boundary."""


def get_responses(choices: Choices, definition: LearningModel) -> Floats:
    """Return what the model reads as ``trial.response``."""
    if isinstance(definition.choice_rule, Gaussian):
        return choices.decisions.responses
    return choices.decisions.response_times


def _select_inputs(choices: Choices, names: Sequence[str]) -> Floats:
    return choices.decisions.inputs[..., [choices.input_names.index(name) for name in names]]


def assemble_trials(
    choices: Choices, definition: LearningModel, outcomes: Floats, constants: Sequence[float]
) -> TrialArrays:
    """Return what ``definition`` reads, with the recoded ``outcomes``."""
    decisions = choices.decisions
    starts_block = np.diff(decisions.blocks, prepend=-1) != 0
    starts_block[choices.offsets[:-1][choices.decision_counts > 0]] = True
    is_second = decisions.stages == 2
    columns = {
        layout.STATE: decisions.states,
        layout.CHOSEN: decisions.chosen,
        layout.OPTION_COUNT: decisions.option_counts,
        layout.STARTS_BLOCK: starts_block,
        layout.STAGE: decisions.stages,
        layout.FIRST_STATE: np.where(is_second, np.roll(decisions.states, 1), -1),
        layout.FIRST_CHOICE: np.where(
            is_second, np.roll(decisions.get_chosen(decisions.options), 1), -1
        ),
        layout.STATE_COUNT: decisions.state_counts,
    }
    inputs = _select_inputs(choices, definition.inputs)[:, 0]
    return TrialArrays(
        codes=make_read_only(np.column_stack([columns[index] for index in sorted(columns)])),
        options=make_read_only(decisions.options),
        numbers=make_read_only(
            np.column_stack([outcomes, get_responses(choices, definition), inputs])
        ),
        option_inputs=make_read_only(_select_inputs(choices, definition.option_inputs)),
        constants=make_read_only(np.array(constants, float)),
        max_state_count=int(decisions.state_counts.max(initial=1)),
        max_option_count=int(decisions.options.max(initial=0)) + 1,
    )


def list_bias_names(choices: Choices) -> list[str]:
    """Return a name for the bias of each first-stage position but the last."""
    decisions = choices.decisions
    count = decisions.options.shape[1] - 1
    if choices.has_second_stage:
        count = int(decisions.option_counts[decisions.stages == 1].max()) - 1
    return ["bias"] if count == 1 else [f"bias_{position + 1}" for position in range(count)]


def _get_feature_values(choices: Choices, name: str) -> Floats:
    """Return a feature or a bias as (decisions, positions)."""
    decisions = choices.decisions
    if name in choices.feature_scales:
        return decisions.features[..., list(choices.feature_scales).index(name)]
    is_position = np.arange(decisions.options.shape[1]) == list_bias_names(choices).index(name)
    return np.outer(decisions.stages == 1, is_position).astype(float)


def _assemble_softmax(choices: Choices, trials: TrialArrays, names: Sequence[str]) -> RuleArrays:
    decisions = choices.decisions
    rows = np.arange(decisions.options.shape[1] - 1)
    unchosen = rows + (rows >= decisions.chosen[:, None])
    features = np.empty((len(names), len(rows), len(unchosen)))
    for feature, name in zip(features, names, strict=True):
        if name == "perseveration":
            feature[:] = compute_repeat_feature(trials)
        else:
            values = _get_feature_values(choices, name)
            feature[:] = np.take_along_axis(values, unchosen, 1).T - decisions.get_chosen(values)
    is_offered = decisions.is_offered[:, 1:].T.astype(float)
    arrays = (1 / decisions.option_counts, is_offered, features, np.zeros(2), np.zeros(0))
    return RuleArrays(layout.SOFTMAX, *map(make_read_only, arrays))


def _assemble_wiener(choices: Choices, names: Sequence[str]) -> RuleArrays:
    """A bias moves the starting point, and a feature the drift."""
    times = choices.decisions.response_times
    features = np.zeros((len(names), 4, len(times)))
    for feature, name in zip(features, names, strict=True):
        values = _get_feature_values(choices, name)
        feature[3 if name == "bias" else 0] = values[:, 0] - values[:, 1]
    longest = max(choices.max_response_time, _MIN_CONTAMINANT_RANGE)
    densities = np.where(np.isnan(times), 0.5, 0.5 / longest)
    arrays = (densities, np.ones((4, len(times))), features, np.array([0, longest]), times)
    return RuleArrays(layout.WIENER, *map(make_read_only, arrays))


def _assemble_gaussian(choices: Choices) -> RuleArrays:
    responses = choices.decisions.responses
    densities = np.where(np.isnan(responses), 1, 1 / (np.ptp(choices.response_bounds) or 1))
    features = np.zeros((0, 2, len(responses)))
    bounds = np.array(choices.response_bounds)
    arrays = (densities, np.ones((2, len(responses))), features, bounds, responses)
    return RuleArrays(layout.GAUSSIAN, *map(make_read_only, arrays))


def assemble_rule(
    choices: Choices, definition: LearningModel, trials: TrialArrays, feature_names: Sequence[str]
) -> RuleArrays:
    """Return what the choice rule of ``definition`` reads."""
    if isinstance(definition.choice_rule, Softmax):
        return _assemble_softmax(choices, trials, feature_names)
    if isinstance(definition.choice_rule, Wiener):
        return _assemble_wiener(choices, feature_names)
    return _assemble_gaussian(choices)
