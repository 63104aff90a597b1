"""The steps that read one participant's scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from putamen.pipeline.arrays import Mask
from putamen.pipeline.bids.scans import Scan
from putamen.pipeline.config.schema import Study
from putamen.pipeline.connectivity.peaks import find_participant_seeds
from putamen.pipeline.connectivity.seeds import RegionMasks, get_peak_seeds
from putamen.pipeline.first_level.participant import ParticipantData
from putamen.pipeline.first_level.stage import ParticipantResult, analyse_participant
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import read_output_table
from putamen.pipeline.report.pages import write_person_page


@dataclass(frozen=True)
class ParticipantInputs:
    """The inputs of a participant's steps, except the trial table, which the fit writes."""

    participant_id: str
    scans: Sequence[Scan]
    nuisance_events: pd.DataFrame
    regions: RegionMasks
    study: Study
    grid: Grid
    outputs: OutputPaths

    def analyse_scans(self, regions: RegionMasks, *, activation: bool) -> ParticipantResult:
        """Fit the first level for ``regions``; with ``activation``, the contrast maps too."""
        trials = read_output_table(self.outputs.get_trials_path(self.participant_id))
        data = ParticipantData(self.participant_id, self.scans, trials, self.nuisance_events)
        return analyse_participant(
            data, self.study, self.grid, self.outputs, regions, activation=activation
        )


def run_first_level(inputs: ParticipantInputs) -> ParticipantResult:
    """Analyse one participant, and write their page unless a peak seed awaits group results."""
    if get_peak_seeds(inputs.study):
        return inputs.analyse_scans(RegionMasks(), activation=True)
    result = inputs.analyse_scans(inputs.regions, activation=True)
    write_person_page(inputs.outputs.root, inputs.participant_id)
    return result


def run_peak_connectivity(
    inputs: ParticipantInputs, clusters: Mapping[str, Mask]
) -> ParticipantResult:
    """Read the scans again for connectivity from the participant's peaks in ``clusters``."""
    participant_id = inputs.participant_id
    outputs = inputs.outputs
    seeds = find_participant_seeds(
        participant_id, get_peak_seeds(inputs.study), inputs.regions.seeds, clusters, outputs
    )
    regions = replace(inputs.regions, seeds=seeds.masks)
    result = (
        inputs.analyse_scans(regions, activation=False)
        if regions.get_masks_by_column()
        else ParticipantResult(participant_id)
    )
    result.missing |= seeds.missing
    result.tables["seed_peaks"] = pd.DataFrame(seeds.peaks)
    write_person_page(outputs.root, participant_id)
    return result
