"""Parsing of the choice of each decision, and its validation against the options."""

from collections import Counter

import numpy as np

from putamen.pipeline.config.events import ChoiceSource, FixedOptions
from putamen.pipeline.config.schema import Study
from putamen.pipeline.events.labels import (
    find_canonical_spellings,
    is_missed_code,
    is_not_available,
    recode_labels,
    zip_columns,
)
from putamen.pipeline.events.options import (
    MAX_OPTIONS,
    is_offered,
    read_options,
    repeat_options,
    require_option_columns,
    validate_options,
)
from putamen.pipeline.events.rows import EventRows, Texts, map_unique
from putamen.pipeline.events.trials import Trials
from putamen.pipeline.formatting import format_truncated_list
from putamen.pipeline.io import cells
from putamen.pipeline.io.record import Record

# More distinct numbers than this, if some are fractional, are a continuous response.
_MAX_FRACTIONAL_LABELS = 12
# Ratios and fractions are relative to the mean count of a label.
_MAX_TYPO_COUNT = 2
_MIN_TYPO_RATIO = 20
_MAX_RARE_FRACTION = 0.05


def read_choice_labels(trials: Trials, source: ChoiceSource) -> Texts:
    """Return each decision's response label, recoded by ``source.map``; empty where missed."""
    rows = trials.response
    key = f"{rows.stage.key}.choice"
    trials.decision.require_column(source.column, key)
    labels = rows.read_labels(source.column)
    is_missed = is_missed_code(rows, labels)
    if source.map:
        answered = rows.mask_rows(~is_missed)
        values = recode_labels(answered, source.column, labels, source.map, f"{key}.map")
        labels = map_unique(
            lambda label: "" if label in cells.BLANK else cells.normalize_label(label), values
        )
    elif (is_unavailable := is_not_available(labels)).any():
        is_missed |= is_unavailable & ~is_offered(labels, read_options(trials.decision))
    return np.where(is_missed, "", labels)


def report_no_response(rows: EventRows, column: str, key: str) -> None:
    """Report that the column of the stage's ``key`` is empty, unless a problem explains that."""
    if not rows.problems:
        rows.problems.append(
            f"{rows.sources[0].path}: {column} holds no {key} in any decision of any file. "
            f"Name the column of {key}s as {rows.stage.key}.{key}."
        )


