"""Agents with known parameters, simulated in plain Python as a table of decisions."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from putamen.pipeline.config.schema import Study

TrialRecord = dict[str, Any]
MAZE_MODELS = {"initial_value": 0, "fixed": {"pass": 0}}


@dataclass
class Agent:
    """A Q-learner with two options. With ``beta=0`` it guesses.

    ``preference`` is the probability of the first option at equal values.
    """

    alpha_gain: float = 0.0
    alpha_loss: float = 0.0
    beta: float = 0.0
    preference: float = 0.5
    values: dict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))

    def chooses_first(self, state: str, options: Sequence[str], rng: random.Random) -> bool:
        value_difference = self.values[state, options[0]] - self.values[state, options[1]]
        odds = math.exp(self.beta * value_difference) * self.preference / (1 - self.preference)
        return rng.random() < odds / (1 + odds)

    def update_value(self, state: str, choice: str, centered_outcome: float) -> None:
        error = centered_outcome - self.values[state, choice]
        self.values[state, choice] += (self.alpha_gain if error > 0 else self.alpha_loss) * error


TaskPlayer = Callable[[Agent, random.Random], Iterator[TrialRecord]]


def create_bandit(
    n_trials: int = 80, reversal_interval: int = 20, reward_probability: float = 0.8
) -> TaskPlayer:
    """Return a two-armed bandit whose reward probabilities swap every ``reversal_interval``."""

    def play(agent: Agent, rng: random.Random) -> Iterator[TrialRecord]:
        options = ("left", "right")
        for trial in range(n_trials):
            choice = options[not agent.chooses_first("", options, rng)]
            is_better_option = choice == options[trial // reversal_interval % 2]
            outcome = float(
                rng.random() < (reward_probability if is_better_option else 1 - reward_probability)
            )
            agent.update_value("", choice, outcome - 0.5)
            yield {
                "state": "",
                "options": options,
                "choice": choice,
                "outcome": outcome,
                "choice_onset": 5.0 * trial,
                "outcome_onset": 5.0 * trial + 2,
                "of_interest": True,
            }

    return play


def play_maze(agent: Agent, rng: random.Random) -> Iterator[TrialRecord]:
    """Yield the trials of an eight-arm maze, in which four lit arms hold two rewards each.

    The run ends at the eighth reward or after 300 s.
    """
    rewards = [2, 0, 2, 0, 2, 0, 2, 0]
    time_s = 0.0
    options = ("enter", "pass")
    rng.shuffle(rewards)
    arm = rng.randrange(8)
    direction = rng.choice((-1, 1))
    while any(rewards) and time_s < 300:
        state = "lit" if rewards[arm] else "unlit"
        is_entering = agent.chooses_first(state, options, rng)
        outcome = (1.0 if rewards[arm] else -1.0) if is_entering else math.nan
        yield {
            "state": state,
            "options": options,
            "choice": options[not is_entering],
            "outcome": outcome,
            "choice_onset": time_s,
            "outcome_onset": time_s + 5 if is_entering else math.nan,
            "of_interest": is_entering and state == "lit",
        }
        if is_entering:
            agent.update_value(state, "enter", outcome)
            rewards[arm] = max(rewards[arm] - 1, 0)
            arm = rng.randrange(8)
            direction = rng.choice((-1, 1))
            time_s = time_s + 6
        else:
            arm = (arm + direction) % 8
            time_s = time_s + 1


def simulate_agents(task: TaskPlayer, agents: Sequence[Agent], seed: int) -> pd.DataFrame:
    """Return the decisions of ``agents`` in ``task``, with one run for each agent."""
    rng = random.Random(seed)
    return pd.DataFrame(
        {"participant_id": f"sub-{number:03}", "run": f"sub-{number:03}_task-x", "line": line}
        | {"reset": line == 2, "missed": False, **row}
        for number, agent in enumerate(agents, 1)
        for line, row in enumerate(task(agent, rng), 2)
    )


def create_guessers(count: int) -> list[Agent]:
    """Return guessers whose preferences for the first option range from 0.3 to 0.9."""
    return [Agent(preference=0.3 + 0.6 * (index + 0.5) / count) for index in range(count)]


def create_clear_learners(count: int) -> list[Agent]:
    return [Agent(0.4, 0.4, 6) for _ in range(count)]


def create_alternators(count: int) -> pd.DataFrame:
    """Return decisions that switch after every reward, which no learning model predicts."""
    return simulate_agents(create_bandit(), create_guessers(count), 0).assign(
        choice=["left", "right"] * 40 * count, outcome=1.0
    )


def list_participants(decisions: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"participant_id": decisions["participant_id"].unique()})


def create_study(**sections: Any) -> Study:
    decisions = {"choice": "choice", "outcome": "outcome"}
    return Study.model_validate({"task": "x", "decisions": decisions, **sections})
