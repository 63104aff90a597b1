"""The cohort, paradigms, scanner and study file of one simulated study."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from putamen.pipeline.config.schema import Study
from putamen.pipeline.config.study_file import parse_study
from putamen.pipeline.errors import InputError, raise_problems
from putamen.simulate.bids import GroundTruth, tabulate_ground_truth
from putamen.simulate.circuits import paradigms
from putamen.simulate.circuits.pbwm import paradigms as working_memory
from putamen.simulate.circuits.readout import NULL_CIRCUITS
from putamen.simulate.clock import OPTION_SEPARATOR, RunTooLongError
from putamen.simulate.cohort import DOPAMINE_STATES, SimulatedParticipant, create_cohort
from putamen.simulate.scanner.acquisition import Acquisition
from putamen.simulate.scanner.sensors import Phantom
from putamen.simulate.session import Paradigm, SimulatedRun
from putamen.workflows.simulation.anatomy import create_phantom
from putamen.workflows.simulation.designs import TIMING_SETTINGS, StudyDesign

PARADIGMS = {
    paradigm.name: paradigm for paradigm in (*paradigms.PARADIGMS, *working_memory.PARADIGMS)
}

_STANDARD_STUDY = {
    "decisions": {
        "state": "trial_type",
        "options": {"column": "options", "split": OPTION_SEPARATOR},
        "choice": "choice",
        "outcome": "outcome",
    },
    "periods": {
        "choice": {"onset": "choice_onset", "duration": "choice_duration"},
        "outcome": {"onset": "outcome_onset", "duration": "outcome_duration"},
    },
    "imaging": {"censor_fd": 0.5},
}


@dataclass(frozen=True)
class SimulationPlan:
    """Everything that a design and a random seed determine.

    Attributes
    ----------
    design : StudyDesign
    cohort : list of SimulatedParticipant
    variants : list of (Paradigm, int)
        Paradigms and their run counts, assigned to participants cyclically. Only a replayed study
        has more than one.
    """

    design: StudyDesign
    cohort: list[SimulatedParticipant]
    variants: list[tuple[Paradigm, int]]

    @property
    def paradigm(self) -> Paradigm:
        return self.variants[0][0]

    @property
    def acquisition(self) -> Acquisition:
        names = (field.name for field in fields(Acquisition))
        return Acquisition(**{name: getattr(self.design, name) for name in names})

    @property
    def phantom(self) -> Phantom:
        return create_phantom(self.design.voxel_size, self.design.field_of_view)

    def simulate_runs(self, participant: SimulatedParticipant) -> list[SimulatedRun]:
        """Simulate the behaviour and neural activity of every run of ``participant``."""
        paradigm, run_count = self.variants[participant.index % len(self.variants)]
        try:
            return participant.simulate_runs(paradigm, run_count)
        except RunTooLongError as error:
            raise InputError(f"{error} Give it fewer trials or shorter intervals.") from error

    def get_truth(self) -> GroundTruth:
        """Return the cohort's true traits, and a description of what plays the task."""
        origin = "A basal-ganglia circuit played the task, and its activity drove the BOLD signal."
        return GroundTruth(tabulate_ground_truth(self.cohort), "circuit", origin, {})

    def create_study(self) -> Study:
        """Return the study file that analyses the simulated data."""
        paradigm = self.paradigm
        content = _merge_tables(_STANDARD_STUDY, {"task": paradigm.name, **paradigm.study})
        if paradigm.fresh_cues:
            content = _merge_tables(content, {"decisions": {"reset": "run"}})
        if len(set(self.design.dopamine[: self.design.subjects])) > 1:
            content = _merge_tables(content, {"group": {"by": "dopamine"}})
        if (
            "signals" in content
            and "models" not in content
            and parse_study(content, Path()).fits_models
        ):
            content = _merge_tables(content, {"decisions": {"outcome": None}})
        return parse_study(content, Path())


def _merge_tables(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge ``overrides`` into ``base`` recursively. A value of None removes its key."""
    merged = dict(base)
    for key, value in overrides.items():
        is_nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge_tables(base[key], value) if is_nested else value
    return {key: value for key, value in merged.items() if value is not None}


def find_paradigm(name: str) -> Paradigm:
    """Return the built-in task called ``name``, ignoring punctuation."""
    key = "".join(filter(str.isalnum, name))
    if key not in PARADIGMS:
        raise InputError(f"task: there is no {name!r}. Choose from {', '.join(PARADIGMS)}.")
    return PARADIGMS[key]


def _check_names(
    setting: str, names: Iterable[str], valid_names: Collection[str], owner: str
) -> Iterator[str]:
    """Yield an error message for each of ``names`` that is not in ``valid_names``."""
    advice = f"Choose from {', '.join(valid_names)}." if valid_names else "Omit it."
    for name in names:
        if name not in valid_names:
            yield f"{setting}: {owner} has no {name!r}. {advice}"


def _check_design(design: StudyDesign, paradigm: Paradigm, seed: int) -> Iterator[str]:
    """Yield an error message for each setting that ``paradigm`` does not support."""
    nulls = [name for name in paradigm.lesions if name in NULL_CIRCUITS]
    lesions = [name for name in paradigm.lesions if name not in NULL_CIRCUITS]
    circuit = f"the circuit that plays {paradigm.name}"
    yield from _check_names("dopamine", design.dopamine, DOPAMINE_STATES, "the simulator")
    yield from _check_names("lesions", design.lesions, lesions, circuit)
    yield from _check_names("null", design.null, nulls, circuit)
    if design.rule:
        yield from _check_names("rule", [design.rule], paradigm.rules, circuit)
    if not re.fullmatch(r"[A-Za-z0-9+]+", paradigm.name):
        yield f"task: name {paradigm.name!r} with letters and digits only."
    if seed < 0:
        yield f"seed = {seed}: give a whole number, 0 or more."


def create_simulation_plan(
    design: StudyDesign,
    seed: int,
    paradigm: Paradigm | None = None,
    variants: list[tuple[Paradigm, int]] | None = None,
) -> SimulationPlan:
    """Validate ``design`` and draw its cohort.

    Parameters
    ----------
    design : StudyDesign
    seed : int
        The random seed.
    paradigm : Paradigm, optional
        A custom paradigm that replaces ``design.task``.
    variants : list of (Paradigm, int), optional
        Replayed paradigms and their run counts, which replace both.

    Returns
    -------
    SimulationPlan
    """
    if not variants:
        paradigm = _configure_paradigm(paradigm or find_paradigm(design.task), design)
        variants = [(paradigm, design.runs)]
    paradigm = variants[0][0]
    raise_problems(_check_design(design, paradigm, seed))
    learners = paradigm.learners if design.learners is None else design.learners
    lesions = design.lesions + design.null
    cohort = create_cohort(design.subjects, learners, seed, design.dopamine, lesions, design.rule)
    return SimulationPlan(design, cohort, variants)


def _configure_paradigm(paradigm: Paradigm, design: StudyDesign) -> Paradigm:
    """Return ``paradigm`` with the timing and trial count that ``design`` sets."""
    changes = design.model_dump(include={*TIMING_SETTINGS}, exclude_none=True)
    timing = replace(paradigm.timing, **changes)
    return replace(paradigm, timing=timing, n_trials=design.trials or paradigm.n_trials)
