"""Library models bound to tables whose inputs are columns."""

import numpy as np
from support.reference_tasks import extract_inputs

from putamen.models.choices import encode_choices
from putamen.models.family.catalogue import LIBRARY, Model, parse_model_name
from putamen.models.instance import ModelInstance


def create_instance(name, table, *, bias=False, initial_value=None, known=None):
    """Bind a model name, which may have switches, to ``table``."""
    choices = encode_choices(table, initial_value=initial_value, inputs=extract_inputs(table))
    return ModelInstance(choices, parse_model_name(name, bias=bias), known)


def create_full_instance(name, table, *, initial_value=None):
    """Bind a model with all its own parameters free, in the order of their definition."""
    choices = encode_choices(table, initial_value=initial_value, inputs=extract_inputs(table))
    model = Model(name, tuple(LIBRARY[name].parameters), definition=LIBRARY[name])
    return ModelInstance(choices, model)


def arrange_points(instance, parameters):
    """Return a mapping or table of parameters as points."""
    return np.column_stack([parameters[name] for name in instance.free_names]).astype(float)


def compute_log_likelihoods(instance, points):
    return instance.choices.sum_by_participant(instance.compute_log_probabilities(points))
