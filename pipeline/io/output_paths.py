"""The path of each output file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ParameterSource = Literal["own", "average"]
"""The learning parameters behind a signal: the participant's own, or the average learner's."""


@dataclass(frozen=True)
class OutputPaths:
    """File names under one output directory, for one task and space.

    Format version 1 has no ``session_directories``.
    """

    root: Path
    task: str
    space: str
    session_directories: bool = True

    def get_group_table_path(self, name: str) -> Path:
        return self.root / "group" / f"{name}.tsv"

    def get_group_map_path(self, group: str, contrast: str, stat: str) -> Path:
        name = f"task-{self.task}_space-{self.space}_group-{group}_contrast-{contrast}"
        return self.root / "group" / f"{name}_stat-{stat}_statmap.nii.gz"

    def get_group_sidecar_path(self, group: str, contrast: str) -> Path:
        return (
            self.get_group_map_path(group, contrast, "effect").with_suffix("").with_suffix(".json")
        )

    def get_participant_table_path(self, participant: str, desc: str, suffix: str) -> Path:
        return self._get_participant_path(
            participant, f"{participant}_task-{self.task}_desc-{desc}_{suffix}.tsv"
        )

    def get_trials_path(self, participant: str) -> Path:
        return self.get_participant_table_path(participant, "model", "trials")

    def get_participant_mask_path(self, participant: str, desc: str) -> Path:
        return self._get_participant_path(
            participant, f"{self._format_spatial_entities(participant)}_desc-{desc}_mask.nii.gz"
        )

    def get_participant_map_path(
        self, participant: str, contrast: str, parameter_source: ParameterSource, stat: str
    ) -> Path:
        desc = "_desc-averageLearner" if parameter_source == "average" else ""
        name = f"{self._format_spatial_entities(participant)}{desc}_contrast-{contrast}_stat-{stat}"
        return self._get_participant_path(participant, f"{name}_statmap.nii.gz")

    def get_run_table_path(self, run: str, desc: str, suffix: str) -> Path:
        """Return the path of a table of ``run``, such as ``sub-01_ses-1_task-maze_run-2``."""
        return self._get_run_directory(run) / f"{run}_desc-{desc}_{suffix}.tsv"

    def get_run_image_path(self, run: str, desc: str, suffix: str) -> Path:
        name = f"{run}_space-{self.space}_desc-{desc}_{suffix}.nii.gz"
        return self._get_run_directory(run) / name

    def _get_run_directory(self, run: str) -> Path:
        """Return ``sub-X/func``, or ``sub-X/ses-Y/func`` if ``run`` has a session."""
        prefixes = ("sub-", "ses-") if self.session_directories else ("sub-",)
        levels = [entity for entity in run.split("_") if entity.startswith(prefixes)]
        return self.root.joinpath(*levels, "func")

    def _format_spatial_entities(self, participant: str) -> str:
        return f"{participant}_task-{self.task}_space-{self.space}"

    def _get_participant_path(self, participant: str, name: str) -> Path:
        return self.root / participant / "func" / name
