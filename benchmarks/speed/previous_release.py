"""Q-learning fits on the public data sets, beside those of release 0.2.1.

Run ``python -m speed.previous_release DIR``, where ``DIR/putamen`` is a checkout of that release.
Each release fits the same table in its own process, so this file runs under both.
"""

import argparse
import os
import subprocess
import sys
import time
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

MAX_DIFFERENCE = 0.01
MAX_TIME_RATIO = 2
CORE_MODELS = ("none", "zero", "single", "double")
FURTHER_MODELS = {
    "ds002543": ("single+forgetting+unchosen",),
    "ds004647": ("single+sensitivity+pavlovian", "single+lapse"),
    "ds005364": ("double+perseveration",),
    "ds000002": ("double+lapse",),
}
REPETITION_COUNT = 2


def fit_model(decisions: pd.DataFrame, name: str) -> list[float]:
    """Return each participant's log likelihood, under whichever release is importable."""
    from putamen.models.family import catalogue

    if hasattr(catalogue, "named_model"):
        from putamen.models.family.choices import encode
        from putamen.models.family.problem import Problem
        from putamen.models.fitting.likelihood import maximum_likelihood

        problem = Problem(encode(decisions, go="go"), catalogue.named_model(name))
        return maximum_likelihood(problem).log_likelihood.tolist()
    from putamen.models.choices import encode_choices
    from putamen.models.fitting.likelihood import fit_maximum_likelihood
    from putamen.models.instance import ModelInstance

    instance = ModelInstance(encode_choices(decisions, go="go"), catalogue.parse_model_name(name))
    return fit_maximum_likelihood(instance).log_likelihood.tolist()


def measure_fits(path: Path) -> pd.DataFrame:
    """Return each model's log likelihoods and least CPU time, without compilation."""
    decisions = pd.read_json(path, dtype=False)
    decisions["options"] = decisions["options"].map(tuple, na_action="ignore")
    rows = []
    for name in (*CORE_MODELS, *FURTHER_MODELS[path.stem]):
        fit_model(decisions.head(20), name)
        times = []
        for _ in range(REPETITION_COUNT):
            start = time.process_time()
            log_likelihoods = fit_model(decisions, name)
            times.append(time.process_time() - start)
        rows.append({"model": name, "seconds": min(times), "log_likelihoods": log_likelihoods})
    return pd.DataFrame(rows)


def run_release(path: Path, python_path: str) -> pd.DataFrame:
    environment = os.environ | {"PYTHONPATH": python_path}
    command = [sys.executable, "-m", "speed.previous_release", "--worker", str(path)]
    return pd.read_json(StringIO(subprocess.check_output(command, env=environment, text=True)))


def compare_releases(dataset: str, previous: Path, directory: Path) -> pd.DataFrame:
    from support.public_data import read_example

    path = directory / f"{dataset}.json"
    columns = ["participant_id", "state", "options", "choice", "outcome", "reset"]
    read_example(dataset).decisions[columns].to_json(path, orient="records")
    old = run_release(path, str(previous))
    new = run_release(path, os.environ.get("PYTHONPATH", ""))
    differences = (
        new["log_likelihoods"].explode().sub(old["log_likelihoods"].explode()).astype(float)
    )
    return pd.DataFrame(
        {
            "dataset": dataset,
            "model": new["model"],
            "fit_count": differences.groupby(level=0).size(),
            "max_difference": differences.abs().groupby(level=0).max(),
            "previous_seconds": old["seconds"],
            "time_ratio": new["seconds"] / old["seconds"],
        }
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        print(measure_fits(arguments.path).to_json(double_precision=12))
        return 0
    with TemporaryDirectory() as directory:
        table = pd.concat(
            compare_releases(name, arguments.path, Path(directory)) for name in FURTHER_MODELS
        )
    print(table.to_string(index=False, float_format="{:.3g}".format))
    is_equal = table["max_difference"].max() <= MAX_DIFFERENCE
    return int(not (is_equal and table["time_ratio"].max() <= MAX_TIME_RATIO))


if __name__ == "__main__":
    sys.exit(main())
