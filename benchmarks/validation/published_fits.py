"""Our fits beside published ones: hBayesDM's go/no-go tutorial, and the errors of ds004647."""

import numpy as np
import pandas as pd
from support.public_data import GO_NOGO, read_example, read_hbayesdm_go_nogo
from support.published_errors import correlate_prediction_errors

from putamen.models.fitting.empirical_bayes import fit_empirical_bayes
from putamen.pipeline.behaviour.estimates import FitCache
from putamen.pipeline.behaviour.inputs import read_inputs

# The tutorial's xi, ep and rho of gng_m1, for its first three participants.
PUBLISHED = pd.DataFrame(
    [(0.0369, 0.1398, 5.903), (0.0293, 0.1653, 6.066), (0.0447, 0.1269, 5.898)],
    columns=["lapse", "alpha", "beta"],
)


def compare_go_nogo_fits() -> None:
    from putamen.models.fitting.hierarchical import sample_posterior
    from putamen.models.fitting.posterior import compute_psis_loo
    from putamen.pipeline.behaviour.bayes import tabulate_loo

    dataset = read_hbayesdm_go_nogo()
    fits = FitCache(read_inputs(dataset.decisions, dataset.study)).compared
    posteriors = [sample_posterior(fit_empirical_bayes(fit), seed=0) for fit in fits]
    table = tabulate_loo(posteriors)
    # hBayesDM leaves out whole participants.
    for row, posterior in enumerate(posteriors):
        participants = range(posterior.instance.participant_count)
        totals = [posterior.compute_log_probabilities(i).sum(axis=1) for i in participants]
        loo = compute_psis_loo(np.column_stack(totals))
        table.loc[row, "looic by participant"] = -2 * loo["elpd_loo"]
    table["published"] = [looic for _, looic in GO_NOGO.values()]
    print(table.drop(columns=["elpd_loo", "elpd_se"]).round(3).to_string(index=False), "\n")
    summary = posteriors[0].summary.dropna(subset="participant_id").head(PUBLISHED.size)
    published = PUBLISHED[posteriors[0].instance.free_names].to_numpy().ravel()
    columns = ["participant_id", "parameter", "mean", "lower", "upper"]
    print(summary[columns].assign(published=published).round(3).to_string(index=False), "\n")


def main() -> None:
    dataset = read_example("ds004647", "PE")
    for estimator in ("ml", "map", "hierarchical"):
        sampling = dataset.study.models.sampling.model_copy(update={"models": "used"})
        model, correlations = correlate_prediction_errors(
            dataset, estimator=estimator, sampling=sampling
        )
        print(
            f"ds004647, {model}, {estimator}: median r {correlations.median():.3f}, "
            f"lowest {correlations.min():.3f}"
        )
    compare_go_nogo_fits()


if __name__ == "__main__":
    main()
