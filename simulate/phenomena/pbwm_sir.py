"""Experiments on store-ignore-recall: learning, the gating policy, stripes and dopamine."""

from collections.abc import Iterable

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.pbwm.critic import simulate_conditioning
from putamen.simulate.circuits.pbwm.network import Network
from putamen.simulate.circuits.pbwm.settings import (
    ONE_STRIPE_NETWORK,
    PVLV_NETWORK,
    SIR2_NETWORK,
    SIR_NETWORK,
    Settings,
)
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    is_significantly_greater,
    summarize_series,
)
from putamen.simulate.tasks.memory import SIR, SIR2
from putamen.simulate.tasks.repertoire import Repertoire

PERFECT_SIR_EPOCHS = 5
_CUES = np.array([trial.state for trial in SIR.trials])


def count_epochs_to_criterion(
    task: Repertoire,
    settings: Settings,
    generators: Iterable[np.random.Generator],
    limit: int,
    perfect: int = PERFECT_SIR_EPOCHS,
) -> Floats:
    """Train a network per generator; return its epochs to criterion, or inf after ``limit``."""
    trainings = [Network(task, settings, rng).train(limit, perfect) for rng in generators]
    return np.array(
        [len(training.errors) if training.learned else np.inf for training in trainings]
    )


def compute_success_curve(epochs: Floats, limit: int) -> dict[int, Floats]:
    """Return 100 for each network at criterion and 0 otherwise, at 11 epochs up to ``limit``."""
    return {epoch: 100.0 * (epochs <= epoch) for epoch in range(0, limit + 1, limit // 10)}


def build_success_plot(reference: float | None = None) -> MeasurementPlot:
    return MeasurementPlot("line", "Epoch", "Networks at criterion (%)", reference)


def measure_sir_learning(replicates: Replicates) -> Measurement:
    """Measure the fraction of networks that learn SIR within 50 epochs."""
    epochs = count_epochs_to_criterion(SIR, SIR_NETWORK, replicates.spawn_generators(), 50)
    success_rate = np.isfinite(epochs).mean()
    return Measurement(
        f"{success_rate:.0%} within 50 epochs; median {np.median(epochs):.0f}",
        bool(success_rate >= 0.9),
        summarize_series({"four stripes": compute_success_curve(epochs, 50)}),
        build_success_plot(90),
    )


def _train_network(settings: Settings, rng: np.random.Generator) -> Network:
    network = Network(SIR, settings, rng)
    network.train(200, PERFECT_SIR_EPOCHS)
    return network


def _measure_gating_rates(network: Network) -> Floats:
    """Return the percentages of loading on Store, holding on Ignore and output on Recall.

    They are for the stripe that most often outputs the answer, selected on separate trials.
    """
    stripe_count = network.settings.stripes
    order, history = network.run_epochs(2)
    # Items and responses are both indexed from A to D.
    holds_answer = history.held == network.inputs.target[order, None]
    outputs_answer = holds_answer & history.opened[:, stripe_count:]
    stripe = outputs_answer[_CUES[order] == "recall"].sum(axis=0).argmax()
    order, history = network.run_epochs(3)
    loads = history.opened[:, stripe]
    outputs = history.opened[:, stripe_count + stripe]
    cues = _CUES[order]
    correct_gating = (loads[cues == "store"], ~loads[cues == "ignore"], outputs[cues == "recall"])
    return np.array([100 * is_correct.mean() for is_correct in correct_gating])


def measure_gating_policy(replicates: Replicates) -> Measurement:
    """Measure the gating of the stripe that a trained SIR network uses."""
    rates = np.array(
        [
            _measure_gating_rates(_train_network(SIR_NETWORK, rng))
            for rng in replicates.spawn_generators()
        ]
    ).T
    rates_by_operation = dict(
        zip(("loads on Store", "holds on Ignore", "outputs on Recall"), rates, strict=True)
    )
    return Measurement(
        "; ".join(
            f"{operation} {rate.mean():.1f}%" for operation, rate in rates_by_operation.items()
        ),
        bool((rates.mean(axis=1) >= 95).all()),
        summarize_series({"used stripe": rates_by_operation}),
        MeasurementPlot("bar", "Gating", "Trials (%)", 95),
    )


def _record_critic(rng: np.random.Generator) -> Floats:
    """Return the mean value and absolute dopamine on Recall, in each of 50 epochs."""
    network = Network(SIR, SIR_NETWORK, rng)
    time_course = []
    for _ in range(50):
        order, history = network.run_epochs()
        recall = _CUES[order] == "recall"
        time_course.append((history.value[recall].mean(), np.abs(history.dopamine[recall]).mean()))
    return np.array(time_course)


def measure_dopamine_decline(replicates: Replicates) -> Measurement:
    """Measure the critic's value and absolute dopamine over 50 epochs of SIR."""
    value, magnitude = np.array([_record_critic(rng) for rng in replicates.spawn_generators()]).T
    return Measurement(
        f"final V {value[-1].mean():.2f}; "
        f"mean absolute δ {magnitude[0].mean():.2f} in the first epoch "
        f"and {magnitude[-1].mean():.2f} in the last",
        bool(
            value[-1].mean() >= 0.8 and is_significantly_greater(magnitude[0] / 2 - magnitude[-1])
        ),
        summarize_series(
            {"V": dict(enumerate(value, 1)), "absolute δ": dict(enumerate(magnitude, 1))}
        ),
        MeasurementPlot("line", "Epoch", "Mean on Recall trials", 0.8),
    )


def measure_stripe_count_effect(replicates: Replicates) -> Measurement:
    """Measure epochs to criterion in SIR with one and with four stripes."""
    one_stripe, four_stripes = (
        np.minimum(
            count_epochs_to_criterion(
                SIR, settings, replicates.spawn_generators(400, condition), 200
            ),
            200,
        )
        for condition, settings in enumerate((ONE_STRIPE_NETWORK, SIR_NETWORK))
    )
    return Measurement(
        f"{four_stripes.mean():.1f} epochs with four stripes, {one_stripe.mean():.1f} with one",
        is_significantly_greater(one_stripe, four_stripes),
        summarize_series({"SIR": {"1": one_stripe, "4": four_stripes}}),
        MeasurementPlot("bar", "Stripes", "Epochs to criterion"),
    )


def measure_sir2_learning(replicates: Replicates) -> Measurement:
    """Measure the fraction of networks that learn SIR2, with and without dopamine."""
    lesioned_settings = SIR2_NETWORK._replace(burst_gain=0.0, dip_gain=0.0)
    intact, lesioned = (
        count_epochs_to_criterion(
            SIR2, settings, replicates.spawn_generators(condition=condition), 200
        )
        for condition, settings in enumerate((SIR2_NETWORK, lesioned_settings))
    )
    intact_rate = np.isfinite(intact).mean()
    lesioned_rate = np.isfinite(lesioned).mean()
    return Measurement(
        f"{intact_rate:.0%} within 200 epochs; {lesioned_rate:.0%} without dopamine",
        bool(intact_rate >= 0.85 and lesioned_rate <= 0.25),
        summarize_series(
            {
                "intact": compute_success_curve(intact, 200),
                "no dopamine": compute_success_curve(lesioned, 200),
            }
        ),
        build_success_plot(85),
    )


def _measure_conditioning(rng: np.random.Generator) -> Floats:
    """Return dopamine at the first and 400th cue, the first and 400th reward, and an omission."""
    cue, reward = simulate_conditioning(
        np.append(np.ones(400), np.nan), delay=int(rng.integers(1, 5))
    ).T
    return np.array([cue[0], cue[-2], reward[0], reward[-2], reward[-1]])


def _measure_cue_dopamine(rng: np.random.Generator) -> list[float]:
    order, history = _train_network(PVLV_NETWORK, rng).run_epochs(2)
    return [history.dopamine[_CUES[order] == cue].mean() for cue in ("store", "ignore")]


def measure_dopamine_transfer(replicates: Replicates) -> Measurement:
    """Measure the transfer of PVLV's dopamine from the reward to the cue."""
    pavlovian = np.array([_measure_conditioning(rng) for rng in replicates.spawn_generators()]).T
    early_cue, late_cue, early_reward, late_reward, omission = pavlovian
    store, ignore = np.array(
        [_measure_cue_dopamine(rng) for rng in replicates.spawn_generators(condition=1)]
    ).T
    reward_decline = 1 - late_reward.mean() / early_reward.mean()
    events = ("first cue", "last cue", "first reward", "last reward", "omission")
    return Measurement(
        f"cue δ {early_cue.mean():.2f} to {late_cue.mean():.2f}; "
        f"reward δ falls {reward_decline:.0%}; "
        f"omission {omission.mean():.2f}; Store {store.mean():.3f}, Ignore {ignore.mean():.3f}",
        bool(reward_decline >= 0.8)
        and all(map(is_significantly_greater, (late_cue - early_cue, -omission, store - ignore))),
        summarize_series(
            {
                "PVLV": {
                    **dict(zip(events, pavlovian, strict=True)),
                    "Store": store,
                    "Ignore": ignore,
                }
            }
        ),
        MeasurementPlot("bar", "Event", "Dopamine δ", 0),
    )
