"""Content hashes for comparing directory trees."""

import hashlib
from pathlib import Path


def hash_files(root: Path) -> dict[Path, str]:
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
