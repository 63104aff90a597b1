"""Generators of small events tables, and accessors for the decisions read from them."""

import numpy as np
import pandas as pd

RUN = "sub-01_task-x_run-1"
DECISION_KEYS = 'choice = "c"\noutcome = "r"\n'
NAN = np.nan


def add_timing(header, *rows):
    """Return space-separated events with onsets 10 s apart and durations of 1 s."""
    lines = (f"{10 * index} 1 {row}" for index, row in enumerate(rows))
    return "\n".join([f"onset duration {header}", *lines])


def simulate_table(participant_count=6, trial_count=60, seed=0):
    """Return a table of noisy choices between left and right, with outcomes of 0 and 1."""
    rng = np.random.default_rng(seed)
    is_left = rng.random(participant_count * trial_count) < 0.7
    return pd.DataFrame(
        {
            "participant_id": np.repeat(np.arange(1, participant_count + 1), trial_count),
            "trial": np.tile(np.arange(1, trial_count + 1), participant_count),
            "choice": np.where(is_left, "left", "right"),
            "outcome": (rng.random(len(is_left)) < np.where(is_left, 0.75, 0.3)).astype(int),
        }
    )


def list_choices(dataset):
    """Return the choice of each decision, with "-" where it was missed."""
    return dataset.decisions["choice"].fillna("-").tolist()
