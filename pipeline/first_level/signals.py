"""A participant's trial-wise signals: z-scored, with prediction error split into its parts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from putamen.pipeline.arrays import Floats, Mask
from putamen.pipeline.config.events import PeriodName
from putamen.pipeline.config.schema import EXPECTED_OUTCOME
from putamen.pipeline.first_level.design import RunDesign
from putamen.pipeline.io.output_paths import ParameterSource

VALUE = "value"
PREDICTION_ERROR = "predictionError"

REWARD_RATE = "reward_rate"
VALUE_SQUARED = "value_squared"
REWARD_RATE_STEP = 0.2
"""The weight of the latest outcome in the running average of earlier outcomes."""

_FLAT_TOLERANCE = 1e-9
_ROUNDING_TOLERANCE = 1e-4
"""Relative to prediction error, the range of an expectation that is only rounding error."""
DUPLICATE_CORRELATION = 0.9999
_MIN_TRIALS_PER_OUTCOME_LEVEL = 8


@dataclass(frozen=True)
class SignalSet:
    """Which of a participant's signals enter the GLM, and how each map is made from them.

    Attributes
    ----------
    periods : mapping of str to period
        The signals that get a term.
    weights : mapping of str to mapping of str to float
        For each signal that varies over the trials of interest, its weights on those terms.
    sds : mapping of str to float
        The standard deviations of the signals that vary, in their own units.
    error_parts : (str, str) or None
        The names of the outcome and the expectation, if prediction error was split into them.
    expectation_is_value : bool
        Whether that expectation is the quantity that ``value`` is at the choice.
    """

    periods: Mapping[str, PeriodName]
    weights: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    sds: Mapping[str, float] = field(default_factory=dict)
    error_parts: tuple[str, str] | None = None
    parameter_source: ParameterSource = "own"
    expectation_is_value: bool = True


def get_unused_name(name: str, used_names: Collection[str]) -> str:
    """Return ``name``, with a suffix if one of the study's own signals has it."""
    return get_unused_name(f"{name}Term", used_names) if name in used_names else name


def _is_flat(values: Floats) -> bool:
    return len(values) < 2 or bool(np.ptp(values) <= _FLAT_TOLERANCE * np.abs(values).max())


def _concatenate_column(designs: Sequence[RunDesign], name: str) -> Floats:
    values = np.concatenate([design.get_column(name) for design in designs])
    return np.where(np.isfinite(values), values, np.nan)


def _infer_outcomes(errors: Floats, values: Floats) -> Floats:
    """Return ``errors + values`` if that sum has few levels, as outcomes do, or else NaN."""
    sums = errors + values
    resolution = np.nanstd(errors) / 20 or 1.0
    levels = np.unique(np.rint(sums[~np.isnan(sums)] / resolution))
    is_discrete = len(levels) * _MIN_TRIALS_PER_OUTCOME_LEVEL <= len(sums)
    return resolution * np.rint(sums / resolution) if is_discrete else np.full_like(sums, np.nan)


def compute_expectations(errors: Floats, outcomes: Floats, values: Floats | None) -> Floats:
    """Return what was subtracted from each outcome to give its prediction error.

    A model may rescale gains and losses. With ``values``, that scaling is recovered by regression,
    and the result equals ``values`` up to a constant whenever they are the chosen values.
    """
    subjective_outcomes = outcomes
    if values is not None:
        predictors = np.column_stack([outcomes, outcomes.clip(0), values, np.ones(len(values))])
        known = ~np.isnan(predictors).any(axis=1) & ~np.isnan(errors)
        coefficients = np.linalg.lstsq(predictors[known], errors[known])[0]
        subjective_outcomes = predictors[:, :2] @ coefficients[:2]
    return _flatten_rounding_error(subjective_outcomes - errors, errors)


def _flatten_rounding_error(expectations: Floats, errors: Floats) -> Floats:
    if np.nanstd(expectations) <= _ROUNDING_TOLERANCE * np.nanstd(errors):
        return 0 * expectations
    return expectations


