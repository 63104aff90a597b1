import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.bids import MOTION, create_confounds_table, write_tsv

from putamen.pipeline.bids.confounds import build_cosine_drifts, load_confounds
from putamen.pipeline.config.imaging import ImagingSection
from putamen.pipeline.errors import InputError

VOLUME_COUNT = 100
# Real fMRIPrep tables of 30 rows that come with nilearn.
NILEARN_DATA = Path(find_spec("nilearn").origin).parent / "interfaces" / "fmriprep" / "data"
LEGACY_TABLE = NILEARN_DATA / "test_desc-confounds_regressors.tsv"
CURRENT_TABLE = NILEARN_DATA / "test-v21_desc-confounds_timeseries.tsv"


def load_table(path, volume_count=VOLUME_COUNT, **settings):
    return load_confounds(path, Path("bold.nii.gz"), volume_count, 2.0, ImagingSection(**settings))


@pytest.fixture
def table():
    return create_confounds_table(np.random.default_rng(0), VOLUME_COUNT, cosines=2, non_steady=1)


@pytest.fixture
def write_confounds(tmp_path):
    return lambda table: write_tsv(tmp_path / "confounds.tsv", table)


def test_load_confounds_defaults_to_motion_cosines_and_non_steady_volumes(table, write_confounds):
    regressors = load_table(write_confounds(table.assign(csf=1.0))).regressors
    assert regressors.columns.tolist() == [*MOTION, "cosine00", "cosine01", "spike0000"]
    assert_allclose(regressors, table.drop(columns="framewise_displacement"))


@pytest.mark.parametrize(
    ("cosines", "settings", "expected"),
    [(2, {"confounds": ["cosine*"]}, 2), (0, {}, 3), (2, {"high_pass": 80}, 5)],
)
def test_load_confounds_applies_one_high_pass_filter(write_confounds, cosines, settings, expected):
    path = write_confounds(
        create_confounds_table(np.random.default_rng(0), VOLUME_COUNT, cosines=cosines)
    )
    assert load_table(path, **settings).regressors.filter(like="cosine").shape[1] == expected


@pytest.mark.parametrize(
    "convert_case", [str.upper, str.title, lambda name: name.replace("_", " ").title()]
)
def test_load_confounds_ignores_letter_case(table, write_confounds, convert_case):
    expected = load_table(write_confounds(table), censor_fd=0.2)
    actual = load_table(write_confounds(table.rename(columns=convert_case)), censor_fd=0.2)
    pd.testing.assert_frame_equal(actual.regressors, expected.regressors)
    assert not actual.absent


def test_load_confounds_keeps_custom_column_with_legacy_name(table, write_confounds):
    path = write_confounds(table.assign(X=(gaze := np.arange(VOLUME_COUNT) % 7)))
    regressors = load_table(path, confounds=["motion", "X"]).regressors
    assert_allclose(regressors[["trans_x", "X"]], np.c_[table["trans_x"], gaze])


@pytest.mark.parametrize(
    "duplicate_names", [["trans_x", "trans_x"], ["X", "Trans_X"], ["trans_x", "TRANS_X"]]
)
def test_load_confounds_rejects_duplicate_columns(table, write_confounds, duplicate_names):
    duplicates = pd.DataFrame(
        np.random.default_rng(0).normal(size=(VOLUME_COUNT, 2)), columns=duplicate_names
    )
    path = write_confounds(pd.concat([table.drop(columns="trans_x"), duplicates], axis=1))
    with pytest.raises(InputError, match="2 columns could be trans_x"):
        load_table(path)


@pytest.mark.parametrize("name", ["cosine_similarity", "Cosine_Similarity"])
@pytest.mark.parametrize("is_requested", [False, True])
def test_load_confounds_does_not_treat_custom_cosine_as_drift(write_confounds, name, is_requested):
    rng = np.random.default_rng(0)
    table = create_confounds_table(rng, VOLUME_COUNT, cosines=0)
    path = write_confounds(table.assign(**{name: rng.random(VOLUME_COUNT)}))
    requested = [name] if is_requested else []
    regressors = load_table(path, confounds=["motion", *requested]).regressors
    assert list(regressors) == [*MOTION, *requested, "cosine00", "cosine01", "cosine02"]


