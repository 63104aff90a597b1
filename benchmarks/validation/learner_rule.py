"""Error rates of the learner rule, on agents that are simulated in plain Python."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from support.agents import (
    Agent,
    TaskPlayer,
    create_bandit,
    create_clear_learners,
    create_guessers,
    play_maze,
)
from support.learner_classification import classify_agents, create_bandit_study, create_maze_study

from putamen.pipeline.config.schema import Study

COHORT_COUNT = 10
COHORT_SIZE = 200


def create_mixed_cohort() -> list[Agent]:
    return create_guessers(COHORT_SIZE // 2) + create_clear_learners(COHORT_SIZE // 2)


def create_biased_cohort() -> list[Agent]:
    return [Agent(preference=0.8) for _ in range(COHORT_SIZE)]


def measure_learner_rates(
    task: TaskPlayer, create_cohort: Callable[[], list[Agent]], study: Study
) -> Iterator[dict[str, object]]:
    """Yield the proportion classified as learners, for true guessers and for true learners."""
    participants = pd.concat(
        classify_agents(task, create_cohort(), study, seed) for seed in range(COHORT_COUNT)
    )
    true_classes = ["learners" if agent.beta > 0 else "guessers" for agent in create_cohort()]
    for true_class, subset in participants.groupby(np.tile(true_classes, COHORT_COUNT)):
        rate = subset["learner"].mean()
        yield {
            "agents": true_class,
            "n": len(subset),
            "called learners": rate,
            "SE": np.sqrt(rate * (1 - rate) / len(subset)),
            "by plain AIC": (subset["aic_advantage"] > 0).mean(),
            "accuracy change": subset["accuracy_change"].mean(),
        }


def main() -> None:
    create_guesser_cohort = partial(create_guessers, COHORT_SIZE)
    published_study = create_maze_study(published=True)
    cases = {
        "bandit": (create_bandit(), create_guesser_cohort, create_bandit_study()),
        "bandit, mixed": (create_bandit(), create_mixed_cohort, create_bandit_study()),
        "maze": (play_maze, create_guesser_cohort, create_maze_study()),
        "maze, mixed": (play_maze, create_mixed_cohort, create_maze_study()),
        "maze, enter 80%": (play_maze, create_biased_cohort, create_maze_study()),
        "maze, enter 80%, published rule": (play_maze, create_biased_cohort, published_study),
    }
    table = pd.DataFrame(
        {"task": name} | row for name, case in cases.items() for row in measure_learner_rates(*case)
    )
    print(table.to_string(index=False, float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
