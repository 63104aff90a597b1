import numpy as np
import pytest
from support.public_data import read_example
from support.published_errors import correlate_prediction_errors
from support.reference_q_learning import (
    build_parameter_vector,
    encode_reference_trials,
    run_reference_loop,
)

from putamen.pipeline.behaviour.stage import analyse_behaviour, check_behaviour
from putamen.pipeline.config.learning import LearnersSection, ModelsSection

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("real_data")]
AUTHORS = {"alpha_gain": "alpha_gain", "alpha_loss": "alpha_loss", "beta": "Beta_Q"}


@pytest.mark.parametrize("bias", [True, False])
def test_ds002543_reproduces_the_authors_signals_and_never_fits_worse(bias):
    dataset = read_example("ds002543", "Q_chosen", "RPE", models={"parameters": AUTHORS})
    models = ModelsSection(parameters=AUTHORS, bias=bias, simulations=0)
    study = dataset.study.model_copy(
        update={"models": models, "learners": LearnersSection(simulations=100)}
    )
    assert check_behaviour(dataset) == []

    result = analyse_behaviour(dataset.decisions, dataset.participants, study, seed=0)

    answered = result.trials[~result.trials["missed"]]
    assert answered["participant_id"].nunique() == 45
    np.testing.assert_allclose(answered["value"], answered["givenQchosen"], atol=0.002)
    np.testing.assert_allclose(answered["predictionError"], answered["givenRPE"], atol=0.002)
    ours = result.tables["fits"].query("model == 'double'").set_index("participant_id")
    for name, participant_trials in answered.groupby("participant_id"):
        trials = encode_reference_trials(participant_trials, start=0.5, middle=0.5)
        theirs = {
            key: participant_trials[f"column:{column}"].iloc[0] for key, column in AUTHORS.items()
        }
        fitted = ours.loc[name, [*AUTHORS, *["bias"] * bias]]
        assert (
            ours.loc[name, "log_likelihood"]
            >= run_reference_loop(build_parameter_vector(theirs), trials)[0]
        )
        assert ours.loc[name, "log_likelihood"] == pytest.approx(
            run_reference_loop(build_parameter_vector(fitted), trials)[0]
        )


def test_ds004647_errors_agree_with_the_authors():
    model, correlations = correlate_prediction_errors(read_example("ds004647", "PE"))
    assert "pavlovian" in model
    assert len(correlations) == 44
    assert correlations.median() > 0.9
