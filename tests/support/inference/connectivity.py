"""PPI, covariance and mediation, for seeds and targets whose trial amplitudes are known."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from support.inference.bold import (
    CANONICAL,
    LOG_NOISE_SD,
    TrialResponses,
    TrueHrf,
    compute_scores,
    draw_noise,
)
from support.inference.designs import ParticipantDesign
from support.inference.peers import DeconvolvedPpi
from support.inference.rates import (
    ALPHA,
    SAMPLE_SIZES,
    RejectionRate,
    find_significant,
    find_significant_by_t_test,
)

from putamen.pipeline.arrays import Floats, Ints
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.config.mediation import MediationSection
from putamen.pipeline.first_level.default_specs import RunModel
from putamen.pipeline.first_level.estimation import FirstLevelOptions, estimate_run
from putamen.pipeline.first_level.fixed_effects import FixedEffectsAccumulator
from putamen.pipeline.group.conjunction import Component
from putamen.pipeline.mediation.multilevel import estimate_group_paths
from putamen.pipeline.mediation.stage import summarize_participant
from putamen.pipeline.stats.samples import build_comparison

_SEED_NOISE = 0.75
_TARGET_NOISE = 1.5
"""Noise SDs, in units of the peak response to one SD of the seed's amplitudes."""
_TARGETS_PER_SEED = 20
_SLOPE = 0.5
SLOPE_CHANGE = 0.08
VARIANCE_GROWTH = np.log(1.25)
_QUICK = TrueHrf(0, 0.65)


@dataclass(frozen=True)
class TrialSignals:
    """One run's z-scored value, a slower learning curve, and independent unit fluctuations."""

    value: Floats
    slow_value: Floats
    drive: Floats
    seed_private: Floats
    target_private: Floats
    """Of shape (n_targets, n_trials)."""

    @property
    def growing_sd(self) -> Floats:
        return np.exp(VARIANCE_GROWTH * self.value.clip(-3, 3) / 2)


Amplitudes = Callable[[TrialSignals], Floats]


@dataclass(frozen=True)
class TargetScenario:
    """``changes`` names the contrasts whose power is measured; with none, both are nulls."""

    amplitudes: Amplitudes
    changes: tuple[str, ...] = ()
    hrf: TrueHrf = CANONICAL


@dataclass(frozen=True)
class SeedScenario:
    amplitudes: Amplitudes
    targets: Mapping[str, TargetScenario]
    hrf: TrueHrf = CANONICAL


def _compute_coupled_amplitudes(signals: TrialSignals) -> Floats:
    return _SLOPE * signals.drive + 0.5 * signals.target_private


_UNCOUPLED = TargetScenario(lambda signals: 0.3 * signals.value + 0.5 * signals.target_private)
SEEDS = {
    "steady seed": SeedScenario(
        lambda signals: 0.3 * signals.value + signals.drive,
        {
            "uncoupled": _UNCOUPLED,
            "fixed coupling": TargetScenario(_compute_coupled_amplitudes),
            "fixed coupling, target's variance grows": TargetScenario(
                lambda signals: (
                    _SLOPE * signals.drive + 0.5 * signals.growing_sd * signals.target_private
                )
            ),
            "growing coupling": TargetScenario(
                lambda signals: (
                    _compute_coupled_amplitudes(signals)
                    + SLOPE_CHANGE * signals.value * signals.drive
                ),
                ("ppi",),
            ),
        },
    ),
    "seed's variance grows": SeedScenario(
        lambda signals: 0.3 * signals.value + signals.growing_sd * signals.drive,
        {
            "uncoupled": _UNCOUPLED,
            "fixed coupling": TargetScenario(
                lambda signals: (
                    _SLOPE * signals.growing_sd * signals.drive + 0.5 * signals.target_private
                )
            ),
        },
    ),
    "slower curve in the seed": SeedScenario(
        lambda signals: signals.slow_value + 0.5 * signals.drive,
        {
            "the same curve": TargetScenario(
                lambda signals: signals.slow_value + 0.5 * signals.target_private
            )
        },
    ),
    "seed 1 s late": SeedScenario(
        lambda signals: signals.drive,
        {"fixed coupling": TargetScenario(_compute_coupled_amplitudes, hrf=TrueHrf(1))},
        TrueHrf(1),
    ),
    "quick seed": SeedScenario(
        lambda signals: signals.drive,
        {"fixed coupling": TargetScenario(_compute_coupled_amplitudes)},
        _QUICK,
    ),
    "seed is driven": SeedScenario(
        lambda signals: (
            (0.7 + 0.3 * signals.value.clip(-2, 2)) * signals.drive + 0.5 * signals.seed_private
        ),
        {
            "growing input": TargetScenario(
                lambda signals: signals.drive + 0.3 * signals.target_private, ("covariance",)
            )
        },
    ),
}
VARIANCE_SEEDS = ("steady seed", "seed's variance grows")


