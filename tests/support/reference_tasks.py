"""A seeded task for each model of the library, played by a noisy delta-rule agent.

A model's inputs are columns of the table, with a tuple in each row for an option input.
"""

from collections import defaultdict

import numpy as np
import pandas as pd

INPUT_COLUMNS = ("set_size", "outcome_sd", "gain", "loss", "probability", "amount", "delay")
# Every parameter of each model, in its task's units.
REFERENCE_PARAMETERS = {
    "pearce_hall": {
        "alpha": 0.6, "associability_rate": 0.3, "initial_associability": 0.9, "beta": 4.0,
    },
    "kalman": {
        "diffusion_sd": 3.0, "decay": 0.05, "beta": 0.1, "exploration": 0.05, "outcome_sd": 4.0,
        "initial_sd": 6.0, "center_offset": -3.0,
    },
    "hmm": {"hazard_rate": 0.1, "reliability": 0.8, "loss_reliability": 0.7, "beta": 3.0},
    "hgf": {"tonic_volatility": -2.5, "meta_volatility": -5.0, "coupling": 0.9, "beta": 4.0},
    "two_step": {
        "alpha": 0.5, "alpha_second": 0.4, "eligibility": 0.6, "w": 0.4, "beta": 5.0,
        "beta_second": 3.5, "stickiness": 0.5, "common_probability": 0.75,
    },
    "rl_ddm": {
        "alpha": 0.3, "alpha_loss": 0.15, "drift_scale": 2.5, "boundary": 1.6,
        "non_decision_time": 0.35,
    },
    "rlwm": {
        "alpha": 0.06, "loss_ratio": 0.5, "memory_loss_ratio": 0.7, "loss_outcome": 0.1,
        "memory_reliance": 0.85, "capacity": 3.4, "decay": 0.15, "stickiness": 0.3, "noise": 0.05,
        "beta": 20.0,
    },
    "pvl_delta": {"alpha": 0.25, "curvature": 0.6, "loss_aversion": 1.5, "beta": 0.005},
    "orl": {
        "alpha_gain": 0.25, "alpha_loss": 0.1, "trace_decay": 0.4, "beta": 0.01,
        "frequency_weight": 1.5, "stickiness": 0.7,
    },
    "prospect": {"loss_aversion": 1.8, "curvature": 0.9, "beta": 0.6},
    "hyperbolic": {"log_discount_rate": -4.0, "beta": 0.4},
    "pavlovian": {
        "alpha": 0.3, "alpha_loss": 0.2, "response_offset": 0.1, "response_slope": 2.0,
        "response_sd": 0.4,
    },
    "change_point": {"hazard_rate": 0.12, "noise_scale": 1.2, "response_sd": 25.0},
}  # fmt: skip


class DeltaRuleAgent:
    def __init__(self, rng, beta=4.0):
        self.rng = rng
        self.beta = beta
        self.values = defaultdict(float)

    def choose_option(self, state, options):
        utilities = [self.beta * self.values[state, option] for option in options]
        return options[np.argmax(utilities + self.rng.gumbel(size=len(options)))]

    def update_value(self, state, choice, outcome):
        self.values[state, choice] += 0.3 * (outcome - self.values[state, choice])

    def play_trial(self, state, outcomes):
        """Return a row, given each option's outcome."""
        choice = self.choose_option(state, tuple(outcomes))
        outcome = float(outcomes[choice])
        self.update_value(state, choice, outcome)
        return {"state": state, "options": tuple(outcomes), "choice": choice, "outcome": outcome}


