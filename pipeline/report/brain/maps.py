"""The group maps of an output directory: their labels, units, thresholds and volumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from putamen.pipeline.formatting import format_count
from putamen.pipeline.io.facts import ContrastFacts, GroupMapFacts
from putamen.pipeline.report import formatting
from putamen.pipeline.report.brain.slices import Volume
from putamen.pipeline.report.labels import get_contrast_label, get_effect_unit
from putamen.pipeline.report.migration import infer_version_1_spec
from putamen.pipeline.report.results import LEARNER_GROUPS, Results

LEARNER_DIFFERENCE = "learnersVsNonlearners"
STANDARD_GROUPS = (*LEARNER_GROUPS, LEARNER_DIFFERENCE, "all")
MEDIATOR = "mediator"
_KIND_ORDER = ("signal", "time_control", "either_period", "ppi", "covariance", MEDIATOR, "mean")
MAX_Z = 5.0
"""The limit of |z|; single-precision probabilities do not resolve larger values."""


@dataclass(frozen=True, eq=False)
class StoredGroupMap:
    """A group map in ``results``, which ``facts`` describes. Volumes are read on demand."""

    results: Results
    facts: GroupMapFacts

    @property
    def group(self) -> str:
        return self.facts.group

    @property
    def contrast(self) -> str:
        return self.facts.contrast

    @property
    def spec(self) -> ContrastFacts:
        """The description of the first-level contrast."""
        connectivity = self.results.settings.connectivity
        return self.facts.spec or infer_version_1_spec(self.facts.signal, connectivity)

    @property
    def key(self) -> str:
        return f"{self.contrast}-{self.group}"

    @property
    def name(self) -> str:
        name = get_contrast_label(self.results, self.facts.signal, self.spec)
        predictor = self.facts.predictor
        return name if predictor is None else f"{name}, regressed on {predictor.replace('_', ' ')}"

    @property
    def unit(self) -> str:
        unit = get_effect_unit(self.results, self.spec)
        predictor = self.facts.predictor
        return unit if predictor is None else f"{unit}, per SD of {predictor.replace('_', ' ')}"

    @property
    def group_label(self) -> str:
        """The group in the study's own spelling, which a figure's font may lack."""
        return formatting.format_group_name(self.group, self.results.group_labels)

    @property
    def sample_label(self) -> str:
        return f"{self.group_label} (n = {' and '.join(map(str, self.facts.n))})"

    @property
    def suprathreshold_count(self) -> int:
        return self.facts.n_positive + self.facts.n_negative

    @property
    def is_corrected(self) -> bool:
        return self.facts.probability_threshold is None

    @property
    def test_label(self) -> str:
        """The test that a suprathreshold voxel passed."""
        if not self.is_corrected:
            return f"posterior probability > {self.facts.probability_threshold:g}, uncorrected"
        settings = self.results.group_facts or self.results.settings.group
        method = "TFCE, " if settings.correction == "tfce" else ""
        return f"{method}family-wise p ≤ {settings.alpha:g}"

    @property
    def threshold_label(self) -> str:
        search = self.facts.search
        extent = (
            f"within {formatting.format_region_name(search)}"
            if search
            else "over all analysed voxels"
        )
        return f"{self.test_label}, {extent}"

    @property
    def result_label(self) -> str:
        """The number of suprathreshold voxels, as a phrase."""
        if not self.facts.n_tested:
            return "no voxel could be tested"
        voxels = (
            format_count(self.suprathreshold_count, "voxel")
            if self.suprathreshold_count
            else "no voxel"
        )
        search = self.facts.search
        return f"{voxels} {self.significance_label}" + (
            f" in {formatting.format_region_name(search)}" if search else ""
        )

    @property
    def significance_label(self) -> str:
        return "significant" if self.is_corrected else "past the uncorrected threshold"

    @property
    def scale_label(self) -> str:
        return f"Effect ({self.unit})"

    def get_table(self, name: str) -> pd.DataFrame:
        """Return this map's rows of ``group/<name>.tsv``."""
        return self.results.get_table(name, group=self.group, contrast=self.contrast)

    def read_volume(self, stat: str) -> Volume:
        """Read this map's image of the statistic ``stat``."""
        return Volume.read(self.results.outputs.get_group_map_path(self.group, self.contrast, stat))

    @cached_property
    def coverage(self) -> Volume:
        participant_counts = self.read_volume("n")
        return Volume(participant_counts.values > 0, participant_counts.grid)

    @cached_property
    def effect(self) -> Volume:
        return self.read_volume("effect")

    @cached_property
    def suprathreshold(self) -> Volume:
        return self.read_volume("significant")

    @cached_property
    def z(self) -> Volume:
        """The posterior probability of a positive effect, as a normal deviate."""
        probability = self.read_volume("probability")
        mask = self.coverage.values
        z = np.zeros_like(probability.values, np.float32)
        z[mask] = np.nan_to_num(ndtri(probability.values[mask])).clip(-MAX_Z, MAX_Z)
        return Volume(z, probability.grid)

    @cached_property
    def colour_limit(self) -> float:
        """The colour scale's limit: a high quantile of |effect|, overall or above threshold."""
        magnitudes = np.abs(self.effect.values)
        samples = (
            (magnitudes[self.coverage.values], 0.995),
            (magnitudes[self.suprathreshold.values != 0], 0.95),
        )
        return (
            max(
                float(np.nanquantile(sample, quantile))
                for sample, quantile in samples
                if sample.size
            )
            or 1.0
        )


