"""Parsing of the response time of each answered decision."""

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.events import DecisionsSection, ScaledColumn
from putamen.pipeline.config.schema import Study
from putamen.pipeline.events.trials import Trials

_BIDS_COLUMN = ScaledColumn(column="response_time")
_MAX_OVERLAPPED_DECISIONS = 5


def get_response_time_source(decisions: DecisionsSection) -> ScaledColumn | None:
    """Return the column of response times: the configured one, or BIDS's by default."""
    if decisions.response_time is False:
        return None
    return decisions.response_time or _BIDS_COLUMN


def read_response_times(
    answered: Trials, choice_onsets: Floats, study: Study, imaging_problems: list[str]
) -> Floats:
    """Return seconds from each choice onset to the response, or NaN where unknown.

    Values of zero or less are codes for no response, and become NaN. Errors go to
    ``imaging_problems``, unless the study names the column and a model that might be fitted to it.
    """
    decisions = study.decisions
    may_be_fitted = decisions.response_time and study.fits_models and study.has_other_models
    problems = answered.decision.problems if may_be_fitted else imaging_problems
    source = get_response_time_source(decisions)
    if source is None:
        return np.full(len(choice_onsets), np.nan)
    rows = answered.select_column_rows(source.column, "choice").with_problem_list(problems)
    if decisions.response_time:
        rows.require_column(source.column, "decisions.response_time")
    seconds = rows.read_numbers(source.column) * source.scale
    max_ends = pd.Series(choice_onsets).groupby(rows.file).shift(-_MAX_OVERLAPPED_DECISIONS)
    rows.add_error(
        (max_ends > choice_onsets).to_numpy() & (choice_onsets + seconds > max_ends).to_numpy(),
        lambda index: (
            f"the response time is {seconds[index]:g} s, "
            f"past {_MAX_OVERLAPPED_DECISIONS} more decisions"
        ),
        "Times are in seconds; for milliseconds, give decisions.response_time = "
        f'{{ column = "{source.column}", scale = 0.001 }}. List codes under decisions.missing.',
    )
    return np.where(seconds > 0, seconds, np.nan)
