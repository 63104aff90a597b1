"""Tests of behaviour: change between halves, and how learners differ from nonlearners."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from putamen.pipeline.io.record import Record

Row = dict[str, Any]
COLUMNS = (
    "question", "measure", "group", "test", "n", "estimate", "lower", "upper", "statistic", "p",
)  # fmt: skip
_MIN_SAMPLE_SIZE = 3
_EFFECTS = ["accuracy_change", "time_to_reward_change", "value_change"]
_TRAITS = {"age": "age", "sex": "sex|gender", "iq": "fsiq|(.*_)?iq", "motion": "mean_fd"}


def _has_variance(values: pd.Series) -> bool:
    return len(values) >= _MIN_SAMPLE_SIZE and np.ptp(values) > 1e-12 * values.abs().max()


def _build_t_row(test: str, n: int, estimate: float, result: Any) -> Row:
    lower, upper = result.confidence_interval()
    return _build_row(test, n, estimate, result) | {"lower": lower, "upper": upper}


def _build_row(test: str, n: int, estimate: float, result: Any) -> Row:
    outcome = {"statistic": float(result.statistic), "p": float(result.pvalue)}
    return {"test": test, "n": n, "estimate": estimate, **outcome}


def _test_within_group(classified: pd.DataFrame) -> Iterator[Row]:
    for measure in ("accuracy", "time_to_reward"):
        change = classified[f"{measure}_change"].dropna()
        if _has_variance(change):
            row = _build_t_row("paired t", len(change), change.mean(), stats.ttest_1samp(change, 0))
            yield {"question": "second half minus first", "measure": measure, **row}
    excess_accuracy = (
        (classified["accuracy_second"] - classified["accuracy_chance"]).dropna().round(12)
    )
    if len(excess_accuracy) >= _MIN_SAMPLE_SIZE and excess_accuracy.any():
        row = _build_row(
            "Wilcoxon",
            len(excess_accuracy),
            excess_accuracy.median(),
            stats.wilcoxon(excess_accuracy[excess_accuracy != 0]),
        )
        yield {"question": "second half against chance", "measure": "accuracy", **row}
    pair = classified[["value_change", "accuracy_second"]].dropna()
    if all(_has_variance(pair[name]) for name in pair):
        result = stats.spearmanr(pair)
        row = _build_row("Spearman", len(pair), result.statistic, result)
        yield {"question": "against second-half accuracy", "measure": "value_change", **row}


def _read_traits(classified: pd.DataFrame, record: Record) -> Iterator[tuple[str, pd.Series]]:
    """Yield whichever of age, sex, IQ and motion the table has, under their usual names."""
    for trait, pattern in _TRAITS.items():
        for name in (name for name in classified if re.fullmatch(pattern, name, re.IGNORECASE)):
            values = classified[name].dropna()
            if trait == "sex":
                normalized = values.astype(str).str.strip().str.casefold()
                yield (
                    trait,
                    normalized.replace({"male": "m", "female": "f", "man": "m", "woman": "f"}),
                )
                continue
            numbers = pd.to_numeric(values, errors="coerce").dropna()
            if invalid_count := len(values) - len(numbers):
                record.notes.append(
                    f"The tests of behaviour leave out {invalid_count} participants whose {name} "
                    "is not a number."
                )
            yield trait, numbers


def _test_between_groups(trait: str, values: pd.Series, learner: pd.Series) -> Iterator[Row]:
    learner = learner[values.index].astype(bool)
    first = values[learner]
    second = values[~learner]
    if min(len(first), len(second)) < 2 or values.nunique() < 2:
        return
    if trait != "sex":
        if first.nunique() == second.nunique() == 1:
            return
        result = stats.ttest_ind(first, second, equal_var=False)
        yield _build_t_row("Welch t", len(values), first.mean() - second.mean(), result)
    elif (counts := pd.crosstab(learner, values)).shape[1] == 2:
        level = counts.columns[0]
        difference = (first == level).mean() - (second == level).mean()
        row = _build_row("Fisher exact", len(values), difference, stats.fisher_exact(counts))
        yield row | {"measure": f"{values.name} (share {level})"}
    else:
        yield _build_row("chi-squared", len(values), np.nan, stats.chi2_contingency(counts))


def _test_age_effects(classified: pd.DataFrame, age: pd.Series) -> Iterator[Row]:
    """Yield each effect's slope on age, and the groups' difference in it at equal ages."""
    from statsmodels.regression.linear_model import OLS

    terms = pd.DataFrame(
        {"constant": 1.0, "age": age, "learner": classified["learner"].astype(float)}
    )
    questions = {
        "slope on age": ["constant", "age"],
        "learners minus nonlearners, given age": ["constant", "age", "learner"],
    }
    for measure, effect in classified[_EFFECTS].items():
        for question, names in questions.items():
            design = terms.loc[effect.notna(), names].dropna()
            is_estimable = len(design) > len(names) + 1 and _has_variance(effect[design.index])
            if is_estimable and np.linalg.matrix_rank(design) == len(names):
                fit = OLS(effect[design.index], design).fit()
                term = names[-1]
                lower, upper = fit.conf_int().loc[term]
                row = (question, measure, "all", "least squares", len(design), fit.params[term])
                statistics = (lower, upper, fit.tvalues[term], fit.pvalues[term])
                yield dict(zip(COLUMNS, row + statistics, strict=True))


def run_behaviour_tests(participants: pd.DataFrame, record: Record) -> pd.DataFrame:
    """Return every test that the cohort allows; P values are two-sided and uncorrected."""
    classified = participants[participants["learner"].notna()]
    learner = classified["learner"].astype(bool)
    groups = {
        "all": classified,
        "learners": classified[learner],
        "nonlearners": classified[~learner],
    }
    rows = [
        {"group": name, **row}
        for name, members in groups.items()
        for row in _test_within_group(members)
    ]
    reward_intervals = ("time", classified["time_to_reward_change"].dropna())
    for trait, values in (reward_intervals, *_read_traits(classified, record)):
        labels = {"question": "learners minus nonlearners", "measure": values.name, "group": "all"}
        rows += [labels | row for row in _test_between_groups(trait, values, learner)]
        if trait == "age":
            rows += _test_age_effects(classified, values)
    if rows:
        record.methods.append(
            "Halves of learning were compared by paired t tests, without each run's last decision, "
            "and the second half with chance by Wilcoxon tests; P values are uncorrected."
        )
        record.notes.append(
            "Learners were picked by their choices, so tests of accuracy within or between those "
            "groups describe them and are no independent evidence of learning."
        )
        if reward_intervals[1].mean() > 0:
            record.notes.append(
                "The time to a reward rose on average, which a task can cause by itself. Judge the "
                "learners' change against the nonlearners', not against 0."
            )
    else:
        record.skipped["tests of behaviour"] = (
            f"They need at least {_MIN_SAMPLE_SIZE} participants who differ."
        )
    return pd.DataFrame(rows, columns=list(COLUMNS))
