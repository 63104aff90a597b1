import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from putamen.pipeline.errors import InputError
from putamen.pipeline.mediation.tables import mediate


def simulate_trials(rng, participant_count=20, trial_count=40):
    """Simulate trials whose a and b covary, so the mean of ab exceeds the product of the means."""
    a = np.repeat(rng.normal(0.5, 0.3, participant_count), trial_count)
    x, m_residual, y_residual, z = rng.normal(size=(4, participant_count * trial_count))
    m = a * x + m_residual + z
    participant_index = np.repeat(np.arange(participant_count), trial_count)
    return pd.DataFrame(
        {
            "x": x,
            "m": m,
            "y": a * m + 0.2 * x + y_residual + z,
            "z": z,
            "participant_id": participant_index,
        }
    )


def fit_least_squares_paths(table):
    ones = np.ones(len(table))
    a, c = np.linalg.lstsq(np.c_[table.x, table.z, ones], table[["m", "y"]])[0][0]
    b, direct = np.linalg.lstsq(np.c_[table.m, table.x, table.z, ones], table.y)[0][:2]
    return np.array([a, b, c, direct, a * b])


def test_mediate_matches_published_jobs_ii_effects(real_data):
    jobs = pd.read_csv(real_data / "r-mediation" / "jobs.csv")
    result = mediate(jobs, "treat", "job_seek", "depress2", covariates=["econ_hard", "sex", "age"])
    result = result.set_index("path")
    published = [-0.01574465, -0.0402647, -0.05600935]
    np.testing.assert_allclose(result.loc[["ab", "c'", "c"], "estimate"], published, atol=1e-7)
    np.testing.assert_allclose(result.loc["ab", ["lower", "upper"]], [-0.04, 0.01], atol=0.005)


@pytest.mark.parametrize(
    ("voxel", "published"),
    [
        ((27, 46, 21), (0.587712, 0.415895, 0.244426)),
        ((38, 40, 16), (1.105309, -0.594355, -0.656946)),
    ],
)
def test_mediate_matches_published_canlab_voxels(real_data, voxel, published):
    directory = real_data / "canlab-mediation"
    table = pd.read_csv(directory / "wager2008_X_Y_data.txt", sep="\t", header=0, names=["x", "y"])
    table["m"] = nib.load(directory / "wager2008_contrasts.nii.gz").dataobj[voxel]
    estimates = mediate(table, "x", "m", "y")["estimate"]
    np.testing.assert_allclose(estimates[[0, 1, 4]], published, atol=1e-6)


@given(st.integers(0, 1000), st.floats(-6, 6))
def test_mediate_single_level_matches_least_squares_in_any_unit(seed, exponent):
    table = simulate_trials(np.random.default_rng(seed), 1, 30)
    table["m"] = (table["m"] + 1000) * 10**exponent
    table.loc[0, "z"] = np.nan
    result = mediate(table, "x", "m", "y", covariates=["z"], resamples=200)
    centred = table.dropna() - table.dropna().mean()
    np.testing.assert_allclose(result["estimate"], fit_least_squares_paths(centred), rtol=1e-5)
    assert (result["n"] == 29).all()
    assert (result["lower"] < result["upper"]).all()


@pytest.mark.slow
def test_mediate_multilevel_and_bayesian_match_mean_participant_paths():
    table = simulate_trials(np.random.default_rng(1))
    participant_paths = np.array(
        [fit_least_squares_paths(trials) for _, trials in table.groupby("participant_id")]
    )
    options = {"covariates": ["z"], "participant": "participant_id"}
    np.testing.assert_allclose(
        mediate(table, *"xmy", **options)["estimate"], participant_paths.mean(axis=0)
    )
    posterior = mediate(table, *"xmy", bayesian=True, **options)
    standard_error = stats.sem(participant_paths)
    np.testing.assert_array_less(
        np.abs(posterior["estimate"] - participant_paths.mean(axis=0)), 0.6 * standard_error
    )
    np.testing.assert_allclose(
        posterior["upper"] - posterior["lower"], 4.2 * standard_error, rtol=0.3
    )
    assert posterior["r_hat"].max() < 1.02


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ("xMy", {}, "Did you mean 'm'"),
        ("xxy", {}, "different columns"),
        ("xky", {}, "do not vary"),
        ("xty", {}, "only numbers"),
        ("xmy", {"participant": "z"}, "one row per participant"),
        ("xmy", {"bayesian": True}, "multilevel"),
    ],
)
def test_mediate_rejects_invalid_input(columns, options, message):
    table = simulate_trials(np.random.default_rng(2)).assign(k=1.0, t="text")
    with pytest.raises(InputError, match=message):
        mediate(table, *columns, **options)
