"""numba compilation whose disk cache is invalidated by changes to imported modules too.

numba checks only the file that defines a cached function. It would keep running the old code of a
function, or the old value of a constant, that came from another file.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.extending import register_jitable

from putamen.models.sources import find_imported_files


@cache
def _hash_imported_files(path: str) -> bytes:
    contents = (source.read_bytes() for source in sorted(find_imported_files(Path(path))))
    return hashlib.sha256(b"".join(contents)).digest()


class _ImportStampMixin:
    _py_file: str

    def get_source_stamp(self) -> bytes:
        return _hash_imported_files(self._py_file)


class _UserProvidedLocator(_ImportStampMixin, caching.UserProvidedCacheLocator):
    pass


class _InTreeLocator(_ImportStampMixin, caching.InTreeCacheLocator):
    pass


class _UserWideLocator(_ImportStampMixin, caching.UserWideCacheLocator):
    pass


_LOCATORS = ",".join(
    f"{__name__}.{locator.__name__}"
    for locator in (_UserProvidedLocator, _InTreeLocator, _UserWideLocator)
)


def compile_cached(*signatures: Any, compiler: Any = numba.njit, **options: Any) -> Any:
    """Return a decorator that compiles a function and caches it on disk.

    Parameters
    ----------
    *signatures, **options
        The arguments of ``compiler``, apart from ``cache``.
    compiler : callable
        ``numba.njit`` or ``numba.cfunc``.
    """

    def compile_function(function: Callable[..., Any]) -> Any:
        # numba reads this setting as it decorates, so other libraries' functions are unaffected.
        previous = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = _LOCATORS
        try:
            return compiler(*signatures, cache=True, **options)(function)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = previous

    return compile_function


# NaN marks a missing outcome, so the flags that assume finite numbers stay off.
_OPTIONS = {"fastmath": {"contract", "reassoc", "arcp", "nsz"}, "error_model": "numpy"}
jit_entry_point = compile_cached(**_OPTIONS)
"""For a function that Python calls. The decorators below are for its callees, cached with it."""
jit_allocating = register_jitable(no_cfunc_wrapper=True, **_OPTIONS)
# Reference counts would double the time of a fit to a short session.
jit_nonallocating = register_jitable(no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)
jit_inline = register_jitable(no_cfunc_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)
