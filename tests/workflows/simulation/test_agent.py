"""``simulate`` and ``power`` with a behavioural model as the agent."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from support.imaging import read_group_table
from support.model_files import write_model_file
from support.validation import SMALL

from putamen.pipeline.io.writers import read_output_table
from putamen.simulate.circuits.paradigms import BANDIT
from putamen.simulate.scanner.sensors import RegionalSensor
from putamen.workflows import api
from putamen.workflows.evaluation.power.agent import create_agent_scenario
from putamen.workflows.evaluation.power.curves import compute_power_curves
from putamen.workflows.evaluation.regional_effects import estimate_regional_effects
from putamen.workflows.resources import Resources
from putamen.workflows.simulation.agent.plan import create_agent_plan
from putamen.workflows.simulation.agent.settings import AgentOptions, read_agent_settings
from putamen.workflows.simulation.regional import play_study

SCANNER = {"voxel_size": SMALL.voxel_size, "field_of_view": SMALL.field_of_view}


def create_agent(agent="single", **options):
    return read_agent_settings(AgentOptions(agent, **options), BANDIT, None, None, {})


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(0.1, 0.3), (-0.3, 0.1)])
def test_estimate_regional_effects_recovers_planted_effect_sizes(sizes):
    """The simulator's Balloon model and the analysis's HRF share no code."""
    agent = create_agent(signals=["value", "choiceProbability=dorsal-caudate"], effect_size=sizes)
    plan = create_agent_plan(SMALL.replace_settings(subjects=6, trials=80, motion=0), 0, agent, 1)
    simulated = play_study(plan)
    trials = simulated.decisions.join(simulated.tabulate_true_signals().drop(columns="onset"))
    sensor = RegionalSensor.from_populations(("putamen", "matrix"), 0.02)
    estimates = estimate_regional_effects(simulated, trials, agent.study, sensor, {}).table
    truth = plan.get_truth().participants
    for effect in agent.effects:
        expected = truth[f"effect_size_{effect.signal}"].to_numpy()
        actual = estimates[effect.signal, effect.population].to_numpy()
        assert actual.mean() == pytest.approx(expected.mean(), rel=0.15)
        assert np.corrcoef(actual, expected)[0, 1] > 0.95


@pytest.mark.slow
def test_compute_power_curves_increases_with_effect_size():
    def compute_power(effect_size):
        scenario = create_agent_scenario(create_agent(effect_size=effect_size), SMALL)
        table = compute_power_curves(scenario, [1], [15], Resources(1), cohorts=80, seed=0, pool=30)
        return table.set_index("finding").loc["Value", "power"]

    null, small, large = map(compute_power, (0, 0.15, 0.5))
    assert null <= 0.05
    assert null < small
    assert small < large
    assert large > 0.9


@pytest.mark.slow
def test_simulate_uses_fitted_user_model_as_agent(tmp_path, skip_page_rendering):
    models = write_model_file(tmp_path / "mine.py")
    simulate = partial(api.simulate, models=models, nprocs=1, **SCANNER)
    pilot = simulate(tmp_path / "pilot", agent="mine", subjects=2, trials=60)
    fitted = api.fit(pilot, tmp_path / "fitted", models=models, nprocs=1).parent
    signals = {"surprise": "ventral striatum"}
    bids = simulate(tmp_path / "bids", agent=fitted, subjects=3, runs=2, signals=signals)

    truth = read_output_table(bids / "sourcedata/truth/participants.tsv")
    expected = read_group_table(fitted, "parameters")["step"].to_numpy()[[0, 1, 0]]
    assert truth["step"].to_numpy() == pytest.approx(expected, abs=1e-4)
    (effect,) = json.loads((bids / "sourcedata/truth/simulation.json").read_text())["effects"]
    assert effect["region"] == "ventral striatum"
    events = read_output_table(bids / "sub-03/func/sub-03_task-bandit_run-2_events.tsv")
    pilot_events = read_output_table(pilot / "sub-01/func/sub-01_task-bandit_run-1_events.tsv")
    pd.testing.assert_series_equal(events["outcome_onset"], pilot_events["outcome_onset"])

    values = {"left": 0.5, "right": 0.5}
    surprises = []
    for choice, outcome in zip(events["choice"], events["outcome"], strict=True):
        surprises.append(abs(outcome - values[choice]))
        values[choice] += expected[2] * (outcome - values[choice])
    signals = read_output_table(
        bids / "sourcedata/truth/sub-03/sub-03_task-bandit_run-2_trials.tsv"
    )
    assert signals["surprise"].to_numpy() == pytest.approx(surprises, abs=1e-3)

    out = api.run(bids, tmp_path / "out", "participant", models=models, participants=["01"])
    assert list(out.glob("sub-01/func/*contrast-surprise_stat-effect_statmap.nii.gz"))

    with pytest.raises(api.InputError, match="with --models"):
        api.simulate(tmp_path / "refused", agent=fitted)
    write_model_file(models, "abs(error)", "error")
    with pytest.raises(api.InputError, match="used other code"):
        simulate(tmp_path / "refused", agent=fitted)


@pytest.mark.parametrize("command", [api.simulate, api.power])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effect_size": 0.2}, "name one with agent"),
        ({"agent": "singel"}, "did you mean 'single'"),
        ({"agent": "results/absent"}, "not the output of putamen fit"),
        ({"agent": "single", "lesions": "stn"}, "applies to the circuit"),
        ({"agent": "single", "task": "maze"}, "depend on earlier choices"),
        ({"agent": "single", "signals": "valeu"}, "Did you mean 'value'"),
        ({"agent": "single", "signals": "value=pons"}, "cannot be planted in 'pons'"),
        ({"agent": "single", "field_of_view": (-9, 9, -99, -80, -9, 9)}, "hold no voxel"),
        ({"agent": "single", "effect_size": 20}, "from -1 to 1"),
        ({"agent": "single", "effect_size": float("nan")}, "from -1 to 1"),
        ({"agent": "single", "effect_size": [0.1, 0.2, 0.3]}, "has 3 numbers"),
    ],
)
def test_simulate_and_power_reject_invalid_agent_options(tmp_path, command, options, message):
    with pytest.raises(api.InputError, match=message):
        command(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
