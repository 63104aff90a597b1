"""The selection of maps for the viewer."""

from itertools import chain

import pytest

from putamen.pipeline.report.brain import viewer
from putamen.pipeline.report.brain.maps import load_group_maps
from putamen.pipeline.report.brain.slices import BackgroundImage
from putamen.pipeline.report.results import Results

pytestmark = pytest.mark.slow


def test_build_viewer_omits_empty_maps_first(imaging_output, monkeypatch):
    maps = list(chain.from_iterable(load_group_maps(Results(imaging_output)).values()))
    maps.sort(key=lambda group_map: group_map.suprathreshold_count)
    monkeypatch.setattr(viewer, "MAX_ENCODED_LENGTH", 1)
    _, (included_map,) = viewer.build_viewer(
        maps, BackgroundImage.from_coverage("T1w", maps[0].coverage)
    )
    assert included_map.suprathreshold_count > 0
