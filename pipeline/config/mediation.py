"""The ``[mediation]`` section."""

from typing import Literal

from pydantic import Field

from putamen.pipeline.config.base import Region, Section


class MediationSection(Section):
    path: tuple[Region, Region, Region]
    period: Literal["choice", "outcome"] = "choice"
    method: Literal["latent", "beta_series"] = "latent"
    covariates: list[str] = []
    resamples: int = Field(10_000, ge=1000, le=1_000_000)
    bayesian: bool = False
    search: bool = False
