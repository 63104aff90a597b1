"""Cohorts for the timings."""

import random

import numpy as np
import pandas as pd
from support.agents import Agent, create_bandit, simulate_agents
from support.reference_tasks import extract_inputs, generate_task

from putamen.models.choices import Choices, encode_choices
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.family.catalogue import LIBRARY, parse_model_name
from putamen.models.fitting.transforms import create_prior_transform
from putamen.models.instance import ModelInstance

POPULATIONS = {
    "single": {"alpha": (0.3, 0.8), "beta": (4.5, 0.5), "bias": (0, 0.3)},
    "two_step": {
        "alpha": (0.5, 0.8),
        "eligibility": (0.6, 0.8),
        "w": (0.4, 0.8),
        "beta": (4.5, 0.4),
        "stickiness": (0.6, 0.5),
    },
    "rl_ddm": {
        "alpha": (0.3, 0.8),
        "drift_scale": (3, 0.5),
        "boundary": (1.7, 0.25),
        "non_decision_time": (0.4, 0.4),
    },
}
"""Each parameter's median, and its SD between participants on the prior's scale."""


def generate_table(name: str, participant_count: int, trial_count: int) -> pd.DataFrame:
    """Return the library model's own task, or else a reversal bandit played by Q-learners."""
    if name in LIBRARY:
        return generate_task(name, participant_count, trial_count)
    rng = random.Random(0)
    agents = [
        Agent(
            rng.betavariate(2, 4), rng.betavariate(2, 4), rng.uniform(1, 8), rng.uniform(0.4, 0.6)
        )
        for _ in range(participant_count)
    ]
    return simulate_agents(create_bandit(trial_count), agents, seed=0)


def encode_task(table: pd.DataFrame) -> Choices:
    return encode_choices(table, inputs=extract_inputs(table))


def simulate_cohort(name: str, participant_count: int, trial_count: int) -> ModelInstance:
    """Return the model ``name`` on its own choices, by participants from ``POPULATIONS``."""
    rng = np.random.default_rng(0)
    model = parse_model_name(name, bias="bias" in POPULATIONS[name])
    choices = encode_task(generate_table(name, participant_count, trial_count))
    instance = ModelInstance(choices, model)
    medians, sds = np.transpose([POPULATIONS[name][parameter] for parameter in model.free])
    transform = create_prior_transform(instance)
    z = rng.normal(transform.encode(medians), sds, (participant_count, len(sds)))
    simulated = CounterfactualOutcomes(choices).simulate(
        instance, np.arange(participant_count), transform.compute_points(z), rng
    )
    return ModelInstance(simulated, model)
