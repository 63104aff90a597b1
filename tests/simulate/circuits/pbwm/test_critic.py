import numpy as np
import pytest

from putamen.simulate.circuits.pbwm.critic import (
    create_critic,
    simulate_conditioning,
    step_learned_value,
    update_pvlv,
    update_rescorla_wagner,
)


def test_update_rescorla_wagner_converges_geometrically_to_ceiling():
    critic = create_critic(5)
    critic.inputs[:2] = 1
    critic.primary_weights[:2] = 0.5
    values = [update_rescorla_wagner(critic, 1.0, 0.02)[0] for _ in range(300)]
    np.testing.assert_allclose(values, np.minimum(1 - 0.5 * 0.98 ** np.arange(300), 0.95))
    assert critic.primary_weights.max() < 0.952
    assert not critic.primary_weights[2:].any()


def test_update_rescorla_wagner_ignores_missing_feedback():
    critic = create_critic(1)
    critic.inputs[:] = 1
    critic.primary_weights[:] = 0.4
    assert update_rescorla_wagner(critic, np.nan, 0.02) == (0.4, 0.0)
    assert critic.primary_weights[0] == 0.4


def test_step_learned_value_returns_fast_minus_slow_only_at_onset():
    critic = create_critic(1)
    critic.inputs[:] = 1
    for _ in range(40):
        update_pvlv(critic, 1.0)
    assert step_learned_value(critic) == pytest.approx(0.5 * (0.999**40 - 0.95**40))
    assert step_learned_value(critic) == 0


def test_update_pvlv_preserves_learned_value_on_neutral_steps():
    critic = create_critic(1)
    critic.inputs[:] = 1
    critic.fast_weights[:] = 0.4
    assert update_pvlv(critic, np.nan) == (0.5, 0.0)
    assert critic.fast_weights[0] == 0.4


@pytest.mark.parametrize("outcome", [0.0, 1.0])
def test_simulate_conditioning_transfers_dopamine_to_cue(outcome):
    at_cue, at_reward = simulate_conditioning(
        np.append(np.full(400, outcome), np.nan), delay=2
    ).T / (outcome - 0.5)
    assert at_cue[0] == 0
    assert at_reward[0] == 1
    assert at_cue[-1] > 0.5
    assert at_reward[-2] < 0.2
    assert at_reward[-1] < -0.8
