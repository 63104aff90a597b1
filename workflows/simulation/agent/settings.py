"""The options of ``simulate`` and ``power`` that make a behavioural model the agent."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from putamen.models.base import Softmax
from putamen.models.family.catalogue import Model, parse_model_name
from putamen.pipeline.behaviour.model_selection import get_signal_periods
from putamen.pipeline.config.expressions import parse_linear_expression
from putamen.pipeline.config.schema import Study
from putamen.pipeline.config.study_file import parse_study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.pipeline.report.results import Results
from putamen.simulate.circuits.paradigms import BANDIT
from putamen.simulate.session import Paradigm
from putamen.workflows.analysis.inputs import read_behaviour
from putamen.workflows.analysis.model_files import (
    SAVED_DIRECTORY,
    ModelFiles,
    ModelPaths,
    read_model_files,
)
from putamen.workflows.simulation.agent.events import EVENT_COLUMNS, describe_events
from putamen.workflows.simulation.agent.planting import (
    DEFAULT_REGIONS,
    Numbers,
    PlantedEffect,
    SignalRequest,
    create_effects,
)
from putamen.workflows.simulation.agent.trials import (
    RecordedTrials,
    create_task_study,
    drop_missed_trials,
    read_fitted_trials,
)
from putamen.workflows.simulation.designs import TIMING_SETTINGS

_CIRCUIT_SETTINGS = ("learners", "dopamine", "lesions", "null", "rule")
_STRIATAL_REGIONS = {"posterior putamen", "ventral striatum", "dorsal caudate"}


@dataclass(frozen=True)
class AgentOptions:
    """The keywords of ``simulate`` and ``power`` that describe the agent, as the user gave them."""

    agent: str | Path | None = None
    models: ModelPaths = None
    signals: SignalRequest = None
    effect_size: Numbers = None
    effect_sd: Numbers = None

    def validate(self, settings: Mapping[str, Any]) -> None:
        """Reject the model's options without ``agent``, and the circuit's ``settings`` with it."""
        if self.agent is None:
            raise_problems(
                f"{name}: it applies to a behavioural model, so name one with agent."
                for name, value in vars(self).items()
                if value is not None
            )
            return
        raise_problems(
            f"{name}: it applies to the circuit, which agent replaces. Omit it."
            for name in _CIRCUIT_SETTINGS
            if settings.get(name) is not None
        )


@dataclass(frozen=True)
class AgentSettings:
    """A model, its population, its trials and its effects on BOLD. It can be pickled.

    Attributes
    ----------
    label : str
        The model's name, with its no-reward coding if it has one.
    model_files : ModelFiles
    parameters : DataFrame or None
        A row for each fitted participant, which agents take in turn. None means prior medians.
    paradigm : Paradigm
        The task's name, description and timing. It is played only if ``recorded`` is None.
    recorded : RecordedTrials or None
    retimed : bool
        Whether the paradigm's timing replaces the recorded onsets.
    study : Study
        The study file of the simulated data.
    effects : tuple of PlantedEffect
    """

    label: str
    model_files: ModelFiles
    parameters: pd.DataFrame | None
    paradigm: Paradigm
    recorded: RecordedTrials | None
    retimed: bool
    study: Study
    effects: tuple[PlantedEffect, ...]

    def describe(self) -> str:
        """Return sentences that state the agent and the planted effects."""
        population = "its prior medians as parameters"
        if self.parameters is not None:
            population = f"the fitted parameters of {len(self.parameters)} participants in turn"
        return (
            f"The agents follow the model “{self.label}”, with {population}. BOLD follows "
            f"{'; '.join(map(str, self.effects))}."
        )


def _read_fit(directory: Path, model_files: ModelFiles) -> tuple[RecordedTrials, pd.DataFrame]:
    """Return the trials of an output directory, and the parameters of the same participants."""
    if not (directory / "logs" / "study.toml").is_file():
        raise InputError(f"agent: {directory} is not the output of putamen fit or putamen run.")
    results = Results(directory)
    if results.get_table("parameters").empty:
        raise InputError(f"agent: {directory} has no group/parameters.tsv, so no fitted model.")
    saved_files = sorted((directory / SAVED_DIRECTORY).glob("*"))
    saved_contents = {path.read_bytes() for path in saved_files if path.is_file()}
    if saved_contents and not saved_contents.issuperset(model_files.contents):
        raise InputError(
            f"models: the fit in {directory} used other code, which is saved in {SAVED_DIRECTORY}. "
            "Give the file as it was fitted, or fit again."
        )
    trials = read_fitted_trials(results)
    parameters = results.get_table("parameters").set_index("participant_id")
    return trials, parameters.loc[trials.participant_ids]


def _find_model(name: str, study: Study, model_files: ModelFiles) -> Model:
    definitions = model_files.load_models()
    try:
        return parse_model_name(name, features=study.models.features, definitions=definitions)
    except ValueError as error:
        raise InputError(
            f"agent: {error}. It may be a model's name or the output directory of a fit; a model "
            "of your own also needs its file, with --models."
        ) from error


def _list_signals(source: Study, model: Model) -> dict[str, dict[str, str]]:
    """Return the ``[signals]`` entry of each model signal, and of the source's expressions."""
    periods = get_signal_periods(model)
    entries = {name: {"model": name, "period": str(period)} for name, period in periods.items()}
    if source.decisions.outcome is None:
        entries = {name: entry for name, entry in entries.items() if entry["period"] != "outcome"}
    for name, signal in source.signals.items():
        if signal and signal.model and parse_linear_expression(signal.model).keys() <= {*periods}:
            entries[name] = {"model": signal.model, "period": source.signal_periods[name]}
    return entries