def _equals_value(expectations: Floats, values: Floats | None, errors: Floats) -> bool:
    """Return whether the two differ only by a constant and the rounding error of ``errors``."""
    if values is None:
        return False
    differences = (expectations - values)[~np.isnan(expectations - values)]
    return bool(differences.size and differences.std() <= _ROUNDING_TOLERANCE * np.nanstd(errors))


class _ErrorParts(NamedTuple):
    outcomes: Floats
    expectations: Floats
    expectation_is_value: bool


def _split_prediction_error(
    columns: Mapping[str, Floats], designs: Sequence[RunDesign], expectation_column: str
) -> _ErrorParts | None:
    """Return the parts of prediction error, or None without prediction errors and outcomes.

    Unless ``value`` is what was subtracted, the expectation is the trials' ``expectation_column``,
    if they have it.
    """
    errors = columns.get(PREDICTION_ERROR)
    values = columns.get(VALUE)
    if errors is None or np.isnan(errors).all():
        return None
    outcomes = _concatenate_column(designs, "outcome")
    if np.isnan(outcomes).all() and values is not None:
        outcomes = _infer_outcomes(errors, values)
    if np.isnan(outcomes + errors).all():
        return None
    expectations = compute_expectations(errors, outcomes, values)
    is_exact = _equals_value(expectations, values, errors)
    if is_exact or expectation_column not in designs[0].trials:
        return _ErrorParts(outcomes, expectations, True)
    expectations = _flatten_rounding_error(_concatenate_column(designs, expectation_column), errors)
    correlations = pd.DataFrame({"expectation": expectations, VALUE: values}, dtype=float).corr()
    return _ErrorParts(
        outcomes, expectations, bool(correlations.iloc[0, 1] > DUPLICATE_CORRELATION)
    )


def _standardize_column(values: Floats, rows: Mask) -> tuple[Floats, float | None]:
    """Z-score on ``rows``. A column that is flat there becomes zero there, and has no SD."""
    known = rows & ~np.isnan(values)
    if not known.any():
        return np.where(rows, np.nan, values), None
    centred = values - values[known].mean()
    if _is_flat(values[known]):
        return np.where(known, 0, centred), None
    sd = float(centred[known].std())
    return centred / sd, sd


def _correlate_scores(first: Floats, second: Floats, rows: Mask) -> float:
    return float(np.nanmean((first * second)[rows]))


def _weigh_error_parts(
    signals: SignalSet, scores: Mapping[str, Floats], rows: Mask, parts: tuple[str, str]
) -> SignalSet:
    """Replace the term of prediction error, and of any signal that duplicates one of its parts.

    The weights of prediction error give the slope of the fitted amplitudes on it.
    """
    periods = dict(signals.periods)
    weights = dict(signals.weights)
    period = periods.pop(PREDICTION_ERROR)
    varying_parts = [part for part in parts if part in signals.sds]
    for name in [name for name in weights if name not in parts and signals.periods[name] == period]:
        loadings = {
            part: _correlate_scores(scores[name], scores[part], rows) for part in varying_parts
        }
        if name == PREDICTION_ERROR:
            weights[name] = loadings
        elif twin := [part for part in loadings if abs(loadings[part]) > DUPLICATE_CORRELATION]:
            weights[name] = {twin[0]: loadings[twin[0]]}
            del periods[name]
    # Without a varying expectation, prediction error is the outcome under another name.
    if parts[1] not in signals.sds:
        weights.pop(PREDICTION_ERROR, None)
    return replace(signals, periods=periods, weights=weights, error_parts=parts)


def _compute_residuals(values: Floats, predictors: Sequence[Floats], rows: Mask) -> Floats:
    """Return what an intercept and ``predictors`` leave of ``values`` on ``rows``, or zeros."""
    matrix = np.nan_to_num([np.ones(len(rows)), *predictors]).T * rows[:, None]
    values = np.nan_to_num(values) * rows
    residuals = values - matrix @ np.linalg.lstsq(matrix, values)[0]
    return residuals * (np.linalg.norm(residuals) > _ROUNDING_TOLERANCE * np.linalg.norm(values))


