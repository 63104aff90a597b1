"""Value, prediction error and group differences, in regions with known coding."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.stats import t as student_t
from support.inference.bold import (
    CANONICAL,
    LOG_NOISE_SD,
    TrialResponses,
    TrueHrf,
    compute_scores,
    draw_noise,
)
from support.inference.designs import ParticipantDesign
from support.inference.peers import build_textbook_design, fit_first_columns
from support.inference.rates import (
    SAMPLE_SIZES,
    RejectionRate,
    find_significant,
    find_significant_by_t_test,
)

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.estimation import ContrastMap, FirstLevelOptions, estimate_run
from putamen.pipeline.first_level.fixed_effects import FixedEffectsAccumulator
from putamen.pipeline.group.conjunction import Component, select_majority_conjunction
from putamen.pipeline.stats.samples import build_comparison

EFFECT_SD = 0.25
"""Between participants, relative to the mean. sit-bold has 0.24 for reward and 0 for value."""
TEXTBOOK_VALUE_T = 5.0
"""The group t of value at 25 participants, which sets the unit of all planted amplitudes."""

_ERROR = 2.5
_MEAN = 5.0
_STUDIES_PER_COHORT = 25
_TYPICAL_VALUE_SD = 0.2
_PEER_CONTRASTS = ("value", "predictionError")
_LATE = TrueHrf(1.0)
_LATER = TrueHrf(1.5)
_QUICK = TrueHrf(0, 0.65)
_SLOW = TrueHrf(0, 1.3)


@dataclass(frozen=True)
class RegionCoding:
    """Amplitudes per SD of each column of the trials, by epoch. ``mean`` is the mean response."""

    choice: Mapping[str, float] = field(default_factory=lambda: {"mean": _MEAN})
    outcome: Mapping[str, float] = field(default_factory=lambda: {"mean": _MEAN})
    until_response: Mapping[str, float] = field(default_factory=dict)
    hrf: TrueHrf = CANONICAL


def _create_coding(value: float = 0.0, hrf: TrueHrf = CANONICAL, **outcome: float) -> RegionCoding:
    choice = {"mean": _MEAN, "true_value": value}
    return RegionCoding(choice, {"mean": _MEAN, **outcome}, hrf=hrf)


_SHAPES = {"": TrueHrf(), ", 1 s late": _LATE, ", quick": _QUICK, ", slow": _SLOW}
REGIONS = {
    "nothing": _create_coding(),
    **{f"error{k}": _create_coding(0, hrf, predictionError=_ERROR) for k, hrf in _SHAPES.items()},
    **{f"outcome{k}": _create_coding(0, hrf, outcome=_ERROR) for k, hrf in _SHAPES.items()},
    **{f"value{k}": _create_coding(1, hrf) for k, hrf in _SHAPES.items()},
    "error at another learning rate": _create_coding(other_error=_ERROR),
    "expectation": _create_coding(true_value=-_ERROR / 2),
    "activity until the response": RegionCoding({}, until_response={"mean": _MEAN}),
    "amplitude that follows response time": RegionCoding({"mean": _MEAN, "response_time": _ERROR}),
    "value, and activity until the response": RegionCoding(
        {"true_value": 1}, until_response={"mean": _MEAN}
    ),
    "value and error": _create_coding(1, predictionError=_ERROR),
    "value at a fifth of error": _create_coding(0.5, predictionError=_ERROR),
    "value and error, 1.5 s late": _create_coding(1, _LATER, predictionError=_ERROR),
    "value in reward units": RegionCoding({"mean": _MEAN, "reward_units": 1}),
    "twice the value": _create_coding(2, predictionError=_ERROR),
}


@dataclass(frozen=True)
class ContrastCase:
    """A contrast, tested in one region or as the difference between two groups' regions."""

    contrast: str
    regions: tuple[str, ...]
    is_null: bool


def _list_cells(contrast: str, is_null: bool, *regions: str) -> list[ContrastCase]:
    return [ContrastCase(contrast, (region,), is_null) for region in regions]


