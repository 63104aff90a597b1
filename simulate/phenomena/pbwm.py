"""The published results of the working-memory model, and our criterion for each."""

from putamen.simulate.phenomena import pbwm_control as control
from putamen.simulate.phenomena import pbwm_sir as sir
from putamen.simulate.phenomena.measurement import Phenomenon

_TUTORIAL = "Leabra SIR tutorial"
_PBWM = "O'Reilly & Frank 2006"
_HAZY = "Hazy et al. 2007"
_QUALITATIVE = "qualitative"

PHENOMENA = (
    Phenomenon(
        20,
        "SIR is learned",
        _TUTORIAL,
        "about 5–50 epochs",
        "at least 90% of networks within 50 epochs",
        sir.measure_sir_learning,
    ),
    Phenomenon(
        21,
        "Gating policy",
        _TUTORIAL,
        _QUALITATIVE,
        "the used stripe loads on Store, holds on Ignore and outputs on Recall, each at least 95%",
        sir.measure_gating_policy,
    ),
    Phenomenon(
        22,
        "Dopamine fades",
        _TUTORIAL,
        _QUALITATIVE,
        "final V at least 0.8; mean absolute δ halves",
        sir.measure_dopamine_decline,
    ),
    Phenomenon(
        23,
        "More stripes help",
        _TUTORIAL,
        _QUALITATIVE,
        "400 replicates: fewer epochs with four stripes than with one",
        sir.measure_stripe_count_effect,
    ),
    Phenomenon(
        24,
        "SIR2 is learned",
        _TUTORIAL,
        _QUALITATIVE,
        "at least 85% within 200 epochs; at most 25% without dopamine",
        sir.measure_sir2_learning,
    ),
    Phenomenon(
        25,
        "1-2-AX is learned",
        _PBWM,
        "100% succeed, about as fast as recurrent backpropagation (best: 353 epochs)",
        "at least 50% within 300 epochs, and 90% within 1,000",
        control.measure_one_two_ax_learning,
    ),
    Phenomenon(
        26,
        "Random Go matters",
        _PBWM,
        "without it: 1-2-AX 0%, SIR-2 95%",
        "removal lowers success",
        control.measure_random_go_effect,
    ),
    Phenomenon(
        27,
        "Dopamine moves to the cue",
        _PBWM,
        _QUALITATIVE,
        "PVLV: cue δ rises, reward δ falls at least 80%, omission is negative; Store δ > Ignore δ",
        sir.measure_dopamine_transfer,
    ),
    Phenomenon(
        28,
        "AX-CPT",
        _HAZY,
        _QUALITATIVE,
        "at least 95% on every pair type",
        control.measure_ax_cpt_accuracy,
    ),
    Phenomenon(
        29,
        "Stroop",
        "Dunbar & MacLeod 1984",
        "naming 650/850/575 ms for neutral/conflict/congruent; reading 500–520 ms (from a plot)",
        "the same order in naming; reading interference under a third of naming's",
        control.measure_stroop_interference,
    ),
    Phenomenon(
        30,
        "WCST exploration",
        _HAZY,
        _QUALITATIVE,
        "errors fall over p = 0, 0.5, 1",
        control.measure_wcst_exploration,
    ),
    Phenomenon(
        31,
        "One network, several tasks",
        _HAZY,
        _QUALITATIVE,
        "at least 90% each on interleaved Stroop, AX-CPT and 1-2-AX",
        control.measure_multitask_accuracy,
    ),
)
