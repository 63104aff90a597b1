"""Built-in region definitions, and matching of typed names to an atlas's labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from putamen.pipeline.arrays import Floats, Mask

_HEMISPHERE_SIGNS = {"l": -1, "lh": -1, "left": -1, "r": 1, "rh": 1, "right": 1}


@dataclass(frozen=True)
class RegionDefinition:
    """Labels of a packaged atlas, restricted by a predicate on |x|, y and z in millimetres.

    Without ``labels``, ``predicate`` alone defines the region. Without ``atlas``, the default
    atlas is used.
    """

    labels: tuple[str, ...]
    predicate: Callable[[Floats, Floats, Floats], Mask] | None = None
    atlas: str | None = None


_STRIATUM = ("Caudate", "Putamen", "N_Acc")

REGIONS: dict[str, RegionDefinition] = {
    "striatum": RegionDefinition(_STRIATUM),
    "ventral striatum": RegionDefinition(
        _STRIATUM, lambda x, y, z: (z <= -2) & (y >= 2) & (x <= 20)
    ),
    "accumbens": RegionDefinition(("N_Acc",)),
    "putamen": RegionDefinition(("Putamen",)),
    "anterior putamen": RegionDefinition(("Putamen",), lambda x, y, z: y >= 0),
    "posterior putamen": RegionDefinition(("Putamen",), lambda x, y, z: y < 0),
    "caudate": RegionDefinition(("Caudate",)),
    "caudate head": RegionDefinition(("Caudate",), lambda x, y, z: (y >= 4) & (z < 10)),
    "dorsal caudate": RegionDefinition(("Caudate",), lambda x, y, z: z >= 10),
    "pallidum": RegionDefinition(("Pallidum",)),
    "gpe": RegionDefinition(("Globus_pallidus_externalis",), atlas="HCPEx"),
    "gpi": RegionDefinition(("Globus_pallidus_internalis",), atlas="HCPEx"),
    # No packaged atlas has the subthalamic nucleus.
    "stn": RegionDefinition((), lambda x, y, z: (x - 11) ** 2 + (y + 13) ** 2 + (z + 7) ** 2 <= 16),
    "midbrain": RegionDefinition(("VTA", "SN_pc", "SN_pr")),
    "substantia nigra": RegionDefinition(("SN_pc", "SN_pr")),
    "thalamus": RegionDefinition(("Thal_*",)),
    "lateral thalamus": RegionDefinition(("Thal_VA", "Thal_VL", "Thal_VPL")),
    "mediodorsal thalamus": RegionDefinition(("Thal_MDm", "Thal_MDl")),
    "amygdala": RegionDefinition(("Amygdala",)),
    "hippocampus": RegionDefinition(("Hippocampus",)),
    "insula": RegionDefinition(("Insula",)),
    "sma": RegionDefinition(("Supp_Motor_Area",)),
    "pre sma": RegionDefinition(("Supp_Motor_Area",), lambda x, y, z: y >= 0),
    "premotor": RegionDefinition(
        ("Precentral", "Frontal_Sup_2", "Frontal_Mid_2"),
        lambda x, y, z: (y >= -12) & (y <= 10) & (z >= 45),
    ),
    "motor cortex": RegionDefinition(("Precentral",)),
    "somatosensory cortex": RegionDefinition(("Postcentral",)),
    "sensorimotor cortex": RegionDefinition(("Precentral", "Postcentral", "Paracentral_Lobule")),
    "parietal cortex": RegionDefinition(("Parietal_Sup", "Parietal_Inf")),
    "visual cortex": RegionDefinition(("Calcarine", "Cuneus", "Lingual", "Occipital_*")),
    "vmpfc": RegionDefinition(("Frontal_Med_Orb", "Rectus", "ACC_sub")),
    "ofc": RegionDefinition(("OFC*",)),
    "dlpfc": RegionDefinition(("Frontal_Mid_2",), lambda x, y, z: (y > 10) & (z >= 15)),
    "acc": RegionDefinition(("ACC_*",)),
    "dorsal acc": RegionDefinition(("ACC_sup", "Cingulate_Mid"), lambda x, y, z: y >= 5),
}

SYNONYMS = {
    "nucleus accumbens": "accumbens",
    "nacc": "accumbens",
    "vs": "ventral striatum",
    "posterolateral putamen": "posterior putamen",
    "globus pallidus": "pallidum",
    "subthalamic nucleus": "stn",
    "supplementary motor area": "sma",
    "presma": "pre sma",
    "premotor cortex": "premotor",
    "m1": "motor cortex",
    "s1": "somatosensory cortex",
    "lateral pfc": "dlpfc",
    "ventromedial pfc": "vmpfc",
    "anterior cingulate": "acc",
    "dacc": "dorsal acc",
    "dorsal cingulate": "dorsal acc",
}


def normalize_region_name(name: str) -> str:
    """Return ``name`` in lower case, with single spaces as separators."""
    return " ".join(re.split(r"[\s_\-]+", name.casefold())).strip()


def split_hemisphere(name: str) -> tuple[str, int]:
    """Return the normalized name without its hemisphere, and the sign of x there (0 for both)."""
    words = normalize_region_name(name).split()
    for index in (-1, 0):
        if len(words) > 1 and words[index] in _HEMISPHERE_SIGNS:
            hemisphere = _HEMISPHERE_SIGNS[words.pop(index)]
            return " ".join(words), hemisphere
    return " ".join(words), 0


def get_region_definition(name: str) -> RegionDefinition | None:
    """Return the built-in region with the normalized name or synonym ``name``, if any."""
    return REGIONS.get(SYNONYMS.get(name, name))


def find_matching_labels(name: str, names: dict[int, str]) -> list[int]:
    """Return the labels that match the name or glob, in both hemispheres unless it names one."""
    if exact_matches := [index for index, label in names.items() if label == name]:
        return exact_matches
    stem, hemisphere = split_hemisphere(name)
    parsed_labels = {index: split_hemisphere(label) for index, label in names.items()}
    return [
        index
        for index, (label, label_hemisphere) in parsed_labels.items()
        if fnmatchcase(label, stem) and hemisphere in (0, label_hemisphere)
    ]
