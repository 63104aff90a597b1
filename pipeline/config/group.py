"""The ``[group]`` and ``[atlas]`` sections."""

from typing import Literal, Self

from pydantic import Field, model_validator

from putamen.pipeline.config.base import File, Name, Region, Section

Correction = Literal["voxel", "tfce", "none"]


class GroupSection(Section):
    search: Region | None = None
    by: str | None = None
    covariates: list[str] = []
    correlate: list[str] = []
    regions: list[Region] | None = None
    regional_model: bool = False
    model: Literal["hierarchical", "precision_weighted"] = "hierarchical"
    correction: Correction = "voxel"
    permutations: int = Field(2000, ge=100, le=100_000)
    alpha: float = Field(0.05, gt=0, le=0.2)
    probability: float = Field(0.95, gt=0.5, lt=1)
    correlation_p: float = Field(0.01, gt=0, le=0.2)

    @model_validator(mode="after")
    def _validate_correction(self) -> Self:
        if self.model == "precision_weighted" and self.correction != "none":
            raise ValueError('model = "precision_weighted" is uncorrected: add correction = "none"')
        return self


class AtlasSection(Section):
    """A user's atlas, and the packaged atlas that supplies the subcortical nuclei."""

    image: File | None = None
    labels: File | None = None
    space: Name | None = None
    subcortex: Literal["HCPEx", "AAL3"] | None = None

    @model_validator(mode="after")
    def _validate_image_and_labels(self) -> Self:
        if (self.image is None) != (self.labels is None):
            raise ValueError("an atlas needs both image and labels")
        return self
