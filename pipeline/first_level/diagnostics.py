"""How well a participant's design separates their signals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.design_matrix import (
    build_design_matrix,
    build_linear_model,
    get_null_weights,
)


def compute_design_diagnostics(runs: Sequence[RunModel]) -> pd.DataFrame:
    """Return each signal's correlations, within runs, with time and with the other signals.

    ``variance_inflation`` is the factor by which the rest of the default GLM inflates the variance
    of the signal's effect, in the median of the runs that can estimate it.
    """
    weights = runs[0].signals.weights
    if not weights:
        return pd.DataFrame(columns=["signal", "variance_inflation"])
    contrasts = {contrast.name: contrast for contrast in runs[0].default_glm.contrasts}
    nulls = [get_null_weights(contrasts[name]) for name in weights]
    centred = []
    inflation = []
    for run in runs:
        trials = run.design.trials
        modulators = run.design.modulators
        columns = pd.DataFrame({name: modulators[name] for name in weights})
        columns["linear_time"] = trials["choice_onset"].fillna(trials["outcome_onset"])
        columns = columns[trials["of_interest"].to_numpy(bool)]
        centred.append(columns - columns.mean())
        regressors = build_design_matrix(run.default_glm.terms, run.design)
        inflation.append(
            build_linear_model(regressors, list(weights.values()), nulls).compute_vif()
        )
    table = pd.concat(centred).corr().loc[list(weights)].add_prefix("r_")
    medians = pd.DataFrame(inflation).replace(np.inf, np.nan).median().fillna(np.inf)
    return table.assign(variance_inflation=medians.to_numpy()).reset_index(names="signal")
