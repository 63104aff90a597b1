"""All participants' first-level maps, read one contrast at a time, and group fits of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Mask
from putamen.pipeline.config.schema import Study
from putamen.pipeline.first_level.contrast_sources import resolve_contrast_source
from putamen.pipeline.first_level.specs import ContrastSpec
from putamen.pipeline.geometry.atlases import Parcellation, get_labelling_atlases
from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.pipeline.group import regional
from putamen.pipeline.group.contrasts import GroupContrast, get_group_contrasts
from putamen.pipeline.group.estimates import MaskedEstimates, get_conjunction, read_masked_estimates
from putamen.pipeline.group.inference import GroupMap, fit_group_map
from putamen.pipeline.io.images import Grid, open_image
from putamen.pipeline.stats.permutation import create_named_rng
from putamen.pipeline.stats.samples import Comparison


@dataclass(frozen=True)
class ContrastMaps:
    """One contrast and parameter source; ``participants`` has the rows of ``estimates``."""

    contrast: str
    parameter_source: str
    participants: pd.DataFrame
    estimates: MaskedEstimates
    uses_search_mask: bool
    spec: ContrastSpec


class Cohort:
    """The rows of ``maps`` (see `analyse_group`) that belong to ``participants``."""

    def __init__(
        self, maps: pd.DataFrame, participants: pd.DataFrame, study: Study, seed: int
    ) -> None:
        self.participants = participants.set_index("participant_id")
        self.maps = maps[maps["participant_id"].isin(self.participants.index)]
        self.study = study
        self.seed = seed
        self._group_contrasts = get_group_contrasts(participants, study.group)

    @cached_property
    def grid(self) -> Grid:
        return Grid.from_image(open_image(self.maps["effect"].iloc[0]))

    @cached_property
    def search_mask(self) -> Mask | None:
        study = self.study
        region = study.group.search
        if region is None:
            return None
        return build_region_mask(region, self.grid, study.imaging.space, study.atlas)

    @cached_property
    def regions(self) -> dict[str, Mask]:
        return regional.build_study_regions(self.study, self.grid)

    @cached_property
    def atlases(self) -> list[Parcellation]:
        return get_labelling_atlases(self.study.imaging.space, self.study.atlas)

    def list_parameter_sources(self, contrast: str) -> list[str]:
        """Return the parameter sources of ``contrast``, sorted: ``average`` precedes ``own``."""
        return sorted(set(self.maps.loc[self.maps["contrast"] == contrast, "series"]))

    def select_parameter_source(self, group_contrast: GroupContrast, contrast: str) -> str:
        """Return the parameter source (own or average) that ``group_contrast`` is fitted to.

        A nonlearner's own values are flat, so maps that must include nonlearners use the average
        learner's. The study's own groups, and slopes, do not: participants who learn at another
        rate than the average learner would seem to code its signals more weakly.
        """
        uses_average = group_contrast.group in ("all", "nonlearners", "learnersVsNonlearners")
        if self.study.imaging.method == "beta_series":
            uses_average = group_contrast.group != "learners"
        elif group_contrast.predictor is not None:
            uses_average = False
        return self.list_parameter_sources(contrast)[0 if uses_average else -1]

    def get_contrasts(self, maps: ContrastMaps) -> list[GroupContrast]:
        """Return the group contrasts that are fitted to ``maps``."""
        return [
            group_contrast
            for group_contrast in self._group_contrasts
            if self.select_parameter_source(group_contrast, maps.contrast) == maps.parameter_source
        ]

    def read_maps(self, contrast: str, parameter_source: str) -> ContrastMaps:
        rows = self.maps[
            (self.maps["contrast"] == contrast) & (self.maps["series"] == parameter_source)
        ]
        rows = rows.sort_values("participant_id")
        sources = list(map(resolve_contrast_source, rows["effect"], rows["variance"], strict=True))
        spec = sources[0].spec or ContrastSpec(contrast, "signal", {}, contrast)
        return ContrastMaps(
            contrast,
            parameter_source,
            participants=self.participants.loc[rows["participant_id"]],
            estimates=read_masked_estimates(sources)[0],
            uses_search_mask=bool(rows["search"].any()),
            spec=replace(spec, conjunction=get_conjunction(sources)),
        )

    def create_rng(self, group_contrast: GroupContrast, maps: ContrastMaps) -> np.random.Generator:
        name = f"{group_contrast.group} {group_contrast.get_map_name(maps.contrast)}"
        return create_named_rng(self.seed, name)

    def fit_contrast(
        self, group_contrast: GroupContrast, maps: ContrastMaps
    ) -> tuple[Comparison, GroupMap]:
        """Return the samples and map of ``group_contrast``, or raise `NotEstimableError`."""
        samples = group_contrast.build_samples(maps.participants, self.study.group.covariates)
        result = fit_group_map(
            maps.estimates,
            samples,
            self.study.group,
            self.create_rng(group_contrast, maps),
            self.search_mask if maps.uses_search_mask else None,
            correlation=group_contrast.predictor is not None,
        )
        return samples, result
