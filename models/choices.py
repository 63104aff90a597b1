"""A cohort's decisions as arrays, whatever the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from putamen.models.arrays import Floats, Ints, Mask
from putamen.models.outliers import compute_inlier_range

_USUAL_TRANSITION_WEIGHT = 4.5
"""Within a block, the participant's overall common transition counts as this many trials."""


@dataclass(frozen=True)
class Decisions:
    """Answered decisions; each stage of a trial is one.

    Two-dimensional arrays are decisions by positions, padded beyond ``option_counts``.
    """

    rows: Ints  # of the table that they came from
    blocks: Ints  # latent variables start afresh in each
    stages: Ints
    states: Ints  # numbered as in a model's `trial`
    state_counts: Ints
    options: Ints  # numbered as in a model's `trial`
    option_counts: Ints
    chosen: Ints  # a position
    outcomes: Floats
    response_times: Floats
    responses: Floats
    state_codes: Ints  # a number for each state, shared by the cohort
    option_codes: Ints  # a number for each option label, shared by the cohort
    schedule: Floats  # what each option would have paid; NaN if unknown
    features: Floats  # (decisions, positions, features)
    inputs: Floats  # (decisions, positions, inputs)

    @property
    def is_offered(self) -> Mask:
        return np.arange(self.options.shape[1]) < self.option_counts[:, None]

    def get_chosen(self, by_position: np.ndarray) -> np.ndarray:
        """Return each decision's entry for its chosen position."""
        return by_position[np.arange(len(by_position)), self.chosen]

    def select(self, indices: Ints) -> Decisions:
        return Decisions(*(getattr(self, field.name).take(indices, 0) for field in fields(self)))


