import pandas as pd
import pytest
from support.agents import Agent, create_bandit, create_clear_learners, create_guessers, play_maze
from support.learner_classification import classify_agents, create_bandit_study, create_maze_study

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("task", "study"),
    [(create_bandit(), create_bandit_study()), (play_maze, create_maze_study())],
    ids=["bandit", "maze"],
)
def test_classify_learners_holds_error_rate_for_biased_guessers(task, study):
    participants = pd.concat(
        classify_agents(task, create_guessers(500), study, seed) for seed in range(2)
    )
    assert 0.01 < participants["learner"].mean() <= 0.07
    assert abs(participants["accuracy_change"].mean()) < 0.015


def test_classify_learners_detects_clear_learners():
    assert (
        classify_agents(create_bandit(), create_clear_learners(300), create_bandit_study(), 0)[
            "learner"
        ].mean()
        >= 0.95
    )


def test_published_rule_misclassifies_biased_guessers():
    eager = [Agent(preference=0.8) for _ in range(200)]
    assert (
        classify_agents(play_maze, eager, create_maze_study(published=True), 0)["learner"].mean()
        > 0.5
    )
