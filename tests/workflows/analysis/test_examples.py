"""The worked study files of each kind of task, on a few participants of their public data."""

import shutil
import tomllib
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import tomli_w

from putamen.pipeline.behaviour.notebook import fit_choices
from putamen.workflows.cli import main

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
PARTICIPANT_COUNT = 4
RL_DDM_TABLE = "rlddm-hddm/rlddm_data.csv"


def copy_participants(source, destination, rules):
    if source.is_file():
        table = pd.read_csv(source, sep=None, engine="python")
        participants = table[rules["participant"]]
        table[participants.isin(participants.unique()[:PARTICIPANT_COUNT])].to_csv(
            destination.with_suffix(".csv"), index=False
        )
        return destination.with_suffix(".csv")
    for entry in sorted([*source.glob("sub-*"), *source.glob("*.csv")])[:PARTICIPANT_COUNT]:
        for path in [entry] if entry.is_file() else entry.rglob("*events.tsv"):
            target = destination / path.relative_to(source)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    return destination


def prepare_example(name, source, directory):
    """Return the positional arguments and the study option, without model checks."""
    content = tomllib.loads((EXAMPLES / f"{name}.toml").read_text())
    content["models"]["simulations"] = 0
    content["learners"] = {"rule": "aic", "simulations": 100}
    (directory / "study.toml").write_text(tomli_w.dumps(content))
    data = copy_participants(source, directory / "data", content["decisions"])
    return [str(data), str(directory / "out"), "--study", str(directory / "study.toml")]


def read_output(directory, pattern):
    return pd.concat(pd.read_csv(path, sep="\t") for path in (directory / "out").rglob(pattern))


@pytest.mark.parametrize(
    ("name", "source", "model", "signals"),
    [
        ("ds005364-hmm", "ds005364-reversal", "hmm", ["uncertainty", "surprise"]),
        ("two-step", "twostep-magic-carpet/task_behaviour", "two_step", ["modelBasedDifference"]),
        ("rl-ddm", RL_DDM_TABLE, "rl_ddm", ["drift"]),
        ("delay-discounting", "hbayesdm-more/dd_exampleData.txt", "hyperbolic", ["value"]),
        ("ds003772", "ds003772-changepoint", "change_point", ["changePointProbability"]),
        ("iowa-gambling", "hbayesdm-more/igt_exampleData.txt", "orl", ["predictionError"]),
    ],
)
def test_fit_prefers_the_example_model_to_the_baseline(
    real_data, name, source, model, signals, tmp_path
):
    assert main(["fit", *prepare_example(name, real_data / source, tmp_path)]) == 0
    aic = read_output(tmp_path, "fits.tsv").groupby("model")["aic"].sum()
    assert aic[model] < aic["none"] - 10
    trials = read_output(tmp_path, "sub-*trials.tsv")
    assert trials[signals].notna().mean(axis=None) > 0.9
    assert (trials[signals].std() > 0).all()


def test_run_maps_the_value_of_gambles_from_real_bold(real_data, tmp_path):
    source = real_data / "ds000005-gambles"
    arguments = prepare_example("ds000005", source, tmp_path)
    derivatives = tmp_path / "data" / "derivatives" / "fmriprep" / "sub-01" / "func"
    shutil.copytree(source / "bold-sub-01", derivatives, copy_function=shutil.copyfile)
    assert main(["run", *arguments[:2], "participant", *arguments[2:]]) == 0

    trials = read_output(tmp_path, "sub-01*trials.tsv").dropna(subset="value")
    loss_aversion = read_output(tmp_path, "parameters.tsv")["loss_aversion"].iloc[0]
    expected = (trials["column:gain"] - loss_aversion * trials["column:loss"]) / 2
    np.testing.assert_allclose(trials["value"], expected, atol=1e-3)
    effect, variance = (
        nib.load(next(tmp_path.glob(f"out/sub-01/func/*-value_stat-{name}_*.nii.gz"))).get_fdata()
        for name in ("effect", "variance")
    )
    t_values = effect[variance > 0] / np.sqrt(variance[variance > 0])
    assert len(t_values) > 6000
    assert t_values.std() == pytest.approx(1, abs=0.3)
    assert not list(tmp_path.glob("out/sub-01/func/*predictionError*"))


def test_fit_compares_choices_alone_for_learners_of_a_diffusion_model(real_data, tmp_path):
    assert main(["fit", *prepare_example("rl-ddm", real_data / RL_DDM_TABLE, tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "data.csv")
    expected = fit_choices(
        table,
        decisions={
            "participant": "subj_idx",
            "state": "cond",
            "choice": "response",
            "outcome": "feedback",
        },
        models={"compare": ["none", "double"], "initial_value": 0.5, "simulations": 0},
        learners={"rule": "aic", "simulations": 100},
    ).participants["aic_advantage"]
    advantages = read_output(tmp_path, "participants.tsv")["aic_advantage"]
    np.testing.assert_allclose(advantages, expected, atol=0.01)
