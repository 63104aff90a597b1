import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.agents import Agent, create_bandit, simulate_agents

from putamen.models.choices import encode_choices
from putamen.pipeline.behaviour.performance import compute_half_means, summarize_performance
from putamen.pipeline.behaviour.statistics import run_behaviour_tests
from putamen.pipeline.io.record import Record

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def participants():
    rng = np.random.default_rng(0)
    measures = [
        "accuracy_first",
        "accuracy_second",
        "time_to_reward_first",
        "time_to_reward_second",
    ]
    table = pd.DataFrame(rng.random((30, 6)), columns=[*measures, "value_change", "mean_fd"])
    return table.assign(
        accuracy_chance=0.5,
        accuracy_change=table["accuracy_second"] - table["accuracy_first"],
        time_to_reward_change=table["time_to_reward_second"] - table["time_to_reward_first"],
        learner=pd.array(np.arange(30) < 10, "boolean"),
        Age=rng.uniform(18, 60, 30),
        sex=rng.choice(["M", "male", "f", "Female "], 30),
        FSIQ=[*map(str, rng.integers(80, 130, 29)), "high"],
    )


def get_row(table, question, measure, group="all"):
    rows = table[(table["question"] == question) & (table["group"] == group)]
    return rows[rows["measure"].str.startswith(measure)].iloc[0]


def test_run_behaviour_tests_matches_scipy(participants):
    record = Record()
    table = run_behaviour_tests(participants, record)
    subset = participants[:10]
    between = "learners minus nonlearners"
    male = participants["sex"].isin(["M", "male"])
    expected = {
        ("second half minus first", "accuracy", "all"): stats.ttest_rel(
            participants["accuracy_second"], participants["accuracy_first"]
        ),
        ("second half against chance", "accuracy", "learners"): stats.wilcoxon(
            subset["accuracy_second"] - 0.5
        ),
        ("against second-half accuracy", "value_change", "learners"): stats.spearmanr(
            subset["value_change"], subset["accuracy_second"]
        ),
        (between, "Age", "all"): stats.ttest_ind(
            subset["Age"], participants["Age"][10:], equal_var=False
        ),
        (between, "sex", "all"): stats.fisher_exact(pd.crosstab(male, participants["learner"])),
        ("slope on age", "value_change", "all"): stats.linregress(
            participants["Age"], participants["value_change"]
        ),
    }
    for key, result in expected.items():
        assert get_row(table, *key)["p"] == pytest.approx(result.pvalue)
    assert get_row(table, between, "mean_fd")["n"] == 30
    assert get_row(table, between, "FSIQ")["n"] == 29
    assert any("FSIQ is not a number" in note for note in record.notes)


def test_run_behaviour_tests_reports_small_sample(participants):
    record = Record()
    assert run_behaviour_tests(participants[:2], record).empty
    assert "tests of behaviour" in record.skipped


def test_compute_half_means_splits_each_block():
    trials = pd.DataFrame({"participant_id": "sub-1", "reset": [True, False, False, True, False]})
    means = compute_half_means(trials, pd.Series([1.0, 100, 3, 5, 9]))
    assert means.loc["sub-1"].tolist() == [3, 6]


def test_summarize_performance_measures_intervals_between_rewards():
    trials = simulate_agents(create_bandit(9), [Agent()], 0).assign(
        outcome=[1, 0, 0, 1, 0, 1, 1, 1, 0], value=0.0
    )
    row = summarize_performance(trials, encode_choices(trials), np.zeros(9, int)).iloc[0]
    assert row["time_to_reward_first"] == (15 + 10) / 2
    assert row["time_to_reward_second"] == 5


def test_summarize_performance_discounts_fixed_preference():
    trials = simulate_agents(create_bandit(8), [Agent()], 0).assign(choice="left", value=0.0)
    row = summarize_performance(trials, encode_choices(trials), np.repeat([1, 0], 4)).iloc[0]
    assert row[["accuracy_first", "accuracy_second", "accuracy_change"]].tolist() == [0, 1, 0]