_LATER_GROUP = ("value and error", "value and error, 1.5 s late")
SIGNAL_CELLS = (
    *_list_cells("value", True, "nothing", *(f"error{shape}" for shape in _SHAPES)),
    *_list_cells("value", True, "error at another learning rate", "outcome", "outcome, 1 s late"),
    *_list_cells("value", True, "activity until the response"),
    *_list_cells("value", True, "amplitude that follows response time"),
    *_list_cells("predictionError", True, "nothing", "expectation"),
    *_list_cells("predictionError", True, *(f"outcome{shape}" for shape in _SHAPES)),
    *_list_cells("predictionError", True, *(f"value{shape}" for shape in _SHAPES)),
    *_list_cells("outcome", True, "value", "value, quick"),
    *(ContrastCase(name, _LATER_GROUP, True) for name in ("value", "outcome", "predictionError")),
    *_list_cells("value", False, "value", "value and error", "value at a fifth of error"),
    *_list_cells("value", False, "value, and activity until the response"),
    *_list_cells("valueEitherPeriod", False, "value"),
    *_list_cells("predictionError", False, "error"),
    *_list_cells("outcome", False, "error"),
    ContrastCase("value", ("twice the value", "value and error"), False),
)
UNIT_CELLS = (
    ContrastCase("value", ("value in reward units", "value in reward units"), True),
    ContrastCase("value", ("value", "value"), True),
    # The second group's value varies less, so twice its effect per SD is larger in both units.
    ContrastCase("value", ("value and error", "twice the value"), False),
)


def _compute_amplitudes(
    participant: ParticipantDesign, run: RunModel, weights: Mapping[str, float]
) -> Floats:
    trials = run.design.trials
    amplitudes = np.zeros(len(run.design.trials))
    for column, weight in weights.items():
        if column == "mean":
            amplitudes += weight
        elif column == "reward_units":
            amplitudes += weight * (trials["true_value"].to_numpy() - 0.5) / _TYPICAL_VALUE_SD
        else:
            amplitudes += weight * compute_scores(participant.trials, trials, column)
    return amplitudes


def _plant_responses(
    participant: ParticipantDesign, run: RunModel, regions: Sequence[RegionCoding]
) -> Floats:
    """Return regions by volumes."""
    design = run.design
    responses = {
        hrf: TrialResponses.compute(design.times, design.trials, hrf)
        for hrf in {r.hrf for r in regions}
    }
    return np.array(
        [
            sum(
                _compute_amplitudes(participant, run, getattr(region, epoch))
                @ getattr(responses[region.hrf], epoch)
                for epoch in ("choice", "outcome", "until_response")
            )
            for region in regions
        ]
    )


def calibrate_unit(participants: Sequence[ParticipantDesign], rng: np.random.Generator) -> float:
    """Return the amplitude of value at which the textbook GLM has ``TEXTBOOK_VALUE_T``."""
    gains = []
    variances = []
    for participant in participants[:30]:
        estimates = []
        for run in participant.build_run_models():
            noise = draw_noise(run.design.times, 100, rng)
            response = _plant_responses(participant, run, [RegionCoding({"true_value": 1}, {})])
            data = np.vstack([noise, 1e3 * response + noise[:1]])
            estimates.append(fit_first_columns(data, build_textbook_design(run), 1)[0])
        *errors, gain = np.mean(estimates, axis=0)
        gains.append(gain / 1e3)
        variances.append(np.mean(np.square(errors)) * np.exp(2 * LOG_NOISE_SD**2))
    relative_variance = SAMPLE_SIZES[0] / TEXTBOOK_VALUE_T**2 - EFFECT_SD**2
    return float(np.sqrt(np.mean(variances) / relative_variance) / np.mean(gains))


@dataclass(frozen=True)
class _ParticipantEstimates:
    """One participant's maps and textbook effects, whose columns are regions by replicates."""

    maps: dict[str, ContrastMap]
    textbook: dict[str, Floats]
    replicate_count: int


def _estimate_participant(
    participant: ParticipantDesign,
    regions: Sequence[RegionCoding],
    unit: float,
    count: int,
    rng: np.random.Generator,
) -> _ParticipantEstimates:
    """Every region gets the same ``count`` draws of effect size and noise."""
    sizes = (unit * rng.normal(1, EFFECT_SD, (count, 1))).astype(np.float32)
    noise_sds = rng.lognormal(0, LOG_NOISE_SD, (count, 1)).astype(np.float32)
    accumulator = FixedEffectsAccumulator(len(regions) * count)
    textbook = []
    for run in participant.build_run_models():
        responses = _plant_responses(participant, run, regions).astype(np.float32)
        noise = noise_sds * draw_noise(run.design.times, count, rng)
        data = (sizes * responses[:, None] + noise).reshape(-1, len(run.design.times))
        data -= data.mean(axis=1, keepdims=True)
        maps = estimate_run(data, [run], ImagingSection(), FirstLevelOptions()).maps
        accumulator.add_run(maps, np.arange(len(data)))
        textbook.append(fit_first_columns(data, build_textbook_design(run), 2))
    maps_by_name = {item.contrast.name: item for item in accumulator.compute_maps()}
    effects = dict(zip(_PEER_CONTRASTS, np.mean(textbook, axis=0), strict=True))
    return _ParticipantEstimates(maps_by_name, effects, count)


