"""A draft study file as commented TOML."""

import json
import re
from typing import Any

import pandas as pd

from putamen.pipeline.drafts.choice_inference import find_continuous_response_column
from putamen.pipeline.drafts.columns import parse_numbers
from putamen.pipeline.drafts.guesses import Draft
from putamen.pipeline.formatting import format_truncated_list

# The example value and the comment of each key, shown if the key has no guess.
_EXAMPLES = {
    "decisions": {
        "where": ('{ trial_type = "choice" }', "the rows that are decisions; all if left out"),
        "state": ('"cue"', "the situation, if each has values of its own"),
        "options": ('["left", "right"]', "columns of what was on offer; else every choice seen"),
        "choice": ('"response"', "NEEDED: the column of what was chosen"),
        "missed": ('["-99"]', "choices that mean no response, beside n/a"),
        "outcome": ('"reward"', 'NEEDED: or { column = "feedback", map = { win = 1, loss = 0 } }'),
        "response_time": ('{ column = "rt", scale = 0.001 }', "the default is BIDS's column"),
        "reset": ('"run"', "if cues are new in each run; by default values carry on"),
    },
    "periods.choice": {
        "onset": ('"onset"', "the default"),
        "duration": ('{ column = "rt", scale = 0.001 }', "the default is the duration column"),
    },
    "periods.outcome": {
        "where": ('{ trial_type = "feedback" }', "if outcomes have rows of their own"),
        "onset": ('"feedback_onset"', "without this section: the end of the choice period"),
        "duration": ("0", "a column, or seconds"),
    },
    "models": {
        "compare": ('["none", "single", "double", "hmm"]', "the default is the Q-learning family"),
    },
    "signals": {
        "value": ('"Q_chosen"', "your own model's columns replace the fit"),
        "predictionError": ('"RPE"', ""),
    },
    "imaging": {
        "space": ('"MNI152NLin2009cAsym"', ""),
        "smoothing": ("6", "millimetres"),
        "confounds": ('["motion24", "wm_csf"]', 'the default is ["motion"]'),
    },
    "connectivity": {"seed": ('"putamen"', "a region or a mask file; asks for PPI")},
    "group": {"search": ('"striatum"', "the default is the whole brain")},
    "mediation": {"path": ('["seed", "thalamus", "sma"]', "asks for mediation")},
}


def format_draft(draft: Draft) -> str:
    """Return the text of the study file, with every guess marked."""
    task_comment = (
        f"GUESS: also here are {format_truncated_list(draft.other_tasks)}"
        if draft.other_tasks
        else ""
    )
    lines = [
        f"# A draft from a look at {draft.description}. A GUESS may be wrong:",
        "# correct each, then see what is understood with `putamen check`.",
        *(f"# {line}" for line in describe_missing_keys(draft)),
        "",
        _format_line("task", _format_value(draft.task), task_comment),
    ]
    sections = ["decisions"] if draft.is_table else list(_EXAMPLES)
    guessed_sections = [section for section, _ in draft.guesses]
    for section in dict.fromkeys(sections + guessed_sections):
        lines += ["", *_format_section(draft, section)]
    lines += ["", "# The columns, and what they hold:"]
    lines += [f"#   {name}: {summarize_column(draft.events[name])}" for name in draft.events]
    # Labels come from the data, and must not end a comment or a string.
    return "".join(re.sub(r"[\x00-\x1f\x7f]", " ", line) + "\n" for line in lines)


def describe_missing_keys(draft: Draft) -> list[str]:
    """Return lines that say why the draft fits no model; none if it does."""
    if draft.can_fit:
        return []
    if ("decisions", "choice") in draft.guesses:
        return [
            "No outcome was found, so no learning model is fitted: see the key marked NEEDED.",
            'For choices without feedback, give compare = ["prospect"] or ["hyperbolic"] and',
            "inputs under [models].",
        ]
    if column := find_continuous_response_column(draft.events):
        return [
            f"The response, {column}, looks continuous, but no outcome was found. Give response",
            "and outcome under [decisions], and a model such as change_point under [models].",
        ]
    return [
        "No choice was found, so no learning model is fitted: see the keys marked NEEDED.",
        'For conditioning, give outcome; and compare = ["pavlovian"] and parameters in [models].',
    ]


def _format_section(draft: Draft, section: str) -> list[str]:
    examples = _EXAMPLES.get(section, {})
    guessed_keys = [key for guessed_section, key in draft.guesses if guessed_section == section]
    # Supplied signals would replace the fit, so they are commented out if a model can be fitted.
    is_commented_out = section == "signals" and draft.can_fit
    lines = []
    for key in dict.fromkeys([*examples, *guessed_keys]):
        if guess := draft.guesses.get((section, key)):
            prefix = "# " if is_commented_out and isinstance(guess.value, str) else ""
            lines.append(
                _format_line(prefix + key, _format_value(guess.value), f"GUESS: {guess.reason}")
            )
        elif not (draft.can_fit and examples[key][1].startswith("NEEDED")):
            lines.append(_format_line(f"# {key}", *examples[key]))
    is_active = section == "decisions" or not all(line.startswith("#") for line in lines)
    return [f"[{section}]" if is_active else f"# [{section}]", *lines]


def _format_line(key: str, value: str, comment: str) -> str:
    return f"{key} = {value}".ljust(38) + f"  # {comment}" if comment else f"{key} = {value}"


def _format_value(value: Any) -> str:
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    keys = (
        key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else _format_value(key) for key in value
    )
    pairs = (
        f"{key} = {_format_value(element)}"
        for key, element in zip(keys, value.values(), strict=True)
    )
    return f"{{ {', '.join(pairs)} }}"


def summarize_column(column: pd.Series) -> str:
    """Return the range of a continuous column, or else its most frequent labels."""
    values = parse_numbers(column)
    if values.nunique() > 8 and values.notna().all():
        return f"numbers from {values.min():g} to {values.max():g}"
    return format_truncated_list(column.replace("", "n/a").value_counts().index)
