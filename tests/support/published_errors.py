"""Fitted prediction errors compared with those that a dataset publishes."""

import pandas as pd

from putamen.pipeline.behaviour.stage import analyse_behaviour
from putamen.pipeline.bids.dataset import Dataset


def correlate_prediction_errors(dataset: Dataset, **models: object) -> tuple[str, pd.Series]:
    """Return the selected model, and each participant's correlation with the authors' errors."""
    settings = dataset.study.models.model_copy(update={"simulations": 0, **models})
    study = dataset.study.model_copy(update={"models": settings})
    result = analyse_behaviour(dataset.decisions, dataset.participants, study, seed=0)
    pairs = result.trials.groupby("participant_id")[["predictionError", "givenPE"]]
    return result.record.facts.signals.model, pairs.apply(lambda pair: pair.corr().iloc[0, 1])
