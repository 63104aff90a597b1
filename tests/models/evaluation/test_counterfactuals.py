import numpy as np
from support.agents import Agent, create_bandit, simulate_agents
from support.learning import create_irregular_table

from putamen.models.choices import encode_choices
from putamen.models.evaluation.counterfactuals import CounterfactualOutcomes
from putamen.models.evaluation.predictive import find_best_options

PARTICIPANTS = np.arange(1)


def test_draw_outcomes_uses_nearby_choices_of_same_state_and_option():
    table = create_irregular_table(0, n_trials=400).assign(outcome=np.arange(400.0), reset=False)
    choices = encode_choices(table)
    schedule = CounterfactualOutcomes(choices).draw_outcomes(PARTICIPANTS, np.random.default_rng(0))
    for row, neighbor_rows in zip(choices.decisions.rows, schedule.astype(int), strict=True):
        for option, neighbor_row in zip(table["options"][row], neighbor_rows, strict=True):
            matching_rows = table.index[
                (table["choice"] == option) & (table["state"] == table["state"][row])
            ]
            assert neighbor_row in matching_rows
            assert (
                abs(matching_rows.searchsorted(neighbor_row) - matching_rows.searchsorted(row)) <= 8
            )
            assert (neighbor_row == row) == (option == table["choice"][row])


def test_draw_outcomes_uses_schedule_or_else_cohort():
    table = simulate_agents(create_bandit(), [Agent(), Agent()], 0)
    table.loc[:79, "choice"] = "left"
    table["outcome"] = np.where(table["choice"] == "left", 1.0, 7.0)
    rng = np.random.default_rng(0)
    assert (
        CounterfactualOutcomes(encode_choices(table)).draw_outcomes(PARTICIPANTS, rng) == [1, 7]
    ).all()
    known = encode_choices(table, schedule=np.full((160, 2), 3.0))
    assert (CounterfactualOutcomes(known).draw_outcomes(PARTICIPANTS, rng) == [1, 3]).all()


def test_find_best_options_follows_reversals():
    choices = encode_choices(
        simulate_agents(
            create_bandit(400, reversal_interval=100, reward_probability=0.9), [Agent()], 0
        )
    )
    assert (
        np.mean(find_best_options(CounterfactualOutcomes(choices)) == np.arange(400) // 100 % 2)
        > 0.9
    )
