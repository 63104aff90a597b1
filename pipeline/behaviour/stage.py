"""The behaviour stage: fits, learners, trial-wise signals and their checks."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from putamen.models.arrays import Ints, Mask
from putamen.models.errors import ModelError
from putamen.models.evaluation import comparison
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.evaluation.learners import classify_learners
from putamen.models.instance import ModelInstance
from putamen.pipeline.behaviour import methods_text
from putamen.pipeline.behaviour.checks import check_predictions, check_recovery
from putamen.pipeline.behaviour.estimates import (
    FitCache,
    ParameterEstimates,
    compute_point_estimates,
    create_given_estimates,
)
from putamen.pipeline.behaviour.inputs import BehaviourInputs, read_inputs
from putamen.pipeline.behaviour.model_selection import ExtraModels
from putamen.pipeline.behaviour.performance import (
    compute_value_change,
    find_correct_positions,
    summarize_performance,
)
from putamen.pipeline.behaviour.result import Behaviour
from putamen.pipeline.behaviour.signals import add_signals
from putamen.pipeline.behaviour.specification import tabulate_priors
from putamen.pipeline.bids.dataset import Dataset
from putamen.pipeline.config.schema import Study
from putamen.pipeline.errors import InputError
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import write_atomically, write_table

_LOGGER = logging.getLogger(__name__)
_LEADING_FIT_COLUMNS = [
    "participant_id", "model", "n_choices", "n_params", "log_likelihood", "aic", "bic",
]  # fmt: skip
_Q_LEARNING_COLUMNS = ["alpha_gain", "alpha_loss", "beta"]
_FLAG_COLUMNS = ["at_bound", "unidentified"]


@contextmanager
def _convert_model_errors() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise InputError(str(error)) from error


def _list_defined_instances(inputs: BehaviourInputs) -> list[ModelInstance]:
    """Return an instance of each model in use outside the Q-learning family."""
    models = [*inputs.compared, *inputs.usable, *inputs.learning]
    by_definition = {model.definition: model for model in models if model.has_values}
    return [ModelInstance(inputs.choices, x) for x in by_definition.values() if x.definition]


def check_behaviour(dataset: Dataset, extra: ExtraModels = ()) -> list[str]:
    """Return all in ``[models]`` and ``[learners]`` that does not suit the data; fit nothing."""
    try:
        if dataset.study.fits_models:
            inputs = read_inputs(dataset.decisions, dataset.study, extra)
            with _convert_model_errors():
                for instance in _list_defined_instances(inputs):
                    instance.check_runs()
    except InputError as error:
        return list(error.problems)
    return []


def analyse_behaviour(
    decisions: pd.DataFrame,
    participants: pd.DataFrame,
    study: Study,
    *,
    seed: int,
    extra: ExtraModels = (),
    checks: bool = True,
) -> Behaviour:
    """Fit the study's models, or pass on its own signals.

    Parameters
    ----------
    extra : collection of Model or LearningModel
        Models defined in Python, which are compared beside the study's.
    checks : bool
        Whether to run the simulations that only describe the models or the learner rule.
    """
    behaviour = Behaviour(decisions.reset_index(drop=True), participants.reset_index(drop=True))
    if study.fits_models:
        inputs = read_inputs(behaviour.trials, study, extra)
        with _convert_model_errors():
            if inputs.choices.observation_counts.any():
                _fit_models(behaviour, inputs, study, seed, checks)
            else:
                _apply_given_parameters(behaviour, inputs, study)
    else:
        _pass_signals(behaviour, study)
    behaviour.trials = behaviour.trials.set_axis(decisions.index)
    return behaviour


def write_behaviour(behaviour: Behaviour, outputs: OutputPaths) -> None:
    for name, table in behaviour.tables.items():
        write_table(outputs.get_group_table_path(name), table)
    for label, draws in behaviour.posteriors.items():
        name = re.sub(r"[^\w+().-]", "_", label)
        with write_atomically(
            outputs.get_group_table_path("posterior").with_name(f"posterior_{name}.nc")
        ) as path:
            draws.to_netcdf(path, engine="h5netcdf")
    trials = behaviour.trials
    option_columns = trials.filter(["options", "second_options"]).items()
    joined = {name: column.map("|".join, na_action="ignore") for name, column in option_columns}
    for participant, rows in trials.assign(**joined).groupby("participant_id"):
        write_table(outputs.get_trials_path(str(participant)), rows)
    behaviour.record.write(outputs.root, "behaviour")


def _add_empty_column(behaviour: Behaviour, name: str, dtype: str) -> None:
    behaviour.add_participant_columns(
        pd.Series(index=pd.Index([], dtype=str), dtype=dtype).to_frame(name)
    )


def _add_unfitted_columns(behaviour: Behaviour) -> None:
    _add_empty_column(behaviour, "best_model", "str")
    _add_empty_column(behaviour, "learner", "boolean")
    if "value" in behaviour.trials:
        behaviour.add_participant_columns(
            compute_value_change(behaviour.trials).to_frame("value_change")
        )


def _pass_signals(behaviour: Behaviour, study: Study) -> None:
    _add_unfitted_columns(behaviour)
    names = ", ".join(study.supplied_signals)
    behaviour.record.methods.append(
        f"Trial-wise signals ({names}) were taken from the events files."
    )
    behaviour.record.skipped["learning models"] = (
        "The study supplies its own signals, so no model was fitted and nobody was classed as a "
        "learner."
    )


def _apply_given_parameters(behaviour: Behaviour, inputs: BehaviourInputs, study: Study) -> None:
    instance = ModelInstance(inputs.choices, inputs.usable[0], inputs.known)
    estimates = create_given_estimates(instance)
    methods_text.describe_estimates(behaviour.record, estimates, study)
    behaviour.tables["parameters"] = estimates.tabulate().drop(columns=instance.free_names)
    add_signals(behaviour, estimates, study, None)
    _add_unfitted_columns(behaviour)
    behaviour.record.skipped["learning models"] = (
        "The task has no responses, so the model's parameters were given and not fitted."
    )


def _report_slow_models(behaviour: Behaviour, inputs: BehaviourInputs) -> bool:
    """Say which models are not fully compiled; return whether any is interpreted."""
    instances = _list_defined_instances(inputs)
    for message in filter(None, map(methods_text.describe_slow_model, instances)):
        _LOGGER.warning(message)
        behaviour.record.notes.append(message)
    return any(instance.kernel.method == "interpreted" for instance in instances)


def _fit_models(
    behaviour: Behaviour, inputs: BehaviourInputs, study: Study, seed: int, checks: bool
) -> None:
    fits = FitCache(inputs)
    counterfactuals = CounterfactualOutcomes(inputs.choices)
    rule_rng, estimate_rng, recovery_rng, prediction_rng = np.random.default_rng(seed).spawn(4)
    is_interpreted = _report_slow_models(behaviour, inputs)
    _compare_models(behaviour, fits, study)
    is_learner = _find_learners(behaviour, fits, counterfactuals, study, rule_rng, checks)
    estimates = _estimate_parameters(behaviour, fits, study, estimate_rng)
    add_signals(behaviour, estimates, study, is_learner)
    correct = _score_choices(behaviour, counterfactuals, study)
    if is_learner is not None:
        # scipy.stats is slow to import, and `putamen check` has no need of it.
        from putamen.pipeline.behaviour.statistics import run_behaviour_tests

        tests = run_behaviour_tests(behaviour.participants, behaviour.record)
        behaviour.tables["behaviour_tests"] = tests
    if study.models.simulations == 0:
        behaviour.record.skipped["model checks"] = "[models].simulations is 0."
    elif study.models.simulations is None and is_interpreted:
        behaviour.record.skipped["model checks"] = (
            "A model runs in the interpreter, where they are slow; set [models].simulations to run "
            "them."
        )
    elif checks:
        check_recovery(behaviour, fits, estimates, counterfactuals, study, recovery_rng)
        check_predictions(
            behaviour, estimates, counterfactuals, correct, is_learner, prediction_rng
        )


def _estimate_parameters(
    behaviour: Behaviour, fits: FitCache, study: Study, rng: np.random.Generator
) -> ParameterEstimates:
    used = fits.fit_signal_model()
    record = behaviour.record
    estimates = None
    if study.models.estimator == "hierarchical":
        # PyMC takes seconds to import.
        from putamen.pipeline.behaviour.bayes import compute_hierarchical_estimates

        estimates = compute_hierarchical_estimates(behaviour, fits, used, study.models, rng)
    estimates = estimates or compute_point_estimates(fits, used, study.models, record, rng)
    methods_text.describe_estimates(record, estimates, study)
    if estimates.estimator == "ml" and estimates.level == "individual":
        methods_text.describe_bounded_estimates(record, used)
    behaviour.tables["parameters"] = estimates.tabulate()
    behaviour.tables["priors"] = tabulate_priors(fit.instance for fit in (*fits.compared, used))
    return estimates


def _score_choices(
    behaviour: Behaviour, counterfactuals: CounterfactualOutcomes, study: Study
) -> Ints:
    """Mark the correct choices and summarise each participant; return the correct positions."""
    trials = behaviour.trials
    decisions = counterfactuals.choices.decisions
    correct, meaning = find_correct_positions(trials, counterfactuals, study.learners)
    is_correct = pd.Series(decisions.chosen == correct, decisions.rows, dtype="boolean")
    trials["correct"] = is_correct[correct >= 0]
    behaviour.add_participant_columns(
        summarize_performance(trials, counterfactuals.choices, correct)
    )
    behaviour.record.facts.correct_choice = meaning
    return correct


def _compare_models(behaviour: Behaviour, fits: FitCache, study: Study) -> None:
    compared = fits.compared
    choices = fits.inputs.choices
    table = pd.concat([fit.tabulate() for fit in compared]).sort_index(kind="stable")
    has_others = any(model.definition and model.has_values for model in fits.inputs.compared)
    leading = _LEADING_FIT_COLUMNS + [
        x for x in _Q_LEARNING_COLUMNS if x in table or not has_others
    ]
    others = [name for name in table if name not in leading + _FLAG_COLUMNS]
    table = table.reindex(columns=leading + others + _FLAG_COLUMNS)
    behaviour.tables["fits"] = table.reset_index(drop=True)
    behaviour.tables["models"] = comparison.tabulate_comparison(compared)
    labels = [compared[index].label for index in comparison.find_best_by_participant(compared)]
    counts = choices.observation_counts
    best = pd.Series(labels, choices.participants, dtype=str).where(counts > 0)
    behaviour.add_participant_columns(pd.DataFrame({"n_choices": counts, "best_model": best}))
    best_fit = comparison.select_best_fit(compared)
    methods_text.describe_fits(behaviour.record, compared, best_fit, study)


def _find_learners(
    behaviour: Behaviour,
    fits: FitCache,
    counterfactuals: CounterfactualOutcomes,
    study: Study,
    rng: np.random.Generator,
    checks: bool,
) -> Mask | None:
    """Return who learned, or None if no learner rule applies."""
    if not fits.inputs.learning:
        _add_empty_column(behaviour, "learner", "boolean")
        behaviour.record.skipped["learner rule"] = (
            "The model that gives the signals does not learn."
        )
        return None
    choices = fits.inputs.choices
    learning = fits.get_best_fit(fits.inputs.learning)
    against = fits.get_fit(fits.inputs.against.recode(learning.instance.model.no_reward))
    rule = classify_learners(
        learning,
        against,
        counterfactuals,
        rng,
        calibrated=study.learners.rule == "calibrated",
        error_rate=study.learners.error_rate,
        simulation_count=study.learners.simulations,
        measure_sensitivity=checks,
    )
    has_data = choices.observation_counts > 0
    columns = {
        "learner": pd.array(rule.is_learner, "boolean"),
        "aic_advantage": rule.aic_differences,
    }
    behaviour.add_participant_columns(pd.DataFrame(columns, choices.participants)[has_data])
    simulated = (rule.guesser_aic_differences, rule.learner_aic_differences)
    behaviour.tables["learner_simulations"] = pd.DataFrame(
        {
            "agent": ["guesser"] * simulated[0].size + ["learner"] * simulated[1].size,
            "aic_advantage": np.concatenate(simulated),
        }
    )
    methods_text.describe_learners(behaviour.record, rule, learning, against, study)
    return rule.is_learner & has_data
