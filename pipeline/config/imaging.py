"""The ``[imaging]`` and ``[connectivity]`` sections."""

from typing import Literal

from pydantic import Field

from putamen.pipeline.config.base import Label, Name, Region, Section, Where


class ImagingSection(Section):
    where: Where = {}
    space: Name = "MNI152NLin2009cAsym"
    resolution: Label | None = None
    onset_shift: float | None = None
    uncovered_volumes: Literal["censor", "keep"] | None = None
    smoothing: float = Field(6.0, ge=0, le=30)
    scaling: Literal["percent", "none"] = "percent"
    confounds: list[str] = ["motion"]
    high_pass: float = Field(128.0, ge=16)
    censor_fd: float | None = Field(None, gt=0)
    exclude_mean_fd: float = Field(0.55, gt=0)
    exclude_censored: float = Field(0.5, gt=0, le=1)
    censor_spikes: bool = True
    exclude_noise_ratio: float = Field(3.0, gt=1)
    exclude_coverage: float = Field(0.5, ge=0, le=1)
    response: Literal["canonical", "fitted"] = "canonical"
    noise: Literal["ar", "ar1", "ols"] = "ar"
    lss: bool = False
    method: Literal["joint", "beta_series"] = "joint"


class PeakSeed(Section):
    """Each participant's peak of a map, inside the group's significant voxels and a region."""

    peak: Name
    within: Region
    radius: float = Field(6.0, ge=0, le=50)


class ConnectivitySection(Section):
    seed: Region | PeakSeed
    control: Region | PeakSeed | None = None
    seeds: dict[Name, Region | PeakSeed] = {}
    signal: Name = "value"

    @property
    def named_seeds(self) -> dict[str, Region | PeakSeed]:
        control = {} if self.control is None else {"control": self.control}
        return {"seed": self.seed, **control, **self.seeds}