class _CachedRun:
    """A run with its responses under each HRF, and its peer's operators, computed once."""

    def __init__(self, participant: ParticipantDesign, model: RunModel) -> None:
        self.model = model
        self._trials = participant.trials
        self._responses: dict[TrueHrf, TrialResponses] = {}
        self._peer: DeconvolvedPpi | None = None

    def get_peer(self) -> DeconvolvedPpi:
        self._peer = self._peer or DeconvolvedPpi(self.model)
        return self._peer

    def draw_signals(self, rng: np.random.Generator) -> TrialSignals:
        trials = self.model.design.trials
        tables = (x.assign(slow=x["outcome"] - x["other_error"]) for x in (self._trials, trials))
        slow_value = compute_scores(*tables, "slow")
        draws = rng.normal(size=(2 + _TARGETS_PER_SEED, len(trials)))
        value = compute_scores(self._trials, trials, "value")
        return TrialSignals(value, slow_value, draws[0], draws[1], draws[2:])

    def simulate_response(self, amplitudes: Floats, hrf: TrueHrf) -> Floats:
        """Add mean responses to both periods, and convolve."""
        if hrf not in self._responses:
            design = self.model.design
            self._responses[hrf] = TrialResponses.compute(design.times, design.trials, hrf)
        responses = self._responses[hrf]
        return (1 + amplitudes) @ responses.choice + responses.outcome.sum(axis=0)


def _iterate_pool(
    participants: Sequence[ParticipantDesign], pool_size: int
) -> Iterator[list[_CachedRun]]:
    """Yield the runs of ``pool_size`` participants, repeating each of the given ones in turn."""
    for index, participant in enumerate(participants[:pool_size]):
        runs = [_CachedRun(participant, model) for model in participant.build_run_models()]
        for _ in range(index, pool_size, len(participants)):
            yield runs


def _estimate_seed(
    runs: Sequence[_CachedRun], seed: SeedScenario, rng: np.random.Generator
) -> dict[str, Floats]:
    """Return effects and variances of shape (2, n_kinds_of_target, n_targets), by contrast."""
    shape = len(seed.targets), _TARGETS_PER_SEED
    accumulator = FixedEffectsAccumulator(shape[0] * shape[1])
    peer_effects = []
    noise_sd = rng.lognormal(0, LOG_NOISE_SD)
    for run in runs:
        signals = run.draw_signals(rng)
        noise = draw_noise(run.model.design.times, 1 + _TARGETS_PER_SEED, rng, shared=True)
        noise *= noise_sd
        series = run.simulate_response(seed.amplitudes(signals), seed.hrf) + _SEED_NOISE * noise[0]
        responses = [
            run.simulate_response(x.amplitudes(signals), x.hrf) for x in seed.targets.values()
        ]
        data = np.vstack([response + _TARGET_NOISE * noise[1:] for response in responses])
        options = FirstLevelOptions(activation=False, seeds={"seed": series})
        maps = estimate_run(data, [run.model], ImagingSection(), options).maps
        accumulator.add_run(maps, np.arange(len(data)))
        if any("ppi" in target.changes for target in seed.targets.values()):
            peer_effects.append(run.get_peer().fit(series, data))
    estimates = {
        item.contrast.name: np.reshape([item.effect, item.variance], (2, *shape))
        for item in accumulator.compute_maps()
    }
    if peer_effects:
        estimates["peer"] = np.mean(peer_effects, axis=0).reshape(-1, *shape)
    return estimates


