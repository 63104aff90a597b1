"""The paradigms of the action-selection loop, with the analysis settings of each."""

from functools import partial

from putamen.simulate.circuits.actor import LESIONS, Actor, LearningRates
from putamen.simulate.circuits.plasticity import RULES
from putamen.simulate.session import Paradigm, Timing
from putamen.simulate.tasks import choices
from putamen.simulate.tasks.maze import generate_maze_trials

MOTOR_LOOP = {
    "group": {"search": "striatum"},
    "connectivity": {"seed": "posterior putamen", "control": "ventral striatum"},
    "mediation": {"path": ["seed", "lateral thalamus", "sma"]},
}
"""Study-file sections for the group, PPI and mediation analyses of the reference study."""

REVERSAL_LEARNING = LearningRates(striatum=0.1, critic=0.3)
"""Learning rates that track a reversal within a few trials."""

# An empty arm counts as a loss as large as the reward.
MAZE_LEARNING = LearningRates(
    0.03, 0.3, initial_value=0.0, nonlearners_avoid=True, outcomes=(0.5, 1.0)
)

MAZE = Paradigm(
    "maze",
    "Win-stay radial maze: lit arms hold rewards, and every arm faced is entered or passed.",
    generate_maze_trials,
    partial(Actor, learning=MAZE_LEARNING),
    {
        "periods": {"outcome": {"duration": 0}},
        "models": {"initial_value": 0, "fixed": {"pass": 0}, "no_reward": [0, -1]},
        "learners": {"against": "zero", "correct": {"lit": "enter"}},
        "imaging": {"where": {"state": "lit", "choice": "enter"}},
        **MOTOR_LOOP,
    },
    n_trials=8,
    timing=Timing(delay=(4.0, 4.0), interval=(0.0, 0.0), spread=0.2, approach=0.1),
    lesions=LESIONS,
    learners=0.28,
    fresh_cues=True,
)

SELECTION = Paradigm(
    "selection",
    "Probabilistic selection: three trained pairs of symbols, then new pairings without feedback.",
    choices.generate_selection_trials,
    partial(Actor, learning=LearningRates(rule="multiplicative")),
    {"decisions": {"state": None}, **MOTOR_LOOP},
    n_trials=180,
    timing=Timing(delay=(0.5, 2.5), interval=(0.5, 2.5)),
    lesions=LESIONS,
    rules=RULES,
    fresh_cues=True,
)

BANDIT = Paradigm(
    "bandit",
    "Reversal bandit: two options pay 80% and 20% of the time, and trade places unannounced.",
    choices.generate_bandit_trials,
    partial(Actor, learning=REVERSAL_LEARNING),
    MOTOR_LOOP,
    n_trials=80,
    lesions=LESIONS,
    rules=RULES,
    learners=0.75,
    fresh_cues=True,
)

SACCADES = Paradigm(
    "saccades",
    "Rewarded saccades: look at the target; only one direction pays in each block.",
    choices.generate_saccade_trials,
    partial(Actor, learning=LearningRates(), priming=choices.compute_saccade_priming),
    # The target determines the choice, so learning affects only latency and cannot be fitted.
    {
        "signals": {"value": "advantage", "predictionError": "dopamine"},
        **MOTOR_LOOP,
    },
    n_trials=120,
    timing=Timing(perception=0.1, delay=(0.5, 2.5), interval=(0.5, 2.5)),
    lesions=LESIONS,
    rules=RULES,
    fresh_cues=True,
)

FLANKER = Paradigm(
    "flanker",
    "Flanker: report the central arrow, whichever way its neighbours point.",
    choices.generate_flanker_trials,
    partial(Actor, learning=LearningRates(striatum=0.0), priming=choices.compute_flanker_priming),
    {
        "signals": {
            "conflict": {"column": "conflict", "period": "choice"},
            "predictionError": "dopamine",
        }
    },
    n_trials=80,
    timing=Timing(perception=0.15),
    lesions=LESIONS,
)

PARADIGMS = (MAZE, SELECTION, BANDIT, SACCADES, FLANKER)
