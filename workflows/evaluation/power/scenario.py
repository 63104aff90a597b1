"""The scenario of a power analysis: the design, paradigm, noise and methods."""

from dataclasses import dataclass, field, replace
from typing import Any

from putamen.pipeline.config.presets import apply_preset
from putamen.pipeline.config.schema import Study
from putamen.simulate.scanner.sensors import Phantom
from putamen.simulate.session import Paradigm
from putamen.workflows.evaluation.power.findings import create_planted_finding
from putamen.workflows.evaluation.power.probes import SensorLayout
from putamen.workflows.simulation.agent.plan import create_agent_plan
from putamen.workflows.simulation.agent.settings import AgentSettings
from putamen.workflows.simulation.designs import StudyDesign
from putamen.workflows.simulation.plan import SimulationPlan, create_simulation_plan


@dataclass(frozen=True)
class PowerScenario:
    """A planned study, apart from its participant count and run count.

    Attributes
    ----------
    design : StudyDesign
    paradigm : Paradigm, optional
        A custom paradigm that replaces ``design.task``.
    variants : tuple of Paradigm
        One for each participant of a pilot study.
    phantom : Phantom, optional
        A phantom with a pilot study's noise.
    methods : dict
        Changes to the simulated study file, by section and key.
    notes : tuple of str
        Sentences for the report that state what was taken from a pilot study.
    agent : AgentSettings, optional
        A behavioural model that replaces the circuit.
    """

    design: StudyDesign
    paradigm: Paradigm | None = None
    variants: tuple[Paradigm, ...] = ()
    phantom: Phantom | None = None
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    agent: AgentSettings | None = None

    def create_plan(self, participant_count: int, run_count: int, seed: int) -> SimulationPlan:
        """Return the simulation plan of this scenario at one size."""
        design = self.design.replace_settings(subjects=participant_count, runs=run_count)
        if self.agent is not None:
            return create_agent_plan(design, seed, self.agent, run_count)
        variants = [(paradigm, run_count) for paradigm in self.variants]
        return create_simulation_plan(design, seed, self.paradigm, variants)

    def create_study(self, plan: SimulationPlan) -> Study:
        """Return the study file of ``plan``, with ``methods`` applied."""
        study = plan.create_study()
        sections = {
            name: getattr(study, name).model_copy(update=changes)
            for name, changes in self.methods.items()
        }
        return study.model_copy(update=sections)

    def create_layout(
        self, plan: SimulationPlan, study: Study, *, regional: bool = False
    ) -> SensorLayout:
        """Return the regions of ``study`` and the true findings on the scenario's phantom."""
        planted_findings = None
        if self.agent is not None:
            planted_findings = tuple(map(create_planted_finding, self.agent.effects))
        phantom = self.phantom or plan.phantom
        return SensorLayout(phantom, study, "regions" if regional else "voxels", planted_findings)

    def replace_correction(self, correction: str) -> PowerScenario:
        """Return a copy whose group maps use the multiple-comparison ``correction``."""
        group = self.methods.get("group", {}) | {"correction": correction}
        if correction != "none":
            group["model"] = "hierarchical"
        return replace(self, methods=self.methods | {"group": group})


def apply_simulated_preset(study: Study, preset: str | None) -> Study:
    """Apply ``preset``, if any, to a simulated ``study``, whose outcomes are 0 and 1."""
    if preset is None:
        return study
    return apply_preset(study, preset, binary_outcomes=True, imaged=lambda _: True)
