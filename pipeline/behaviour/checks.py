"""Recovery, model confusion and predictive checks on the study's own design."""

import numpy as np
import pandas as pd

from putamen.models.arrays import Ints, Mask
from putamen.models.evaluation import predictive, recovery
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.pipeline.behaviour.estimates import FitCache, ParameterEstimates
from putamen.pipeline.behaviour.model_selection import get_rule
from putamen.pipeline.behaviour.result import Behaviour
from putamen.pipeline.config.schema import Study
from putamen.pipeline.io.record import Record

_MIN_RECOVERY = 0.5
_MIN_SIGNAL_CORRELATION = 0.9


def _list_checked_signals(estimates: ParameterEstimates, study: Study) -> list[str]:
    """Return the model's own signals that the study maps."""
    if not estimates.instance.model.has_values:
        return []
    terms = dict.fromkeys(term for weights in study.model_signals.values() for term in weights)
    return [name for name in terms if name in estimates.instance.definition.signal_periods]


def check_recovery(
    behaviour: Behaviour,
    fits: FitCache,
    estimates: ParameterEstimates,
    counterfactuals: CounterfactualOutcomes,
    study: Study,
    rng: np.random.Generator,
) -> None:
    """Add the tables of parameter recovery and model confusion, with any cautions."""
    compared = fits.inputs.compared
    used = estimates.instance.model
    agent_count = study.models.simulations
    agent_count = agent_count or recovery.choose_agent_count([x.instance for x in fits.compared])
    refits = {
        label: recovery.simulate_and_refit(
            fits.get_population(fits.get_fit(model)),
            [other for other in compared if get_rule(other) is get_rule(model)],
            counterfactuals,
            agent_count,
            rng,
        )
        for label, model in {model.label: model for model in (*compared, used)}.items()
    }
    rows = [recovery.tabulate_confusion(refits[model.label]) for model in compared]
    confusion = pd.concat(rows, ignore_index=True)
    signal_names = _list_checked_signals(estimates, study)
    summary, points = recovery.tabulate_recovery(refits[used.label], signal_names)
    behaviour.tables |= {"confusion": confusion, "recovery": summary, "recovery_estimates": points}
    behaviour.record.methods.append(
        f"Parameter and model recovery [@wilson2019] used {agent_count} agents for each model, "
        "drawn from its fitted group distribution and facing the participants' own decisions."
    )
    if not fits.inputs.known and len(summary):
        estimator = "ml" if estimates.estimator == "ml" else "map"
        _report_poor_recovery(
            behaviour.record, summary[summary["estimator"] == estimator], signal_names
        )
    diagonal = confusion[
        (confusion["simulated"] == used.label) & (confusion["fitted"] == used.label)
    ]
    if (diagonal["share_aic"] < _MIN_RECOVERY).any():
        behaviour.record.cautions.append(
            f"AIC picks {used.label} for only {diagonal['share_aic'].iloc[0]:.0%} of agents "
            "simulated "
            "from it, so one participant's best model says little on this design."
        )


def _report_poor_recovery(record: Record, summary: pd.DataFrame, signal_names: list[str]) -> None:
    summary = summary.reindex(columns=["quantity", "correlation", "rank_correlation"])
    is_signal = np.arange(len(summary)) >= len(summary) - len(signal_names)
    poor = summary[~is_signal & ~(summary["rank_correlation"] >= _MIN_RECOVERY)]
    if len(poor):
        record.notes.append(
            f"Differences between participants in {', '.join(poor['quantity'])} are poorly "
            f"recovered on this design (rank correlation under {_MIN_RECOVERY}); do not interpret "
            "them."
        )
    for row in summary[is_signal & (summary["correlation"] < _MIN_SIGNAL_CORRELATION)].itertuples():
        record.cautions.append(
            f"The fitted {row.quantity} series correlates only {row.correlation:.2f} with the true "
            "one for the median simulated agent, which weakens its maps."
        )


def check_predictions(
    behaviour: Behaviour,
    estimates: ParameterEstimates,
    counterfactuals: CounterfactualOutcomes,
    correct: Ints,
    is_learner: Mask | None,
    rng: np.random.Generator,
) -> None:
    """Add the predictive checks and, if some options are better than others, learning curves."""
    instance = estimates.instance
    choices = instance.choices
    predictions = predictive.simulate_predictions(
        instance, estimates.draws, counterfactuals, correct, rng
    )
    behaviour.tables["predictive_checks"] = predictions.statistics
    if not (is_scored := correct >= 0).any():
        behaviour.record.skipped["learning curves"] = "No option ever paid better than another."
        return
    groups = {"all": np.ones(instance.participant_count, bool)}
    if is_learner is not None:
        groups |= {"learners": is_learner, "nonlearners": ~is_learner}
    behaviour.tables["learning_curves"] = predictive.compute_learning_curves(
        choices, correct, predictions.accuracy, groups
    )
    accuracy = pd.DataFrame(predictions.accuracy[:, is_scored], dtype=float).mean()
    behaviour.trials["predictedCorrect"] = accuracy.set_axis(choices.decisions.rows[is_scored])