def generate_reversal_trials(rng, trial_count):
    agent = DeltaRuleAgent(rng)
    for index in range(trial_count):
        correct = "ab"[index // 20 % 2]
        options = rng.permutation(["a", "b"]).tolist()
        outcomes = {a: rng.random() < (0.8 if a == correct else 0.2) for a in options}
        yield agent.play_trial("", outcomes)


def generate_timed_trials(rng, trial_count):
    for row in generate_reversal_trials(rng, trial_count):
        yield row | {"response_time": 0.3 + rng.wald(0.6, 1.2)}


def generate_restless_trials(rng, trial_count):
    agent = DeltaRuleAgent(rng, beta=0.06)
    agent.values = defaultdict(lambda: 50.0)
    means = rng.uniform(30, 70, 4)
    for _ in range(trial_count):
        means += 0.0164 * (50 - means) + rng.normal(0, 2.8, 4)
        yield agent.play_trial("", dict(zip("abcd", rng.normal(means, 4).round(), strict=True)))


def generate_two_stage_trials(rng, trial_count):
    agent = DeltaRuleAgent(rng)
    probabilities = rng.uniform(0.25, 0.75, (2, 2))
    for _ in range(trial_count):
        probabilities = (probabilities + rng.normal(0, 0.04, (2, 2))).clip(0.2, 0.8)
        choice = agent.choose_option("", ("0", "1"))
        state = int(choice) if rng.random() < 0.7 else 1 - int(choice)
        outcomes = dict(zip("xy", rng.random(2) < probabilities[state], strict=True))
        second = agent.play_trial(str(state), outcomes)
        agent.update_value("", choice, second["outcome"])
        first = {"options": ("0", "1"), "choice": choice, "outcome": second.pop("outcome")}
        yield first | {f"second_{name}": value for name, value in second.items()}


def generate_association_trials(rng, trial_count):
    """Blocks of 2 to 6 stimuli, each with one correct action of three."""
    block = 0
    while True:
        agent = DeltaRuleAgent(rng, beta=6)
        set_size = (5, 2, 6, 3, 4)[block % 5]
        correct = rng.choice(list("abc"), set_size)
        for index, stimulus in enumerate(rng.permutation(np.arange(10 * set_size) % set_size)):
            row = agent.play_trial(str(stimulus), {a: a == correct[stimulus] for a in "abc"})
            yield row | {"set_size": set_size, "reset": index == 0}
        block += 1


def generate_iowa_trials(rng, trial_count):
    agent = DeltaRuleAgent(rng, beta=0.008)
    decks = {"a": (100, 250, 0.5), "b": (100, 500, 0.25), "c": (50, 50, 0.5), "d": (50, 250, 0.1)}
    for _ in range(trial_count):
        outcomes = {
            a: gain - loss * (rng.random() < risk) for a, (gain, loss, risk) in decks.items()
        }
        yield agent.play_trial("", outcomes)


def generate_gamble_trials(rng, trial_count):
    for _ in range(trial_count):
        gain, loss, certain = rng.integers((10, 5, 0), (41, 21, 3)).tolist()
        is_accepted = (gain - 1.8 * loss) / 2 - certain > rng.logistic(0, 2)
        yield {
            "options": ("accept", "reject"),
            "choice": "accept" if is_accepted else "reject",
            "gain": (gain, certain),
            "loss": (loss, 0),
            "probability": (0.5, 1),
        }


def generate_delay_trials(rng, trial_count):
    for _ in range(trial_count):
        amount, delay = rng.integers((11, 1), (50, 180)).tolist()
        is_delayed = amount / (1 + 0.02 * delay) - 10 > rng.logistic(0, 2)
        yield {
            "options": ("sooner", "later"),
            "choice": "later" if is_delayed else "sooner",
            "amount": (10, amount),
            "delay": (0, delay),
        }


def generate_conditioning_trials(rng, trial_count):
    agent = DeltaRuleAgent(rng)
    for index in range(trial_count):
        cue = int(rng.integers(2))
        response = rng.normal(1 + 2 * agent.values[str(cue), ""], 0.4)
        is_reinforced = rng.random() < (0.8 if cue == index // 40 % 2 else 0.2)
        yield agent.play_trial(str(cue), {"": is_reinforced}) | {"response": response}


def generate_prediction_trials(rng, trial_count):
    mean = prediction = 150.0
    for index in range(trial_count):
        if rng.random() < 0.1:
            mean = rng.uniform(30, 270)
        outcome_sd = (10, 25)[index // 40 % 2]
        outcome = rng.normal(mean, outcome_sd)
        yield {"outcome": outcome, "outcome_sd": outcome_sd, "response": rng.normal(prediction, 10)}
        prediction += (0.9 if abs(outcome - prediction) > 50 else 0.3) * (outcome - prediction)


TRIAL_GENERATORS = {
    "pearce_hall": generate_reversal_trials,
    "kalman": generate_restless_trials,
    "hmm": generate_reversal_trials,
    "hgf": generate_reversal_trials,
    "two_step": generate_two_stage_trials,
    "rl_ddm": generate_timed_trials,
    "rlwm": generate_association_trials,
    "pvl_delta": generate_iowa_trials,
    "orl": generate_iowa_trials,
    "prospect": generate_gamble_trials,
    "hyperbolic": generate_delay_trials,
    "pavlovian": generate_conditioning_trials,
    "change_point": generate_prediction_trials,
}
DEFAULT_ROW = {"state": "", "options": ("",), "choice": "", "outcome": np.nan, "reset": False}


def generate_task(name, participant_count=3, trial_count=100, seed=0):
    """Return a table of decisions on a task that suits the model ``name``."""
    rng = np.random.default_rng(seed)
    rows = []
    for participant in range(participant_count):
        trials = TRIAL_GENERATORS[name](rng, trial_count)
        identifier = {"participant_id": f"sub-{participant:03d}"}
        rows += [identifier | DEFAULT_ROW | next(trials) for _ in range(trial_count)]
    return pd.DataFrame(rows)


def extract_inputs(table):
    """Return the ``inputs`` argument of ``encode_choices``."""
    return {name: np.array(table[name].tolist(), float) for name in INPUT_COLUMNS if name in table}


def split_blocks(table):
    """Return one participant's rows as a list for each block, as the reference loops take them."""
    return [list(block.itertuples()) for _, block in table.groupby(table["reset"].cumsum())]
