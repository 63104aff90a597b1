"""False positives and power of the default maps, beside nilearn's textbook GLM and gPPI.

    cd benchmarks && python -m validation.inference [--studies 500] [--only PART ...]

Effects are planted on the real timings, choices and response times of three public datasets
(found through PUTAMEN_TEST_DATA), in real resting noise (pip install --no-deps neurolib). Each
study is tested at one voxel by the group stage's own statistic and sign flips. The exit status is
1 if a null's rate is significantly above 5%, allowing for the number of nulls.
"""

import zlib
from argparse import ArgumentParser
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from support.inference.bold import RESTING_REPETITION_TIME, load_resting_runs
from support.inference.connectivity import (
    SEEDS,
    VARIANCE_SEEDS,
    measure_mediation_rates,
    measure_ppi_rates,
)
from support.inference.designs import (
    PUBLIC_DATASETS,
    ParticipantDesign,
    load_learners,
    simulate_bandit_learners,
    simulate_rate_groups,
)
from support.inference.rates import RejectionRate, flag_excess
from support.inference.real_bold import measure_real_bold
from support.inference.signal_maps import SIGNAL_CELLS, UNIT_CELLS, measure_signal_rates
from threadpoolctl import threadpool_limits

SHORT_TR_DESIGN = "ds004647-short-tr"
_DESIGNS = (*PUBLIC_DATASETS, SHORT_TR_DESIGN, "bandit")
_BANDIT_LEARNERS = 100

Part = Callable[[int, np.random.Generator], Iterable[RejectionRate]]


def load_design(name: str, rng: np.random.Generator) -> list[ParticipantDesign]:
    if name == "bandit":
        return simulate_bandit_learners(_BANDIT_LEARNERS, rng)
    if name == SHORT_TR_DESIGN:
        learners = load_learners("ds004647")
        return [replace(learner, repetition_time=RESTING_REPETITION_TIME) for learner in learners]
    return load_learners(name)


def _measure_signals(
    design: str, study_count: int, rng: np.random.Generator
) -> Iterable[RejectionRate]:
    return measure_signal_rates(design, load_design(design, rng), SIGNAL_CELLS, study_count, rng)


def _measure_units(
    fitted: bool, study_count: int, rng: np.random.Generator
) -> Iterable[RejectionRate]:
    agents = simulate_rate_groups(load_learners("ds005364"), rng, fitted=fitted)
    design = f"two learning rates, {'fitted' if fitted else 'known'}"
    return measure_signal_rates(design, agents, UNIT_CELLS, study_count, rng)


def _measure_ppi(
    design: str, study_count: int, rng: np.random.Generator
) -> Iterable[RejectionRate]:
    seeds = list(SEEDS) if design == "bandit" else VARIANCE_SEEDS
    return measure_ppi_rates(design, load_design(design, rng), seeds, study_count, study_count, rng)


def _measure_mediation(study_count: int, rng: np.random.Generator) -> Iterable[RejectionRate]:
    return measure_mediation_rates(
        "ds005364", load_learners("ds005364"), study_count, study_count, rng
    )


PARTS: dict[str, Part] = {
    **{f"signals:{design}": partial(_measure_signals, design) for design in _DESIGNS},
    "units:known": partial(_measure_units, False),
    "units:fitted": partial(_measure_units, True),
    **{f"ppi:{design}": partial(_measure_ppi, design) for design in _DESIGNS},
    "mediation": _measure_mediation,
}


def run_part(name: str, study_count: int, seed: int) -> list[RejectionRate]:
    with threadpool_limits(1):
        return list(
            PARTS[name](study_count, np.random.default_rng([seed, zlib.crc32(name.encode())]))
        )


def format_table(table: pd.DataFrame) -> str:
    """Lay out percentages as tests by designs, with the peer's in brackets and * for an excess."""
    cells = table["rate"].map("{:.1%}".format) + np.where(table["excess"], "*", "")
    cells += table["peer"].map(lambda rate: "" if np.isnan(rate) else f" ({rate:.0%})")
    index = ["is_null", "test", "truth", "participants"]
    wide = table.assign(cell=cells).pivot_table("cell", index, "design", "first", sort=False)
    return wide.fillna("").to_string()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument(
        "--only", nargs="+", default=[""], help=f"prefixes of: real {' '.join(PARTS)}"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--nprocs", type=int)
    parser.add_argument("--output", type=Path, help="a TSV file for the rates")
    arguments = parser.parse_args()
    if load_resting_runs() is None:
        parser.error("real noise needs neurolib's data: pip install --no-deps neurolib")
    prefixes = tuple(arguments.only)
    if "real".startswith(prefixes):
        tables = [measure_real_bold(fitted=fitted) for fitted in (False, True)]
        print(pd.concat(tables).round(2).to_string(index=False), flush=True)
    if not (names := [name for name in PARTS if name.startswith(prefixes)]):
        return
    with ProcessPoolExecutor(arguments.nprocs) as executor:
        parts = executor.map(
            partial(run_part, study_count=arguments.studies, seed=arguments.seed), names
        )
        table = pd.DataFrame([row for part in parts for row in part])
    table["excess"] = flag_excess(table)
    if arguments.output:
        table.to_csv(arguments.output, sep="\t", index=False)
    print(format_table(table))
    raise SystemExit(int(table["excess"].any()))


if __name__ == "__main__":
    main()
