"""Experiments on executive control: 1-2-AX, AX-CPT, Stroop, card sorting, and interleaved tasks."""

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.pbwm.agent import NetworkAgent
from putamen.simulate.circuits.pbwm.network import Network
from putamen.simulate.circuits.pbwm.pretraining import pretrain_card_sorting, pretrain_stroop
from putamen.simulate.circuits.pbwm.settings import (
    AX_NETWORK,
    MULTITASK_NETWORK,
    ONE_STRIPE_NETWORK,
    SIR2_NETWORK,
    STROOP_NETWORK,
)
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    is_significantly_decreasing,
    is_significantly_greater,
    summarize_series,
)
from putamen.simulate.phenomena.pbwm_sir import (
    PERFECT_SIR_EPOCHS,
    build_success_plot,
    compute_success_curve,
    count_epochs_to_criterion,
)
from putamen.simulate.session import play_trials
from putamen.simulate.tasks.memory import AX_CPT, ONE_TWO_AX, PAIRS, SIR2
from putamen.simulate.tasks.multitask import MULTITASK, TASKS
from putamen.simulate.tasks.stroop import COLOURS, CONDITIONS, DEMANDS, ITEMS, get_trial_indices
from putamen.simulate.tasks.wcst import generate_wcst_trials


def measure_one_two_ax_learning(replicates: Replicates) -> Measurement:
    """Measure the fraction of networks that learn 1-2-AX within 300 and 1,000 epochs."""
    epochs = count_epochs_to_criterion(
        ONE_TWO_AX, AX_NETWORK, replicates.spawn_generators(), 1000, perfect=2
    )
    early_success_rate = (epochs <= 300).mean()
    final_success_rate = np.isfinite(epochs).mean()
    return Measurement(
        f"{early_success_rate:.0%} within 300 epochs; {final_success_rate:.0%} within 1,000; "
        f"median {np.median(epochs):.0f}",
        bool(early_success_rate >= 0.5 and final_success_rate >= 0.9),
        summarize_series({"1-2-AX": compute_success_curve(epochs, 1000)}),
        build_success_plot(90),
    )


def measure_random_go_effect(replicates: Replicates) -> Measurement:
    """Measure success rates in SIR2 and 1-2-AX, with and without random Go."""
    tasks = {
        "SIR2": (SIR2, SIR2_NETWORK, 200, PERFECT_SIR_EPOCHS),
        "1-2-AX": (ONE_TWO_AX, AX_NETWORK, 300, 2),
    }
    with_random_go: dict[str, Floats] = {}
    without_random_go: dict[str, Floats] = {}
    for index, (name, (task, settings, limit, perfect)) in enumerate(tasks.items()):
        for arm, (success, error_go) in enumerate(
            ((with_random_go, settings.error_go), (without_random_go, 0.0))
        ):
            generators = replicates.spawn_generators(condition=2 * index + arm)
            epochs = count_epochs_to_criterion(
                task, settings._replace(error_go=error_go), generators, limit, perfect
            )
            success[name] = 100.0 * np.isfinite(epochs)
    return Measurement(
        "; ".join(
            f"{name} {with_random_go[name].mean():.0f}% with, "
            f"{without_random_go[name].mean():.0f}% without"
            for name in tasks
        ),
        all(
            is_significantly_greater(with_random_go[name], without_random_go[name])
            for name in tasks
        ),
        summarize_series({"with random Go": with_random_go, "without": without_random_go}),
        MeasurementPlot("bar", "Task", "Networks at criterion (%)"),
    )


def _measure_pair_accuracy(rng: np.random.Generator) -> list[float]:
    """Train a network; return the percentage of pairs with both responses correct, by type."""
    network = Network(AX_CPT, AX_NETWORK, rng)
    network.train(100, perfect=2)
    order, history = network.run_epochs(10)
    correct = network.score_responses(order, history)
    pair_correct = correct[::2] & correct[1::2]
    pairs = np.array([AX_CPT.trials[index].columns["pair"] for index in order[::2]])
    return [100 * pair_correct[pairs == pair].mean() for pair in PAIRS]


