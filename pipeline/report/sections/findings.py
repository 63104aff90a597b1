"""The findings section: the main results as sentences."""

from putamen.pipeline.formatting import format_count
from putamen.pipeline.report import formatting
from putamen.pipeline.report.blocks import Block, Item, Items, PageSection, Text
from putamen.pipeline.report.results import STAGES, Results
from putamen.pipeline.report.sections.imaging import Contrasts
from putamen.pipeline.report.sections.map_findings import describe_maps, describe_mediator_search
from putamen.pipeline.report.sections.mediation import describe_mediation

_SIMILAR_AIC_DIFFERENCE = 2.0


def build_findings_section(results: Results, contrasts: Contrasts) -> PageSection:
    """Build the findings section from the behavioural results and the maps in ``contrasts``."""
    items = [*_describe_learners(results), *_describe_model_comparison(results)]
    if problem := results.quality_facts.timing_problem:
        items.insert(0, Item("The events and the images disagree in time.", [problem], "#cautions"))
    else:
        items += [
            *describe_maps(contrasts),
            *describe_mediation(results),
            *describe_mediator_search(contrasts),
        ]
    blocks: list[Block] = [Items(items, "findings")] if items else []
    notes = ["Brackets are 95% intervals."] if items else ["No analysis gave a result; see below."]
    if any(
        len(group_map.get_table("regions")) for maps in contrasts.values() for group_map in maps
    ):
        notes.append(
            "Effect sizes are means over anatomical regions, and a region is named as a finding "
            f"at p ≤ {results.alpha:g}, corrected over the regions of that map. Nothing is "
            "corrected over maps."
        )
    if results.run.imaging and not contrasts and not problem:
        notes.append("No group map could be made.")
    if caution_count := len(
        {text for stage in STAGES for text in results.get_record(stage).cautions}
    ):
        notes.append(
            f"Read these findings with the {format_count(caution_count, 'caution')} below."
        )
    return PageSection("findings", "Findings", [*blocks, Text(" ".join(notes), "aside")])


def _describe_learners(results: Results) -> list[Item]:
    rule = results.behaviour_facts.learners
    if rule is None:
        return []
    learner_count = rule.n_learners
    participant_count = rule.n_learners + rule.n_nonlearners
    lead = (
        f"{learner_count} of {format_count(participant_count, 'participant')} met the learner rule."
    )
    sentences = []
    if (false_positive_rate := rule.false_positive_rate) is not None:
        sensitivity = rule.sensitivity
        sentences.append(
            f"In simulations of this design, the rule passes {false_positive_rate:.0%} of agents "
            f"from the “{rule.against}” model"
            + (
                "."
                if sensitivity is None
                else f" and {sensitivity:.0%} of agents like the learners."
            )
        )
    # A test within a learner group would be circular: the groups derive from these choices.
    filters = {"question": "second half minus first", "measure": "accuracy", "group": "all"}
    for row in results.get_table("behaviour_tests", **filters).to_dict("records"):
        change = formatting.format_interval(
            *(100 * row[name] for name in ("estimate", "lower", "upper"))
        )
        sentences.append(
            f"Over all participants, accuracy changed by {change} percentage points from the "
            f"first half of learning to the second ({formatting.format_p_clause(row['p'])})."
        )
    return [Item(lead, sentences[::-1], "#behaviour")]


def _describe_model_comparison(results: Results) -> list[Item]:
    models = results.get_table("models")
    if models.empty:
        return []
    if len(models) == 1:
        lead = f"Only the “{models['model'].iloc[0]}” model was fitted, so none was compared."
        return [Item(lead, [], "#models")]
    ranked = models.set_index("model")
    best_model = str(results.behaviour_facts.best_model)
    aic_differences = ranked["delta_aic"].drop(best_model)
    runner_up = aic_differences.idxmin()
    lead = f"The “{best_model}” model had the lowest summed AIC."
    if aic_differences.min() < _SIMILAR_AIC_DIFFERENCE:
        lead = f"The “{best_model}” and “{runner_up}” models fitted about equally well."
    most_frequent = ranked["protected_exceedance"].idxmax()
    best_by_bic = ranked["delta_bic"].idxmin()
    sentences = [
        f"The next, “{runner_up}”, was {abs(aic_differences.min()):,.1f} higher in AIC; BIC "
        + (
            "agrees." if ranked.loc[best_model, "delta_bic"] < 1e-2 else f"prefers “{best_by_bic}”."
        ),
        f"The model likeliest to be the most common is “{most_frequent}” (protected "
        f"exceedance probability {ranked['protected_exceedance'].max():.2f}).",
        f"The trial-wise signals come from “{results.signal_model.model}”.",
    ]
    return [Item(lead, [sentences[0], " ".join(sentences[1:])], "#models")]
