"""The working-memory paradigms, whose analyses use the signals of the circuit itself."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from putamen.simulate.circuits.pbwm.agent import LESIONS, create_agent
from putamen.simulate.circuits.pbwm.network import Network
from putamen.simulate.circuits.pbwm.pretraining import (
    pretrain_card_sorting,
    pretrain_stroop,
    pretrain_to_accuracy,
)
from putamen.simulate.circuits.pbwm.settings import (
    AX_NETWORK,
    ONE_STRIPE_NETWORK,
    SIR2_NETWORK,
    SIR_NETWORK,
    STROOP_NETWORK,
    Settings,
)
from putamen.simulate.session import Paradigm, Timing
from putamen.simulate.tasks.interface import Task
from putamen.simulate.tasks.memory import AX_CPT, ONE_TWO_AX, SIR, SIR2
from putamen.simulate.tasks.stroop import STROOP
from putamen.simulate.tasks.wcst import generate_wcst_trials


def _define_signal(signal: str, period: str) -> dict[str, str]:
    return {"column": signal, "period": period}


def _build_default_study(gating_period: str = "choice") -> dict[str, Any]:
    signals = {
        "dopamine": _define_signal("dopamine", "outcome"),
        "gating": _define_signal("gating", gating_period),
    }
    return {"signals": signals}


def _build_paradigm(
    name: str,
    description: str,
    task: Task,
    pretrain: Callable[[Settings, np.random.Generator], Network],
    settings: Settings,
    study: Mapping[str, Any] | None = None,
) -> Paradigm:
    return Paradigm(
        name,
        description,
        task,
        partial(create_agent, pretrain, settings),
        study or _build_default_study(),
        n_trials=72,
        timing=Timing(perception=0.2, delay=(1.0, 3.0), feedback=0.5, interval=(1.0, 4.0)),
        lesions=LESIONS,
    )


PARADIGMS = (
    _build_paradigm(
        "sir",
        "Store-ignore-recall: keep one letter in mind through others.",
        SIR,
        partial(pretrain_to_accuracy, SIR, 0.0),
        SIR_NETWORK,
    ),
    _build_paradigm(
        "sir2",
        "Store-ignore-recall with two independent memories.",
        SIR2,
        partial(pretrain_to_accuracy, SIR2, 0.5),
        SIR2_NETWORK,
    ),
    _build_paradigm(
        "axcpt",
        "AX-CPT: press right for X straight after A.",
        AX_CPT,
        partial(pretrain_to_accuracy, AX_CPT, 0.0),
        AX_NETWORK,
    ),
    _build_paradigm(
        "12ax",
        "1-2-AX: press right for AX after a 1, and for BY after a 2.",
        ONE_TWO_AX,
        partial(pretrain_to_accuracy, ONE_TWO_AX, 0.8),
        AX_NETWORK,
    ),
    _build_paradigm(
        "stroop",
        "Cued Stroop: read a word or name its ink, as instructed.",
        STROOP,
        pretrain_stroop,
        STROOP_NETWORK,
        # Errors are rare and the same stripes always load, so only conflict varies.
        {
            "signals": {"conflict": _define_signal("conflict", "choice")},
            "imaging": {"where": {"state": "stimulus"}},
        },
    ),
    _build_paradigm(
        "wcst",
        "Wisconsin card sorting: the rule changes without notice.",
        generate_wcst_trials,
        partial(pretrain_card_sorting, 0.5),
        ONE_STRIPE_NETWORK,
        _build_default_study(gating_period="outcome"),
    ),
)
