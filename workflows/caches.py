"""Import this first: it gives libraries a temporary cache directory if ``~`` is read-only.

That is usual in containers. If the installation is read-only too, numba would fail at import.
"""

import os
from tempfile import TemporaryDirectory

TEMPORARY_VARIABLES: list[str] = []
"""The environment variables that point into the temporary directory, which only this host has."""

if not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111 (Path.home can raise)
    _directory = TemporaryDirectory(prefix="putamen-", ignore_cleanup_errors=True)
    _cache = os.environ.get("XDG_CACHE_HOME", _directory.name)
    _defaults = {
        "XDG_CACHE_HOME": _cache,
        "MPLCONFIGDIR": f"{_cache}/matplotlib",
        "PYTENSOR_FLAGS": f"base_compiledir='{_cache}/pytensor'",
    }
    TEMPORARY_VARIABLES += [name for name in _defaults if name not in os.environ]
    os.environ.update({name: _defaults[name] for name in TEMPORARY_VARIABLES})
