"""``--models``: a user's own model through the commands, their reruns and their reports."""

import pickle
import shutil

import pytest
from support.imaging import create_bandit_dataset, hash_results, read_group_map, read_group_table
from support.model_files import MODEL_SOURCE, write_model_file
from support.report import Html

from putamen.pipeline.report.pages import write_report
from putamen.workflows import api
from putamen.workflows.analysis.model_files import read_model_files
from putamen.workflows.cli import main
from putamen.workflows.engine.execution import execute_workflow
from putamen.workflows.resources import Resources

SIGNALS = '\n[signals]\npredictionError = false\nsurprise = { model = "surprise" }\n'


@pytest.fixture(scope="module")
def bids(tmp_path_factory):
    root = create_bandit_dataset(
        tmp_path_factory.mktemp("bids"), participant_count=3, n_trials=30, extra=SIGNALS
    )
    study = root / "code" / "study.toml"
    models = '[models]\ncompare = ["none", "mine"]\nuse = "mine"\n'
    study.write_text(study.read_text().replace("[models]\n", models))
    return root


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    return write_model_file(tmp_path_factory.mktemp("code") / "mine.py")


@pytest.fixture(scope="module")
def fit_directory(bids, model_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("fitted")
    assert main(["fit", str(bids), str(out), "--models", str(model_file), "--nprocs", "2"]) == 0
    return out


@pytest.mark.slow
def test_fit_saves_the_model_file(fit_directory):
    assert (fit_directory / "logs/models/mine.py").read_text() == MODEL_SOURCE
    assert set(read_group_table(fit_directory, "parameters")["model"]) == {"mine"}


@pytest.mark.slow
def test_fit_links_a_page_with_each_participants_signals_and_parameters(fit_directory):
    links = Html(fit_directory / "report.html").values("a", "href")
    assert {"sub-01.html", "sub-02.html", "sub-03.html"} <= set(links)
    text = Html(fit_directory / "sub-02.html").text("behaviour")
    assert "mine, as used" in text
    assert "step" in text
    assert "nverse temperature" not in text
    columns = (fit_directory / "figures/sub-02/trials.tsv").read_text().partition("\n")[0].split()
    assert {"value", "unchosenValue", "surprise"} <= set(columns)


@pytest.mark.slow
def test_fit_reports_equations_as_text(fit_directory):
    page = Html(fit_directory / "report.html")
    assert "<b>surprise</b> = |r - V|" in page.text("models")
    assert "b" not in [tag for tag, _ in page.tags]
    assert "\n    <b>surprise</b> = |r - V|\n" in (fit_directory / "logs/CITATION.md").read_text()


@pytest.mark.slow
def test_write_report_does_not_run_the_saved_model_file(fit_directory, tmp_path):
    out = shutil.copytree(fit_directory, tmp_path / "out")
    (out / "logs/models/mine.py").write_text("raise SystemExit('the copy was run')")
    assert write_report(out).read_bytes() == (fit_directory / "report.html").read_bytes()


@pytest.mark.slow
def test_run_maps_the_models_signal_and_depends_on_the_files_content(
    bids, tmp_path, skip_page_rendering
):
    path = write_model_file(tmp_path / "mine.py")
    out = tmp_path / "out"
    api.run(bids, out, "participant", models=path, nprocs=1)
    (tmp_path / "moved").mkdir()
    moved_path = write_model_file(tmp_path / "moved" / "mine.py")
    api.run(bids, out, "group", models=[moved_path], nprocs=1)
    assert not (out / "superseded").exists()
    assert read_group_map(out, "all", "surprise", "effect").get_fdata().any()
    previous_hashes = hash_results(out)
    write_model_file(path, "return abs(error)", "return error**2")
    api.run(bids, out, models=path, nprocs=1)
    changed = {
        name for name, digest in hash_results(out).items() if previous_hashes.get(name) != digest
    }
    assert any("group-all_contrast-surprise_stat-effect" in name for name in changed)
    (superseded_copy,) = out.glob("superseded/*/logs/models/mine.py")
    assert superseded_copy.read_text() == MODEL_SOURCE


@pytest.mark.slow
def test_fit_rejects_a_rerun_without_model_files(bids, fit_directory, tmp_path):
    out = shutil.copytree(fit_directory, tmp_path / "out")
    study = tmp_path / "study.toml"
    study.write_text((bids / "code/study.toml").read_text().partition("[models]")[0])
    with pytest.raises(api.InputError, match="with --models again"):
        api.fit(bids, out, study=study)
    assert hash_results(out) == hash_results(fit_directory)


@pytest.mark.slow
def test_fit_rejects_its_own_saved_copy_as_input(bids, fit_directory):
    with pytest.raises(api.InputError, match="also a result"):
        api.fit(bids, fit_directory, models=fit_directory / "logs/models/mine.py")


@pytest.mark.slow
def test_execute_workflow_rejects_a_model_file_edited_after_planning(bids, tmp_path):
    path = write_model_file(tmp_path / "mine.py")
    workflow = api.init_putamen_wf(bids, tmp_path / "out", models=path)
    assert all(pickle.dumps(workflow.get_node(name).job) for name in workflow.list_node_names())
    write_model_file(path, "abs(error)", "error")
    with pytest.raises(api.InputError, match="changed after the command started"):
        execute_workflow(workflow, Resources(1))


@pytest.mark.parametrize("command", ["check", "fit"])
@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("abs(error)", "abs(error", 12), ("parameters.step", "parameters.rate", 11)],
)
@pytest.mark.slow
def test_main_exits_with_2_and_the_line_of_a_model_error(
    bids, tmp_path, capsys, command, old, new, line
):
    path = write_model_file(tmp_path / "mine.py", old, new)
    paths = [bids] if command == "check" else [bids, tmp_path / "out"]
    assert main([command, *map(str, paths), "--models", str(path)]) == 2
    message = capsys.readouterr().err
    assert f"mine.py, line {line} " in message
    assert "Traceback" not in message


@pytest.mark.parametrize(
    ("models", "cause"), [("hmm", "is not a file"), (3, "should be a path"), ([None], "a path")]
)
def test_read_model_files_rejects_non_files(models, cause):
    with pytest.raises(api.InputError, match=cause):
        read_model_files(models)


def test_read_model_files_gives_equal_names_distinct_copies(model_file, tmp_path):
    files = read_model_files([model_file, write_model_file(tmp_path / "mine.py"), model_file])
    assert files.saved_names == ["logs/models/1_mine.py", "logs/models/2_mine.py"]
