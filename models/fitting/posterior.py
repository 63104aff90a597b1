"""Draws of a hierarchical posterior, with their summaries, diagnostics and cross-validation."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from putamen.models.arrays import Floats, Mask
from putamen.models.fitting.empirical_bayes import Population
from putamen.models.fitting.reparameterization import approximate_likelihoods, convert_offsets
from putamen.models.fitting.transforms import create_prior_transform
from putamen.models.instance import ModelInstance

_MAX_DIVERGENT_FRACTION = 0.001
_LOO_DRAW_COUNT = 1000
_MAX_PARETO_K = 0.7


@dataclass(frozen=True)
class Posterior:
    """Arrays start with (chains, draws); ``z`` goes on with (participants, parameters)."""

    instance: ModelInstance
    mean: Floats
    sd: Floats
    z: Floats
    is_divergent: Mask

    @classmethod
    def from_trace(cls, population: Population, trace: Any) -> Posterior:
        mean, sd, offsets = (trace.posterior[name].to_numpy() for name in ("mean", "sd", "offsets"))
        pooled = map(np.concatenate, (mean, sd, offsets))
        z = convert_offsets(approximate_likelihoods(population), *pooled).reshape(offsets.shape)
        return cls(population.instance, mean, sd, z, trace.sample_stats["diverging"].to_numpy())

    @property
    def draw_count(self) -> int:
        return self.is_divergent.size

    @property
    def divergence_count(self) -> int:
        return int(self.is_divergent.sum())

    def _compute_points(self, z: Floats) -> Floats:
        return create_prior_transform(self.instance).compute_points(z)

    @property
    def points(self) -> Floats:
        """Each participant's posterior mean."""
        return self._compute_points(self.z).mean(axis=(0, 1))

    @property
    def group_point(self) -> Floats:
        """The posterior mean of the group's median."""
        return self._compute_points(self.mean).mean(axis=(0, 1))

    def thin_draws(self, count: int) -> Floats:
        """Return at most ``count`` evenly spaced draws of all participants' points."""
        z = self.z.reshape(-1, *self.z.shape[2:])
        return self._compute_points(z[:: -(-len(z) // count)])

    def to_datatree(self) -> xr.DataTree:
        """Return the draws in ArviZ's layout: in the data's units, but for the group's SDs."""
        points = self._compute_points(self.z)
        medians = self._compute_points(self.mean)
        dimensions = ("chain", "draw")
        variables: dict[str, Any] = {}
        for index, name in enumerate(self.instance.free_names):
            variables[name] = ((*dimensions, "participant_id"), points[..., index])
            variables[f"{name}_group_median"] = (dimensions, medians[..., index])
            variables[f"{name}_group_sd"] = (dimensions, self.sd[..., index])
        indices = dict(zip(dimensions, map(np.arange, self.z.shape), strict=False))
        participants = {"participant_id": self.instance.choices.participants.astype(str)}
        groups = {
            "posterior": xr.Dataset(variables, indices | participants),
            "sample_stats": xr.Dataset({"diverging": (dimensions, self.is_divergent)}, indices),
        }
        return xr.DataTree.from_dict(groups)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The group's median and SD (on the logit scale), then each participant's parameters."""
        names = self.instance.free_names
        participants = self.instance.choices.participants
        medians = self._compute_points(self.mean[:, :, None])
        draws = np.concatenate([medians, self.sd[:, :, None], self._compute_points(self.z)], axis=2)
        draws = draws.reshape(*self.z.shape[:2], -1)
        data = xr.Dataset({"x": (("chain", "draw", "quantity"), draws)})
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
        levels = ["group", "spread", *["individual"] * len(participants)]
        columns = {
            "model": self.instance.model.label,
            "level": np.repeat(levels, len(names)),
            "participant_id": np.repeat([None, None, *participants], len(names)),
            "parameter": names * len(levels),
            "mean": draws.mean(axis=(0, 1)),
            "sd": draws.std(axis=(0, 1)),
            "lower": lower,
            "upper": upper,
            "r_hat": az.rhat(data)["x"].to_numpy(),
            "ess_bulk": az.ess(data, method="bulk")["x"].to_numpy(),
            "ess_tail": az.ess(data, method="tail", prob=(0.05, 0.95))["x"].to_numpy(),
        }
        return pd.DataFrame(columns)

    @property
    def diagnostics(self) -> dict[str, float]:
        """The worst value of each diagnostic; one that could not be computed stays NaN."""
        return {
            "r_hat": float(self.summary["r_hat"].max(skipna=False)),
            "ess_bulk": float(self.summary["ess_bulk"].min(skipna=False)),
            "ess_tail": float(self.summary["ess_tail"].min(skipna=False)),
            "divergences": self.divergence_count,
            "draws": self.draw_count,
        }

    def _meets_limits(self, max_r_hat: float, min_ess: float) -> bool:
        worst = self.diagnostics
        has_mixed = worst["ess_bulk"] >= min_ess and worst["ess_tail"] >= min_ess
        return has_mixed and worst["r_hat"] <= max_r_hat and not self.diverged

    @property
    def diverged(self) -> bool:
        return self.divergence_count > _MAX_DIVERGENT_FRACTION * self.draw_count

    @property
    def converged(self) -> bool:
        """By the standard of Vehtari et al. 2021, for every parameter of every participant."""
        return self._meets_limits(max_r_hat=1.01, min_ess=400)

    @property
    def has_usable_means(self) -> bool:
        """Whether each mean is known to about a tenth of its posterior SD."""
        return self._meets_limits(max_r_hat=1.05, min_ess=100)

    @cached_property
    def _loo_draws(self) -> Floats:
        return self.thin_draws(_LOO_DRAW_COUNT)

    def compute_log_probabilities(self, participant: int) -> Floats:
        """Return an array of shape (draws, the participant's decisions)."""
        points = self._loo_draws[:, participant]
        copies = self.instance.select(np.full(len(points), participant))
        return copies.compute_log_probabilities(points).reshape(len(points), -1)

    def compute_loo(self) -> pd.DataFrame:
        """Return each participant's expected log density of left-out decisions, and diagnostics."""
        efficiency = min(1.0, self.summary["ess_bulk"].mean() / len(self._loo_draws))
        participants = np.flatnonzero(self.instance.choices.observation_counts).tolist()
        return pd.DataFrame(
            [compute_psis_loo(self.compute_log_probabilities(i), efficiency) for i in participants]
        )


def compute_psis_loo(log_probabilities: Floats, efficiency: float = 1.0) -> dict[str, float]:
    """Return Pareto-smoothed leave-one-out (Vehtari et al. 2017), from (draws, observations)."""
    fitted = logsumexp(log_probabilities, axis=0, b=1 / len(log_probabilities))
    # A first choice between equal values has the same probability in every draw: no tail to fit.
    varies = np.ptp(log_probabilities, axis=0) > 1e-9
    elpd = float(fitted[~varies].sum())
    heavy_tail_count = 0
    if varies.any():
        dimensions = ("chain", "draw", "observation")
        pointwise = xr.Dataset({"y": (dimensions, log_probabilities[None, :, varies])})
        tree = xr.DataTree.from_dict({"posterior": pointwise, "log_likelihood": pointwise})
        with warnings.catch_warnings(action="ignore"):  # Heavy tails are counted in the result.
            result = az.loo(tree, pointwise=True, reff=efficiency)
        elpd += float(result.elpd)
        heavy_tail_count = int((result.pareto_k > _MAX_PARETO_K).sum())
    p_loo = float(fitted.sum()) - elpd
    return {"elpd_loo": elpd, "p_loo": p_loo, "n_high_pareto_k": heavy_tail_count}
