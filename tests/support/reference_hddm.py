"""The data and published results of HDDM's reinforcement-learning tutorial."""

import numpy as np
import pandas as pd
from scipy.special import expit
from support.public_data import get_data_directory

from putamen.models.base import LearningModel
from putamen.models.choices import encode_choices
from putamen.models.family.catalogue import parse_model_name
from putamen.models.instance import ModelInstance

_DIFFUSION_NAMES = {"drift_scale": "v", "boundary": "a", "non_decision_time": "t"}
HDDM_NAMES = {
    "single": {"alpha": "alpha"} | _DIFFUSION_NAMES,
    "dual": {"alpha": "pos_alpha", "alpha_loss": "alpha"} | _DIFFUSION_NAMES,
}
"""For each of HDDM's models, its name for each of our parameters."""
_MODEL_NAMES = {"single": "rl_ddm", "dual": "rl_ddm+alpha_loss"}
PUBLISHED_DUAL_DEVIANCE = 9083.079636 - 103.223911
"""At the posterior means: the tutorial's mean deviance minus its pD."""
_HDDM_CONTAMINANT_DENSITY = 0.1
RATE_NAMES = ("alpha", "alpha_loss")


def read_trials() -> pd.DataFrame:
    """Return the tutorial's data as a table of decisions."""
    rows = pd.read_csv(get_data_directory() / "rlddm-hddm" / "rlddm_data.csv")
    return pd.DataFrame(
        {
            "participant_id": rows["subj_idx"],
            "state": rows["cond"],
            "options": [("better", "worse")] * len(rows),
            "choice": np.where(rows["response"] == 1, "better", "worse"),
            "outcome": rows["feedback"],
            "response_time": rows["rt"],
            "reset": False,
        }
    )


def read_published(hddm_model: str) -> pd.DataFrame:
    """Return the published summaries of ``single`` or ``dual``, by HDDM's parameter name."""
    path = get_data_directory() / "rlddm-hddm" / "published_posteriors.tsv"
    return pd.read_csv(path, sep="\t", index_col=["model", "parameter"]).loc[hddm_model]


def create_instance(hddm_model: str, *definitions: LearningModel) -> ModelInstance:
    model = parse_model_name(_MODEL_NAMES[hddm_model], bias=False, definitions=definitions)
    return ModelInstance(encode_choices(read_trials(), initial_value=0.5), model)


def compute_hddm_deviance(hddm_model: str) -> float:
    """Return the deviance at the published participant means, from our likelihood.

    HDDM gives contaminants another density, and leaves out each condition's first trial.
    """
    instance = create_instance(hddm_model)
    published = read_published(hddm_model)["mean"]
    columns = []
    for name in instance.free_names:
        prefix = f"{HDDM_NAMES[hddm_model][name]}_subj."
        means = published[[f"{prefix}{label}" for label in instance.choices.participants]]
        columns.append(expit(means) if name in RATE_NAMES else means)
    densities = np.exp(instance.compute_log_probabilities(np.column_stack(columns)))
    our_density = 0.5 / instance.choices.max_response_time
    densities += instance.slots["lapse"].default * (_HDDM_CONTAMINANT_DENSITY - our_density)
    is_counted = read_trials().duplicated(["participant_id", "state"]).to_numpy()
    return float(-2 * np.log(densities[is_counted[instance.choices.decisions.rows]]).sum())
