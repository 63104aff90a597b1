"""The typed results that each stage passes to the report, in ``logs/<stage>.json``.

A field's name is its JSON key, so it is part of the output format. A field whose default is None
is omitted from the JSON while it is None. A field added after format version 1 needs a default.
"""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any


@dataclass(kw_only=True)
class EventFacts:
    """Counts of the decisions that were read, and the inputs that contributed none."""

    n_runs: int
    n_decisions: int
    n_missed: int
    n_without_outcome: int
    n_unmodelled_rows: int
    n_skipped_files: int
    skipped_files: list[str]
    runs_without_events: list[str] | None = None
    n_participants: int | None = None
    participants_without_decisions: list[str] | None = None


@dataclass(kw_only=True)
class ScanFacts:
    """The images and confounds. Times are in seconds; ``excluded`` maps participant to reason."""

    n_scans: int
    n_participants: int
    space: str
    grid: str
    repetition_times: list[float]
    start_times: list[float]
    confounds: list[str]
    n_non_steady: int
    n_moved: int
    n_uncovered: int = 0
    excluded: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class QualityFacts:
    """Exclusions for image quality, and the cohort's ``agreement`` at each of ``lags`` (seconds).

    ``timing_problem`` is the reason to state no imaging finding, if the onsets are shifted.
    """

    excluded: dict[str, str] = field(default_factory=dict)
    lags: list[int] | None = None
    agreement: list[float] | None = None
    best_lag: int | None = None
    timing_problem: str | None = None


@dataclass(kw_only=True)
class LearnerRuleFacts:
    """The classification by the AIC advantage of ``model`` over ``against``.

    The rates come from simulated agents, and are None if none was simulated.
    """

    rule: str
    model: str
    against: str
    threshold: float
    n_learners: int
    n_nonlearners: int
    false_positive_rate: float | None
    plain_aic_false_positive_rate: float | None
    sensitivity: float | None


@dataclass(kw_only=True)
class SignalModelFacts:
    """The model that generated the trial-wise signals. ``known`` lists its fixed parameters."""

    model: str
    estimator: str
    level: str
    known: list[str]
    initial_value: float | None
    names: list[str] = field(default_factory=list)
    fits_response_times: bool = False


@dataclass(kw_only=True)
class BehaviourFacts:
    """The results of model fitting. A field is None if its analysis did not run."""

    correct_choice: str | None = None
    models: list[str] | None = None
    best_model: str | None = None
    learners: LearnerRuleFacts | None = None
    equations: str | None = None
    signals: SignalModelFacts | None = None
    average_learner: dict[str, float] | None = None


@dataclass(kw_only=True)
class ContrastFacts:
    """A first-level contrast. ``conjunction`` maps each contrast that must agree to its sign."""

    kind: str
    signal: str | None
    seed: str | None
    conjunction: dict[str, float] = field(default_factory=dict)


@dataclass(kw_only=True)
class VoxelTestFacts:
    """Voxel counts and the threshold of one map's test.

    An uncorrected test has a ``probability_threshold``. A family-wise test has ``permutations``
    and ``threshold``, the critical value of the maximum statistic.
    """

    n_voxels: int | None = None
    n_tested: int
    probability_threshold: float | None = None
    permutations: int | None = None
    threshold: float | None = None
    n_positive: int
    n_negative: int


@dataclass(kw_only=True)
class GroupMapFacts(VoxelTestFacts):
    """One group map, as its JSON sidecar also describes it.

    ``kind`` is ``mean``, ``difference`` or ``correlation``. ``signal`` names the first-level
    contrast and ``spec`` describes it (None in format version 1). ``n`` has one participant count
    for each sample, and ``search`` labels the search region.
    """

    group: str
    contrast: str
    kind: str
    signal: str
    spec: ContrastFacts | None = None
    predictor: str | None
    series: str
    n: list[int]
    left_out: list[str]
    search: str | None


@dataclass(kw_only=True)
class GroupFacts:
    """The ``[group]`` settings that the maps were tested with, and the maps."""

    by: str | None
    covariates: list[str]
    model: str
    correction: str
    alpha: float
    maps: list[GroupMapFacts] = field(default_factory=list)


@dataclass(kw_only=True)
class MediationFacts:
    """The path from region ``x`` through ``m`` to ``y``, and each group's verdict.

    ``unbounded`` lists the groups with an infinite confidence interval.
    """

    verdicts: dict[str, str] = field(default_factory=dict)
    unbounded: list[str] = field(default_factory=list)
    x: str
    m: str
    y: str
    method: str
    period: str


@dataclass(kw_only=True)
class MediatorMapFacts(VoxelTestFacts):
    """One group's map of candidate mediators. ``n`` holds its participant count."""

    group: str
    n: list[int]


@dataclass(kw_only=True)
class MediatorSearchFacts:
    """The maps of the voxel-wise search for mediators."""

    maps: list[MediatorMapFacts] = field(default_factory=list)


FACTS_TYPES: dict[str, type] = {
    "events": EventFacts,
    "scans": ScanFacts,
    "quality": QualityFacts,
    "behaviour": BehaviourFacts,
    "group": GroupFacts,
    "mediation": MediationFacts,
    "mediator_search": MediatorSearchFacts,
}
"""The type of the facts of each stage that has any."""


def serialize_facts(value: Any) -> Any:
    """Convert nested dataclasses to JSON values, omitting the optional fields that are None."""
    if isinstance(value, list):
        return [serialize_facts(item) for item in value]
    if not is_dataclass(value):
        return value
    return {
        attribute.name: serialize_facts(item)
        for attribute in fields(value)
        if (item := getattr(value, attribute.name)) is not None or attribute.default is not None
    }
