"""The study's ``[models]`` applied to its decisions."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from putamen.models.arrays import Floats
from putamen.models.choices import Choices, encode_choices
from putamen.models.family.catalogue import Model
from putamen.pipeline.behaviour import model_validation
from putamen.pipeline.behaviour.columns import ColumnReader
from putamen.pipeline.behaviour.model_selection import (
    ExtraModels,
    StudyModels,
    get_signal_periods,
    list_parameter_names,
    select_models,
)
from putamen.pipeline.behaviour.model_validation import Q_RATES
from putamen.pipeline.config.learning import ModelsSection
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.formatting import format_truncated_list

_WRITTEN_COLUMNS = {"correct", "predictedCorrect", "choiceProbability"}


@dataclass(frozen=True)
class BehaviourInputs:
    """What the behaviour stage fits. Each list has its models under every no-reward coding."""

    choices: Choices
    compared: list[Model]
    usable: list[Model]  # those that may give the signals
    learning: list[Model]  # of the learner rule; empty if none applies
    against: Model
    known: dict[str, Floats]


def resolve_study(study: Study, extra: ExtraModels = ()) -> Study:
    """Return ``study`` with the model's own period on each model signal that states none."""
    if not study.fits_models:
        return study
    periods = get_signal_periods(select_models(study, extra).signal_candidates[0])
    signals = dict(study.signals)
    for name, signal in study.signals.items():
        if signal and signal.model and not signal.period:
            term_periods = {periods[term] for term in study.model_signals[name]}
            if len(term_periods) > 1:
                raise InputError(
                    f"[signals].{name} combines signals of the periods "
                    f"{format_truncated_list(sorted(term_periods))}; give its period"
                )
            signals[name] = signal.model_copy(update={"period": term_periods.pop()})
    return study if signals == study.signals else study.model_copy(update={"signals": signals})


def _apply_codings(models: list[Model], codings: list[float]) -> list[Model]:
    recoded = [model.recode(coding) for model in models for coding in codings] or models
    return list({model.label: model for model in recoded}.values())


def _read_known_parameters(
    reader: ColumnReader, settings: ModelsSection, model: Model
) -> dict[str, Floats]:
    names = settings.parameters.keys()
    is_single_rate = not model.definition and "alpha" in model.terms
    if not names <= list_parameter_names(model) or (
        is_single_rate and "alpha_loss" in names and "alpha_gain" not in names
    ):
        reader.problems.append(
            f"[models].parameters names {format_truncated_list(names)}, but the parameters of "
            f"{model.name!r} are {format_truncated_list(model.terms)}; correct the names or change "
            "[models].use"
        )
        return {}
    known = {
        name: reader.read_by_participant(
            source, f"[models].parameters.{name}", model_validation.get_valid_range(model, name)
        )
        for name, source in settings.parameters.items()
    }
    if model.definition:
        return known
    if "alpha" in known and known.keys() & set(Q_RATES):
        reader.problems.append("[models].parameters: give alpha or the separate rates, not both")
    # `alpha_gain`, as in the table of fits, may stand for a single rate.
    if "alpha" in known or (is_single_rate and "alpha_gain" in known):
        rate = known["alpha"] if "alpha" in known else known["alpha_gain"]
        rate_names = ("alpha", *Q_RATES) if is_single_rate else Q_RATES
        return dict.fromkeys(rate_names, rate) | {k: v for k, v in known.items() if k != "alpha"}
    return known


def _find_unspecified_parameters(reader: ColumnReader, study: Study, model: Model) -> Iterator[str]:
    """With nothing to fit, each parameter that shapes the signals must be given."""
    if reader.labels != [""] or reader.has_values("response"):
        return
    parameters = model.resolve_definition().parameters
    learned = [x for x in model.free if x in parameters and not parameters[x].response_power]
    if missing := [name for name in learned if name not in study.models.parameters]:
        yield (
            f"there are no responses to fit {model.name!r} to, so give "
            f"{format_truncated_list(missing)} in "
            "[models].parameters, or name a [decisions].response"
        )


def _find_problems(
    reader: ColumnReader, study: Study, models: StudyModels, extra: ExtraModels
) -> Iterator[str]:
    for model in extra:
        if isinstance(model, Model):
            yield from model_validation.find_term_problems(model, study.models)
    for model in models.all:
        yield from model_validation.find_task_problems(model, reader)
        yield from model_validation.find_setting_problems(model, reader, study.models)
    yield from _find_unspecified_parameters(reader, study, models.signal_candidates[0])
    for name in _WRITTEN_COLUMNS & study.signals.keys():
        if study.model_signals.get(name) != {name: 1.0}:
            yield f"[signals].{name}: a fit writes a column of that name; choose another"


def _read_model_inputs(reader: ColumnReader, settings: ModelsSection) -> dict[str, Floats]:
    return {
        name: reader.read_by_option(source, f"[models].inputs.{name}", required=True)
        if isinstance(source, list | dict)
        else reader.read_by_trial(source, f"[models].inputs.{name}")
        for name, source in settings.inputs.items()
    }


def _encode_decisions(reader: ColumnReader, settings: ModelsSection) -> Choices:
    fixed = {reader.resolve_label(k, "[models].fixed"): v for k, v in settings.fixed.items()}
    go = None if settings.go is None else reader.resolve_label(settings.go, "[models].go")
    features = {
        name: reader.read_by_option(columns, f"[models].features.{name}", required=True)
        for name, columns in settings.features.items()
    }
    schedule = None
    if settings.schedule:
        schedule = reader.read_by_option(settings.schedule, "[models].schedule", required=False)
    inputs = _read_model_inputs(reader, settings)
    raise_problems(reader.problems)
    return encode_choices(
        reader.decisions,
        initial_value=settings.initial_value,
        fixed=fixed,
        go=go,
        features=features,
        schedule=schedule,
        inputs=inputs,
    )


def read_inputs(decisions: pd.DataFrame, study: Study, extra: ExtraModels = ()) -> BehaviourInputs:
    """Return the study's models and its encoded decisions. ``extra`` models join the comparison.

    Raises
    ------
    InputError
        With every problem between the models, their settings and the decisions.
    """
    reader = ColumnReader(decisions)
    raise_problems(model_validation.find_data_problems(reader, study.models))
    models = select_models(study, extra)
    reader.problems += _find_problems(reader, study, models, extra)
    states = decisions["state"][reader.is_answered].unique()
    for state, option in study.learners.correct.items():
        reader.resolve_label(state, "[learners].correct", states)
        reader.resolve_label(option, "[learners].correct")
    known = _read_known_parameters(reader, study.models, models.signal_candidates[0])
    codings = study.models.no_reward
    return BehaviourInputs(
        _encode_decisions(reader, study.models),
        _apply_codings(models.compared, codings),
        _apply_codings(models.signal_candidates, codings),
        _apply_codings(models.learning, codings),
        models.against,
        known,
    )
