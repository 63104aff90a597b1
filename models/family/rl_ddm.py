"""Learned values drive a diffusion process (Pedersen et al. 2017)."""

from dataclasses import replace

from putamen.models.base import Latent, LearningModel, Signal, Values, Wiener
from putamen.models.parameters import LEARNING_RATE, Parameter


def predict_diffusion(
    parameters: Values, state: Values, trial: Values
) -> tuple[float, float, float]:
    values = state.value[trial.state]
    drift = parameters.drift_scale * (values[trial.options[0]] - values[trial.options[1]])
    return drift, parameters.boundary, parameters.non_decision_time


def compute_chosen_drift(parameters: Values, state: Values, trial: Values) -> float:
    drift = predict_diffusion(parameters, state, trial)[0]
    return drift if trial.choice == trial.options[0] else -drift


def update_values(parameters: Values, state: Values, trial: Values) -> float:
    error = trial.outcome - state.value[trial.state, trial.choice]
    rate = parameters.alpha if error > 0 else parameters.alpha_loss
    state.value[trial.state, trial.choice] += rate * error
    return error


RL_DDM = LearningModel(
    "rl_ddm",
    parameters={
        "alpha": LEARNING_RATE,
        "alpha_loss": replace(LEARNING_RATE, free=False, default="alpha"),
        "drift_scale": Parameter(
            0, 100, prior_median=3, prior_sd=1.25, between_participant_scale=0.75, outcome_power=-1
        ),
        "boundary": Parameter(0.1, 10, prior_median=1.6, prior_sd=1, between_participant_scale=0.5),
        "non_decision_time": Parameter(
            0, 3, prior_median=0.3, prior_sd=1, between_participant_scale=0.5
        ),
    },
    state={"value": Latent()},
    choice_rule=Wiener(predict_diffusion),
    update=update_values,
    signals={"predictionError": "outcome", "drift": Signal("choice", compute_chosen_drift)},
    description="a reinforcement learning drift-diffusion model [@pedersen2017]",
    equations="""\
(choice, response time - non_decision_time) ~ Wiener first passage(drift, boundary)
drift = drift_scale * (Q(first option) - Q(second option))
predictionError = outcome - Q(choice)
Q(choice) += (alpha if predictionError > 0, else alpha_loss) * predictionError""",
)
