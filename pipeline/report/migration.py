"""Facts that outputs of format version 1 do not record."""

from putamen.pipeline.config.imaging import ConnectivitySection
from putamen.pipeline.io.facts import ContrastFacts


def infer_version_1_spec(contrast: str, connectivity: ConnectivitySection | None) -> ContrastFacts:
    """Infer the description of ``contrast`` from its name and the study's ``connectivity``."""
    if contrast == "valueTime":
        return ContrastFacts(kind="time_control", signal="value", seed=None)
    if connectivity is not None:
        for seed in connectivity.named_seeds:
            name = "ppi" if seed == "seed" else f"ppi{seed[0].upper()}{seed[1:]}"
            if contrast == name:
                return ContrastFacts(kind="ppi", signal=connectivity.signal, seed=seed)
    return ContrastFacts(kind="signal", signal=contrast, seed=None)
