"""The group-level contrasts of a study: means, differences between groups, and slopes."""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from anyascii import anyascii

from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.io.file_labels import create_file_labels
from putamen.pipeline.stats.covariates import (
    check_covariates,
    check_numeric_columns,
    describe_missing_column,
    encode_covariates,
    normalize_levels,
)
from putamen.pipeline.stats.samples import Comparison, build_comparison

MAX_LEVELS = 6
_RESERVED_NAMES = ("all", "learners", "nonlearners", "true", "false")
_SYMBOL_NAMES = {"<": "under", ">": "over", "<=": "at most", ">=": "at least", "-": "minus"}


@dataclass(frozen=True)
class GroupContrast:
    """One group's mean, two groups' difference, or one group's slope on a participants column.

    Attributes
    ----------
    group : str
        The name in output files, such as ``learners`` or ``learnersVsNonlearners``.
    members : tuple of one or two tuples of str
        The participant IDs of each group.
    predictor : str, optional
        The column whose slope is tested.
    """

    group: str
    members: tuple[tuple[str, ...], ...]
    predictor: str | None = None

    def get_map_name(self, first_level_contrast: str) -> str:
        """Return the contrast's name in output files, such as ``valueWithAge`` for a slope."""
        if self.predictor is None:
            return first_level_contrast
        return f"{first_level_contrast}With{_to_pascal_case(self.predictor)}"

    def build_samples(self, participants: pd.DataFrame, covariates: list[str]) -> Comparison:
        """Build the designs of the members who have every covariate and the predictor.

        ``participants`` is indexed by participant ID, in the order of the data's rows.
        """
        names = [name for name in covariates if name != self.predictor]
        regressors = encode_covariates(participants, names).to_numpy()
        complete = np.isfinite(regressors).all(axis=1)
        predictor = None
        if self.predictor is not None:
            predictor = participants[self.predictor].to_numpy(float, na_value=np.nan)
            complete &= np.isfinite(predictor)
        groups = [np.flatnonzero(participants.index.isin(ids) & complete) for ids in self.members]
        return build_comparison(groups, regressors, predictor)


def get_learner_groups(participants: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """Return the IDs of ``all`` and, if models were fitted, of learners and nonlearners."""
    participant_ids = participants["participant_id"]
    groups = {"all": tuple(participant_ids)}
    if "learner" in participants and participants["learner"].notna().any():
        is_learner = participants["learner"].astype("boolean")
        groups["learners"] = tuple(participant_ids[is_learner.fillna(False)])
        groups["nonlearners"] = tuple(participant_ids[~is_learner.fillna(True)])
    return groups


def get_study_groups(participants: pd.DataFrame, by: str | None) -> dict[str, tuple[str, ...]]:
    """Return the IDs at each level of the column ``by``, under a name that is safe in paths."""
    if by is None:
        return {}
    group_names = _create_group_names(participants, by)
    ids_by_level = participants["participant_id"].groupby(normalize_levels(participants[by]))
    return {group_names[str(level)]: tuple(ids) for level, ids in ids_by_level}


def get_group_labels(participants: pd.DataFrame, by: str | None) -> dict[str, str]:
    """Return the label in the column ``by`` of each group whose name does not spell it."""
    if by is None or by not in participants:
        return {}
    originals = participants[by].groupby(normalize_levels(participants[by])).first()
    labels = {}
    for level, name in _create_group_names(participants, by).items():
        is_plain_text = re.fullmatch(r"[a-z0-9 _]+|[a-z -]+", level)
        if name != _format_level_name(by, level) or not is_plain_text:
            text = str(originals[level]).strip() if isinstance(originals[level], str) else level
            labels[name] = text if text[:1].isalpha() else f"{by} {text}"
    return labels


def get_group_contrasts(participants: pd.DataFrame, settings: GroupSection) -> list[GroupContrast]:
    """Return every group's mean, then the pairwise differences, then the slopes."""
    learner_groups = get_learner_groups(participants)
    study_groups = get_study_groups(participants, settings.by)
    groups = learner_groups | study_groups
    contrasts = [GroupContrast(name, (members,)) for name, members in groups.items()]
    pairs = [*combinations(list(learner_groups)[1:], 2), *combinations(study_groups, 2)]
    for first, second in pairs:
        name = f"{first}Vs{second[0].upper()}{second[1:]}"
        contrasts.append(GroupContrast(name, (groups[first], groups[second])))
    for predictor in dict.fromkeys(settings.correlate):
        contrasts += [
            GroupContrast(name, (learner_groups[name],), predictor)
            for name in ("all", "learners")
            if name in learner_groups
        ]
    return contrasts


def check_columns(participants: pd.DataFrame, settings: GroupSection) -> list[str]:
    """Return an error for each participants column that ``settings`` names and cannot use."""
    errors = check_covariates(participants, settings.covariates, "[group].covariates")
    errors += check_numeric_columns(participants, settings.correlate, "[group].correlate")
    if len(set(map(_to_pascal_case, settings.correlate))) < len(set(settings.correlate)):
        errors.append("[group].correlate: the names must differ in their letters or digits.")
    if settings.by is not None:
        errors += _check_grouping_column(participants, settings.by)
    return errors


def _check_grouping_column(participants: pd.DataFrame, by: str) -> list[str]:
    if by not in participants:
        return [describe_missing_column(participants, by, "[group].by")]
    level_count = normalize_levels(participants[by]).nunique()
    if not 1 <= level_count <= MAX_LEVELS:
        return [
            f"[group].by: {by!r} has {level_count} different values; at most {MAX_LEVELS} groups "
            "can be compared. For a continuous measure use [group].correlate."
        ]
    return []


def _to_pascal_case(text: str) -> str:
    words = re.findall(r"[A-Za-z0-9+]+", re.sub(r"^-(?=\d)", "minus ", text))
    words = words or re.findall(r"[A-Za-z0-9+]+", anyascii(text))
    return "".join(word[0].upper() + word[1:] for word in words)


def _create_group_names(participants: pd.DataFrame, by: str) -> dict[str, str]:
    """Return a distinct ASCII name for each level of the column ``by``."""
    levels = normalize_levels(participants[by]).dropna().unique().tolist()
    names = {level: _format_level_name(by, level) for level in levels}
    if len({name.casefold() for name in names.values()}) < len(names):
        names = {level: _format_level_name(by, level, transliterate=True) for level in levels}
    return create_file_labels(levels, names.__getitem__)


def _transliterate(text: str) -> str:
    """Return ``text`` in ASCII, with words for the symbols that a name would lose."""
    return re.sub(r"[<>]=?|-$", lambda match: f" {_SYMBOL_NAMES[match[0]]} ", anyascii(text))


def _format_level_name(by: str, level: str, *, transliterate: bool = False) -> str:
    name = _to_pascal_case(_transliterate(level) if transliterate else level)
    # A bare code such as "f" or "2" would mean nothing in a file name or a sentence.
    if not level[:1].isalpha() or len(name) < 2 or name.lower() in _RESERVED_NAMES:
        name = (_to_pascal_case(by) or "Group") + name
    return name[0].lower() + name[1:]
