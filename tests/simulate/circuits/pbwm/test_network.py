import numpy as np
import pytest
from scipy.stats import binom

from putamen.simulate.circuits.pbwm.network import Network
from putamen.simulate.circuits.pbwm.settings import PVLV_NETWORK, SIR_NETWORK, Settings
from putamen.simulate.tasks.memory import SIR
from putamen.simulate.tasks.repertoire import Repertoire, question


def create_network(settings=SIR_NETWORK, seed=0):
    return Network(SIR, settings, np.random.default_rng(seed))


def measure_recall_accuracy(learner):
    return np.nanmean(learner.run_epochs(10)[1].reward)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [SIR_NETWORK, SIR_NETWORK._replace(pvlv=True), PVLV_NETWORK])
def test_train_learns_recall_with_each_critic(settings):
    learners = [create_network(settings, seed) for seed in range(7)]
    # Up to 2% of networks need over 100 epochs, and rounding decides which.
    success_count = sum(learner.train(100, perfect=5).learned for learner in learners)
    assert success_count >= binom.ppf(0.001, len(learners), 0.98)
    assert np.median([measure_recall_accuracy(learner) for learner in learners]) > 0.95


def test_train_stays_at_chance_without_maintenance():
    lesioned = create_network(SIR_NETWORK._replace(maintenance=False))
    assert not lesioned.train(20, perfect=1).learned
    # Four binomial standard errors of about 250 recall trials.
    assert measure_recall_accuracy(lesioned) == pytest.approx(0.25, abs=0.11)


def test_run_epochs_preserves_gate_weights_without_dopamine():
    lesioned = create_network(SIR_NETWORK._replace(burst_gain=0.0, dip_gain=0.0))
    before = lesioned.state.striatum.weights.copy()
    lesioned.run_epochs(2)
    assert (lesioned.state.striatum.weights == before).all()


def test_run_epochs_loads_stripe_only_when_gate_opens():
    learner = create_network()
    order, history = learner.run_epochs(3)
    loaded = np.where(history.opened[:, :4], learner.inputs.item[order, None], history.held)
    assert (history.held[1:] == loaded[:-1]).all()


def test_run_trials_gives_same_responses_singly_and_in_block():
    order = next(SIR.epochs(np.random.default_rng(1)))
    stepwise_network = create_network()
    responses = [stepwise_network.run_trials([trial]).response[0] for trial in order]
    assert create_network().run_trials(order).response.tolist() == responses


def test_run_trials_rejects_invalid_index_and_resized_settings():
    learner = create_network()
    with pytest.raises(IndexError):
        learner.run_trials([len(SIR.trials)])
    learner.settings = learner.settings._replace(stripes=5)
    with pytest.raises(ValueError, match="fixed once"):
        learner.run_trials([0])


def test_train_learns_custom_repertoire():
    sides = ("left", "right")
    trials = [question("show", (side,), side, sides, side, rewarded=False) for side in sides]
    trials += [question("ask", (), "", sides, side, rewarded=True) for side in sides]

    def epochs(rng):
        while True:
            yield [side + step for side in rng.integers(2, size=50) for step in (0, 2)]

    learner = Network(Repertoire(tuple(trials), epochs), Settings(), np.random.default_rng(0))
    assert learner.train(limit=100, perfect=2).learned
