"""Growth of time and memory with participants, trials and volumes, and a check of --mem-gb.

    python -m speed.scaling [participants] [runs] [group] [--keep DIRECTORY]

participants  50 and 500 participants with 8 mm images, through the command line
runs          one participant at 3.75 mm: a baseline run, and ten times its trials or volumes
group         the group stage alone, on 2 mm maps of 50 and 500 participants

Memory is the peak sum of all processes' proportional set sizes, which requires Linux. The exit
status is 1 if memory exceeds its limit, or CPU time grows over 1.5 times as much as the job size.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from speed import group_scaling
from speed.timing import PUTAMEN, measure_command

COHORT_SIZES = (50, 500)
DISTINCT_PARTICIPANT_COUNT = 10
MAX_GROWTH_RATIO = 1.5
Measurement = dict[str, Any]


def measure_process_tree(*command: object) -> Measurement:
    """Return the CPU seconds and peak gigabytes of a command and its workers."""
    before = psutil.Process().cpu_times()
    peak = 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in processes))
        time.sleep(0.25)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    after = psutil.Process().cpu_times()
    return {"cpu": sum(after[2:4]) - sum(before[2:4]), "peak_gb": peak / 2**30}


def get_required_memory(*command: object) -> float:
    """Return the gigabytes that ``command`` reports as required when --mem-gb is too low."""
    result = subprocess.run([*map(str, command), "--mem-gb", "0.01"], capture_output=True)
    return float(re.findall(rb"needs about ([\d.]+) GB", result.stderr)[0])


def measure_run(bids: Path, *level: str, workers: int = 1) -> Measurement:
    """Run with memory for ``workers`` copies of the largest step, and 16 processes allowed."""
    command = PUTAMEN, "run", bids, bids.with_name(f"{bids.name}-out"), *level
    limit = round(workers * get_required_memory(*command), 1)
    return measure_process_tree(*command, "--nprocs", 16, "--mem-gb", limit) | {"limit_gb": limit}


def simulate_dataset(bids: Path, **options: object) -> Path:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    measure_command(PUTAMEN, "simulate", bids, "--task=bandit", "--learners=0.7", *flags)
    return bids


def replicate_cohort(source: Path, bids: Path, participant_count: int) -> Path:
    """Create a cohort whose files are hard links to those of the participants in ``source``."""
    shutil.copytree(source, bids, ignore=shutil.ignore_patterns("sub-*", "participants.*"))
    for index in range(participant_count):
        source_label = f"sub-{index % DISTINCT_PARTICIPANT_COUNT + 1:02}"
        label = f"sub-{index + 1:03}"
        for path in source.glob(f"**/{source_label}/func/*"):
            link = bids / str(path.relative_to(source)).replace(source_label, label)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.hardlink_to(path)
    return bids


def measure_participant_scaling(directory: Path) -> Iterator[Measurement]:
    source = simulate_dataset(
        directory / "few", subjects=DISTINCT_PARTICIPANT_COUNT, voxel_size=8, tr=2, trials=40
    )
    for size in COHORT_SIZES:
        bids = replicate_cohort(source, directory / f"participants{size}", size)
        job = {"job": size}
        yield {"work": "check"} | job | measure_process_tree(PUTAMEN, "check", bids)
        yield (
            {"work": "behaviour and participants"}
            | job
            | measure_run(bids, "participant", workers=3)
        )
        yield {"work": "group and report"} | job | measure_run(bids, "group", workers=3)
        yield {"work": "nothing changed"} | job | measure_run(bids, workers=3)


def measure_run_scaling(directory: Path) -> Iterator[Measurement]:
    """A beta series costs trials times volumes, so the long run has a job size of 100."""
    baseline_options = {"subjects": 2, "voxel_size": 3.75, "tr": 3, "trials": 80}
    level = "participant", "--participant-label=01"
    baseline = measure_run(simulate_dataset(directory / "usual", **baseline_options), *level)
    for work, overrides, job in (
        ("ten runs", {"runs": 10}, 10),
        ("a tenth of the TR", {"tr": 0.3}, 10),
        ("a run of 800 trials", {"trials": 800}, 100),
    ):
        yield {"work": work, "job": 1} | baseline
        bids = simulate_dataset(directory / work.replace(" ", "-"), **baseline_options | overrides)
        yield {"work": work, "job": job} | measure_run(bids, *level)


def measure_group_scaling(directory: Path) -> Iterator[Measurement]:
    for kind, size in product(group_scaling.KINDS, COHORT_SIZES):
        group_scaling.write_inputs(directory, kind)
        cost = measure_process_tree(
            sys.executable, "-m", "speed.group_scaling", directory, size, kind
        )
        limit = group_scaling.estimate_memory_gb(size, kind)
        yield {"work": f"2 mm, {kind}", "job": size, "limit_gb": limit} | cost


def main() -> bool:
    parts = {
        "participants": measure_participant_scaling,
        "runs": measure_run_scaling,
        "group": measure_group_scaling,
    }
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--keep", type=Path, help="work in this new directory, and keep the files")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for name in options.parts or parts:
            for row in parts[name](options.keep or Path(directory)):
                print(row, file=sys.stderr)
                rows.append(row)
    table = pd.DataFrame(rows).sort_values("work", kind="stable")
    growth = table[["job", "cpu"]] / table.groupby("work")[["job", "cpu"]].transform("first")
    is_within_limit = ~(table["peak_gb"] > table["limit_gb"])
    table = table.assign(
        growth=growth["cpu"], passed=is_within_limit & (growth.cpu <= MAX_GROWTH_RATIO * growth.job)
    )
    print(table.round(2).to_string(index=False, na_rep=""))
    return bool(table["passed"].all())


if __name__ == "__main__":
    sys.exit(not main())
