"""Irregular tables of decisions, for comparing the kernel with the reference loop."""

import numpy as np
import pandas as pd

from putamen.models.choices import encode_choices
from putamen.models.family.catalogue import parse_model_name
from putamen.models.instance import ModelInstance

FULL_MODEL = "double+forgetting+unchosen+sensitivity+lapse+perseveration+pavlovian+size"
MODELS = ["none", "zero", "single", "double", "single+lapse", "none+perseveration", FULL_MODEL]
RULES = {"fixed": {"d": 15.0}, "go": "a"}
START = 10.0


def create_irregular_table(seed, n_options=2, n_trials=60):
    """Random choices with two states, shuffled options, misses, resets and absent outcomes."""
    rng = np.random.default_rng(seed)
    options = [tuple(rng.permutation(list("abcd"))[:n_options].tolist()) for _ in range(n_trials)]
    table = pd.DataFrame(
        {
            "participant_id": f"sub-{seed}",
            "state": rng.choice(["x", "y"], n_trials),
            "options": options,
            "choice": [offered[rng.integers(n_options)] for offered in options],
            "outcome": rng.choice([-20, 0, 35, 80, np.nan], n_trials),
            "reset": rng.random(n_trials) < 0.05,
            "sizes": list(rng.uniform(0, 9, (n_trials, n_options))),
        }
    )
    table.loc[rng.random(n_trials) < 0.1, "choice"] = None
    return table


def create_irregular_instance(table, model=FULL_MODEL):
    features = {"size": np.array(table["sizes"].tolist())}
    choices = encode_choices(table, initial_value=START, features=features, **RULES)
    return ModelInstance(choices, parse_model_name(model, features=features))


def draw_point(instance, seed):
    rng = np.random.default_rng(seed)
    bounds = [
        (max(parameter.lower, -2), min(parameter.upper, 4))
        for parameter in instance.free_parameters
    ]
    return np.array([rng.uniform(*pair) for pair in bounds]) * instance.scales
