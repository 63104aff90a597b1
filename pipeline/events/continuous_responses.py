"""Parsing of numeric responses, such as predictions and ratings."""

import numpy as np

from putamen.pipeline.arrays import Floats
from putamen.pipeline.config.events import ResponseSource
from putamen.pipeline.errors import raise_problems
from putamen.pipeline.events.choices import report_no_response
from putamen.pipeline.events.labels import is_missed_code
from putamen.pipeline.events.trials import Trials


def read_continuous_responses(trials: Trials, source: ResponseSource) -> Floats:
    """Return the response of each decision; NaN where it was missed."""
    rows = trials.response
    rows.require_column(source.column, "decisions.response")
    rows = rows.mask_rows(~is_missed_code(rows, rows.read_labels(source.column)))
    fix = (
        "Correct the cell or, if it means no response, list it under decisions.missed. If the "
        "responses are labels, name the column as decisions.choice."
    )
    responses = rows.reject_missing_codes(source.column, rows.read_numbers(source.column, fix))
    observed = responses[~np.isnan(responses)]
    if not observed.size:
        report_no_response(trials.decision, source.column, "response")
        raise_problems(rows.problems)
    elif observed.size > 1 and np.ptp(observed) == 0:
        rows.problems.append(
            f"decisions.response: {source.column} is {observed[0]:g} at every decision, so there "
            "is no response to model."
        )
    return responses
