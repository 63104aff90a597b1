"""Changes to a draft that resolve the problems found by reading the data with it.

Only guesses are revised, and only ambiguities of layout are resolved. An error in the data, such
as a duplicate or an outlier, is never confirmed on the user's behalf.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from putamen.pipeline.drafts.guesses import Draft

_Repair = Callable[[Draft, re.Match[str]], None]


def repair_draft(draft: Draft, problems: Sequence[str]) -> bool:
    """Apply the first repair that matches one of ``problems``; return whether ``draft`` changed."""
    original_guesses = dict(draft.guesses)
    for pattern, repair in _REPAIRS.items():
        for problem in problems:
            if match := re.search(pattern, problem):
                repair(draft, match)
        if draft.guesses != original_guesses:
            return True
    return False


def _get_source(draft: Draft, key: str) -> dict[str, Any]:
    """Return the guess for ``decisions.key`` in its long form."""
    value = draft.get_value("decisions", key)
    return {"column": value} if isinstance(value, str) else value


def _skip_files_without_choices(draft: Draft, _: re.Match[str]) -> None:
    column = _get_source(draft, "choice")["column"]
    where = draft.get_value("decisions", "where", {}) | {column: ["*", "n/a"]}
    draft.set_value("decisions", "where", where, f"skips the files without a column {column}")


def _make_outcome_optional(draft: Draft, _: re.Match[str]) -> None:
    outcome = _get_source(draft, "outcome") | {"optional": True}
    draft.set_value("decisions", "outcome", outcome, "files without it have no outcomes")


def _reset_by_column(draft: Draft, match: re.Match[str]) -> None:
    draft.set_value("decisions", "reset", match[1], 'or "never", if values carry over')


def _reset_unordered_runs(draft: Draft, match: re.Match[str]) -> None:
    unit = "session" if re.search(r'\["ses-|reset = "session"', match.string) else "run"
    draft.set_value("decisions", "reset", unit, "their order is unknown; or give order")


def _add_missed_code(draft: Draft, match: re.Match[str]) -> None:
    codes = sorted({*draft.get_value("decisions", "missed", []), match[1]})
    draft.set_value("decisions", "missed", codes, "rare, or codes for no response")


def _add_missing_code(draft: Draft, match: re.Match[str]) -> None:
    codes = sorted({*draft.get_value("decisions", "missing", []), match[1]})
    draft.set_value("decisions", "missing", codes, "codes for a missing value")


def _ignore_letter_case(draft: Draft, _: re.Match[str]) -> None:
    draft.set_value("decisions", "letter_case", "ignore", 'or "keep", if a and A differ')


def _drop_state(draft: Draft, _: re.Match[str]) -> None:
    draft.guesses.pop(("decisions", "state"), None)


def _drop_options(draft: Draft, _: re.Match[str]) -> None:
    if draft.guesses.pop(("decisions", "options"), None):
        reason = draft.guesses["decisions", "choice"].reason
        draft.set_value("decisions", "choice", _get_source(draft, "choice")["column"], reason)


def _drop_signal(draft: Draft, match: re.Match[str]) -> None:
    if sum(section == "signals" for section, _ in draft.guesses) > 1:
        draft.guesses.pop(("signals", match[1] or match[2]), None)


def _drop_outcome_timing(draft: Draft, match: re.Match[str]) -> None:
    draft.guesses.pop(("periods.outcome", "duration"), None)
    if "duration" not in match[0]:
        draft.guesses.pop(("periods.outcome", "onset"), None)


def _scale_choice_duration(draft: Draft, _: re.Match[str]) -> None:
    source = {"column": "duration", "scale": 0.001}
    draft.set_value("periods.choice", "duration", source, "too long for seconds")


def _ignore_response_time(draft: Draft, _: re.Match[str]) -> None:
    draft.set_value("decisions", "response_time", False, "no column has valid times in every file")


# Each key is a pattern for the text of a problem. Earlier repairs can resolve later problems.
_REPAIRS: dict[str, _Repair] = {
    r"which decisions\.choice needs": _skip_files_without_choices,
    r"add optional = true": _make_outcome_optional,
    r"nothing says which came first": _reset_unordered_runs,
    r"decisions\.letter_case": _ignore_letter_case,
    r" is (-?\d+), which looks like a code for a missing value\. List": _add_missing_code,
    r"which decisions\.state needs|the decision has no (?!onset)": _drop_state,
    r"which decisions\.options needs|not on offer|no position|They must differ": _drop_options,
    r"the choice '(.*?)' (?:does not look like an option|\(.*may mean no response)": (
        _add_missed_code
    ),
    r'give reset = "(.*?)" if values restart': _reset_by_column,
    r"signals\.(\w+)|the signal (\w+) is": _drop_signal,
    r"periods\.outcome\.(?:onset|offset|duration)": _drop_outcome_timing,
    r"for milliseconds, give periods\.choice\.duration": _scale_choice_duration,
    r"decisions\.response_time": _ignore_response_time,
}
