import numpy as np
import pytest

from putamen.simulate.phenomena import conflict, dopamine, efference, maze, selection, song

pytestmark = pytest.mark.slow

PHENOMENA = [
    phenomenon
    for module in (efference, song, conflict, selection, dopamine)
    for phenomenon in module.PHENOMENA
]
# Habit and song vary little between replicates; the crossover needs its full sample.
SHARES = {8: 0.1, 9: 0.1, 16: 0.06, 18: 1, 19: 0.2}


@pytest.mark.parametrize("phenomenon", PHENOMENA, ids=lambda phenomenon: str(phenomenon.number))
def test_measure_meets_criterion(phenomenon):
    measurement = phenomenon.measure(1, SHARES.get(phenomenon.number, 0.6))
    assert measurement.passed, measurement.measured
    assert np.isfinite(measurement.table[["mean", "lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize("phenomenon", [maze.late_entries, maze.run_size], ids=["32", "33"])
def test_measure_maze_behaviour_meets_criterion(phenomenon):
    measurement = phenomenon.measure(1, 0.2)
    assert measurement.passed, measurement.measured


def test_measure_maze_entries_increase():
    changes = maze.improvement.measure(1, 0.2).table.set_index(["series", "x"])
    assert changes.loc[("cohort", "more entries"), "lower"] > 0
