"""The results of ``run``, and its validation of arguments and output directories."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nipype.pipeline.engine import Workflow
from support.imaging import (
    REGIONS,
    SECTIONS,
    create_bandit_dataset,
    read_group_map,
    read_group_table,
)

from putamen.workflows import api
from putamen.workflows.cli import main

pytestmark = pytest.mark.slow

PEAK_SECTIONS = SECTIONS.replace(
    '"value.nii.gz"', '{ peak = "value", within = "value.nii.gz", radius = 4 }'
)


def read_record(out, stage):
    return json.loads((out / "logs" / f"{stage}.json").read_text())


def copy_study_file(bids, tmp_path, old, new):
    """Copy the study file and its masks, and replace ``old`` with ``new`` in the copy."""
    code = shutil.copytree(bids / "code", tmp_path / "code")
    text = (code / "study.toml").read_text()
    assert old in text
    (code / "study.toml").write_text(text.replace(old, new))
    return code / "study.toml"


@pytest.fixture(scope="module")
def bids(tmp_path_factory):
    return create_bandit_dataset(tmp_path_factory.mktemp("bids"), participant_count=10, n_trials=80)


def test_run_finds_the_coupled_region_from_peak_seeds(bids, tmp_path):
    sections = PEAK_SECTIONS.replace("smoothing = 4", "smoothing = 4\nlss = true").replace(
        "\n\n[mediation]", '\ncontrol = "error.nii.gz"\n\n[mediation]'
    )
    out = api.run(
        bids,
        tmp_path / "out",
        study=copy_study_file(bids, tmp_path, SECTIONS, sections + "search = true"),
    ).parent
    cluster = read_group_map(out, "learners", "value").get_fdata() == 1
    peaks = read_group_table(out, "seed_peaks")[["x", "y", "z"]].to_numpy(int)
    assert len(peaks) == 10
    assert (cluster & REGIONS["value"])[tuple(((peaks + 8) // 4).T)].all()
    assert read_group_map(out, "all", "ppi").get_fdata()[REGIONS["coupled"]].mean() > 0.5
    assert not read_group_map(out, "all", "ppiControl").get_fdata()[REGIONS["coupled"]].any()
    assert set(read_group_table(out, "seed_halves")["group"]) >= {"all", "learners"}
    path_a = read_group_table(out, "mediation").set_index(["group", "path"]).loc["all", "a"]
    assert path_a["n"] == 10
    assert path_a["lower"] < 0.8 < path_a["upper"]
    assert path_a["p"] < 0.05
    sample_sizes = read_group_map(out, "all", "mediator", "n").get_fdata()
    assert sample_sizes[REGIONS["coupled"]].min() == 10
    assert sample_sizes[REGIONS["end"]].max() == 0
    func = out / "sub-01" / "func"
    for desc in ("choice", "outcome", "lssChoice", "lssOutcome"):
        for suffix in ("betaseries", "betavariance"):
            assert nib.load(next(func.glob(f"*_desc-{desc}_{suffix}.nii.gz"))).shape[3] == 80
    assert len(pd.read_csv(next(func.glob("*desc-choice_betaindex.tsv")), sep="\t")) == 80
    assert (out / "sub-10.html").exists()


def test_run_reports_that_no_cluster_is_available_for_a_seed(bids, tmp_path):
    study = copy_study_file(
        bids, tmp_path, SECTIONS, PEAK_SECTIONS.replace('within = "value', 'within = "error')
    )
    report = api.run(bids, tmp_path / "out", study=study, participants=["01", "sub-02", "03"])
    assert "no significant value cluster to seed from" in report.read_text()
    assert "Mediation in all" in read_record(report.parent, "mediation")["skipped"]
    assert not list(report.parent.glob("group/*ppi*"))
    participants = read_group_table(report.parent, "participants")
    assert participants["exclusion_reason"].fillna("").tolist() == [""] * 3 + ["not requested"] * 7
    assert participants["best_model"].notna().all()


def test_run_applies_the_preset_and_labels_it_uncorrected(bids, tmp_path):
    report = api.run(
        bids, tmp_path / "out", preset="horga2015", participants=["01", "02", "03", "04", "05"]
    )
    out = report.parent
    study = api.read_study(report.parent / "logs" / "study.toml")
    assert study.imaging.method == "beta_series"
    assert study.mediation.method == "beta_series"
    assert study.learners.rule == "aic"
    assert study.models.estimator == "ml"
    assert study.models.bias is False
    assert {"double(0)", "double(-1)", "zero(-1)"} <= set(read_group_table(out, "fits")["model"])
    probability = read_group_map(out, "all", "ppi", "probability").get_fdata()
    assert np.array_equal(read_group_map(out, "all", "ppi").get_fdata() == 1, probability > 0.95)
    assert "uncorrected" in report.read_text()


def test_run_uses_individual_signals_without_learners(tmp_path):
    bids = create_bandit_dataset(tmp_path / "bids", participant_count=2, n_trials=12, extra="")
    for path in bids.glob("sub-*/func/*_events.tsv"):
        pd.read_csv(path, sep="\t").assign(choice=list("AB" * 6), reward=[1, 1, 0, 0] * 3).to_csv(
            path, sep="\t", index=False
        )
    report = api.run(bids, tmp_path / "out")
    assert not read_group_table(report.parent, "participants")["learner"].any()
    assert not list(report.parent.rglob("*averageLearner*"))
    for hint in ("Nobody met the learner rule", "[connectivity]", "[mediation]"):
        assert hint in report.read_text()


def test_init_putamen_wf_runs_inside_another_workflow(bids, tmp_path):
    outer = Workflow("outer", base_dir=str(tmp_path / "outer"))
    outer.add_nodes(
        [api.init_putamen_wf(bids, tmp_path / "out", "participant", participants=["02"])]
    )
    outer.run("Linear")
    assert [
        path.parent.parent.name for path in tmp_path.glob("out/*/func/*choice_betaseries*")
    ] == ["sub-02"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("smoothing", "smothing", "smoothing"),
        ('"reward"', '"Rewards"', "reward"),
        ('"value.nii.gz"', '"absent.nii.gz"', "absent.nii.gz"),
        ('"value.nii.gz"', '"putamin"', "putamen"),
        ('"value.nii.gz"', '{ peak = "valeu", within = "value.nii.gz" }', "Did you mean 'value'"),
        ('["seed"', '["control"', "[connectivity] does not define"),
        ("[imaging]", '[group]\ncovariates = ["iq"]\n[imaging]', "iq"),
    ],
)
def test_run_rejects_an_invalid_study_file_before_writing(
    bids, tmp_path, capsys, old, new, message
):
    study = copy_study_file(bids, tmp_path, old, new)
    assert main(["run", str(bids), str(tmp_path / "out"), "--study", str(study)]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("{bids} {bids}", "never written to"),
        ("{bids} {bids}/sub-01/out", "never written to"),
        ("{bids} {bids}/derivatives/fmriprep", "never written to"),
        ("{bids} {out} -w {bids}", "never written to"),
        ("{bids} {bids}/participants.tsv", "is a file"),
        ("{bids}/nowhere {out}", "does not exist"),
        ("{bids} {out} --fmriprep {bids}/nowhere", "nowhere"),
        ("{bids} {out} --participant-label 1", "sub-1 has no decisions"),
        ("{bids} {out} --mem-gb 0.1", "needs about"),
        ("{bids} {out} --slurm=--comment=it's", "No closing quotation"),
    ],
)
def test_run_rejects_invalid_arguments(bids, tmp_path, capsys, arguments, message):
    before = sorted(bids.rglob("*"))
    assert main(["run", *arguments.format(bids=bids, out=tmp_path / "out").split()]) == 2
    assert message in capsys.readouterr().err
    assert sorted(bids.rglob("*")) == before
    assert not (tmp_path / "out").exists()


def test_run_and_fit_never_overwrite_other_results(bids, tmp_path):
    (tmp_path / "report.html").write_text("someone's")
    with pytest.raises(api.InputError, match="did not write"):
        api.run(bids, tmp_path)
    api.run(bids, tmp_path / "out", "participant", participants=["01"])
    with pytest.raises(api.InputError, match="holds imaging results"):
        api.fit(bids, tmp_path / "out")
    table = tmp_path / "choices.csv"
    table.write_text("participant_id,choice,outcome\n1,a,1\n1,b,0\n")
    with pytest.raises(api.InputError, match="task 'bandit'"):
        api.fit(table, tmp_path / "out")


def test_init_putamen_wf_accepts_the_memory_that_its_error_requests(bids, tmp_path):
    with pytest.raises(api.InputError, match="needs about") as error:
        api.init_putamen_wf(bids, tmp_path / "out", mem_gb=0.1)
    required_gb = float(str(error.value).split("needs about ")[1].split()[0])
    assert api.init_putamen_wf(bids, tmp_path / "out", mem_gb=required_gb).list_node_names()


def test_init_putamen_wf_deduplicates_participants(bids, tmp_path):
    workflow = api.init_putamen_wf(bids, tmp_path, "participant", participants=["01", "sub-01"])
    assert workflow.list_node_names() == ["step_behaviour", "step_sub_01"]


def test_check_attaches_its_summary_to_an_error_in_the_scans(bids):
    with pytest.raises(api.InputError, match="no such directory") as error:
        api.check(bids, fmriprep=bids / "nowhere")
    assert "Task bandit: 10 participants" in error.value.__notes__[0]
