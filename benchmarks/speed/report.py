"""CPU time and size of the reports of a finished run, beside nilearn's figures of the same maps.

putamen simulate BIDS --task bandit --subjects 24 --learners 0.7 --tr 2 --trials 80 --voxel-size 2
putamen run BIDS OUT
python -m speed.report OUT
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from putamen.pipeline.report.pages import write_person_page, write_report

_PARTICIPANT_COUNT = 5
_PEER_MAP_COUNT = 3


def measure_page(label: str, write_page: Callable[[], Path]) -> dict[str, object]:
    start = time.process_time()
    size = write_page().stat().st_size
    return {"page": label, "cpu_s": time.process_time() - start, "mb": size / 1e6}


def write_nilearn_page(effect: Path, directory: Path) -> Path:
    """Write one map as a row of slices and a viewer, which is less than the report shows."""
    from nilearn import plotting

    plotting.plot_stat_map(
        effect, display_mode="z", cut_coords=7, output_file=directory / "peer.png"
    )
    plotting.view_img(effect).save_as_html(directory / "peer.html")
    return directory / "peer.html"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    ignored = shutil.ignore_patterns("work", "*_betaseries.nii.gz", "*_betavariance.nii.gz")
    with tempfile.TemporaryDirectory() as directory:
        output_directory = Path(
            shutil.copytree(
                parser.parse_args().output_directory, Path(directory, "out"), ignore=ignored
            )
        )
        first, *participants = sorted(page.stem for page in output_directory.glob("sub-*.html"))[
            : _PARTICIPANT_COUNT + 1
        ]
        rows = [
            measure_page(
                "first participant, with imports",
                partial(write_person_page, output_directory, first),
            )
        ]
        rows += [
            measure_page("participant", partial(write_person_page, output_directory, name))
            for name in participants
        ]
        rows.append(measure_page("group report", partial(write_report, output_directory)))
        maps = sorted(output_directory.glob("group/*_stat-effect_statmap.nii.gz"))
        write_nilearn_page(maps[0], Path(directory))
        for path in maps[-_PEER_MAP_COUNT:]:
            rows.append(
                measure_page("nilearn, one map", partial(write_nilearn_page, path, Path(directory)))
            )
    print(pd.DataFrame(rows).groupby("page", sort=False).median().round(2))
    print(f"The group report holds {len(maps)} maps.")


if __name__ == "__main__":
    main()
