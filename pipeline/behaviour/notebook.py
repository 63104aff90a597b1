"""The behaviour stage in one call, for a table of choices."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

from putamen.models.base import LearningModel
from putamen.models.family.catalogue import Model
from putamen.pipeline.behaviour.result import Behaviour
from putamen.pipeline.behaviour.stage import analyse_behaviour
from putamen.pipeline.bids.dataset import create_table_dataset, read_table_decisions
from putamen.pipeline.bids.table_sources import find_participant_column
from putamen.pipeline.config.schema import Study
from putamen.pipeline.config.study_file import parse_study
from putamen.pipeline.errors import raise_problems
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.tables import TextTable, normalize_column_name

_FIRST_LINE = 2


def fit_choices(
    table: pd.DataFrame,
    *,
    decisions: Mapping[str, Any] | None = None,
    models: Mapping[str, Any] | None = None,
    learners: Mapping[str, Any] | None = None,
    signals: Mapping[str, Any] | None = None,
    extra: Collection[Model | LearningModel] = (),
    seed: int = 0,
) -> Behaviour:
    """Fit and compare learning models, find the learners and derive trial-wise signals.

    Parameters
    ----------
    table : DataFrame
        A row for each decision, with the columns ``participant_id``, ``choice``, ``outcome`` and,
        optionally, ``state``, ``run`` and ``trial``. Named index levels count as columns.
    decisions, models, learners, signals : mapping, optional
        The keys of the study file's sections. Models may be named after those in ``extra``.
    extra : collection of LearningModel or Model
        Models defined in Python, which join the comparison.
    seed : int
        Seeds the simulations.

    Returns
    -------
    Behaviour
        ``trials`` has the row order and index of ``table``, without any rows that are not
        decisions. See also ``participants``, ``tables["fits"]`` and ``record.cautions``.

    Raises
    ------
    InputError
        For any invalid argument. Messages count the header as line 1, as in a file.

    Examples
    --------
    >>> result = fit_choices(table, models={"compare": ["single", "single+perseveration"]})
    >>> table.assign(value=result.trials["value"])
    """
    sections = {"decisions": decisions, "models": models, "learners": learners, "signals": signals}
    _validate_arguments(table, sections, extra, seed)
    text_table = _convert_table(table)
    study = _create_study(text_table, sections)
    record = Record()
    participant_column = find_participant_column([text_table], study.decisions)
    reading, runs = read_table_decisions([text_table], participant_column, study, record)
    dataset = create_table_dataset(text_table.path, reading, runs, study, record)
    behaviour = analyse_behaviour(
        dataset.decisions, dataset.participants, study, seed=int(seed), extra=list(extra)
    )
    # Participants who never answered are not fitted, but keep their rows.
    unfitted = reading.decisions[~reading.decisions["line"].isin(behaviour.trials["line"])]
    trials = pd.concat([behaviour.trials, unfitted]).sort_values("line")
    behaviour.trials = trials.set_axis(table.index[trials["line"].to_numpy() - _FIRST_LINE])
    behaviour.record.cautions[:0] = record.cautions
    behaviour.record.notes[:0] = record.notes
    return behaviour


def _validate_arguments(table: Any, sections: Mapping[str, Any], extra: Any, seed: Any) -> None:
    problems = [
        f"{name} is {section!r:.80}, but should be a mapping of study-file keys."
        for name, section in sections.items()
        if section is not None and not isinstance(section, Mapping)
    ]
    if not isinstance(table, pd.DataFrame):
        problems.append(f"table is a {type(table).__name__}, but should be a pandas DataFrame.")
    elif table.empty:
        problems.append("table has no rows or no columns.")
    if not isinstance(seed, Integral) or seed < 0:
        problems.append(f"seed is {seed!r:.80}, but should be a whole number of zero or more.")
    if isinstance(extra, Collection) and all(isinstance(x, Model | LearningModel) for x in extra):
        selections = [model for model in extra if isinstance(model, Model)]
        problems += filter(None, map(_describe_invalid_field, selections))
    else:
        problems.append(
            f"extra is {extra!r:.80}, but should be a list of Model or LearningModel objects."
        )
    raise_problems(problems)


def _describe_invalid_field(model: Any) -> str | None:
    """Return a problem if a field of ``model`` has the wrong type."""
    if not isinstance(model.name, str) or not model.name.strip():
        return f"a model's name is {model.name!r:.80}, but should be text."
    if not isinstance(model.free, tuple | list):
        return f"model {model.name!r}: free is {model.free!r:.80}, but should be a tuple of names."
    if not isinstance(model.held, Mapping) or not all(
        isinstance(value, Real) for value in model.held.values()
    ):
        return f"model {model.name!r}: held is {model.held!r:.80}, but should map names to numbers."
    coding = model.no_reward
    if coding is not None and not (isinstance(coding, Real) and -math.inf < float(coding) < 1):
        return f"model {model.name!r}: no_reward is {coding!r:.80}, but should be a number below 1."
    return None


def _convert_table(table: pd.DataFrame) -> TextTable:
    """Return ``table`` as the text that a file would hold, so that both are read alike."""
    header = [str(name).strip() for name in table.columns]
    columns = [column for _, column in table.items()]
    for level, name in enumerate(table.index.names):
        if name is not None and str(name) not in header:
            header.append(str(name))
            columns.append(table.index.get_level_values(level).to_series())
    cells = [column.astype(str).fillna("n/a").tolist() for column in columns]
    rows = list(map(list, zip(*cells, strict=True)))
    return TextTable(Path("table"), header, rows, list(range(_FIRST_LINE, _FIRST_LINE + len(rows))))


def _create_study(table: TextTable, sections: Mapping[str, Any]) -> Study:
    """Return the study with these sections, and defaults for the columns that the table has."""
    decision_keys = dict(sections["decisions"] or {})
    columns = set(map(normalize_column_name, table.header))
    is_named = bool({"compare", "use"} & set(sections["models"] or ()))
    defaults = {name: name for name in ("choice", "outcome") if name in columns or not is_named}
    if "response" in decision_keys:
        defaults.pop("choice", None)
    if "state" in columns:
        defaults["state"] = "state"
    content = {
        "task": "choices",
        "decisions": defaults | decision_keys,
        "models": dict(sections["models"] or {}),
        "learners": dict(sections["learners"] or {}),
        "signals": dict(sections["signals"] or {}),
    }
    return parse_study(content, Path())
