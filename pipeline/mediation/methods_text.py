"""Methods sentences and cautions for mediation."""

from putamen.pipeline.config.mediation import MediationSection
from putamen.pipeline.formatting import format_list
from putamen.pipeline.geometry.region_masks import format_region_label
from putamen.pipeline.group.methods_text import format_names


def describe_methods(settings: MediationSection) -> list[str]:
    """Return the methods sentences for the mediation analysis."""
    path = " → ".join(map(format_region_label, settings.path))
    if settings.method == "beta_series":
        model_description = (
            f"Mediation ({path}) was fitted to each participant's z-scored {settings.period} "
            "betas, and the paths and their product were averaged over participants "
            "[@wager2009]."
        )
    else:
        model_description = (
            f"Mediation ({path}) was fitted to trial-to-trial fluctuations of the "
            f"{settings.period} response, beyond the task's mean effects, under the time scale of "
            "the HRF that best fitted the three regions' task responses. Their covariance was "
            "estimated in each participant free of stationary noise, shared or not, by "
            "minimum-norm quadratic unbiased estimation [@rao1971]. An indirect effect required "
            "paths a and b and their product all to be significant."
        )
    sentences = [
        model_description,
        f"Intervals are BCa intervals [@efron1987] from {settings.resamples:,} resamples of "
        "participants, widened for the sample's size.",
    ]
    if settings.covariates:
        sentences.append(f"Paths were adjusted for {', '.join(settings.covariates)}.")
    if settings.bayesian:
        sentences.append(
            "A multilevel model with correlated paths for each participant was also fitted in PyMC "
            "[@abrilpla2023]."
        )
    return sentences


def collect_cautions(
    settings: MediationSection, omitted_ids: list[str], unbounded_groups: list[str]
) -> list[str]:
    """Return cautions about the method, omitted participants and groups with infinite intervals."""
    sentences = []
    if settings.method == "beta_series":
        sentences.append(
            "Mediation on single-trial betas takes their noise for signal: noise in the mediator "
            "makes a path look direct, and noise shared between regions can fake an indirect one."
        )
    if omitted_ids:
        covariate_reason = ", or of a covariate" if settings.covariates else ""
        sentences.append(
            f"Mediation leaves out {format_list(omitted_ids)}, for lack of a run with all three "
            f"regions and enough trials and volumes{covariate_reason}."
        )
    if unbounded_groups:
        sentences.append(
            f"For {format_names(unbounded_groups)}, too little of the regions' trial-to-trial "
            "variation stands out from the noise to bound every path. An unbounded path is "
            "unknown, not absent."
        )
    return sentences
