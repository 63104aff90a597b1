"""Install the committed code outside the checkout, and time ``putamen demo`` there.

    python -m speed.installed_demo

It is installed from a wheel and from a git URL, each into a new environment. The first demo
compiles the numerical code; a second, into a new directory, does not.
"""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pandas as pd

from speed.timing import measure_command

ROOT = Path(__file__).resolve().parents[2]


def measure_demos(source: str, directory: Path, *names: str) -> list[dict[str, object]]:
    venv.create(directory / "venv", with_pip=True)
    subprocess.run([directory / "venv/bin/pip", "install", "--quiet", source], check=True)
    rows: list[dict[str, object]] = []
    for name in names:
        cost = measure_command(directory / "venv/bin/putamen", "demo", directory / name)
        size = sum(path.stat().st_size for path in (directory / name).rglob("*") if path.is_file())
        regions = pd.read_csv(
            directory / name / "group/regions.tsv", sep="\t", index_col=[0, 1, 2]
        ).sort_index()
        t = regions.loc["learners", "t"]
        t_values = {
            "error_t": t["predictionError", "ventral striatum"],
            "value_t": t["value", "posterior putamen"],
        }
        rows.append(
            {
                "from": directory.name,
                "run": name,
                **cost._asdict(),
                "disk_gb": size / 1e9,
                **t_values,
            }
        )
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        subprocess.run(["git", "clone", "--quiet", ROOT, directory / "clone"], check=True)
        subprocess.run(
            [sys.executable, "-m", "build", "-q", "--wheel", directory / "clone"], check=True
        )
        (wheel,) = directory.glob("clone/dist/*.whl")
        rows = measure_demos(str(wheel), directory / "wheel", "first", "second") + measure_demos(
            f"git+{ROOT.as_uri()}", directory / "git", "first"
        )
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
