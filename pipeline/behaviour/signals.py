"""The columns that a fit adds to the table of trials."""

import pandas as pd

from putamen.models.arrays import Floats, Mask
from putamen.models.instance import ModelInstance
from putamen.pipeline.behaviour.estimates import ParameterEstimates
from putamen.pipeline.behaviour.expectations import compute_expected_outcomes
from putamen.pipeline.behaviour.result import Behaviour
from putamen.pipeline.config.schema import (
    AVERAGE_EXPECTED_OUTCOME,
    EXPECTED_OUTCOME,
    Study,
    get_average_name,
)


def _compute_model_signals(
    instance: ModelInstance, slot_values: Floats, trials: pd.DataFrame
) -> pd.DataFrame:
    signals = instance.compute_slot_signals(slot_values)
    outcomes = trials["outcome"].to_numpy(float)[signals.index]
    has_value = instance.definition.value or instance.definition.has_value_latent
    if "predictionError" in signals:
        errors = signals["predictionError"]
        signals[EXPECTED_OUTCOME] = compute_expected_outcomes(instance, slot_values, errors)
    elif has_value and pd.notna(outcomes).any():
        signals["predictionError"] = instance.recode_outcomes(outcomes) - signals["value"]
        signals[EXPECTED_OUTCOME] = signals["value"]
    return signals


def _combine_signals(signals: pd.DataFrame, study: Study) -> dict[str, pd.Series]:
    """Return each of the study's linear expressions of ``signals``."""
    return {
        name: signals.reindex(columns=list(weights)).mul(weights).sum(axis=1, skipna=False)
        for name, weights in study.model_signals.items()
    }


def compute_trial_signals(
    instance: ModelInstance, points: Floats, trials: pd.DataFrame, study: Study
) -> dict[str, pd.Series]:
    """Return the model's signals at ``points``, and the study's expressions of them, by name."""
    signals = _compute_model_signals(instance, instance.fill_slots(points), trials)
    # A column that the events supply keeps its name.
    columns = {name: signals[name] for name in signals if name not in trials}
    return columns | _combine_signals(signals, study)


def _compute_average_learner(
    behaviour: Behaviour, estimates: ParameterEstimates, study: Study, is_learner: Mask
) -> dict[str, pd.Series]:
    instance = estimates.instance
    average = instance.fill_slots(estimates.points)[is_learner].mean(axis=0, keepdims=True)
    slot_values = average.repeat(instance.participant_count, axis=0)
    signals = _compute_model_signals(instance, slot_values, behaviour.trials)
    parameters = instance.tabulate_slots(average).iloc[0]
    behaviour.record.facts.average_learner = dict(zip(parameters.index, parameters, strict=True))
    behaviour.record.methods.append(
        "The average learner's signals came from the learners' mean parameters, applied to each "
        "participant's own choices and outcomes."
    )
    combined = _combine_signals(signals, study)
    columns = {get_average_name(name): series for name, series in combined.items()}
    if "predictionError" in combined and EXPECTED_OUTCOME in signals:
        columns[AVERAGE_EXPECTED_OUTCOME] = signals[EXPECTED_OUTCOME]
    return columns


def _report_constant_signals(behaviour: Behaviour, study: Study, label: str) -> None:
    by_participant = behaviour.trials.groupby("participant_id")
    for name in study.model_signals:
        if by_participant[name].nunique().max() < 2:
            behaviour.record.cautions.append(
                f"The signal {name} of “{label}” is constant or missing in every participant, so "
                "it has no map."
            )


def add_signals(
    behaviour: Behaviour, estimates: ParameterEstimates, study: Study, is_learner: Mask | None
) -> None:
    """Add the model's signals, the study's expressions of them, and the average learner's."""
    trials = behaviour.trials
    columns = compute_trial_signals(estimates.instance, estimates.points, trials, study)
    if is_learner is not None and is_learner.any():
        columns |= _compute_average_learner(behaviour, estimates, study, is_learner)
    elif is_learner is not None:
        behaviour.record.skipped["average learner"] = (
            "Nobody met the learner rule, so all signals use the estimates of each participant."
        )
    behaviour.trials = trials.assign(**columns)
    if estimates.instance.model.has_values:
        _report_constant_signals(behaviour, study, estimates.instance.model.label)