@pytest.mark.parametrize(
    ("glob", "expected"), [("*_PC1", ["CSF_PC1", "WM_PC1"]), ("CS*", ["csf", "CSF_PC1"])]
)
def test_load_confounds_matches_globs_against_original_names(
    table, write_confounds, glob, expected
):
    custom_columns = dict(
        zip(
            ("CSF", "CSF_PC1", "WM_PC1"),
            np.random.default_rng(1).random((3, VOLUME_COUNT)),
            strict=True,
        )
    )
    regressors = load_table(
        write_confounds(table.assign(**custom_columns)), confounds=[glob]
    ).regressors
    assert sorted(regressors.filter(regex="(?i)csf|wm")) == sorted(expected)


def test_load_confounds_selects_components_in_any_letter_case(table, write_confounds):
    values = np.random.default_rng(1).random((12, VOLUME_COUNT))
    custom_columns = {f"A_Comp_Cor_{index:02}": column for index, column in enumerate(values)}
    path = write_confounds(table.assign(**custom_columns))
    masks = {
        name: {"Mask": "combined" if index > 5 else "CSF"}
        for index, name in enumerate(custom_columns)
    }
    path.with_suffix(".json").write_text(json.dumps(masks))
    assert_allclose(
        load_table(path, confounds=["acompcor"]).regressors.filter(like="comp"), values[6:].T
    )


@pytest.mark.slow
def test_build_cosine_drifts_matches_nilearn():
    from nilearn.signal import create_cosine_drift

    expected = create_cosine_drift(1 / 128, 0.8 * np.arange(431))[:, :-1]
    assert_allclose(pd.DataFrame(build_cosine_drifts(431, 0.8, 128)), expected, atol=1e-12)


def test_load_confounds_computes_expansions_as_fmriprep(write_confounds):
    # The first row of this table was overwritten with zeros.
    fmriprep_table = pd.read_csv(LEGACY_TABLE, sep="\t")[1:]
    actual = load_table(write_confounds(fmriprep_table[MOTION]), 29, confounds=["motion24"])
    assert actual.regressors.shape == (29, 24)
    assert_allclose(
        actual.regressors[1:], fmriprep_table[actual.regressors.columns][1:], rtol=1e-5, atol=1e-12
    )


def test_load_confounds_computes_displacement_as_fmriprep(real_data, write_confounds):
    fmriprep_table = pd.read_csv(
        min((real_data / "fmriprep-ds004283").rglob("*regressors.tsv")), sep="\t"
    )
    actual = load_table(write_confounds(fmriprep_table[MOTION]), len(fmriprep_table))
    assert_allclose(
        actual.framewise_displacement, fmriprep_table["framewise_displacement"], rtol=1e-5
    )


@pytest.mark.parametrize("path", [LEGACY_TABLE, CURRENT_TABLE])
def test_load_confounds_expands_strategies_on_real_tables(path):
    requested = ["motion12", "wm_csf", "global", "acompcor", "dvars"]
    regressors = load_table(path, 30, confounds=requested).regressors
    assert np.isfinite(regressors).all(axis=None)
    assert {"csf", "white_matter", "global_signal", "dvars", "rot_z_derivative1"} < set(regressors)
    sidecar = pd.read_json(path.with_suffix(".json"))
    combined = [name for name in regressors if name.startswith("a_comp_cor")]
    assert 0 < len(combined) <= 6
    assert set(sidecar.loc["Mask", combined]) == {"combined"}


def test_load_confounds_censors_motion_outliers_on_request():
    fmriprep_table = pd.read_csv(CURRENT_TABLE, sep="\t").filter(regex="outlier").any(axis=1)
    assert not load_table(CURRENT_TABLE, 30).motion_outliers.any()
    actual = load_table(CURRENT_TABLE, 30, confounds=["motion_outliers"])
    assert_allclose(actual.regressors.filter(like="spike").sum(axis=1), fmriprep_table)


