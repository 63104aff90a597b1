"""The files in ``logs/`` that record a run's settings."""

import json
from collections.abc import Mapping
from typing import Any

from putamen.pipeline.config.schema import Study
from putamen.pipeline.config.study_file import format_study
from putamen.pipeline.io.output_directory import get_library_versions


def format_run_logs(study: Study, metadata: Mapping[str, Any]) -> dict[str, str]:
    """Return the text of the resolved study file and of ``run.json``, by relative path."""
    content = {
        "task": study.task,
        "space": study.imaging.space,
        **metadata,
        "versions": get_library_versions(),
    }
    return {
        "logs/study.toml": format_study(study),
        "logs/run.json": json.dumps(content, indent=2) + "\n",
    }
