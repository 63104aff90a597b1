"""The public datasets, read with the example study files."""

import os
from pathlib import Path

from putamen.pipeline.bids.dataset import Dataset, read_choice_table, read_dataset
from putamen.pipeline.config.study_file import parse_study, read_study

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
# hBayesDM's names for its go/no-go models, ours, and the LOOIC in its tutorial.
GO_NOGO = {
    "gng_m1": ("single+lapse", 1588.843),
    "gng_m2": ("single+lapse+bias", 1571.129),
    "gng_m3": ("single+lapse+pavlovian+bias", 1573.872),
    "gng_m4": ("single+sensitivity+lapse+pavlovian+bias", 1543.335),
}


def get_data_directory() -> Path:
    if "PUTAMEN_TEST_DATA" not in os.environ:
        raise SystemExit("Set PUTAMEN_TEST_DATA to the directory of the public datasets.")
    return Path(os.environ["PUTAMEN_TEST_DATA"])


def read_example(name: str, *columns: str, **sections: object) -> Dataset:
    """Read a dataset. Each of ``columns`` becomes a signal ``given<column>``, less underscores."""
    study = read_study(EXAMPLES / f"{name}.toml").model_dump(exclude_unset=True)
    signals = {f"given{column.replace('_', '')}": column for column in columns}
    directory = next(get_data_directory().glob(f"{name}-*"))
    return read_dataset(directory, parse_study(study | sections | {"signals": signals}, EXAMPLES))


def read_hbayesdm_go_nogo() -> Dataset:
    study = {
        "task": "gng",
        "decisions": {
            "participant": "subjID",
            "state": "cue",
            "options": {"labels": [1, 0]},
            "choice": "keyPressed",
            "outcome": "outcome",
        },
        "models": {"compare": [name for name, _ in GO_NOGO.values()], "bias": False, "go": 1},
    }
    return read_choice_table(
        next(get_data_directory().glob("hbayesdm/gng*")), parse_study(study, Path())
    )
