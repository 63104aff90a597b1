"""Song learning and its lesions."""

import numpy as np

from putamen.simulate.arrays import Floats
from putamen.simulate.circuits.song import Songbird
from putamen.simulate.phenomena.efference import SOURCE
from putamen.simulate.phenomena.measurement import (
    Measurement,
    MeasurementPlot,
    Replicates,
    phenomenon,
    summarize_series,
)

_RENDITION_COUNT = 1500
_RENDITIONS_PER_BOUT = 100


def _train_bird(bird: Songbird) -> Floats:
    """Train ``bird`` and return its error at the start and after each bout."""
    errors = [bird.error]
    for _ in range(_RENDITION_COUNT // _RENDITIONS_PER_BOUT):
        for _ in range(_RENDITIONS_PER_BOUT):
            bird.sing_rendition()
        errors.append(bird.error)
    return np.array(errors)


def _index_by_rendition(errors: Floats) -> dict[int, Floats]:
    return dict(zip(range(0, _RENDITION_COUNT + 1, _RENDITIONS_PER_BOUT), errors.T, strict=True))


@phenomenon(
    8,
    "Song is learned, then consolidated",
    SOURCE,
    "Area X is needed to learn the song, not to sing it",
    "Error falls ≥ 90%, and stays so after a late Area X lesion",
)
def consolidation(replicates: Replicates) -> Measurement:
    birds = [Songbird(rng) for rng in replicates.spawn_generators()]
    errors = np.array([_train_bird(bird) for bird in birds])
    for bird in birds:
        bird.lesions = ("area-x",)
    lesioned = np.array([bird.error for bird in birds])
    initial_error = errors[:, 0].mean()
    final_error = errors[:, -1].mean()
    return Measurement(
        f"{initial_error:.3f} to {final_error:.4f}; {lesioned.mean():.4f} after the lesion",
        max(final_error, lesioned.mean()) <= 0.1 * initial_error,
        summarize_series(
            {"intact": _index_by_rendition(errors), "Area X lesioned": {_RENDITION_COUNT: lesioned}}
        ),
        MeasurementPlot("line", "Rendition", "Mean squared error"),
    )


@phenomenon(
    9,
    "Early song lesions",
    SOURCE,
    "Area X lesions stop learning and spare variability; LMAN lesions remove variability",
    "Area X: error within 10% of its start and variability within 10% of intact. "
    "LMAN: variability under 10% of intact",
)
def early_lesions(replicates: Replicates) -> Measurement:
    error_ratios = {}
    variability = {}
    for index, (name, lesions) in enumerate(
        {"intact": (), "Area X": ("area-x",), "LMAN": ("lman",)}.items()
    ):
        birds = [Songbird(rng, lesions) for rng in replicates.spawn_generators(condition=index)]
        errors = np.array([_train_bird(bird) for bird in birds])
        error_ratios[name] = errors[:, -1] / errors[:, 0]
        rendition_sds = [
            np.std([bird.sing_rendition() for _ in range(20)], axis=0).mean() for bird in birds
        ]
        variability[name] = np.array(rendition_sds)
    variability_ratios = {
        name: samples / variability["intact"].mean() for name, samples in variability.items()
    }
    area_x_error = error_ratios["Area X"].mean()
    area_x_variability = variability_ratios["Area X"].mean()
    lman_variability = variability_ratios["LMAN"].mean()
    return Measurement(
        f"Area X: {area_x_error:.0%} of the error remains, "
        f"variability {area_x_variability:.0%}; LMAN: {lman_variability:.0%}",
        area_x_error >= 0.9 and abs(area_x_variability - 1) <= 0.1 and lman_variability < 0.1,
        summarize_series({"error remaining": error_ratios, "variability": variability_ratios}),
        MeasurementPlot("bar", "Lesion", "Share"),
    )


PHENOMENA = (consolidation, early_lesions)
