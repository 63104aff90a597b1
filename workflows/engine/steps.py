"""A workflow step, and the fingerprint that changes whenever its result could."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from putamen.pipeline.config.base import FilePath
from putamen.pipeline.io.signatures import compute_file_signature


@dataclass(frozen=True, eq=False)
class WorkflowStep:
    """One call, ``function(**arguments, **results)``.

    Attributes
    ----------
    name : str
        The step's name in the manifest and the run log.
    function : callable
    arguments : mapping
        The keyword arguments that are known before the run.
    key : str
        The :func:`compute_fingerprint` of everything that the result depends on.
    uses : mapping
        For each remaining keyword, the step whose result it takes, or a list of steps.
    after : sequence of WorkflowStep
        Further upstream steps, whose output files this step reads.
    mem_gb : float
        The estimated peak memory, in GiB.
    imports : sequence of str
        Modules that ``function`` imports lazily. If the step has to run, they are imported once,
        before workers are forked.
    multithreaded : bool
        Whether the step runs alone, and its sampler may use every allowed CPU.
    """

    name: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    key: str
    uses: Mapping[str, WorkflowStep | list[WorkflowStep]] = field(default_factory=dict)
    after: Sequence[WorkflowStep] = ()
    mem_gb: float = 1.0
    imports: Sequence[str] = ()
    multithreaded: bool = False

    @property
    def upstream(self) -> list[WorkflowStep]:
        """The steps in ``after`` and ``uses``."""
        groups = (step if isinstance(step, list) else [step] for step in self.uses.values())
        return [*self.after, *(step for group in groups for step in group)]


def _convert_to_builtins(value: Any) -> Any:
    """Return ``value`` in built-in types whose ``repr`` is complete and deterministic."""
    match value:
        case PurePath() | FilePath():
            return Path(value).name, compute_file_signature(Path(value))
        case pd.DataFrame():
            return [
                (name, _convert_to_builtins(column.to_numpy())) for name, column in value.items()
            ]
        case np.ndarray() if value.dtype != object:
            return value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()
        case np.ndarray():
            return value.tolist()
        case BaseModel():
            return _convert_to_builtins(dict(value))
        case Mapping():
            return [(key, _convert_to_builtins(item)) for key, item in value.items()]
        case list() | tuple():
            return [_convert_to_builtins(item) for item in value]
    return _convert_to_builtins(vars(value)) if hasattr(value, "__dataclass_fields__") else value


def compute_fingerprint(*inputs: Any) -> str:
    """Return a digest of ``inputs``. A path contributes only its file's name and content."""
    return hashlib.sha256(repr(_convert_to_builtins(inputs)).encode()).hexdigest()[:24]
