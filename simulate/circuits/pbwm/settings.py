"""The constants of a PBWM network, and their values for each task."""

from typing import NamedTuple


class Settings(NamedTuple):
    """Network constants, by default for store-ignore-recall. The manual gives their sources."""

    stripes: int = 4
    output_gates: bool = True
    """Without them every stripe is always exposed to posterior cortex."""
    maintenance: bool = True
    """False is a prefrontal lesion: the stripes are never loaded."""

    # Striatum
    third_phase: bool = False
    """Gate and learn as in the 2006 model, instead of GPe competition and synaptic traces."""
    gate_scale: float = 1 / 3
    matrix_share: float = 0.0
    """Fraction of Matrix that a cue drives, which scales its inhibition; 0 means 1 / n_cues."""
    matrix_rate: float = 0.04

    # Dopamine
    pvlv: bool = False
    """The PVLV critic, instead of Rescorla-Wagner."""
    critic_rate: float = 0.02
    burst_gain: float = 1.0
    dip_gain: float = 1.0
    tonic: float = 0.5

    # Random Go
    error_go: float = 0.02
    """Probability that a gate is forced open, as a multiple of the recent error rate."""
    dopamine_go: bool = False
    """Force open the gates with low mean dopamine at Go (O'Reilly & Frank 2006)."""
    streak_go: float = -1.0
    """Probability of Go on an error after a streak (Hazy et al. 2007); negative disables it."""

    # Posterior cortex
    hidden: int = 49
    cortex_gain: float = 100.0
    hidden_inhibition: float = 2.0
    output_inhibition: float = 1.6
    stimulus_weight: float = 1.0
    cue_weight: float = 1.0
    stripe_weight: float = 2.0
    direct: float = 0.5
    """Fraction of the output excitation that bypasses the hidden layer."""
    cortex_rate: float = 0.04
    hebbian: float = 0.0
    minus_cycles: int = 30
    plus_cycles: int = 15


SIR_NETWORK = Settings()
ONE_STRIPE_NETWORK = Settings(stripes=1, gate_scale=1.0)
SIR2_NETWORK = Settings(stripes=8)

PVLV_NETWORK = Settings(
    output_gates=False, third_phase=True, pvlv=True, error_go=0.0, dopamine_go=True
)
"""The 2006 model, sized for store-ignore-recall."""

AX_NETWORK = Settings(stripes=8, output_gates=False, cue_weight=0.0, stripe_weight=3.0, direct=0.0)
"""For AX-CPT and 1-2-AX, whose cue is the stimulus and so is not given to cortex twice."""

STROOP_NETWORK = Settings(
    output_gates=False,
    cortex_gain=20.0,
    hidden_inhibition=2.9,
    output_inhibition=1.8,
    cue_weight=0.0,
    stripe_weight=1.5,
    direct=0.45,
    hebbian=0.5,
)
"""Neutral items do not require the instruction, so only Hebbian learning links it to a pathway."""

MULTITASK_NETWORK = Settings(
    output_gates=False,
    matrix_share=1 / 8,
    hidden=100,
    stimulus_weight=0.25,
    stripe_weight=3.0,
    direct=0.0,
    cortex_rate=0.02,
)