def test_load_confounds_adds_one_spike_per_censored_volume(table, write_confounds):
    table.loc[[0, 10, 11], "framewise_displacement"] = 2
    table.loc[10, "trans_x"] = np.nan
    confounds = load_table(write_confounds(table), censor_fd=0.5)
    assert_allclose(confounds.regressors.filter(like="spike"), np.eye(VOLUME_COUNT)[:, [0, 10, 11]])
    assert np.flatnonzero(confounds.motion_outliers).tolist() == [10, 11]
    assert confounds.regressors.notna().all(axis=None)


def test_load_confounds_drops_constant_and_duplicate_columns(table, write_confounds):
    table = table.assign(trans_x=0.0, rot_z=table["rot_y"], csf=np.nan_to_num(table["trans_y"]))
    names = load_table(
        write_confounds(table), confounds=["motion", "csf", "trans_*"]
    ).regressors.columns.tolist()
    assert names[:-3] == ["trans_y", "trans_z", "rot_x", "rot_y"]


def test_load_confounds_reads_legacy_names_and_spreadsheet_format(table, write_confounds, tmp_path):
    expected = load_table(write_confounds(table)).regressors
    legacy_names = [
        "X",
        "Y",
        "Z",
        "RotX",
        "RotY",
        "RotZ",
        "FramewiseDisplacement",
        "Cosine00",
        "Cosine01",
    ]
    table.columns = [*legacy_names, "NonSteadyStateOutlier00"]
    table.to_csv(path := tmp_path / "old.tsv", sep=";", decimal=",", index=False, encoding="utf-16")
    pd.testing.assert_frame_equal(load_table(path).regressors, expected)


def test_load_confounds_keeps_full_precision(table, write_confounds):
    table = table.iloc[:, ::-1]
    confounds = load_table(write_confounds(table))
    assert confounds.regressors[MOTION].equals(table[MOTION])
    assert_array_equal(confounds.framewise_displacement, table["framewise_displacement"])


def test_load_confounds_rejects_row_with_missing_cell(table, write_confounds):
    lines = (path := write_confounds(table)).read_text().split("\n")
    lines[5], _, cell = lines[5].rpartition("\t")
    lines[6] = f"{cell}\t{lines[6]}"
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match="line 6: the row has 9 cells"):
        load_table(path)


def test_load_confounds_requires_only_explicit_confounds(table, write_confounds):
    for path in (None, write_confounds(table.drop(columns="rot_z"))):
        assert "rot_z" in load_table(path).absent
        with pytest.raises(InputError, match=r"imaging.confounds asks for .*rot_z"):
            load_table(path, confounds=["motion"])
    assert load_table(None, confounds=[]).absent == []


@pytest.mark.parametrize(
    ("modify_table", "settings", "message"),
    [
        (lambda table: table[:-3], {}, "97 rows, but bold.nii.gz has 100 volumes"),
        (
            lambda table: table.assign(rot_x=table["rot_x"].mask(table.index == 7)),
            {},
            "rot_x .* volume 8",
        ),
        (lambda table: table.assign(rot_x=["0"] * 99 + ["x"]), {}, "line 101: rot_x is 'x'"),
        (lambda table: table, {"confounds": ["motoin"]}, "Did you mean 'motion'"),
        (lambda table: table, {"confounds": ["wm_csf"]}, "white_matter, csf"),
        (lambda table: table.filter(like="cosine"), {"censor_fd": 0.5}, "censor_fd needs"),
        (
            lambda table: table.assign(a_comp_cor_00=table.index),
            {"confounds": ["acompcor"], "high_pass": 200},
            "200 s.*128 s",
        ),
    ],
)
def test_load_confounds_rejects_invalid_input(
    table, write_confounds, modify_table, settings, message
):
    with pytest.raises(InputError, match=message):
        load_table(write_confounds(modify_table(table)), **settings)
