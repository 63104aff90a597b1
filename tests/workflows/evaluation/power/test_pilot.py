import shutil

import numpy as np
import pytest
from support.bids import STUDY, parse_test_study
from support.validation import SMALL

from putamen.pipeline.io.writers import read_output_table
from putamen.workflows.evaluation.power.pilot import create_pilot_scenario, get_pilot_methods
from putamen.workflows.simulation.dataset import simulate
from putamen.workflows.simulation.regional import play_study


@pytest.mark.parametrize("atlas", ["", '[atlas]\nsubcortex = "AAL3"\n'])
def test_get_pilot_methods_keeps_regions_with_packaged_atlas(atlas):
    group = get_pilot_methods(
        parse_test_study(f'{STUDY}\n[group]\nsearch = "striatum"\n{atlas}'), with_where=True
    )["group"]
    assert group["search"] == "striatum"


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    design = SMALL.replace_settings(subjects=4, trials=80, noise=2, tr=2)
    return simulate(tmp_path_factory.mktemp("pilot"), design=design, nprocs=1)


@pytest.mark.slow
def test_create_pilot_scenario_recovers_noise_timing_and_learning_rates(pilot):
    scenario = create_pilot_scenario(pilot, None, None, SMALL, None, {}, 0)
    plan = scenario.create_plan(2, 2, 0)
    assert plan.acquisition.tr == 2
    for population in (1, 2, 3):
        population_mask = plan.phantom.labels == population
        assert np.median(
            (plan.phantom.tsnr / scenario.phantom.tsnr)[population_mask]
        ) == pytest.approx(2, rel=0.2)
    rates = [variant.agent.keywords["learning"].critic for variant in scenario.variants]
    assert np.median(rates) == pytest.approx(0.3, abs=0.15)
    decisions = play_study(plan).decisions.query("participant_id == 'sub-01'")
    onsets = read_output_table(next(pilot.glob("sub-01/func/*_events.tsv")))["choice_onset"]
    assert decisions["choice_onset"].tolist() == pytest.approx(2 * onsets.tolist())
    assert np.flatnonzero(decisions["reset"]).tolist() == [0, 80]


@pytest.mark.slow
def test_create_pilot_scenario_notes_missing_scans(pilot, tmp_path):
    shutil.copytree(pilot, tmp_path / "bids", ignore=shutil.ignore_patterns("derivatives"))
    scenario = create_pilot_scenario(tmp_path / "bids", None, None, SMALL, None, {"noise": 3}, 0)
    assert scenario.phantom is None
    assert scenario.design.noise == 3
    assert "no scans" in scenario.notes[-1]
