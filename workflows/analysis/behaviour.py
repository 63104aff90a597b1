"""The step that fits the whole cohort's choices."""

from collections.abc import Mapping

import pandas as pd

from putamen.pipeline.behaviour.stage import analyse_behaviour, write_behaviour
from putamen.pipeline.config.schema import Study
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.record import Record
from putamen.pipeline.io.writers import write_table
from putamen.workflows.analysis.model_files import ModelFiles, convert_model_errors


def fit_cohort(
    decisions: pd.DataFrame,
    participants: pd.DataFrame,
    excluded: Mapping[str, str],
    records: Mapping[str, Record],
    study: Study,
    outputs: OutputPaths,
    seed: int,
    model_files: ModelFiles,
) -> pd.DataFrame:
    """Fit all participants' choices, write the results, and return the rows not ``excluded``."""
    definitions = model_files.load_models()
    with convert_model_errors():
        behaviour = analyse_behaviour(decisions, participants, study, seed=seed, extra=definitions)
    model_files.write_copies(outputs.root)
    exclusion_reasons = pd.Series(excluded, behaviour.participants["participant_id"], dtype=str)
    behaviour.add_participant_columns(
        pd.DataFrame({"excluded": exclusion_reasons.notna(), "exclusion_reason": exclusion_reasons})
    )
    write_behaviour(behaviour, outputs)
    leading_columns = ["participant_id", "best_model", "learner", "excluded", "exclusion_reason"]
    table = behaviour.participants[leading_columns].join(
        behaviour.participants.drop(columns=leading_columns)
    )
    write_table(outputs.get_group_table_path("participants"), table)
    for stage, record in records.items():
        record.write(outputs.root, stage)
    return table[~table["excluded"]].reset_index(drop=True)