def _create_study(
    source: Study,
    models: Mapping[str, Any],
    signals: Mapping[str, Mapping[str, str]],
    effects: tuple[PlantedEffect, ...],
    has_states: bool,
) -> Study:
    """The study maps the planted signals, beside those that the source study maps."""
    raise_problems(
        f"agent: [models] reads the column {name!r}, which simulated events use. Rename it."
        for name in source.models.columns
        if name in EVENT_COLUMNS
    )
    names = [*source.model_signals, *(effect.signal for effect in effects)]
    mapped = {name: signals[name] for name in names if name in signals}
    content = describe_events(source, has_states=has_states) | {
        "task": source.task,
        "models": source.models.model_dump(exclude_defaults=True) | dict(models),
        "learners": source.learners.model_dump(exclude_defaults=True),
        "signals": dict.fromkeys(DEFAULT_REGIONS, False) | mapped,
    }
    if all(effect.region in _STRIATAL_REGIONS for effect in effects):
        content["group"] = {"search": "striatum"}
    return parse_study(content, Path())


def _select_trials(
    fitted: RecordedTrials | None,
    task: Paradigm | None,
    like: Path | None,
    like_study: Path | None,
    model_files: ModelFiles,
) -> RecordedTrials | None:
    if like is None:
        return fitted if task is None else None
    if task is not None:
        raise InputError(f"task: with agent, the trials are those of {like}. Omit it.")
    dataset = read_behaviour(like, like_study, model_files)
    return RecordedTrials(dataset.study, drop_missed_trials(dataset.decisions))


def read_agent_settings(
    options: AgentOptions,
    task: Paradigm | None,
    like: Path | None,
    like_study: Path | None,
    settings: Mapping[str, Any],
) -> AgentSettings:
    """Resolve the agent, its trials and its effects.

    Parameters
    ----------
    options : AgentOptions
    task : Paradigm or None
        A simulated task to play.
    like, like_study : Path or None
        A dataset whose trials are played, and its study file. With neither this nor ``task``, a
        fitted agent plays its own study's trials, and a named model plays the bandit.
    settings : mapping
        The fields of ``StudyDesign`` that the user gave.

    Returns
    -------
    AgentSettings
    """
    model_files = read_model_files(options.models)
    label = str(options.agent)
    fitted = None
    parameters = None
    if isinstance(options.agent, Path) or "/" in label or Path(label, "logs").is_dir():
        fitted, parameters = _read_fit(Path(label), model_files)
        label = str(parameters["model"].iloc[0])
    recorded = _select_trials(fitted, task, like, like_study, model_files)
    if recorded is not None and settings.get("trials") is not None:
        raise InputError("trials: the recorded study determines this. Omit it, or name a task.")
    paradigm = task or BANDIT
    source = create_task_study(paradigm) if recorded is None else recorded.study
    name = label.partition("(")[0]
    model = _find_model(name, source, model_files)
    # The source's other models are compared only if they describe the same observations.
    is_fitted_study = fitted is not None and recorded is fitted
    is_comparable = is_fitted_study or isinstance(model.resolve_definition().choice_rule, Softmax)
    compared_models = source.models.compare if is_comparable else []
    models: dict[str, Any] = {"use": name, "compare": list(dict.fromkeys([*compared_models, name]))}
    if fitted is not None:
        models |= fitted.study.models.model_dump(include={"bias", "initial_value", "no_reward"})
    signals = _list_signals(source, model)
    periods = {signal: entry["period"] for signal, entry in signals.items()}
    effects = create_effects(options.signals, options.effect_size, options.effect_sd, periods)
    if recorded is not None:
        description = f"The trials of a study of the task {source.task}."
        paradigm = replace(paradigm, name=source.task, description=description)
    return AgentSettings(
        label=label,
        model_files=model_files,
        parameters=parameters,
        paradigm=replace(paradigm, learners=1.0),
        recorded=recorded,
        retimed=any(settings.get(key) is not None for key in TIMING_SETTINGS),
        study=_create_study(source, models, signals, effects, bool(source.decisions.state)),
        effects=effects,
    )
