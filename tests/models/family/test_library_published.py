"""The library's models against their authors' numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from support import library_data
from support.library import (
    arrange_points,
    compute_log_likelihoods,
    create_full_instance,
    create_instance,
)

from putamen.models.fitting.likelihood import fit_maximum_likelihood

pytestmark = pytest.mark.slow

TWO_STEP_REGRESSORS = {
    "modelFreeError": "mfrpe",
    "modelBasedError": "mbrpe",
    "predictionError": "rpe2",
    "secondValue": "chosen_action2_value",
    "choiceProbability": "chosen_action1_value",
}


@pytest.mark.parametrize("name", ["mixed_abstract", "mixed_story", "original_abstract"])
def test_two_step_reproduces_the_authors_regressors(real_data, name):
    directory = real_data / "twostep-magic-carpet"
    expected = pd.read_csv(directory / f"onsets_durations_predictors_{name}.csv")
    authors = pd.read_csv(directory / "recovered_parameters.tsv", sep="\t")
    authors = authors[authors["set"] + "_" + authors["condition"] == name]
    table = library_data.load_magic_carpet(real_data)
    table = table[table["participant_id"].astype(int).isin(authors["participant"])]
    instance = create_full_instance("two_step", table, initial_value=0)
    parameters = authors.assign(
        alpha=authors["alpha1"],
        alpha_second=authors["alpha2"],
        eligibility=authors["lambda"],
        beta=authors["beta1"],
        beta_second=1,
        stickiness=authors["beta1"] * authors["p"],
        common_probability=0.7,
    )

    signals = instance.compute_signals(arrange_points(instance, parameters))

    signals.index = pd.MultiIndex.from_arrays([table["participant_id"].astype(int), table["trial"]])
    signals = signals.loc[pd.MultiIndex.from_frame(expected[["participant", "trial"]])]
    error = (
        signals[list(TWO_STEP_REGRESSORS)].to_numpy()
        - expected[list(TWO_STEP_REGRESSORS.values())].to_numpy()
    )
    assert np.abs(error).max() < 1e-6


@pytest.mark.parametrize("choice", "ab")
def test_hgf_reproduces_the_canonical_trajectories(real_data, choice):
    expected = pd.read_csv(real_data / "hgf-canonical/canonical_binary3level.csv")
    outcomes = expected["mu1"] if choice == "a" else 1 - expected["mu1"]
    table = library_data.create_table([1] * len(expected), "ab", choice=choice, outcome=outcomes)
    instance = create_full_instance("hgf", table)
    parameters = {"tonic_volatility": -2.5, "meta_volatility": -6, "coupling": 1, "beta": 1}

    signals = instance.compute_signals(arrange_points(instance, parameters))

    sign = 1 if choice == "a" else -1
    trajectories = pd.DataFrame(
        {
            "muhat1": 0.5 + sign * (signals["value"] - 0.5),
            "da1": sign * signals["predictionError"],
            "mu2": sign * signals["weightedError"].cumsum(),
            "sa2": signals["weightedError"] / signals["predictionError"],
            "sahat2": signals["uncertainty"] ** 2,
            "epsi2": sign * signals["weightedError"],
            "muhat3": signals["volatility"],
            "epsi3": signals["weightedVolatilityError"],
        }
    )
    np.testing.assert_allclose(trajectories, expected[trajectories.columns], rtol=0, atol=1e-4)


def read_rlwm_parameters(fits, index):
    """Return the parameters of the authors' model ``index``, under the library's names."""
    specification = fits["Ms"][index]
    estimates = fits["All_Params"][index]
    columns = zip(specification["thetamapping"], specification["fixedvalue"], strict=True)
    authors = pd.DataFrame(
        {
            name: constant if np.isnan(column) else estimates[:, int(column) - 1]
            for name, (column, constant) in zip(specification["pnames"], columns, strict=True)
        }
    )
    return authors.assign(
        alpha=authors["alphaRL"],
        loss_ratio=authors["biasRL"],
        memory_loss_ratio=authors["biasWM"],
        loss_outcome=authors["r0"] if specification["value"] else 1,
        memory_reliance=authors["rho"],
        capacity=estimates[:, -1],
        decay=authors["forget"],
        stickiness=25 * authors["stick"],
        noise=authors["epsilon"],
        beta=25,
    )


@pytest.mark.parametrize("experiment", [1, 5])
def test_rlwm_reproduces_the_authors_log_likelihoods(real_data, experiment):
    fits = loadmat(real_data / f"rlwm-collins/FitRLWM_dataset{experiment}.mat", simplify_cells=True)
    instance = create_full_instance("rlwm", library_data.load_working_memory(real_data, experiment))

    for number in (*range(1, 11), 23, 24, 25, 26, 27, 29, 30, 32, 35, 38):
        points = arrange_points(instance, read_rlwm_parameters(fits, number - 1))
        expected = fits["All_fits"][:, 1, number - 1]
        actual = compute_log_likelihoods(instance, points)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6, err_msg=f"model {number}")


def fit_loss_aversion(table):
    fit = fit_maximum_likelihood(create_instance("prospect", table, bias=True))
    return fit.tabulate().set_index("participant_id")["loss_aversion"]


def test_prospect_reproduces_the_published_loss_aversion(real_data):
    estimates = fit_loss_aversion(library_data.load_mixed_gambles(real_data))

    assert estimates.quantile([0, 0.5, 1]).tolist() == pytest.approx([0.99, 1.93, 6.75], abs=0.01)


def test_prospect_equals_logistic_regression_in_narps(real_data):
    participants = pd.read_csv(real_data / "ds001734-narps/participants.tsv", sep="\t", index_col=0)

    medians = (
        fit_loss_aversion(library_data.load_narps(real_data))
        .groupby(participants["group"])
        .median()
    )

    assert medians.to_dict() == pytest.approx(
        {"equalIndifference": 1.43, "equalRange": 1}, abs=0.01
    )
