import numpy as np
import pandas as pd
import pytest
from support.validation import SMALL

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import create_nifti, read_output_table, write_image, write_table
from putamen.simulate.bids import SPACE
from putamen.workflows.cli import main
from putamen.workflows.evaluation.power.findings import (
    LIMBIC_COUPLING,
    MEDIATION,
    PREDICTION_ERROR,
    SENSORIMOTOR_COUPLING,
    VALUE,
)
from putamen.workflows.evaluation.power.rates import Rate
from putamen.workflows.evaluation.validation import command
from putamen.workflows.evaluation.validation.images import read_findings
from putamen.workflows.evaluation.validation.scores import RateCriterion, create_rate_row
from putamen.workflows.simulation.plan import create_simulation_plan

PASSING_RATE = Rate(0.8, 0.6, 0.9)
FAILING_RATE = Rate(0.79, 0.7, 0.9)


def test_is_met_applies_thresholds():
    assert [RateCriterion.RECOVERY.is_met(rate) for rate in (PASSING_RATE, FAILING_RATE)] == [
        True,
        False,
    ]
    assert [
        RateCriterion.FALSE_POSITIVE.is_met(Rate(0.08, lower, 0.1)) for lower in (0.05, 0.051)
    ] == [True, False]


@pytest.mark.parametrize(("default", "status"), [(PASSING_RATE, 0), (FAILING_RATE, 1)])
def test_validate_exit_status_depends_only_on_scored_default_rows(
    tmp_path, monkeypatch, capsys, default, status
):
    rates = {
        "default": {"a": default, "b": FAILING_RATE},
        "published": {"a": FAILING_RATE, "b": FAILING_RATE},
    }
    rows = [
        create_rate_row(key, rates, key, RateCriterion.RECOVERY, "", scored=key == "a")
        for key in "ab"
    ]
    monkeypatch.setattr(
        command, "create_validation_jobs", lambda *_: {"long": lambda: rows, "other": None}
    )
    assert main(["validate", str(tmp_path), "--only", "Long", "--nprocs", "1"]) == status
    assert f"{1 - status} of 1 rows passed" in capsys.readouterr().out
    results = read_output_table(tmp_path / "results.tsv")
    assert results["measured"][1] == "default 79.0% [70.0, 90.0]; published 79.0% [70.0, 90.0]"
    assert results["passed"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"only": ["lung"]}, "Choose from long"), ({"effort": 99}, "effort"), ({}, "other files")],
)
def test_validate_rejects_invalid_options_and_foreign_directory(tmp_path, options, message):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match=message):
        command.validate(tmp_path, **options)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_read_findings_scores_region_and_sign(tmp_path):
    plan = create_simulation_plan(SMALL, 0)
    outputs = OutputPaths(tmp_path, "bandit", SPACE)
    phantom = plan.phantom
    maps = {
        "predictionError": 5.0 * PREDICTION_ERROR.build_true_region(phantom)
        + PREDICTION_ERROR.build_population_mask(phantom)
        * ~PREDICTION_ERROR.build_true_region(phantom)
        * 6,
        "value": 5.0 * VALUE.build_true_region(phantom)
        + 6 * PREDICTION_ERROR.build_true_region(phantom),
        "covariance": 5.0 * SENSORIMOTOR_COUPLING.build_true_region(phantom),
        "ppi": 5.0 * LIMBIC_COUPLING.build_true_region(phantom),
    }
    for contrast, t in maps.items():
        for stat, values in {"t": t, "significant": np.sign(t)}.items():
            image = create_nifti(values.astype(np.float32), Grid(t.shape, phantom.affine))
            write_image(outputs.get_group_map_path("learners", contrast, stat), image)
    paths = {"group": ["all", "learners"], "path": "ab", "estimate": 0.5, "p": [0.01, 0.2]}
    write_table(outputs.get_group_table_path("mediation"), pd.DataFrame(paths))
    assert read_findings(tmp_path, plan) == {
        PREDICTION_ERROR.name: True,
        VALUE.name: False,
        SENSORIMOTOR_COUPLING.name: True,
        LIMBIC_COUPLING.name: False,
        MEDIATION: False,
    }