def _build_components(
    contrast: str, members: Sequence[tuple[_ParticipantEstimates, slice]]
) -> list[Component]:
    """Stack the members' columns as the group stage stacks their images."""
    specs = [x.maps[contrast].contrast for x, _ in members]
    components = []
    for name, sign in (select_majority_conjunction(specs) or {contrast: 1}).items():
        effects, variances, early, late = (
            np.array([getattr(x.maps[name], statistic)[columns] for x, columns in members])
            for statistic in ("effect", "variance", "early", "late")
        )
        sds = np.array([x.maps[name].contrast.signal_sd for x, _ in members])
        components.append(
            Component(
                name, sign * effects, variances, {"early": sign * early, "late": sign * late}, sds
            )
        )
    return components


def _draw_cohorts(
    participants: Sequence[ParticipantDesign], cohort_count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return participants' indices, as cohorts by groups by members, and each one's replicate."""
    groups = np.array([participant.group for participant in participants])
    pools = [np.flatnonzero(groups == min(group, groups.max())) for group in (0, 1)]
    shape = cohort_count, max(SAMPLE_SIZES)
    indices = np.stack([rng.choice(pool, shape) for pool in pools], axis=1)
    # Groups that differ only in their region can use the same draws, from different cohorts.
    sampled = indices if groups.max() else indices[:, :1]
    replicates = np.zeros(sampled.shape, int)
    for index in np.unique(sampled):
        replicates[sampled == index] = np.arange((sampled == index).sum())
    if groups.max():
        return indices, replicates
    return tuple(np.hstack([x, np.roll(x, 1, axis=0)]) for x in (sampled, replicates))


def _compute_first_level_rate(
    estimates: Sequence[_ParticipantEstimates], region_index: int
) -> tuple[float, int]:
    """Return the rate at which one participant's t for value is significant, and the test count."""
    t_values = []
    for item in estimates:
        columns = slice(
            region_index * item.replicate_count, (region_index + 1) * item.replicate_count
        )
        value = item.maps["value"]
        t_values.append(value.effect[columns] / np.sqrt(value.variance[columns]))
    t_values = np.abs(np.concatenate(t_values))
    return float((t_values > student_t.isf(0.025, 1000)).mean()), len(t_values)


def measure_signal_rates(
    design: str,
    participants: Sequence[ParticipantDesign],
    cells: Sequence[ContrastCase],
    study_count: int,
    rng: np.random.Generator,
) -> Iterator[RejectionRate]:
    """Draw cohorts of participants, give each several studies' noise, and test every cell."""
    names = list(dict.fromkeys(name for cell in cells for name in cell.regions))
    regions = [REGIONS[name] for name in names]
    unit = calibrate_unit(participants, rng)
    cohort_count = max(-(-study_count // _STUDIES_PER_COHORT), 2)
    indices, replicates = _draw_cohorts(participants, cohort_count, rng)
    estimates = {
        index: _estimate_participant(
            participants[index],
            regions,
            unit,
            (replicates[indices == index].max() + 1) * _STUDIES_PER_COHORT,
            rng,
        )
        for index in np.unique(indices)
    }

    def select_member(
        position: tuple[int, int, int], region: str
    ) -> tuple[_ParticipantEstimates, slice]:
        item = estimates[indices[position]]
        start = (
            names.index(region) * item.replicate_count + replicates[position] * _STUDIES_PER_COHORT
        )
        return item, slice(start, start + _STUDIES_PER_COHORT)

    for cell in cells:
        for size in SAMPLE_SIZES:
            rejections = defaultdict(list)
            groups = np.arange(size * len(cell.regions)).reshape(-1, size)
            for cohort in range(cohort_count):
                members = [
                    select_member((cohort, group, member), region)
                    for group, region in enumerate(cell.regions)
                    for member in range(size)
                ]
                components = _build_components(cell.contrast, members)
                rejections["putamen"].append(
                    find_significant(components, build_comparison(list(groups)), rng)
                )
                if cell.contrast in _PEER_CONTRASTS:
                    effects = np.array(
                        [x.textbook[cell.contrast][columns] for x, columns in members]
                    )
                    rejections["peer"].append(find_significant_by_t_test(*effects[groups]))
            test = f"{cell.contrast} difference" if len(cell.regions) > 1 else cell.contrast
            rates = [float(np.mean(values)) for values in rejections.values()]
            truth = " | ".join(cell.regions)
            yield RejectionRate(
                design, test, truth, cell.is_null, size, np.size(rejections["putamen"]), *rates
            )
    if "nothing" in names:
        rate, count = _compute_first_level_rate(list(estimates.values()), names.index("nothing"))
        yield RejectionRate(design, "value, first level", "nothing", True, 1, count, rate)
