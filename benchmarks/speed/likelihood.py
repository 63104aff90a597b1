"""CPU time of maximum likelihood beside a SciPy loop, for every model and for a user's.

With an empty ``NUMBA_CACHE_DIR``, the first call of each model includes its compilation, and that
of the first model includes the code that all share.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from putamen.models.family.catalogue import LIBRARY, Model, parse_model_name
from putamen.models.fitting.likelihood import Fit, fit_maximum_likelihood
from putamen.models.instance import ModelInstance
from putamen.models.loading import load_model_files
from speed.scipy_peer import Q_RATE_COUNTS, fit_q_model, fit_reference_loop
from speed.tasks import encode_task, generate_table
from speed.timing import measure_cpu_time

TARGET_RATIO = 50
TOLERANCE = 0.01
"""In log likelihood."""


def fit_table(table: pd.DataFrame, model: Model) -> Fit:
    return fit_maximum_likelihood(ModelInstance(encode_task(table), model))


def compare_fits(table: pd.DataFrame, model: Model, peer_count: int) -> dict[str, Any]:
    """Time both sides; the peer's time is scaled up from the first ``peer_count`` participants."""
    fit, first_seconds = measure_cpu_time(fit_table, table, model)
    _, seconds = measure_cpu_time(fit_table, table, model)
    participants = fit.instance.choices.participants
    if model.name in Q_RATE_COUNTS:
        sample = table[table["participant_id"].isin(participants[:peer_count])]
        peer_maxima, peer_seconds = measure_cpu_time(fit_q_model, sample, model.name)
    else:
        peer_maxima, peer_seconds = measure_cpu_time(
            fit_reference_loop, table, fit.instance, peer_count
        )
    peer_seconds *= len(participants) / len(peer_maxima)
    differences = peer_maxima - fit.log_likelihood[:peer_count]
    return {
        "model": model.name,
        "parameters": fit.parameter_count,
        "first call, s": first_seconds,
        "ours, s": seconds,
        "SciPy, s": peer_seconds,
        "ratio": peer_seconds / seconds,
        "target": TARGET_RATIO,
        "equal": int(np.sum(np.abs(differences) <= TOLERANCE)),
        "ours higher": int(np.sum(differences < -TOLERANCE)),
        "SciPy higher": int(np.sum(differences > TOLERANCE)),
        "SciPy's largest gain": max(differences.max(), 0),
    }


def main() -> None:
    definitions = load_model_files([Path(__file__).with_name("user_model.py")])
    names = [*Q_RATE_COUNTS, *LIBRARY, definitions[0].name]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--participants", type=int, default=40)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--peer-participants", type=int, default=2)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.models:
        model = parse_model_name(name, bias=name in Q_RATE_COUNTS, definitions=definitions)
        table = generate_table(name, arguments.participants, arguments.trials)
        rows.append(compare_fits(table, model, arguments.peer_participants))
        print(rows[-1], file=sys.stderr)
    results = pd.DataFrame(rows)
    print(results.round(3).to_string(index=False))
    raise SystemExit(int(results["ratio"].min() < TARGET_RATIO or results["SciPy higher"].any()))


if __name__ == "__main__":
    main()
