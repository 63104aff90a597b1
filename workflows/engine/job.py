"""One step's call, in a form that can be sent to a worker process or a cluster node."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from threadpoolctl import threadpool_limits

from putamen.models.fitting.threads import SAMPLER_THREADS
from putamen.pipeline.errors import InputError
from putamen.pipeline.io.locks import create_lock, register_run
from putamen.pipeline.io.manifest import ManifestEntry
from putamen.pipeline.io.provenance import read_run_state
from putamen.pipeline.io.superseded import Archive
from putamen.workflows.engine.serialization import read_result, write_result

INPUT_ERROR_PREFIX = f"{InputError.__module__}.{InputError.__name__}: "
"""What precedes an InputError's message in the traceback that a worker returns."""
_RESULT_SUFFIX = "npz"


def _read_results(entry: ManifestEntry | list[ManifestEntry]) -> Any:
    if isinstance(entry, list):
        return list(map(_read_results, entry))
    return read_result(entry.get_path(_RESULT_SUFFIX))


@dataclass(frozen=True)
class Job:
    """A step without its upstream steps, whose results it reads from the output directory.

    Attributes
    ----------
    entry : ManifestEntry
        The step's manifest entry.
    call : partial
        Its function and arguments.
    uses : mapping
        For each remaining argument, the entry or entries whose results it takes.
    plan_key : str
        The key of the run that it belongs to.
    archive : Archive
        The destination of the files that it replaces.
    """

    entry: ManifestEntry
    call: partial[Any]
    uses: Mapping[str, ManifestEntry | list[ManifestEntry]]
    plan_key: str
    archive: Archive

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Nipype copies every node several times, and the arguments are large and never modified.
        return self

    def run(self, thread_count: int) -> None:
        """Run the step unless it is complete. Its sampler may use ``thread_count`` threads."""
        output_directory = self.entry.root
        with (
            register_run(output_directory, self.plan_key),
            create_lock(output_directory, f"step.{self.entry.stage}"),
        ):
            state = read_run_state(output_directory)
            if state is None or state.plan_key != self.plan_key:
                raise InputError(
                    f"A run with different inputs or settings has taken over {output_directory} "
                    "since this one started. Give each its own output directory."
                )
            if not self.entry.is_complete():
                self._call_function(thread_count)

    def _call_function(self, thread_count: int) -> None:
        results = {name: _read_results(entry) for name, entry in self.uses.items()}
        # One BLAS thread per step makes results the same for any number of workers.
        with (
            threadpool_limits(1),
            SAMPLER_THREADS.set(thread_count),
            self.entry.record_outputs(self.archive),
        ):
            write_result(self.entry.get_path(_RESULT_SUFFIX), self.call(**results))
