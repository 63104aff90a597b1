"""The study settings and run metadata that an output directory stores, as typed attributes."""

from typing import Any

from pydantic import BaseModel

from putamen.pipeline.config.group import AtlasSection, GroupSection
from putamen.pipeline.config.imaging import ConnectivitySection, ImagingSection


class StoredModelSettings(BaseModel):
    """The keys of ``[models]`` that the report reads."""

    no_reward: list[float] = []


class StoredSettings(BaseModel):
    """The sections of ``logs/study.toml`` that the report reads.

    The other sections and the checks across sections are left out, so that a report is redrawn
    from whatever study an earlier release accepted.
    """

    task: str
    models: StoredModelSettings = StoredModelSettings()
    signals: dict[str, Any] = {}
    imaging: ImagingSection = ImagingSection()
    connectivity: ConnectivitySection | None = None
    group: GroupSection = GroupSection()
    atlas: AtlasSection | None = None


class StoredRunMetadata(BaseModel):
    """The keys of ``logs/run.json`` that the report reads."""

    input: str | None = None
    imaging: bool = False
    seed: int | None = None
    preset: str | None = None
    model_files: list[str] = []
    versions: dict[str, str] = {}
