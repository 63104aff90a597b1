"""The memory limits of containers and jobs, on mock files."""

import math

import pytest

from putamen.workflows.resources import read_cgroup_limit_gb

GB = 2**30
V1 = "memory.limit_in_bytes"
V1_UNLIMITED = 2**63 - 4096


@pytest.mark.parametrize(
    ("membership", "limits", "expected"),
    [
        pytest.param("0::/", {"memory.max": 3 * GB // 2}, 1.5, id="container"),
        pytest.param(
            "0::/slurm/job:7/task",
            {
                "slurm/memory.max": 64 * GB,
                "slurm/job:7/memory.max": 4 * GB,
                "slurm/job:7/task/memory.max": "max",
                "slurm/job:8/memory.max": GB,
            },
            4,
            id="job",
        ),
        pytest.param("0::/user", {"user/memory.max": "max"}, math.inf, id="unlimited"),
        pytest.param(
            "5:cpu,cpuacct:/other\n4:memory:/job\n0::/",
            {f"memory/{V1}": V1_UNLIMITED, f"memory/job/{V1}": 8 * GB, f"memory/other/{V1}": GB},
            8,
            id="v1 job",
        ),
        pytest.param("4:memory:/docker/abc", {f"memory/{V1}": 2 * GB}, 2, id="v1 container"),
    ],
)
def test_read_cgroup_limit_gb_returns_the_lowest_ancestor_limit(
    tmp_path, membership, limits, expected
):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert read_cgroup_limit_gb(tmp_path) == expected


def test_read_cgroup_limit_gb_is_infinite_without_cgroups(tmp_path):
    assert read_cgroup_limit_gb(tmp_path) == math.inf