class MediatorMap(StoredGroupMap):
    """A map of the weaker path's t, since the indirect effect is unbounded in most voxels."""

    name = "search for mediators"
    unit = "(t of the weaker path)"
    scale_label = "t of the weaker path, with the sign of ab"

    @property
    def threshold_label(self) -> str:
        alpha = self.results.settings.group.alpha
        return f"family-wise p ≤ {alpha:g} for paths a and b, outside the two end regions"

    def get_table(self, name: str) -> pd.DataFrame:
        return self.results.get_table(f"mediator_{name}", group=self.group)

    @cached_property
    def effect(self) -> Volume:
        return self.read_volume("t")

    @cached_property
    def z(self) -> Volume:
        return Volume(np.nan_to_num(self.effect.values).clip(-MAX_Z, MAX_Z), self.effect.grid)


def _get_rank(name: str | None, order: Sequence[str]) -> int:
    """Return the index of ``name`` in ``order``; other names rank last."""
    return order.index(name) if name in order else len(order)


def _load_mediator_maps(results: Results) -> list[StoredGroupMap]:
    return [
        MediatorMap(
            results,
            GroupMapFacts(
                **vars(facts),
                contrast=MEDIATOR,
                kind="mean",
                signal=MEDIATOR,
                spec=ContrastFacts(kind=MEDIATOR, signal=None, seed=None),
                predictor=None,
                series="own",
                left_out=[],
                search=None,
            ),
        )
        for facts in results.mediator_search_facts.maps
    ]


def load_group_maps(results: Results) -> dict[str, list[StoredGroupMap]]:
    """Return the maps of each contrast, in the order that the report shows them."""
    maps = _load_mediator_maps(results)
    if results.group_facts is not None:
        maps += [StoredGroupMap(results, facts) for facts in results.group_facts.maps]
    maps.sort(
        key=lambda group_map: (
            group_map.facts.predictor is not None,
            _get_rank(group_map.spec.kind, _KIND_ORDER),
            _get_rank(group_map.spec.seed, ["seed", "control"]),
            _get_rank(group_map.facts.signal, results.signals),
            _get_rank(group_map.group, STANDARD_GROUPS),
        )
    )
    contrasts: dict[str, list[StoredGroupMap]] = {}
    for group_map in maps:
        contrasts.setdefault(group_map.contrast, []).append(group_map)
    return contrasts
