"""The true effects of the simulator, and the criteria for detecting them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.base import Region
from putamen.pipeline.config.schema import Study
from putamen.pipeline.formatting import split_camel_case
from putamen.pipeline.geometry.region_masks import build_region_mask
from putamen.pipeline.io.images import Grid
from putamen.pipeline.report import formatting
from putamen.simulate.bids import SPACE
from putamen.simulate.scanner.sensors import Phantom
from putamen.simulate.session import POPULATIONS
from putamen.workflows.simulation.agent.planting import PlantedEffect

MEDIATION = "Thalamic mediation"
ALL_FINDINGS = "All findings at once"
WRONG_SIGN_COUPLING = "Coupling found with the wrong sign"
"""Without correction this is as frequent as the true sign, which is then uninformative."""


@dataclass(frozen=True)
class Finding:
    """A true effect: ``contrast`` has ``sign`` in the voxels of ``population`` in ``region``."""

    name: str
    contrast: str
    sign: int
    population: str
    region: str

    @property
    def is_coupling(self) -> bool:
        return self.contrast in ("ppi", "covariance")

    def build_population_mask(self, phantom: Phantom) -> Mask:
        """Return the mask of the whole population, which may extend beyond ``region``."""
        return phantom.labels == POPULATIONS.index(self.population) + 1

    def build_true_region(self, phantom: Phantom) -> Mask:
        """Return the mask of the population's voxels inside ``region``."""
        return build_phantom_mask(self.region, phantom) & self.build_population_mask(phantom)


PREDICTION_ERROR = Finding("Prediction error", "predictionError", 1, "critic", "ventral striatum")
VALUE = Finding("Value", "value", 1, "putamen", "posterior putamen")
SENSORIMOTOR_COUPLING = Finding(
    "Growing sensorimotor coupling", "covariance", 1, "context", "sensorimotor cortex"
)
"""Cortex drives the seed with a growing gain, so its slope on the seed rises and then falls."""
LIMBIC_COUPLING = Finding("Falling limbic coupling", "ppi", -1, "critic", "ventral striatum")
_CIRCUIT_FINDINGS = (
    PREDICTION_ERROR,
    VALUE,
    SENSORIMOTOR_COUPLING,
    LIMBIC_COUPLING,
    Finding("Dopamine", "dopamine", 1, "critic", "ventral striatum"),
    Finding("Gating", "gating", 1, "matrix", "dorsal caudate"),
    Finding("Conflict", "conflict", 1, "acc", "dorsal acc"),
)


def create_planted_finding(effect: PlantedEffect) -> Finding:
    """Return the finding that recovers one of an agent's planted effects."""
    sign = -1 if effect.size < 0 else 1
    name = formatting.capitalize_word(split_camel_case(effect.signal))
    return Finding(name, effect.signal, sign, effect.population, effect.region)


def build_phantom_mask(region: Region, phantom: Phantom) -> Mask:
    """Return the mask of ``region`` within the phantom's brain."""
    grid = Grid(phantom.brain.shape, phantom.affine)
    return build_region_mask(region, grid, SPACE) & phantom.brain


def adapt_finding(finding: Finding, study: Study) -> Finding:
    """Test coupling by PPI under the beta-series method, which has no covariance map."""
    if finding.is_coupling and study.imaging.method == "beta_series":
        return replace(finding, contrast="ppi")
    return finding


def list_findings(study: Study) -> list[Finding]:
    """Return the circuit's findings that the maps of ``study`` can detect."""
    return [
        adapt_finding(finding, study)
        for finding in _CIRCUIT_FINDINGS
        if finding.contrast in study.signal_periods or (finding.is_coupling and study.connectivity)
    ]


class ThresholdedMap(NamedTuple):
    """A group test of voxels or regions. Each field has shape (n_tests,)."""

    scores: Floats
    is_significant: Mask
    in_true_region: Mask

    def has_significant_effect(self, sign: int) -> bool:
        """Return whether a test in the true region is significant with ``sign``."""
        return bool((self.is_significant & self.in_true_region & (sign * self.scores > 0)).any())

    def detects_finding(self, finding: Finding) -> bool:
        """Require a significant effect in the true region and, for a signal, the peak there."""
        if not self.has_significant_effect(finding.sign):
            return False
        peak_index = np.argmax(finding.sign * self.scores)
        return finding.is_coupling or bool(self.in_true_region[peak_index])


EMPTY_MAP = ThresholdedMap(np.zeros(0), np.zeros(0, bool), np.zeros(0, bool))


def is_mediated(estimate: float, p_value: float) -> bool:
    """Return whether an indirect path is significantly positive."""
    return bool(p_value <= 0.05 and estimate > 0)
