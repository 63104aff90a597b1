"""Time and size of each named design, and a check that output is independent of ``nprocs``."""

import tempfile
import time

from support.file_hashes import hash_files

from putamen.workflows.simulation.dataset import simulate
from putamen.workflows.simulation.designs import DESIGNS


def main() -> None:
    print("design\tworkers\twall s\tCPU s\tMB")
    for design in DESIGNS:
        hashes = []
        for worker_count in (1, 2):
            with tempfile.TemporaryDirectory() as directory:
                wall_start = time.perf_counter()
                cpu_start = time.process_time()
                root = simulate(directory, design=design, nprocs=worker_count)
                wall = time.perf_counter() - wall_start
                cpu = time.process_time() - cpu_start
                size = sum(path.stat().st_size for path in root.rglob("*.*"))
                hashes.append(hash_files(root))
            print(f"{design}\t{worker_count}\t{wall:.1f}\t{cpu:.1f}\t{size / 1e6:.1f}")
        assert hashes[0] == hashes[1]


if __name__ == "__main__":
    main()
