"""The number of threads that the hierarchical sampler may use."""

from contextvars import ContextVar

SAMPLER_THREADS: ContextVar[int | None] = ContextVar("sampler_threads", default=None)
"""None means one thread for each chain, up to the number of cores. Draws do not depend on it."""
