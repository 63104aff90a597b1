import numpy as np
import pandas as pd
import pytest

from putamen.simulate.scanner.acquisition import Acquisition, SimulatedScan
from putamen.simulate.scanner.motion import Motion
from putamen.simulate.scanner.sensors import Phantom, RegionalSensor
from putamen.simulate.session import POPULATIONS, SimulatedRun

SHAPE = (9, 8, 7)


@pytest.fixture(scope="module")
def phantom():
    labels = np.zeros(SHAPE, int)
    tsnr = np.full(SHAPE, 90.0)
    labels[:4] = POPULATIONS.index("putamen") + 1
    tsnr[:4] = 60
    return Phantom(np.diag([3.75, 3.75, 3, 1]), np.ones(SHAPE, bool), labels, tsnr)


def create_scan(sensor, seed=0, seconds=300, level=0.0, **settings):
    drive = level * (np.arange(20 * seconds) % 230 < 40)
    run = SimulatedRun(pd.DataFrame(), [], {"putamen": drive}, seconds)
    return SimulatedScan(
        run, sensor, Acquisition(**{"motion": 0} | settings), np.random.default_rng(seed)
    )


def generate_data(scan):
    return np.vstack(list(scan.generate_blocks()))


@pytest.fixture(scope="module")
def noise(phantom):
    """Noise of shape (n_runs, n_volumes, n_z, n_y, n_x)."""
    return np.array([generate_data(create_scan(phantom, seed)) for seed in range(40)]).reshape(
        40, -1, *SHAPE[::-1]
    )


def test_generate_blocks_has_specified_tsnr(noise):
    assert 100 / noise[..., :4].std() == pytest.approx(60, rel=0.02)
    assert 100 / noise[..., 4:].std() == pytest.approx(90, rel=0.02)


def test_generate_blocks_smooths_all_but_thermal_noise(noise):
    neighbour_correlation = np.corrcoef(noise[:, :, 3].ravel(), noise[:, :, 4].ravel())[0, 1]
    sigma = 6 / 2.355
    assert neighbour_correlation == pytest.approx(0.55 * np.exp(-(3**2) / (4 * sigma**2)), abs=0.02)


def test_generate_blocks_has_expected_autocorrelation(noise):
    # Aliased physiological rhythms add a small term of either sign.
    autocorrelation = np.mean(noise[:, 1:] * noise[:, :-1]) / noise.var()
    assert autocorrelation == pytest.approx(0.3 * 0.3 + 0.1 - 0.15 * 0.43, abs=0.03)


def test_from_phantom_matches_covariance_of_image_means(phantom, noise):
    masks = {"a": np.zeros(SHAPE), "b": np.zeros(SHAPE)}
    masks["a"][2:5, :3, :2] = masks["b"][4:6, 1:3, 1:4] = 1
    means = [noise[..., mask.T > 0].mean(axis=-1).ravel() for mask in masks.values()]
    regional = np.vstack(
        [
            generate_data(create_scan(RegionalSensor.from_phantom(phantom, masks), seed))
            for seed in range(100)
        ]
    )
    np.testing.assert_allclose(np.cov(regional.T), np.cov(means), rtol=0.12)


def test_generate_blocks_places_signal_in_active_population(phantom):
    scan = create_scan(phantom, level=1.0, noise=0, tr=1)
    volumes = generate_data(scan).reshape(-1, *SHAPE[::-1])
    truth = scan.tabulate_truth()["putamen"].to_numpy()
    assert not volumes[..., 4:].any()
    errors = np.abs(volumes[..., :4] - truth[:, None, None, None])
    assert errors.max() > 0
    assert errors.max() < 0.01 * truth.max()
    regional = generate_data(
        create_scan(
            RegionalSensor.from_phantom(phantom, {"all": phantom.brain}), level=1.0, noise=0, tr=1
        )
    )
    np.testing.assert_allclose(regional[:, 0], volumes.mean(axis=(1, 2, 3)), atol=1e-5)


def test_compute_slice_times_interleaves_slices():
    np.testing.assert_allclose(Acquisition(tr=2.5).compute_slice_times(5), [0, 1.5, 0.5, 2, 1])


def test_compute_confounds_flags_volumes_with_signal_drop(phantom):
    scan = create_scan(phantom, seconds=1500, noise=0, motion=1)
    dropped = generate_data(scan)[:, 0] == -2
    assert dropped.any()
    spikes = [column for name, column in scan.compute_confounds().items() if "outlier" in name]
    np.testing.assert_array_equal(dropped, np.any(spikes, axis=0))


def test_motion_draw_has_specified_step_size_and_jump_rate():
    motion = Motion.draw(20_000, 1, np.random.default_rng(0))
    steps = np.diff(motion.position, axis=0)[~motion.jumps[1:]].std(axis=0)
    np.testing.assert_allclose([*steps[:3], *np.degrees(steps[3:])], 0.03, rtol=0.03)
    assert motion.jumps.mean() == pytest.approx(0.02, abs=0.004)


def test_generate_blocks_adds_same_shared_noise_to_every_voxel(phantom):
    shared = generate_data(create_scan(phantom, seconds=3000, noise=0, shared_noise=0.5))
    assert not np.ptp(shared, axis=1).any()
    assert shared.std() == pytest.approx(0.5, rel=0.1)
