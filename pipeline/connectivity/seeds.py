"""The study's seeds and mediation path, as masks on the images' grid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from putamen.pipeline.arrays import Mask
from putamen.pipeline.config.base import Region
from putamen.pipeline.config.error_messages import suggest_name
from putamen.pipeline.config.imaging import PeakSeed
from putamen.pipeline.config.schema import Study
from putamen.pipeline.connectivity.ppi import get_contrast_name
from putamen.pipeline.geometry.region_masks import build_region_mask, check_region
from putamen.pipeline.io.images import Grid

MEDIATION_ROLES = ("x", "m", "y")


@dataclass(frozen=True)
class RegionMasks:
    """Masks of the seeds by name, and of the mediation's three regions or their seeds' names."""

    seeds: Mapping[str, Mask] = field(default_factory=dict)
    path: tuple[Mask | str, ...] = ()

    def get_masks_by_column(self) -> dict[str, Mask]:
        """Return masks by their column in a run's regional series; none for an incomplete path."""
        columns = {f"seed_{name}": mask for name, mask in self.seeds.items()}
        path = [self.seeds.get(part) if isinstance(part, str) else part for part in self.path]
        path_masks = [mask for mask in path if mask is not None]
        return columns | (
            dict(zip(MEDIATION_ROLES, path_masks, strict=True))
            if len(path_masks) == len(MEDIATION_ROLES)
            else {}
        )


def get_named_seeds(study: Study) -> dict[str, Region | PeakSeed]:
    return {} if study.connectivity is None else study.connectivity.named_seeds


def get_peak_seeds(study: Study) -> dict[str, PeakSeed]:
    return {
        name: seed for name, seed in get_named_seeds(study).items() if isinstance(seed, PeakSeed)
    }


def _get_search_region(seed: Region | PeakSeed) -> Region:
    return seed.within if isinstance(seed, PeakSeed) else seed


def _is_seed_name(part: Region, study: Study) -> bool:
    return isinstance(part, str) and part in {"seed", "control", *get_named_seeds(study)}


def build_region_masks(study: Study, grid: Grid) -> RegionMasks:
    """Return the study's masks. That of a peak seed is its whole search region."""

    def resolve_mask(region: Region) -> Mask:
        return build_region_mask(region, grid, study.imaging.space, study.atlas)

    path = () if study.mediation is None else study.mediation.path
    return RegionMasks(
        {
            name: resolve_mask(_get_search_region(seed))
            for name, seed in get_named_seeds(study).items()
        },
        tuple(str(part) if _is_seed_name(part, study) else resolve_mask(part) for part in path),
    )


def _find_signal_problems(study: Study) -> Iterator[str]:
    if study.connectivity is None:
        return
    signals = {"signal": study.connectivity.signal}
    signals |= {f"{name}.peak": peak.peak for name, peak in get_peak_seeds(study).items()}
    for key, signal in signals.items():
        if signal not in study.signal_periods:
            yield (
                f"[connectivity].{key} is {signal!r}, but the study's signals are "
                f"{', '.join(study.signal_periods)}.{suggest_name(signal, study.signal_periods)}"
            )
    maps = [*study.signal_periods, *map(get_contrast_name, get_named_seeds(study))]
    for name in {name for name in maps if maps.count(name) > 1}:
        yield f"[connectivity].seeds: two maps would be named {name!r}. Rename the seed."


def check_seeds(study: Study, grid: Grid) -> list[str]:
    """Return the problems in ``[connectivity]`` and ``[mediation].path``."""
    problems = list(_find_signal_problems(study))
    regions = [
        (f"[connectivity].{name}", _get_search_region(seed))
        for name, seed in get_named_seeds(study).items()
    ]
    path = () if study.mediation is None else study.mediation.path
    for part in path:
        if not _is_seed_name(part, study):
            regions.append(("[mediation].path", part))
        elif part not in list(get_named_seeds(study)):
            problems.append(
                f"[mediation].path names {part!r}, which [connectivity] does not define. "
                "Define it there, or name a region."
            )
    for key, region in regions:
        problems += check_region(region, grid, study.imaging.space, study.atlas, key)
    return problems
