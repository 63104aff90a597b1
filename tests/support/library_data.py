"""Public data sets as tables of decisions, with the library's inputs as further columns."""

import numpy as np
import pandas as pd
from scipy.io import loadmat
from support.reference_tasks import DEFAULT_ROW


def create_table(participants, options=("",), **columns):
    table = pd.DataFrame({"participant_id": np.asarray(participants).astype(str)})
    defaults = DEFAULT_ROW | {"options": [tuple(options)] * len(table)}
    columns = {name: getattr(column, "values", column) for name, column in columns.items()}
    return table.assign(**(defaults | columns))


def pair_columns(first, second):
    return list(zip(*np.broadcast_arrays(first, second), strict=True))


def read_events(directory):
    paths = sorted(directory.glob("sub-*/func/*_events.tsv"))
    runs = [pd.read_csv(path, sep="\t") for path in paths]
    keys = [path.parts[-3] for path in paths]
    return pd.concat(runs, keys=keys, names=["participant", "row"]).reset_index()


def create_gamble_table(events, is_accepted):
    return create_table(
        events["participant"],
        ("accept", "reject"),
        choice=np.where(is_accepted, "accept", "reject"),
        gain=pair_columns(events["gain"], 0),
        loss=pair_columns(events["loss"], 0),
        probability=[(0.5, 1)] * len(events),
    )


def load_mixed_gambles(root):
    events = read_events(root / "ds000005-gambles").query("respcat >= 0")
    return create_gamble_table(events, events["respcat"] == 1)


def load_narps(root):
    events = read_events(root / "ds001734-narps").query("participant_response != 'NoResp'")
    return create_gamble_table(events, events["participant_response"].str.endswith("accept"))


def load_reversal(root):
    events = read_events(root / "ds005364-reversal").query("value == 10 and Resp in (1, 2)")
    choices = events["Resp"].astype(int).astype(str)
    return create_table(events["participant"], "12", choice=choices, outcome=events["F"] * 1.0)


def load_change_point(root):
    events = read_events(root / "ds003772-changepoint")
    return create_table(
        events["participant"],
        outcome=events["current outcome"] * 1.0,
        response=events["current prediction"],
        outcome_sd=events["outcome noise"],
        reset=events["row"] == 0,
        is_change=events["isChangeTrial"] == 1,
    )


def load_magic_carpet(root):
    trials = pd.read_csv(root / "twostep-magic-carpet/beh_noslow.csv")
    return create_table(
        trials["participant"],
        "12",
        choice=trials["choice1"].astype(str),
        second_state=trials["final_state"].astype(str),
        second_options=[("1", "2")] * len(trials),
        second_choice=trials["choice2"].astype(str),
        outcome=trials["reward"] * 1.0,
        trial=trials["trial"],
    )


def load_cbm_two_step(root):
    participants = loadmat(root / "cbm-twostep/all_data.mat", simplify_cells=True)["data"]
    names = ["choice1", "state2", "choice2", "outcome"]
    trials = pd.concat(
        pd.DataFrame({name: fields[name] for name in names}).assign(participant=index)
        for index, fields in enumerate(participants)
    ).query("choice1 > 0 and choice2 > 0 and outcome > 0")
    return create_table(
        trials["participant"],
        "12",
        choice=trials["choice1"].astype(str),
        second_state=(trials["state2"] - 1).astype(str),
        second_options=[("1", "2")] * len(trials),
        second_choice=trials["choice2"].astype(str),
        outcome=(trials["outcome"] == 1) * 1.0,
    )


def load_working_memory(root, experiment=1):
    """Leave out responses of 0.15 s or less, as the authors do."""
    contents = loadmat(root / f"rlwm-collins/Expe{experiment}.mat")["expe_data"]
    names = ["participant", "block", "set_size", "stimulus", "choice", "correct", "time"]
    trials = pd.DataFrame(contents[:, [0, 1, 2, 4, 9, 11, 13]], columns=names).query("time > 0.15")
    trials = trials.astype(int).sort_values(["participant", "block"], kind="stable")
    return create_table(
        trials["participant"],
        "123",
        state=trials["stimulus"].astype(str),
        choice=trials["choice"].astype(str),
        outcome=trials["correct"] * 1.0,
        set_size=trials["set_size"],
        reset=~trials.duplicated(["participant", "block"]),
    )


def load_timed_choices(root):
    trials = pd.read_csv(root / "rlddm-hddm/rlddm_data.csv")
    return create_table(
        trials["subj_idx"],
        "10",
        state=trials["split_by"].astype(str),
        choice=trials["response"].astype(int).astype(str),
        outcome=trials["feedback"] * 1.0,
        response_time=trials["rt"],
    )


def read_example(root, task):
    return pd.read_csv(root / f"hbayesdm-more/{task}_exampleData.txt", sep="\t")


def load_restless_bandit(root):
    trials = read_example(root, "bandit4arm2")
    choices = trials["choice"].astype(str)
    return create_table(trials["subjID"], "1234", choice=choices, outcome=trials["outcome"] * 1.0)


def load_iowa_gambling(root):
    trials = read_example(root, "igt")
    outcomes = trials["gain"] - trials["loss"].abs() * 1.0
    choices = trials["choice"].astype(str)
    return create_table(trials["subjID"], "1234", choice=choices, outcome=outcomes)


def load_delay_discounting(root):
    trials = read_example(root, "dd")
    return create_table(
        trials["subjID"],
        "01",
        choice=trials["choice"].astype(str),
        amount=pair_columns(trials["amount_sooner"], trials["amount_later"]),
        delay=pair_columns(trials["delay_sooner"], trials["delay_later"]),
    )
