"""Maps reconstructed from probes, against the pipeline's maps of the same participants' images."""

import nibabel as nib
import numpy as np
import pytest
from support.validation import SMALL

from putamen.pipeline.first_level.estimation import FirstLevelOptions, estimate_run
from putamen.pipeline.first_level.volumes import read_run
from putamen.pipeline.group.estimates import MaskedEstimates
from putamen.pipeline.group.inference import fit_group_map
from putamen.pipeline.stats.samples import build_comparison
from putamen.simulate.scanner.acquisition import SimulatedScan
from putamen.workflows.evaluation.power.cohorts import scan_pool
from putamen.workflows.evaluation.power.findings import (
    LIMBIC_COUPLING,
    PREDICTION_ERROR,
    SENSORIMOTOR_COUPLING,
    VALUE,
)
from putamen.workflows.evaluation.power.probes import PAIR_COUNT, SensorLayout
from putamen.workflows.evaluation.power.voxel_tests import VoxelTester
from putamen.workflows.evaluation.regional_effects import fit_behaviour, select_signal_source
from putamen.workflows.simulation.plan import create_simulation_plan
from putamen.workflows.simulation.regional import play_study

pytestmark = pytest.mark.slow

MEMBERS = np.arange(12)


@pytest.fixture(scope="module")
def simulated():
    return play_study(create_simulation_plan(SMALL.replace_settings(subjects=len(MEMBERS)), 0))


@pytest.fixture(scope="module")
def layout(simulated):
    return SensorLayout(simulated.plan.phantom, simulated.study)


@pytest.fixture(scope="module")
def behaviour(simulated):
    return fit_behaviour(simulated, simulated.study, 0)


@pytest.fixture(scope="module")
def probe_effects(simulated, behaviour, layout):
    return scan_pool(simulated, behaviour, layout, all_participants=True, mediation=False).effects


@pytest.fixture(scope="module")
def tester(layout, probe_effects):
    return VoxelTester(layout, probe_effects, np.random.default_rng(0))


@pytest.fixture(scope="module")
def image_estimates(simulated, behaviour, layout):
    trials = select_signal_source(behaviour.trials, layout.study, average=True)
    scanned = simulated.scan_participants(layout.sensor, trials)
    participant_maps = [
        estimate_from_image(simulated, participant, participant_data, layout)
        for participant, (participant_data, _) in zip(simulated.plan.cohort, scanned, strict=True)
    ]
    return {
        name: MaskedEstimates(
            *np.transpose([maps[name] for maps in participant_maps], (1, 0, 2)),
            layout.phantom.brain,
        )
        for name in participant_maps[0]
    }


def estimate_from_image(simulated, participant, participant_data, layout):
    """Return each contrast's effect and variance, of shape (2, n_brain_voxels)."""
    phantom = layout.phantom
    (run,) = simulated.runs[participant.label].values()
    scan = SimulatedScan(
        run, phantom, simulated.plan.acquisition, participant.create_scanner_rng(0)
    )
    volumes = np.zeros((phantom.brain.size, len(scan.times)), np.float32)
    volumes[phantom.voxels] = 100 + np.vstack(list(scan.generate_blocks())).T
    bold = nib.Nifti1Image(volumes.reshape(*phantom.brain.shape, -1, order="F"), phantom.affine)
    mask = nib.Nifti1Image(phantom.brain.astype(np.uint8), phantom.affine)
    data = read_run(bold, mask, {"seed": layout.true_regions[VALUE]}, fwhm=6, percent=True)
    options = FirstLevelOptions(seeds={"seed": data.regions["seed"].to_numpy()})
    models = participant_data.build_run_models(simulated.study)[0][:1]
    effects = estimate_run(data.data, models, simulated.study.imaging, options)
    flat_indices = np.ravel_multi_index(phantom.brain.nonzero(), phantom.brain.shape, order="F")
    columns = np.searchsorted(data.voxels, flat_indices)
    return {
        contrast_map.contrast.name: np.array([contrast_map.effect, contrast_map.variance])[
            :, columns
        ]
        for contrast_map in effects.maps
    }


def assert_means_agree(actual, expected, name, shared_error=0.0):
    """Both samples have sampling error, since the probes and the images have independent noise."""
    standard_error = np.hypot(actual.std(ddof=1), expected.std(ddof=1)) / len(actual) ** 0.5
    tolerance = 3 * np.hypot(standard_error, shared_error)
    assert actual.mean() == pytest.approx(expected.mean(), abs=tolerance), name


@pytest.mark.parametrize(
    "finding",
    [PREDICTION_ERROR, VALUE, SENSORIMOTOR_COUPLING, LIMBIC_COUPLING],
    ids=lambda finding: finding.name,
)
def test_draw_estimates_matches_mean_and_variance_of_images(
    layout, tester, image_estimates, probe_effects, finding
):
    distribution = tester.distributions[finding]
    rng = np.random.default_rng(1)
    draws = [distribution.draw_estimates(MEMBERS, rng).components for _ in range(20)]
    columns = layout.true_regions[finding][layout.phantom.brain]
    for index, (name, sign) in enumerate(probe_effects.get_components(finding.contrast).items()):
        scores = np.array([draw[index].effects / draw[index].variances ** 0.5 for draw in draws])
        actual = scores[..., distribution.in_true_region]
        estimates = image_estimates[name]
        standard_errors = estimates.variances[:, columns] ** 0.5
        expected = sign * estimates.effects[:, columns].astype(float) / standard_errors
        assert_means_agree(actual.mean(axis=(0, 2)), expected.mean(axis=1), name)
        actual_squares = np.square(actual - actual.mean()).mean(axis=(0, 2))
        expected_squares = np.square(expected - expected.mean()).mean(axis=1)
        # One variance ratio, estimated from all participants' pairs, scales the drawn noise.
        ratio_error = np.sqrt(2 / (PAIR_COUNT * len(MEMBERS))) * expected_squares.mean()
        assert_means_agree(actual_squares, expected_squares, name, ratio_error)


def test_interpolate_threshold_matches_group_map_of_images(layout, tester, image_estimates):
    rng = np.random.default_rng(0)
    samples = build_comparison([MEMBERS])
    group_map = fit_group_map(image_estimates["ppi"], samples, layout.study.group, rng)
    threshold = tester.interpolate_threshold(LIMBIC_COUPLING, len(MEMBERS))
    assert threshold == pytest.approx(group_map.facts.threshold, abs=0.12)


def test_voxel_tester_detects_nothing_below_minimum_cohort_size(tester):
    rng = np.random.default_rng(0)
    maps = [tester.test_cohort(PREDICTION_ERROR, MEMBERS[:size], rng) for size in (0, 5, 12)]
    detections = [group_map.detects_finding(PREDICTION_ERROR) for group_map in maps]
    assert detections == [False, False, True]


def test_find_peak_snr_voxel_avoids_edge_of_field_of_view(layout):
    (voxel_index,) = np.argwhere(layout.find_peak_snr_voxel(SENSORIMOTOR_COUPLING))
    assert (voxel_index > 0).all()
    assert (voxel_index < np.array(layout.phantom.brain.shape) - 1).all()