def measure_ax_cpt_accuracy(replicates: Replicates) -> Measurement:
    """Measure the accuracy of trained networks on each AX-CPT pair."""
    accuracy = np.array([_measure_pair_accuracy(rng) for rng in replicates.spawn_generators()]).T
    pairs = dict(zip(PAIRS, accuracy, strict=True))
    return Measurement(
        "; ".join(f"{pair} {percentages.mean():.1f}%" for pair, percentages in pairs.items()),
        bool((accuracy.mean(axis=1) >= 95).all()),
        summarize_series({"AX-CPT": pairs}),
        MeasurementPlot("bar", "Pair", "Correct (%)", 95),
    )


def _run_stroop_test(rng: np.random.Generator) -> Floats:
    """Return latency and accuracy, shape (2, n_demands, n_conditions)."""
    history = pretrain_stroop(STROOP_NETWORK, rng).run_trials(
        np.ravel([get_trial_indices(*item) for item in ITEMS])
    )
    stimuli = np.array([history.latency[1::2], history.reward[1::2]])
    return stimuli.reshape(2, len(DEMANDS), len(CONDITIONS), len(COLOURS)).mean(axis=-1)


def measure_stroop_interference(replicates: Replicates) -> Measurement:
    """Measure the latencies of reading and naming in each Stroop condition."""
    (reading, naming), accuracy = np.stack(
        [_run_stroop_test(rng) for rng in replicates.spawn_generators()], -1
    )
    neutral, conflict, congruent = naming
    naming_interference = conflict - neutral
    reading_interference = reading[1] - reading[0]
    return Measurement(
        f"naming {neutral.mean():.1f}/{conflict.mean():.1f}/{congruent.mean():.1f} cycles for "
        "neutral/conflict/congruent; "
        f"interference {naming_interference.mean():.2f} in naming, "
        f"{reading_interference.mean():.2f} in reading; {accuracy.mean():.1%} correct",
        all(
            map(
                is_significantly_greater,
                (
                    naming_interference,
                    neutral - congruent,
                    naming_interference / 3 - reading_interference,
                ),
            )
        ),
        summarize_series(
            {
                "reading": dict(zip(CONDITIONS, reading, strict=True)),
                "naming": dict(zip(CONDITIONS, naming, strict=True)),
            }
        ),
        MeasurementPlot("bar", "Item", "Latency (cycles)"),
    )


def _count_sorting_errors(streak_go: float, rng: np.random.Generator) -> int:
    agent = NetworkAgent(pretrain_card_sorting(streak_go, ONE_STRIPE_NETWORK, rng))
    return sum(
        not trial.outcomes[step.choice]
        for trial, step in play_trials(agent, generate_wcst_trials(rng, 0, 500))
    )


def measure_wcst_exploration(replicates: Replicates) -> Measurement:
    """Measure card-sorting errors at three values of ``streak_go``."""
    errors = {
        probability: np.array(
            [
                _count_sorting_errors(probability, rng)
                for rng in replicates.spawn_generators(condition=index)
            ]
        )
        for index, probability in enumerate((0.0, 0.5, 1.0))
    }
    return Measurement(
        ", ".join(f"{count.mean():.0f}" for count in errors.values()) + " errors in 500 trials",
        is_significantly_decreasing(errors.values()),
        summarize_series({"WCST": errors}),
        MeasurementPlot("line", "Chance of Go after an error, p", "Errors in 500 trials"),
    )


def _measure_task_accuracy(rng: np.random.Generator) -> list[float]:
    """Train a network; return each task's percentage correct on the trials with feedback."""
    network = Network(MULTITASK, MULTITASK_NETWORK, rng)
    network.train(1000, perfect=5)
    order, history = network.run_epochs(10)
    tasks = np.array([MULTITASK.trials[index].columns["task"] for index in order])
    return [100 * float(np.nanmean(history.reward[tasks == task])) for task in TASKS]


def measure_multitask_accuracy(replicates: Replicates) -> Measurement:
    """Measure one network's accuracy on interleaved Stroop, AX-CPT and 1-2-AX."""
    accuracy = np.array([_measure_task_accuracy(rng) for rng in replicates.spawn_generators()]).T
    tasks = dict(zip(TASKS, accuracy, strict=True))
    return Measurement(
        "; ".join(f"{task} {percentages.mean():.1f}%" for task, percentages in tasks.items())
        + f"; {(accuracy >= 90).all(axis=0).mean():.0%} of networks reach 90% on all three",
        bool((accuracy.mean(axis=1) >= 90).all()),
        summarize_series({"one network": tasks}),
        MeasurementPlot("bar", "Task", "Correct (%)", 90),
    )
