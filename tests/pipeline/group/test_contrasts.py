import pandas as pd
import pytest

from putamen.pipeline.config.group import GroupSection
from putamen.pipeline.group.contrasts import (
    check_columns,
    get_group_contrasts,
    get_group_labels,
    get_study_groups,
)
from putamen.pipeline.report.formatting import format_group_name


def create_participants(labels):
    return pd.DataFrame({"participant_id": ["sub-1", "sub-2"], "band": labels})


@pytest.mark.parametrize(
    ("labels", "names", "difference"),
    [
        (["<65", ">65"], ["bandUnder65", "bandOver65"], "band <65 − band >65"),
        (["≤65", "≥65"], ["bandAtMost65", "bandAtLeast65"], "band ≤65 − band ≥65"),
        (["对照", "患者"], ["duiZhao", "huanZhe"], "对照 − 患者"),
        (["Контроль", "Пациент"], ["kontrol", "patsient"], "Контроль − Пациент"),
        (["1.5", "15"], None, "band 1.5 − band 15"),
        (["control", "Patient"], ["control", "patient"], "control − patient"),
    ],
)
def test_get_study_groups_gives_distinct_names_and_keeps_labels(labels, names, difference):
    participants = create_participants(labels)
    settings = GroupSection(by="band")
    groups = get_study_groups(participants, "band")
    assert check_columns(participants, settings) == []
    assert list(groups.values()) == [("sub-1",), ("sub-2",)]
    if names is not None:
        assert list(groups) == names
    difference_name = get_group_contrasts(participants, settings)[-1].group
    assert format_group_name(difference_name, get_group_labels(participants, "band")) == difference
