import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.learning import MODELS, create_irregular_instance, create_irregular_table, draw_point

from putamen.models.fitting.empirical_bayes import Population
from putamen.models.fitting.reparameterization import (
    collect_constants,
    compute_log_density,
    convert_offsets,
)
from putamen.models.fitting.transforms import create_prior_transform

pytestmark = pytest.mark.slow

HALF_LOG_2PI = np.log(2 * np.pi) / 2
seeds = st.integers(0, 10_000)


def create_arbitrary_state(instance, seed):
    """A cohort whose normal approximation is unrelated to its choices, and a place in it."""
    rng = np.random.default_rng(seed)
    n = len(instance.free_names)
    mean = create_prior_transform(instance).encode(draw_point(instance, seed) / instance.scales)
    sd = rng.uniform(0.2, 1, n)
    modes = rng.normal(mean, 0.3, (instance.participant_count, n))
    roots = rng.normal(size=(instance.participant_count, n, n))
    covariances = np.linalg.inv(roots @ roots.transpose(0, 2, 1) + np.eye(n))
    start = Population(instance, modes, covariances, mean, np.ones(n), converged=True)
    with instance.open_arrays() as arrays:
        constants = collect_constants(start, arrays)
    return constants, [mean, sd, rng.normal(size=modes.shape)]


def create_two_participants(seed, model, n_options):
    """The second has fewer decisions and two options, so the first leaves work behind."""
    tables = [
        create_irregular_table(seed, n_options),
        create_irregular_table(seed + 1, n_trials=30),
    ]
    table = pd.concat(tables, ignore_index=True)
    table["sizes"] = [np.resize(sizes, n_options) for sizes in table["sizes"]]
    return create_irregular_instance(table, model)


def compute_reference_density(instance, cohort, mean, sd, offsets):
    """The centred model, times the Jacobian of the offsets, in which z is linear."""
    moved = offsets + np.eye(offsets.size + 1, offsets.size, -1).reshape(-1, *offsets.shape)
    z = convert_offsets(
        cohort.approximation, *(np.tile(array, (len(moved), 1)) for array in (mean, sd)), moved
    )
    jacobian = np.linalg.slogdet((z[1:] - z[0]).reshape(offsets.size, -1))[1]
    choices = instance.compute_log_probabilities(
        create_prior_transform(instance).compute_points(z[0])
    ).sum()
    return choices + stats.norm.logpdf(z[0], mean, sd).sum() + jacobian + z[0].size * HALF_LOG_2PI


@given(seeds, st.sampled_from(MODELS), st.integers(2, 4))
def test_compute_log_density_matches_centred_model(seed, model, n_options):
    instance = create_two_participants(seed, model, n_options)
    cohort, position = create_arbitrary_state(instance, seed)
    assert compute_log_density(cohort, *position)[0] == pytest.approx(
        compute_reference_density(instance, cohort, *position)
    )


@given(seeds, st.sampled_from(MODELS), st.integers(2, 4))
def test_compute_log_density_gradient_matches_finite_differences(seed, model, n_options):
    cohort, position = create_arbitrary_state(create_two_participants(seed, model, n_options), seed)

    def moved(variable, step):
        return compute_log_density(
            cohort, *(array + step if array is variable else array for array in position)
        )[0]

    for variable, gradient in zip(
        position, compute_log_density(cohort, *position)[1:], strict=True
    ):
        steps = 1e-5 * np.eye(variable.size).reshape(-1, *variable.shape)
        numerical = [(moved(variable, step) - moved(variable, -step)) / 2e-5 for step in steps]
        np.testing.assert_allclose(gradient.ravel(), numerical, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("bias", [0, 15])
def test_compute_log_density_does_not_underflow(bias):
    instance = create_irregular_instance(create_irregular_table(0, n_trials=5000), "none")
    cohort, _ = create_arbitrary_state(instance, 0)
    position = np.array([float(bias)]), np.array([0.01]), np.zeros((1, 1))
    assert compute_log_density(cohort, *position)[0] == pytest.approx(
        compute_reference_density(instance, cohort, *position)
    )