def _compute_misfit_modulators(
    signals: SignalSet, scores: Mapping[str, Floats], rows: Mapping[PeriodName, Mask]
) -> dict[str, Floats]:
    """Return two common departures from the fitted model, orthogonal to its signals."""
    modulators = {}
    if signals.error_parts:
        parts = [scores[name] for name in signals.error_parts]
        previous_outcomes = pd.Series(parts[0]).shift(fill_value=0)
        rates = previous_outcomes.ewm(alpha=REWARD_RATE_STEP, adjust=False).mean().to_numpy()
        period = signals.periods[signals.error_parts[0]]
        modulators[REWARD_RATE] = _compute_residuals(rates, parts, rows[period])
    if VALUE in signals.periods:
        values = scores[VALUE]
        period = signals.periods[VALUE]
        modulators[VALUE_SQUARED] = _compute_residuals(values**2, [values], rows[period])
    return modulators


def _attach_modulators(
    designs: Sequence[RunDesign], scores: Mapping[str, Floats]
) -> list[RunDesign]:
    edges = np.cumsum([0, *(len(design.trials) for design in designs)])
    return [
        replace(design, modulators={name: values[start:end] for name, values in scores.items()})
        for design, start, end in zip(designs, edges, edges[1:], strict=False)
    ]


def standardize_signals(
    designs: Sequence[RunDesign],
    periods: Mapping[str, PeriodName],
    parameter_source: ParameterSource = "own",
    *,
    split_error: bool = True,
    column_names: Mapping[str, str] | None = None,
) -> tuple[SignalSet, list[RunDesign]]:
    """Z-score each signal over the trials of interest of all of a participant's runs.

    Parameters
    ----------
    periods : mapping of str to period
        The columns of the trials that are signals, and the period that each modulates.
    split_error : bool
        Whether the outcome and the expectation take the place of prediction error in the GLM.
    column_names : mapping of str to str, optional
        Columns to read in place of those named, such as the average learner's.

    Returns
    -------
    signals : SignalSet
    designs : list of RunDesign
        With the z-scores as modulators, beside the nuisance modulators: ``reward_rate``,
        ``value_squared``, ``response_time`` and each period's onset.
    """
    sources = column_names or {}
    columns = {name: _concatenate_column(designs, sources.get(name, name)) for name in periods}
    periods = dict(periods)
    part_names = None
    expectation_column = sources.get(EXPECTED_OUTCOME, EXPECTED_OUTCOME)
    parts = _split_prediction_error(columns, designs, expectation_column) if split_error else None
    if parts:
        part_names = get_unused_name("outcome", periods), get_unused_name("expectation", periods)
        columns |= zip(part_names, (parts.outcomes, parts.expectations), strict=True)
        periods |= dict.fromkeys(part_names, periods[PREDICTION_ERROR])
    rows = {
        period: np.concatenate([design.get_trials_of_interest(period) for design in designs])
        for period in designs[0].periods
    }
    standardized = {
        name: _standardize_column(columns[name], rows[periods[name]]) for name in periods
    }
    scores = {name: values for name, (values, _) in standardized.items()}
    sds = {name: sd for name, (_, sd) in standardized.items() if sd is not None}
    signals = SignalSet(periods, {name: {name: 1.0} for name in sds}, sds, None, parameter_source)
    if parts and part_names:
        signals = replace(signals, expectation_is_value=parts.expectation_is_value)
        signals = _weigh_error_parts(signals, scores, rows[periods[PREDICTION_ERROR]], part_names)
    scores |= _compute_misfit_modulators(signals, scores, rows)
    timing = {"response_time": rows["choice"]} | {f"{p}_onset": rows[p] for p in rows}
    for name, timed_rows in timing.items():
        scores[name] = _standardize_column(_concatenate_column(designs, name), timed_rows)[0]
    return signals, _attach_modulators(designs, scores)
