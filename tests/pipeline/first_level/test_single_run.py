"""The arguments of ``FirstLevel``."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from support.planted_series import TR, create_bandit_run

from putamen.pipeline.errors import InputError
from putamen.pipeline.first_level.contrast_sources import resolve_contrast_source
from putamen.pipeline.first_level.single_run import FirstLevel


@pytest.fixture(scope="module")
def arguments():
    run = create_bandit_run(np.random.default_rng(0), n_trials=20)
    data = [100 + run.simulate_response(1, 2) + run.draw_noise(0.3) for _ in range(3)]
    bold = nib.Nifti1Image(np.reshape(data, (3, 1, 1, -1)), np.eye(4))
    trials = run.design.trials.filter(regex="onset|duration|value|predictionError")
    return {"bold": bold, "trials": trials, "tr": TR}


def build_model(arguments, edit_trials):
    return FirstLevel(**arguments | {"trials": edit_trials(arguments["trials"])})


@pytest.mark.parametrize("name", ["outcome", "choice", "constant", "block"])
def test_signal_maps_ignores_signal_name(arguments, name):
    def estimate_effect(column):
        model = build_model(arguments, lambda t: t.rename(columns={"predictionError": column}))
        return model.signal_maps({column: "outcome"})[column].effect.get_fdata()

    assert estimate_effect(name) == pytest.approx(estimate_effect("reward"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"smoothing": -1}, "smoothing"),
        ({"noise": "ar2"}, "noise"),
        ({"tr": 0.2}, "in a scan of"),
        ({"tr": 0}, "tr must be positive"),
        ({"tr": "2"}, "tr must be a number"),
        ({"start_time": np.nan}, "start_time must be a number"),
        ({"trials": "events.tsv"}, "trials must be a pandas DataFrame"),
        ({"confounds": np.zeros((2, 2))}, "confounds must be a pandas DataFrame"),
        ({"confounds": pd.DataFrame({"x": [1, 2]})}, "2 rows"),
        ({"mask": nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4))}, "2 x 2 x 2.*3 x 1 x 1"),
        ({"bold": nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4))}, "4D"),
    ],
)
def test_first_level_rejects_invalid_argument(arguments, change, message):
    with pytest.raises(InputError, match=message):
        FirstLevel(**arguments | change)


@pytest.mark.parametrize(
    ("edit_trials", "message"),
    [
        (lambda t: t.drop(columns="outcome_onset"), "no trial has an outcome_onset"),
        (lambda t: t.drop(columns="choice_onset"), "no column 'onset'"),
        (lambda t: t.head(0), "no rows"),
        (lambda t: t.assign(choice_duration=-1.0), "lasts -1 s"),
        (lambda t: t.assign(choice_onset="early"), "choice_onset is 'early'"),
        (lambda t: t.assign(value="high"), "value is 'high'"),
        (lambda t: t.assign(response_time=850), "response_time is 850"),
        (lambda t: t.assign(value=1.0, predictionError=0.0), "cannot identify any signal"),
        (lambda t: t.assign(missed=True), "cannot identify any signal"),
        (lambda t: pd.concat([t, t["value"]], axis=1), "more than one column named 'value'"),
    ],
)
def test_first_level_rejects_invalid_trials(arguments, edit_trials, message):
    with pytest.raises(InputError, match=message):
        build_model(arguments, edit_trials).signal_maps()


@pytest.mark.parametrize(
    ("signals", "message"),
    [
        ({"value": "feedback"}, "'feedback'. Give 'choice' or 'outcome'"),
        ({"risk": "choice"}, "no column 'risk'"),
        (["value"], "must map columns to periods"),
    ],
)
def test_signal_maps_rejects_invalid_signals(arguments, signals, message):
    with pytest.raises(InputError, match=message):
        FirstLevel(**arguments).signal_maps(signals)


def test_signal_maps_keeps_signal_equal_to_response_time(arguments):
    def add_response_times(trials):
        seconds = np.random.default_rng(0).uniform(0.3, 1.2, len(trials))
        return trials.assign(response_time=seconds, speed=-seconds)

    maps = build_model(arguments, add_response_times).signal_maps({"speed": "choice"})
    assert {"speed", "choiceMean"} <= maps.keys()


def test_group_map_warns_of_saved_conjunction_image(arguments, tmp_path):
    model = build_model(arguments, lambda x: x.assign(outcome=x["predictionError"] > 0))
    maps = model.signal_maps()
    maps["predictionError"].effect.to_filename(tmp_path / "error.nii.gz")
    with pytest.warns(UserWarning, match="lost their parts"):
        resolve_contrast_source(tmp_path / "error.nii.gz", None)
