"""Study settings that classify simulated agents as learners or non-learners."""

import pandas as pd
from support.agents import (
    MAZE_MODELS,
    Agent,
    TaskPlayer,
    create_study,
    list_participants,
    simulate_agents,
)

from putamen.pipeline.behaviour.stage import analyse_behaviour
from putamen.pipeline.config.schema import Study


def create_bandit_study() -> Study:
    return create_study(models={"simulations": 0})


def create_maze_study(*, published: bool = False) -> Study:
    models = MAZE_MODELS | {"simulations": 0, "bias": not published}
    rule = "aic" if published else "calibrated"
    return create_study(models=models, learners={"against": "zero", "rule": rule})


def classify_agents(task: TaskPlayer, agents: list[Agent], study: Study, seed: int) -> pd.DataFrame:
    decisions = simulate_agents(task, agents, seed)
    return analyse_behaviour(decisions, list_participants(decisions), study, seed=seed).participants