@dataclass(frozen=True)
class Choices:
    """The decisions of ``participants``, one after another. A participant may have none."""

    participants: np.ndarray
    offsets: Ints
    decisions: Decisions
    feature_scales: Mapping[str, float]
    input_names: tuple[str, ...]
    outcome_bounds: tuple[float, float]
    response_bounds: tuple[float, float]
    response_mean: float
    max_response_time: float
    initial_value: float | None
    has_fixed_values: bool

    @property
    def decision_counts(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def participant_indices(self) -> Ints:
        """For each decision, the index of its participant."""
        return np.repeat(np.arange(len(self.participants)), self.decision_counts)

    @property
    def has_options(self) -> bool:
        """False for a task with continuous responses, or with no response."""
        return self.decisions.options.shape[1] > 1

    @property
    def has_second_stage(self) -> bool:
        return bool((self.decisions.stages == 2).any())

    @property
    def observation_counts(self) -> Ints:
        """For each participant, the number of choices or continuous responses."""
        if self.has_options:
            return self.decision_counts
        return self.sum_by_participant(~np.isnan(self.decisions.responses)).astype(np.int64)

    def sum_by_participant(self, values: np.ndarray) -> Floats:
        return np.bincount(self.participant_indices, values, len(self.participants)).astype(float)

    def get_decision_indices(self, participant_indices: Ints) -> Ints:
        counts = self.decision_counts[participant_indices]
        shifts = self.offsets[participant_indices] - (np.cumsum(counts) - counts)
        return np.arange(counts.sum()) + np.repeat(shifts, counts)

    def select(self, participant_indices: Ints) -> Choices:
        """Return these participants, with repeats allowed, on the whole cohort's scales."""
        return replace(
            self,
            participants=self.participants[participant_indices],
            offsets=np.concatenate([[0], np.cumsum(self.decision_counts[participant_indices])]),
            decisions=self.decisions.select(self.get_decision_indices(participant_indices)),
        )


def tabulate_options(options: Sequence[tuple[str, ...]] | pd.Series) -> np.ndarray:
    """Return labels as an array of shape (decisions, positions), padded with None."""
    codes, option_sets = pd.factorize(pd.Series(options, dtype=object))
    table = np.full((len(option_sets), max([1, *map(len, option_sets)])), None, dtype=object)
    for row, option_set in zip(table, option_sets, strict=True):
        row[: len(option_set)] = option_set
    return table[codes]


def encode_choices(
    table: pd.DataFrame,
    *,
    initial_value: float | None = None,
    fixed: Mapping[str, float] | None = None,
    go: str | None = None,
    features: Mapping[str, Floats] | None = None,
    schedule: Floats | None = None,
    inputs: Mapping[str, Floats] | None = None,
) -> Choices:
    """Convert a table with a row for each trial, in each participant's order of experience.

    Parameters
    ----------
    table : DataFrame
        With ``participant_id``, ``state``, ``options`` (a tuple of labels), ``choice`` (NA if
        missed), ``outcome`` (NaN if none) and ``reset``. It may have ``response``,
        ``response_time``, and ``second_state``, ``second_options`` and ``second_choice``.
    initial_value : float, optional
        Where values start. The default is the midpoint of the outcomes.
    fixed : mapping of str to float, optional
        Options whose value never changes.
    go : str, optional
        The active response.
    features, schedule : ndarray of shape (rows, positions), optional
        Additive influences on choice, by name; and what each option would have paid.
    inputs : mapping of str to ndarray of shape (rows,) or (rows, positions), optional
        What models read as ``trial.name``.
    """
    participant_codes, participants = pd.factorize(table["participant_id"])
    steps = _list_decisions(table, participant_codes)
    labels = tabulate_options(steps["options"])
    option_codes, option_labels = _number_sorted(labels)
    rows = steps["row"].to_numpy()
    stages = steps["stage"].to_numpy()
    is_offered = pd.notna(labels)

    def align(values: Floats, second_stage_value: float) -> Floats:
        return _align_with_decisions(values, rows, is_offered, stages == 2, second_stage_value)

    aligned_features = {name: align(values, 0) for name, values in (features or {}).items()}
    all_inputs = {name: align(values, 0) for name, values in (inputs or {}).items()}
    fixed_values = [(fixed or {}).get(label, np.nan) for label in option_labels]
    all_inputs["fixed_value"] = np.array([*fixed_values, np.nan], float)[option_codes]
    all_inputs["is_go"] = (is_offered & (labels == go)).astype(float)
    numbering = _number_states_and_options(steps, option_codes)
    chosen = _find_chosen_positions(steps, labels, participants)
    all_inputs["common_state"] = _find_common_states(steps, numbering, chosen)
    decisions = Decisions(
        rows=rows,
        blocks=steps["block"].to_numpy(),
        stages=stages,
        option_counts=is_offered.sum(axis=1),
        chosen=chosen,
        outcomes=steps["outcome"].to_numpy(float),
        response_times=steps["response_time"].to_numpy(float),
        responses=steps["response"].to_numpy(float),
        option_codes=option_codes.clip(0),
        schedule=np.full(labels.shape, np.nan) if schedule is None else align(schedule, np.nan),
        features=np.nan_to_num(_stack_layers(aligned_features, labels.shape)),
        inputs=_stack_layers(all_inputs, labels.shape),
        **numbering,
    )
    responses = steps["response"].dropna()
    return Choices(
        participants=np.asarray(participants, object),
        offsets=np.searchsorted(steps["participant"], np.arange(len(participants) + 1)),
        decisions=decisions,
        feature_scales={name: _compute_feature_scale(x) for name, x in aligned_features.items()},
        input_names=tuple(all_inputs),
        outcome_bounds=_compute_bounds(decisions.outcomes),
        response_bounds=_compute_bounds(decisions.responses),
        response_mean=float(responses.mean()) if len(responses) else 0.0,
        max_response_time=float(np.nanmax(decisions.response_times, initial=0)),
        initial_value=initial_value,
        has_fixed_values=bool(fixed),
    )


def _list_decisions(table: pd.DataFrame, participant_codes: Ints) -> pd.DataFrame:
    """Return a row for each answered decision, sorted by participant."""
    resets = table["reset"].groupby(participant_codes).cumsum().to_numpy(np.int64)
    columns = ["state", "options", "choice", "outcome", "response", "response_time"]
    steps = table.reindex(columns=columns).reset_index(drop=True)
    steps = steps.assign(
        row=np.arange(len(table)),
        participant=participant_codes,
        block=participant_codes * (resets.max(initial=0) + 1) + resets,
        stage=1,
    )[steps["choice"].notna()]
    if "second_choice" in table:
        answers = {name: table[f"second_{name}"].to_numpy()[steps["row"]] for name in columns[:3]}
        second_steps = steps.assign(**answers, stage=2, response_time=np.nan)
        steps = pd.concat([steps.assign(outcome=np.nan), second_steps.dropna(subset="choice")])
    steps = steps.iloc[np.lexsort((steps["stage"], steps["row"], steps["participant"]))]
    return steps.assign(block=pd.factorize(steps["block"])[0])


def _find_chosen_positions(steps: pd.DataFrame, labels: np.ndarray, participants: pd.Index) -> Ints:
    is_chosen = labels == steps["choice"].to_numpy(object)[:, None]
    if not is_chosen.any(axis=1).all():
        step = steps[~is_chosen.any(axis=1)].iloc[0]
        raise ValueError(
            f"{participants[step['participant']]} chose {step['choice']!r}, not one of "
            f"{step['options']}"
        )
    return is_chosen.argmax(axis=1)


def _number_sorted(labels: np.ndarray) -> tuple[Ints, list[str]]:
    """Return codes in sorted order, with numbers by value and -1 for None, and the labels."""
    codes, uniques = pd.factorize(labels.ravel())
    texts = pd.Series(uniques, dtype=object).astype(str)
    order = np.lexsort((texts.to_numpy(str), pd.to_numeric(texts, errors="coerce")))
    ranks = np.append(np.argsort(order), -1)
    return ranks[codes].reshape(labels.shape), list(uniques[order])


def _rank_within_groups(groups: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """Return each code's rank among the distinct codes of its group, and their number."""
    stride = codes.max(initial=0) + 1
    keys, inverse = np.unique(groups * stride + codes, return_inverse=True)
    first = np.searchsorted(keys, groups * stride)
    return inverse - first, np.searchsorted(keys, (groups + 1) * stride) - first


def _number_states_and_options(steps: pd.DataFrame, option_codes: Ints) -> dict[str, Ints]:
    label_codes = _number_sorted(steps["state"].to_numpy(object))[0] + 1
    stages = steps["stage"].to_numpy()
    state_codes = label_codes + (stages - 1) * (label_codes.max(initial=0) + 1)
    # A transition may lead to any of the participant's states, visited since the reset or not.
    groups = steps["participant" if (stages == 2).any() else "block"].to_numpy()
    states, state_counts = _rank_within_groups(groups, state_codes)
    is_offered = option_codes >= 0
    option_groups = groups * (states.max(initial=0) + 1) + states
    options = np.zeros_like(option_codes)
    options[is_offered] = _rank_within_groups(
        option_groups[is_offered.nonzero()[0]], option_codes[is_offered]
    )[0]
    return {
        "states": states,
        "state_counts": state_counts,
        "state_codes": state_codes,
        "options": options,
    }


def _find_common_states(steps: pd.DataFrame, numbering: Mapping[str, Ints], chosen: Ints) -> Floats:
    """Return the second-stage state to which each first-stage option usually leads; else 0.

    It is the state that follows the option most in excess of following its alternatives, which
    holds up when a participant rarely takes the option. It can change at a reset.
    """
    states = numbering["states"]
    options = numbering["options"]
    second = np.flatnonzero(steps["stage"] == 2)
    if not second.size:
        return np.zeros(options.shape)
    first = second - 1
    first_states = np.where(steps["stage"] == 1, states, 0)
    taken = options[first, chosen[first]]

    def compute_excess(groups: Ints) -> tuple[Floats, Mask]:
        """Return arrays of shape (decisions, positions, states)."""
        counts = np.zeros([x.max() + 1 for x in (groups, first_states, options, states)])
        np.add.at(counts, (groups[first], states[first], taken, states[second]), 1)
        totals = np.broadcast_to(counts.sum(axis=2, keepdims=True), counts.shape)
        excess = counts - (totals - counts) / options[first].max(initial=1)
        index = (groups[:, None], first_states[:, None], options)
        return excess[index], totals[index] > 0

    overall, is_reachable = compute_excess(steps["participant"].to_numpy())
    overall = np.where(is_reachable, overall, -np.inf)
    is_usual = overall == overall.max(axis=2, keepdims=True)
    in_block = compute_excess(steps["block"].to_numpy())[0] + _USUAL_TRANSITION_WEIGHT * is_usual
    return np.where(is_reachable, in_block, -np.inf).argmax(axis=2).astype(float)


def _align_with_decisions(
    values: Floats, rows: Ints, is_offered: Mask, is_second_stage: Mask, second_stage_value: float
) -> Floats:
    """Return values by row, or by row and first-stage position, as (decisions, positions)."""
    selected = np.asarray(values, float)[rows]
    aligned = np.full(is_offered.shape, np.nan)
    if selected.ndim == 1:
        aligned[:] = selected[:, None]
    else:
        aligned[:, : selected.shape[1]] = selected[:, : is_offered.shape[1]]
        aligned[is_second_stage] = second_stage_value
    return np.where(is_offered, aligned, np.nan)


def _stack_layers(layers: Mapping[str, Floats], shape: tuple[int, ...]) -> Floats:
    return np.stack(list(layers.values()), axis=-1) if layers else np.zeros((*shape, 0))


def _compute_bounds(values: Floats) -> tuple[float, float]:
    present = values[~np.isnan(values)]
    return compute_inlier_range(present) if present.size else (0.0, 1.0)


def _compute_feature_scale(feature: Floats) -> float:
    """Return the typical gap between options: only differences affect a choice."""
    gaps = np.nanmax(feature, axis=1) - np.nanmin(feature, axis=1)
    if not gaps.any():
        return 1.0
    _, largest_gap = compute_inlier_range(gaps, min_gap=1)
    return float(np.sqrt(np.mean(gaps[gaps <= largest_gap] ** 2)))
