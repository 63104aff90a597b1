"""How far maximum likelihood falls short of an independent dense search, on real choices.

With ``--simulated``, on agents that range from guessers to near-perfect learners.
"""

import argparse
import random
from collections.abc import Iterator

import numpy as np
import pandas as pd
from support.agents import MAZE_MODELS, Agent, create_bandit, play_maze, simulate_agents
from support.likelihood_gaps import LOG_LIKELIHOOD_TOLERANCE, compute_log_likelihood_gaps
from support.public_data import read_example

CORE_MODELS = ("zero", "single", "double")
CASES = {
    "ds002543": (*CORE_MODELS, "single+forgetting+unchosen", "single+lapse"),
    "ds004647": (*CORE_MODELS, "single+sensitivity+lapse+pavlovian"),
    "ds005364": (*CORE_MODELS, "double+perseveration"),
    "ds000002": CORE_MODELS,
}
SIMULATED_MODELS = (*CORE_MODELS, "single+lapse", "double+lapse", "single+forgetting+unchosen")
Case = tuple[str, pd.DataFrame, tuple[str, ...], dict[str, object]]


def iterate_real_cases() -> Iterator[Case]:
    for name, models in CASES.items():
        yield name, read_example(name).decisions, models, {"go": "go"}


def iterate_simulated_cases(participant_count: int, seed: int) -> Iterator[Case]:
    """Yield agents that are hard to fit: many have a tiny rate, a low beta or a strong bias."""
    rng = random.Random(seed)

    def draw_agent() -> Agent:
        gain, loss = (rng.random() ** rng.choice((1, 3)) for _ in range(2))
        return Agent(gain, loss, rng.choice((0, 2, 12, 12)) * rng.random(), rng.uniform(0.1, 0.9))

    for name, task, settings in (("bandit", create_bandit(), {}), ("maze", play_maze, MAZE_MODELS)):
        yield (
            name,
            simulate_agents(task, [draw_agent() for _ in range(participant_count)], seed),
            SIMULATED_MODELS,
            settings,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", help="replace each dataset's default models")
    parser.add_argument("--simulated", type=int, metavar="N", help="use N simulated agents")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = []
    cases = (
        iterate_simulated_cases(arguments.simulated, arguments.seed)
        if arguments.simulated
        else iterate_real_cases()
    )
    for name, decisions, models, settings in cases:
        for model in arguments.models or models:
            shortfalls = compute_log_likelihood_gaps(decisions, model, **settings)
            rows.append(
                (
                    name,
                    model,
                    shortfalls.size,
                    shortfalls.max(),
                    np.sum(shortfalls < -LOG_LIKELIHOOD_TOLERANCE),
                )
            )
    table = pd.DataFrame(rows, columns=["data", "model", "fits", "worst shortfall", "ours better"])
    print(table.to_string(index=False, float_format="{:.5f}".format))
    raise SystemExit(int(table["worst shortfall"].max() > LOG_LIKELIHOOD_TOLERANCE))


if __name__ == "__main__":
    main()
