import tomllib
from pathlib import Path

import pytest
from support.bids import STUDY, parse_test_study

from putamen.pipeline.config.study_file import (
    MAX_STUDY_BYTES,
    format_study,
    parse_study,
    read_study,
)
from putamen.pipeline.errors import InputError

EVERY_SECTION = """
task = "bandit"
[decisions]
where = { trial_type = "choice_*", block = [1, 2] }
state = "pair"
options = ["left", "right"]
choice = "chosen"
missed = ["-99", "NA"]
outcome = { column = "feedback", map = { correct = 1, "wro*" = 0 } }
reset = "run"
[periods.choice]
duration = { column = "rt", scale = 0.001 }
[periods.outcome]
where = { value = [30, 31] }
onset = "feedback_onset"
offset = 0.5
duration = 0
[periods.baseline]
where = { trial_type = "rest" }
[models]
fixed = { pass = 0 }
no_reward = [0, -1]
parameters = { alpha_gain = "alpha_gain" }
[learners]
against = "zero"
[signals]
value = "Q"
speed = { column = "rt", period = "outcome" }
[imaging]
where = { state = "lit" }
confounds = ["motion"]
[connectivity]
seed = "masks/seed.nii.gz"
[group]
search = "striatum"
[mediation]
path = ["seed", "thalamus", "sma"]
"""


@pytest.mark.parametrize("defaults", [True, False])
@pytest.mark.parametrize("text", [EVERY_SECTION, STUDY, 'task = "x"\n[signals]\nvalue = "q"'])
def test_format_study_round_trips(text, defaults, tmp_path):
    study = parse_study(tomllib.loads(text), tmp_path)
    reparsed = parse_study(
        tomllib.loads(format_study(study, defaults=defaults)), Path("/elsewhere")
    )
    assert reparsed == study
    assert ("confounds" in reparsed.imaging.model_fields_set) == ("confounds" in text)


def test_read_study_resolves_paths_relative_to_file(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(EVERY_SECTION, encoding="utf-8-sig", newline="\r\n")
    study = read_study(path)
    assert study.connectivity.seed == str(tmp_path / "masks/seed.nii.gz")
    assert 'seed = "masks/seed.nii.gz"' in format_study(study, directory=tmp_path)


def test_parse_study_disables_fit_only_for_supplied_model_signals():
    assert parse_test_study(STUDY + '[signals]\nspeed = "rt"').signal_periods == {
        "value": "choice",
        "predictionError": "outcome",
        "speed": "choice",
    }
    supplied = parse_test_study(STUDY + '[signals]\npredictionError = "RPE"')
    assert not supplied.fits_models
    assert supplied.signal_periods == {"predictionError": "outcome"}


def test_parse_study_converts_quoted_number():
    assert (
        parse_test_study(STUDY + '[periods.choice]\nduration = "1.5"').periods["choice"].duration
        == 1.5
    )


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ('stat = "s"', "decisions.stat is not a key. Did you mean 'state'?"),
        ("[imagin]", "imagin is not a key. Did you mean 'imaging'?"),
        ("smoothing = 4", "It belongs under [imaging]"),
        ('task = "x"', "top of the file"),
        ('options = { column = "P", splt = "" }', "Did you mean 'split'?"),
        ('[periods.choice]\nonset = { column = "t", scal = 2 }', "Did you mean 'scale'?"),
        ('[connectivity]\nseed = { peak = "value", witin = "x" }', "Did you mean 'within'?"),
        ("missed = { a = 1 }", "decisions.missed is {'a': 1}, but should be"),
        ("state = 3", "decisions.state is 3, but should be text in quotes or a list"),
        ("[periods.choice]\nduration = -1", "periods.choice.duration is -1"),
        ("[periods.choice]\noffset = nan", "a finite number"),
        ("[periods.Choice]\nduration = 1", "did you mean 'choice' by 'Choice'"),
        ("[periods.rest]\nduration = 1", "needs where"),
        ('[signals]\npredictionerror = "x"', "did you mean 'predictionError'"),
        ('[signals]\nprediction_error = "x"', "Did you mean 'predictionError'?"),
        ('[signals]\noutcome = "x"', "in use"),
        ('[signals]\n"../up" = "x"', "only letters and digits"),
        ('[imaging]\nscaling = "pct"', "should be 'percent' or 'none'"),
    ],
)
def test_parse_study_error_names_key_and_fix(extra, message):
    with pytest.raises(InputError) as error:
        parse_test_study(STUDY + extra)
    assert message in str(error.value)


def test_parse_study_reports_each_error_once():
    with pytest.raises(InputError) as error:
        parse_test_study(
            '[decisions]\nchoise = "c"\noutcome = { column = "a", equal = ["a", "b"] }'
        )
    assert sorted(problem.split()[0] for problem in error.value.problems) == [
        "decisions.choise",
        "decisions.outcome:",
        "task",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('task = "x"', r"choice and outcome.*\[signals\]"),
        ("task = bandit", "not valid TOML.*line 1"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a = " + "9" * 5000, "not valid TOML"),
        ("#" * (MAX_STUDY_BYTES + 1), "the limit is 262,144"),
        (None, "putamen init"),
    ],
    ids=["bare", "syntax", "nested", "digits", "large", "absent"],
)
def test_read_study_rejects_invalid_file(content, message, tmp_path):
    path = tmp_path / "study.toml"
    if content:
        path.write_text(content)
    with pytest.raises(InputError, match=f"study.toml: .*{message}"):
        read_study(path)


def test_read_study_accepts_a_string(tmp_path, monkeypatch):
    (tmp_path / "study.toml").write_text(STUDY)
    monkeypatch.chdir(tmp_path)
    assert read_study("study.toml").task == "bandit"


@pytest.mark.parametrize("path", [None, 3, b"study.toml", "a\0b", "."])
def test_read_study_rejects_invalid_path(path):
    with pytest.raises(InputError):
        read_study(path)


def test_format_study_writes_explicit_default_reset():
    assert 'reset = "never"' in format_study(
        parse_test_study(STUDY + 'reset = "never"'), defaults=False
    )
    assert "reset" not in format_study(parse_test_study(), defaults=False)