def _draw_members(pool_size: int, size: int, study_count: int, rng: np.random.Generator) -> Ints:
    """Return members by studies. Sampling is without replacement."""
    return rng.permuted(np.tile(np.arange(pool_size), (study_count, 1)), axis=1)[:, :size].T


def _test_target(
    estimates: Mapping[str, Floats],
    contrast: str,
    size: int,
    study_count: int,
    rng: np.random.Generator,
) -> list[float]:
    """Return the rate, then any peer's. ``estimates`` have shape (pool, 2, n_targets)."""
    members = _draw_members(len(estimates["ppi"]), size, study_count, rng)
    targets = rng.integers(_TARGETS_PER_SEED, size=members.shape)
    sampled = {
        name: np.moveaxis(values[members, :, targets], -1, 0) for name, values in estimates.items()
    }
    names = ["ppi"] if contrast == "ppi" else ["covariance", "explainedVariance"]
    components = [Component(name, *sampled[name]) for name in names]
    rates = [float(find_significant(components, build_comparison([np.arange(size)]), rng).mean())]
    if contrast == "ppi" and "peer" in sampled:
        rates.append(max(float(find_significant_by_t_test(x).mean()) for x in sampled["peer"]))
    return rates


def measure_ppi_rates(
    design: str,
    participants: Sequence[ParticipantDesign],
    seed_names: Sequence[str],
    pool_size: int,
    study_count: int,
    rng: np.random.Generator,
) -> Iterator[RejectionRate]:
    """Fit ``pool_size`` seeds of each kind, with several targets each, and draw studies."""
    pools = defaultdict(list)
    for runs in _iterate_pool(participants, pool_size):
        for name in seed_names:
            pools[name].append(_estimate_seed(runs, SEEDS[name], rng))
    for name, pool in pools.items():
        for index, (target_name, target) in enumerate(SEEDS[name].targets.items()):
            estimates = {key: np.array([item[key][:, index] for item in pool]) for key in pool[0]}
            for contrast in target.changes or ("ppi", "covariance"):
                for size in SAMPLE_SIZES:
                    rates = _test_target(estimates, contrast, size, study_count, rng)
                    truth = f"{name}; {target_name}"
                    yield RejectionRate(
                        design, contrast, truth, not target.changes, size, study_count, *rates
                    )


MEDIATIONS = {
    "direct link only": ((0.8, 0.0, 0.6), TrueHrf()),
    "direct link only, quick": ((0.8, 0.0, 0.6), _QUICK),
    "mediation": ((0.8, 0.8, 0.0), TrueHrf()),
    "mediation, quick": ((0.8, 0.8, 0.0), _QUICK),
}
"""Paths a, b and c', and the three regions' HRF."""


def _simulate_paths(
    run: _CachedRun, paths: tuple[float, float, float], hrf: TrueHrf, rng: np.random.Generator
) -> Floats:
    a, b, direct = paths
    x, m_private, y_private = rng.normal(size=(3, len(run.model.design.trials)))
    m = a * x + 0.6 * m_private
    amplitudes = np.array([x, m, b * m + direct * x + 0.6 * y_private])
    noise = draw_noise(run.model.design.times, 3, rng, shared=True)
    return (run.simulate_response(amplitudes, hrf) + _SEED_NOISE * noise).T


def measure_mediation_rates(
    design: str,
    participants: Sequence[ParticipantDesign],
    pool_size: int,
    study_count: int,
    rng: np.random.Generator,
) -> Iterator[RejectionRate]:
    settings = MediationSection(path=("x", "m", "y"))
    pools = defaultdict(list)
    for runs in _iterate_pool(participants, pool_size):
        for name, (paths, hrf) in MEDIATIONS.items():
            series = [(run.model, _simulate_paths(run, paths, hrf, rng)) for run in runs]
            if (summary := summarize_participant(series, settings)) is not None:
                pools[name].append(summary.summary)
    for name, pool in pools.items():
        for size in SAMPLE_SIZES:
            studies = _draw_members(len(pool), size, study_count, rng).T
            p = [
                estimate_group_paths([pool[i] for i in study], 1000, rng)["p"].iloc[-1]
                for study in studies
            ]
            is_null = MEDIATIONS[name][0][1] == 0
            rate = float(np.mean(np.less_equal(p, ALPHA)))
            yield RejectionRate(design, "mediation", name, is_null, size, study_count, rate)
