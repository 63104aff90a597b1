"""A dataset that tests build run by run, to exercise the reading of scans."""

import json
import zlib

import numpy as np
import pandas as pd
from support import bids

from putamen.pipeline.bids.dataset import read_dataset
from putamen.pipeline.bids.scans import find_scans

VOLUME_COUNT = 160
CORRECTED = {"SliceTimingCorrected": True, "StartTime": 1.0}


def get_run_name(participant):
    return f"sub-{participant:02d}_task-bandit"


def create_events(trial_count=38, scale=1.0, offset=0.0):
    """Return a trial every 8 s from 4 s on, with its outcome 3 s later, scaled and offset."""
    onsets = 4 + 8.0 * np.arange(trial_count)
    columns = {
        "onset": onsets * scale + offset,
        "duration": 0.1,
        "choice": np.resize(list("AAB"), trial_count),
        "reward": np.resize([0, 1], trial_count),
        "outcome_onset": (onsets + 3) * scale + offset,
    }
    return pd.DataFrame(columns)


class ScanDataset:
    """Runs of 160 volumes, by default at a TR of 2 s, each with its own noise and motion."""

    def __init__(self, root):
        self.root = root
        self.derivatives = root / "derivatives"

    def add_run(self, participant=1, events=None, data=None, **options):
        """Write a run and return its image's path. ``options`` are those of ``write_scan``."""
        run = get_run_name(participant)
        rng = np.random.default_rng(zlib.crc32(run.encode()))
        if data is None:
            data = rng.normal(1000, 1, (3, 3, 3, VOLUME_COUNT)).astype(np.float32)
        defaults = {
            "sidecar": CORRECTED,
            "confounds": bids.create_confounds_table(rng, VOLUME_COUNT),
        }
        events = create_events() if events is None else events
        # Identical decisions in two runs would be refused as a copy.
        bids.write_events(self.root, run, events.assign(choice=rng.permutation(events["choice"])))
        return bids.write_scan(self.derivatives, run, data, **(defaults | options))

    def write_raw_sidecar(self, content):
        (self.root / "task-bandit_bold.json").write_text(json.dumps(content))

    def write_confounds_sidecar(self, content, participant=1):
        run = get_run_name(participant)
        path = bids.get_run_path(self.derivatives, run, "desc-confounds_timeseries.json")
        path.write_text(json.dumps(content))

    def read_scans(self, imaging=""):
        """``imaging`` holds the lines of the study's [imaging] table."""
        study = bids.parse_test_study(f"{bids.STUDY}[imaging]\n{imaging}")
        return find_scans(self.derivatives, read_dataset(self.root, study))