def resolve_choices(
    answered: Trials, labels: Texts, study: Study, record: Record
) -> tuple[Texts, Texts]:
    """Resolve each response label to one of its decision's options.

    Parameters
    ----------
    answered : Trials
        The rows of each decision, blank where it was missed.
    labels : ndarray of shape (n_decisions,)
        The result of `read_choice_labels`.
    study : Study
    record : Record
        Receives the notes and cautions.

    Returns
    -------
    options : ndarray of shape (n_decisions,)
        Tuples of labels; empty where missed. If the study lists none, every observed choice.
    choices : ndarray of shape (n_decisions,)
        The chosen option in its canonical spelling; empty where missed.
    """
    rows = answered.decision
    stage = rows.stage
    assert stage.choice is not None
    require_option_columns(rows)
    options = read_options(rows)
    if stage.choice.positions:
        labels = _resolve_positions(answered.response, stage.choice, labels, options)
    # Options are counted first, so their spelling is selected in a tie.
    labels_by_row = ((*offered, label) for offered, label in zip(options, labels, strict=True))
    spellings = find_canonical_spellings(rows, labels_by_row, "option", record)
    choices = map_unique(spellings.get, labels)
    no_options = repeat_options((), 1)
    if stage.options is None:
        observed = sorted(set(choices) - {""}, key=cells.get_natural_sort_key)
        if study.fits_models:
            _validate_observed_choices(answered.response, stage.choice.column, choices, record)
        return np.where(rows.is_present, repeat_options(observed, len(rows)), no_options), choices

    placeholders = set()
    if not isinstance(stage.options, FixedOptions):
        placeholders = {label for label in spellings if label.casefold() in cells.NO_NUMBER}
        placeholders -= set(choices)

    def normalize_options(offered: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(spellings.get(label, label) for label in offered if label not in placeholders)

    options = np.where(rows.is_present, map_unique(normalize_options, options), no_options)
    _validate_offered_choices(answered, options, choices)
    validate_options(rows, options)
    return options, choices


def _describe_missed_fix(rows: EventRows) -> str:
    return f"Correct the cell or, if it means no response, list it under {rows.stage.key}.missed."


def _resolve_positions(
    rows: EventRows, source: ChoiceSource, labels: Texts, options: Texts
) -> Texts:
    """Return the option at the position that each label names."""
    positions = np.full(len(rows), -1)
    for position, name in enumerate(source.positions):
        positions[rows.match_labels(labels, [name])] = position
    # An empty cell among the option columns still occupies a position.
    if isinstance(rows.stage.options, list):
        options = zip_columns([rows.read_labels(column) for column in rows.stage.options])
    choices = np.array(
        [
            offered[position] if 0 <= position < len(offered) else ""
            for offered, position in zip(options, positions, strict=True)
        ],
        object,
    )
    rows.add_error(
        (labels != "") & (choices == ""),
        lambda index: (
            f"{source.column} is {labels[index]!r:.40}, which is no position with an option"
        ),
        _describe_missed_fix(rows),
    )
    return choices


def _validate_offered_choices(answered: Trials, options: Texts, choices: Texts) -> None:
    """Report the choices that are not among their decision's options."""
    rows = answered.decision
    has_options = np.logical_and.reduce(
        [rows.is_present, *map(rows.has_column, rows.stage.option_columns)]
    )
    answered.response.add_error(
        has_options & (choices != "") & ~is_offered(choices, options),
        lambda index: (
            f"the choice {choices[index]!r:.40} was not on offer ({', '.join(options[index])})"
        ),
        f"{_describe_missed_fix(rows)} If it names a side, give {rows.stage.key}.choice.positions.",
    )


def _validate_observed_choices(
    rows: EventRows, column: str, choices: Texts, record: Record
) -> None:
    """Validate the labels of ``column``, which all become options if the study lists none."""
    counts = Counter(choices[choices != ""])
    path = rows.sources[rows.file.max()].path
    numbers = [cells.parse_number(label) for label in counts]
    is_continuous = (
        len(counts) > _MAX_FRACTIONAL_LABELS
        and None not in numbers
        and any(number and number % 1 for number in numbers)
    )
    if is_continuous or len(counts) > MAX_OPTIONS:
        rows.problems.append(
            f"{path}: {column} has {len(counts):,} values ({format_truncated_list(counts, 4)}),"
            f" but a choice is among a few options (at most {MAX_OPTIONS} at once). If they are "
            f"stimuli, give {rows.stage.key}.options. If the response is continuous, name the "
            "column as decisions.response."
        )
    elif len(counts) == 1:
        rows.problems.append(
            f"{path}: {column} is {next(iter(counts))!r} at every decision, so there is no choice "
            f"to model. If not responding is a choice, give {rows.stage.key}.choice a map such as "
            '{ "n/a" = "nogo", "*" = "go" }.'
        )
    elif len(counts) > 2:
        _report_unlikely_options(rows, choices, counts, record)


def _report_unlikely_options(
    rows: EventRows, choices: Texts, counts: Counter[str], record: Record
) -> None:
    """Add an error for each no-response code or likely typo, and a caution for a rare label."""
    mean_count = counts.total() / len(counts)
    for label, count in counts.items():
        is_code = label.casefold() in cells.NO_RESPONSE or (
            cells.NO_RESPONSE_WORDS.fullmatch(label) and label.casefold() != "late"
        )
        if is_code or (count <= _MAX_TYPO_COUNT and mean_count >= _MIN_TYPO_RATIO * count):
            rows.add_error(
                choices == label,
                lambda index: f"the choice {choices[index]!r:.40} does not look like an option",
                f"{_describe_missed_fix(rows)} If it is one, list them all as "
                f"{rows.stage.key}.options = {{ labels = [...] }}.",
            )
        elif count < _MAX_RARE_FRACTION * mean_count:
            label_rows = rows[choices == label]
            filename = rows.sources[label_rows.file[0]].path.name
            record.cautions.append(
                f"{label!r} is the choice in only {count:,} of {counts.total():,} decisions (first "
                f"in {filename}, line {label_rows.line[0]}) and was taken as an option. If it "
                f"means no response, list it under {rows.stage.key}.missed."
            )
