"""A plain Python loop for each model of the library. No code is shared with the package.

``REFERENCE_LOOPS[name](parameters, trials, scales, signals=None)`` returns one participant's log
likelihood. ``parameters`` has an attribute for each parameter; ``trials`` are the rows of one block
of a table of decisions, as from ``list(table.itertuples())``; ``scales`` is from
:func:`compute_scales`. If ``signals`` is a list, it receives a dict for each trial.
``support.reference_tasks`` generates a task for each model.
"""

from collections import defaultdict
from math import exp, log, pi, sin, sqrt
from types import SimpleNamespace

CONTAMINANT_RATE = 0.05
MIN_CONTAMINANT_RANGE = 5.0  # seconds


def compute_scales(table, initial_value=None):
    """Return the cohort's constants, for a table with no outlying outcome."""
    columns = table.reindex(columns=["outcome", "response", "response_time"])
    lowest = float(columns["outcome"].min())
    highest = float(columns["outcome"].max())
    midpoint = (lowest + highest) / 2
    return SimpleNamespace(
        midpoint=midpoint,
        range=highest - lowest,
        initial_value=midpoint if initial_value is None else initial_value,
        response_mean=float(columns["response"].mean()),
        max_response_time=float(columns["response_time"].max()),
    )


def compute_softmax(utilities):
    largest = max(utilities.values())
    weights = {option: exp(utility - largest) for option, utility in utilities.items()}
    total = sum(weights.values())
    return {option: weight / total for option, weight in weights.items()}


def compute_log_softmax(utilities, choice):
    largest = max(utilities.values())
    return utilities[choice] - largest - log(sum(exp(u - largest) for u in utilities.values()))


def compute_log_normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - log(sd * sqrt(2 * pi))


def compute_wiener_density(time, drift, boundary):
    """Return the density at the upper boundary from a central start (Navarro and Fuss 2009)."""
    if time <= 0:
        return 0.0
    t = time / boundary**2
    if t < 0.25:
        terms = ((0.5 + 2 * k) * exp(-((0.5 + 2 * k) ** 2) / (2 * t)) for k in range(-2, 3))
        standard = sum(terms) / sqrt(2 * pi * t**3)
    else:
        standard = pi * sum(k * exp(-(k**2) * pi**2 * t / 2) * sin(k * pi / 2) for k in (1, 3, 5))
    return standard * exp(drift * boundary / 2 - drift**2 * time / 2) / boundary**2


def run_pearce_hall(p, trials, scales, signals=None):
    values = defaultdict(lambda: scales.initial_value)
    associability = defaultdict(lambda: p.initial_associability)
    total = 0.0
    for trial in trials:
        utilities = {a: p.beta * values[trial.state, a] for a in trial.options}
        total += compute_log_softmax(utilities, trial.choice)
        key = (trial.state, trial.choice)
        error = trial.outcome - values[key]
        if signals is not None:
            signals.append(
                {"value": values[key], "predictionError": error}
                | {"associability": associability[key]}
            )
        values[key] += p.alpha * associability[key] * error
        eta = p.associability_rate
        associability[key] = eta * abs(error) / scales.range + (1 - eta) * associability[key]
    return total


def run_kalman(p, trials, scales, signals=None):
    means = defaultdict(lambda: scales.initial_value)
    variances = defaultdict(lambda: p.initial_sd**2)
    retention = 1 - p.decay
    center = scales.initial_value + p.center_offset
    total = 0.0
    for trial in trials:
        utilities = {
            a: p.beta * means[a] + p.exploration * sqrt(variances[a]) for a in trial.options
        }
        total += compute_log_softmax(utilities, trial.choice)
        mean = means[trial.choice]
        variance = variances[trial.choice]
        variances[trial.choice] = 1 / (1 / variance + 1 / p.outcome_sd**2)
        gain = variances[trial.choice] / p.outcome_sd**2
        means[trial.choice] = (1 - gain) * mean + gain * trial.outcome
        if signals is not None:
            signals.append(
                {"value": mean, "predictionError": trial.outcome - mean}
                | {"learningRate": gain, "uncertainty": sqrt(variance)}
            )
        for a in trial.options:
            means[a] = retention * means[a] + (1 - retention) * center
            variances[a] = retention**2 * variances[a] + p.diffusion_sd**2
    return total


def run_hmm(p, trials, scales, signals=None):
    options = trials[0].options
    beliefs = dict.fromkeys(options, 1 / len(options))
    switch = p.hazard_rate / (len(options) - 1)
    transitions = {
        (a, b): 1 - p.hazard_rate if a == b else switch for a in options for b in options
    }
    total = 0.0
    for trial in trials:
        total += compute_log_softmax({a: p.beta * beliefs[a] for a in options}, trial.choice)
        is_rewarded = trial.outcome > scales.midpoint
        rewards = {
            a: p.reliability if a == trial.choice else 1 - p.loss_reliability for a in options
        }
        joint = {a: beliefs[a] * (rewards[a] if is_rewarded else 1 - rewards[a]) for a in options}
        evidence = sum(joint.values())
        if signals is not None:
            value = sum(beliefs[a] * rewards[a] for a in options)
            entropy = -sum(belief * log(belief) for belief in beliefs.values())
            signals.append(
                {"value": value, "predictionError": is_rewarded - value}
                | {"surprise": -log(evidence), "uncertainty": entropy}
            )
        beliefs = {
            b: sum(joint[a] * transitions[a, b] for a in options) / evidence for b in options
        }
    return total


def run_hgf(p, trials, scales, signals=None):
    first, second = sorted(trials[0].options)
    mu2 = 0.0
    mu3 = pi2 = pi3 = 1.0
    total = 0.0
    for trial in trials:
        muhat1 = 1 / (1 + exp(-mu2))
        values = {first: muhat1, second: 1 - muhat1}
        total += compute_log_softmax({a: p.beta * values[a] for a in values}, trial.choice)
        u = (trial.outcome > scales.midpoint) == (trial.choice == first)
        delta1 = u - muhat1
        v2 = exp(p.coupling * mu3 + p.tonic_volatility)
        pihat2 = 1 / (1 / pi2 + v2)
        pi2 = pihat2 + muhat1 * (1 - muhat1)
        delta2 = (1 / pi2 + (delta1 / pi2) ** 2) * pihat2 - 1
        w2 = v2 * pihat2
        pihat3 = 1 / (1 / pi3 + exp(p.meta_volatility))
        pi3 = pihat3 + p.coupling**2 / 2 * w2 * (w2 + (2 * w2 - 1) * delta2)
        if signals is not None:
            error = delta1 if trial.choice == first else -delta1
            signals.append(
                {"value": values[trial.choice], "predictionError": error, "volatility": mu3}
                | {"weightedError": error / pi2, "uncertainty": 1 / sqrt(pihat2)}
                | {"weightedVolatilityError": pihat2 / pi3 * delta2}
            )
        mu2 += delta1 / pi2
        mu3 += p.coupling / 2 * w2 / pi3 * delta2
    return total


def run_two_step(p, trials, scales, signals=None):
    """Each first-stage option has the label of the state to which it commonly leads."""
    q1 = defaultdict(lambda: scales.initial_value)
    q2 = defaultdict(lambda: scales.initial_value)
    previous = None
    total = 0.0
    for trial in trials:
        best = {s: max(q2[s, a] for a in trial.second_options) for s in trial.options}
        planned = {
            a: sum(
                (p.common_probability if s == a else 1 - p.common_probability) * best[s]
                for s in best
            )
            for a in trial.options
        }
        values = {a: p.w * planned[a] + (1 - p.w) * q1[a] for a in trial.options}
        utilities = {a: p.beta * values[a] + p.stickiness * (a == previous) for a in values}
        log_probability = compute_log_softmax(utilities, trial.choice)
        utilities = {a: p.beta_second * q2[trial.second_state, a] for a in trial.second_options}
        total += log_probability + compute_log_softmax(utilities, trial.second_choice)
        key = (trial.second_state, trial.second_choice)
        delta1 = q2[key] - q1[trial.choice]
        delta2 = trial.outcome - q2[key]
        if signals is not None:
            signals.append(
                {"value": values[trial.choice], "choiceProbability": exp(log_probability)}
                | {"modelFreeError": delta1, "modelBasedError": q2[key] - planned[trial.choice]}
                | {"secondValue": q2[key], "predictionError": delta2}
            )
        q1[trial.choice] += p.alpha * delta1 + p.alpha * p.eligibility * delta2
        q2[key] += p.alpha_second * delta2
        previous = trial.choice
    return total


def run_rl_ddm(p, trials, scales, signals=None):
    values = defaultdict(lambda: scales.initial_value)
    contaminant_density = 0.5 / max(scales.max_response_time, MIN_CONTAMINANT_RANGE)
    total = 0.0
    for trial in trials:
        other = trial.options[trial.options[0] == trial.choice]
        value = values[trial.state, trial.choice]
        drift = p.drift_scale * (value - values[trial.state, other])
        time = trial.response_time - p.non_decision_time
        density = compute_wiener_density(time, drift, p.boundary)
        total += log((1 - CONTAMINANT_RATE) * density + CONTAMINANT_RATE * contaminant_density)
        error = trial.outcome - value
        if signals is not None:
            signals.append({"value": value, "predictionError": error, "drift": drift})
        values[trial.state, trial.choice] += (p.alpha if error > 0 else p.alpha_loss) * error
    return total


def run_rlwm(p, trials, scales, signals=None):
    chance = 1 / len(trials[0].options)
    values = defaultdict(lambda: chance)
    memory = defaultdict(lambda: chance)
    previous = None
    total = 0.0
    for trial in trials:
        weight = p.memory_reliance * min(1, p.capacity / trial.set_size)
        probability = 0.0
        for share, table in ((weight, memory), (1 - weight, values)):
            policy = compute_softmax(
                {
                    a: p.beta * table[trial.state, a] + p.stickiness * (a == previous)
                    for a in trial.options
                }
            )
            probability += share * (p.noise * chance + (1 - p.noise) * policy[trial.choice])
        total += log(probability)
        for key in memory:
            memory[key] = (1 - p.decay) * memory[key] + p.decay * chance
        key = (trial.state, trial.choice)
        is_rewarded = trial.outcome > scales.midpoint
        error = (1 if is_rewarded else p.loss_outcome) - values[key]
        if signals is not None:
            signals.append({"value": values[key], "predictionError": error, "memoryWeight": weight})
        values[key] += p.alpha * (1 if is_rewarded else p.loss_ratio) * error
        memory[key] = 1 if is_rewarded else (1 - p.memory_loss_ratio) * memory[key]
        previous = trial.choice
    return total


def run_pvl_delta(p, trials, scales, signals=None):
    values = defaultdict(float)
    unit = scales.range ** (1 - p.curvature)
    total = 0.0
    for trial in trials:
        total += compute_log_softmax({a: p.beta * values[a] for a in trial.options}, trial.choice)
        valence = 0.0
        if trial.outcome > 0:
            valence = unit * trial.outcome**p.curvature
        elif trial.outcome < 0:
            valence = -p.loss_aversion * unit * (-trial.outcome) ** p.curvature
        error = valence - values[trial.choice]
        if signals is not None:
            signals.append({"value": values[trial.choice], "predictionError": error})
        values[trial.choice] += p.alpha * error
    return total


def run_orl(p, trials, scales, signals=None):
    values = defaultdict(float)
    frequencies = defaultdict(float)
    traces = defaultdict(float)
    total = 0.0
    for trial in trials:
        utilities = {
            a: p.beta * values[a] + p.frequency_weight * frequencies[a] + p.stickiness * traces[a]
            for a in trial.options
        }
        total += compute_log_softmax(utilities, trial.choice)
        sign = (trial.outcome > 0) - (trial.outcome < 0)
        rates = (p.alpha_gain, p.alpha_loss) if sign >= 0 else (p.alpha_loss, p.alpha_gain)
        error = trial.outcome - values[trial.choice]
        if signals is not None:
            signals.append(
                {"value": values[trial.choice], "predictionError": error}
                | {"frequencyError": sign - frequencies[trial.choice]}
            )
        values[trial.choice] += rates[0] * error
        for a in trial.options:
            if a == trial.choice:
                frequencies[a] += rates[0] * (sign - frequencies[a])
                traces[a] = 1.0
            else:
                frequencies[a] += rates[1] * (-sign / (len(trial.options) - 1) - frequencies[a])
                traces[a] -= p.trace_decay * traces[a]
    return total


def run_prospect(p, trials, scales, signals=None):
    total = 0.0
    for trial in trials:
        gambles = zip(trial.options, trial.gain, trial.loss, trial.probability, strict=True)
        values = {
            a: chance * gain**p.curvature
            - (1 - chance) * p.loss_aversion * abs(loss) ** p.curvature
            for a, gain, loss, chance in gambles
        }
        total += compute_log_softmax({a: p.beta * values[a] for a in values}, trial.choice)
        if signals is not None:
            signals.append({"value": values[trial.choice]})
    return total


def run_hyperbolic(p, trials, scales, signals=None):
    k = exp(p.log_discount_rate)
    total = 0.0
    for trial in trials:
        offers = zip(trial.options, trial.amount, trial.delay, strict=True)
        values = {a: amount / (1 + k * delay) for a, amount, delay in offers}
        total += compute_log_softmax({a: p.beta * values[a] for a in values}, trial.choice)
        if signals is not None:
            signals.append({"value": values[trial.choice]})
    return total


def run_pavlovian(p, trials, scales, signals=None):
    values = defaultdict(lambda: scales.initial_value)
    intercept = scales.response_mean + p.response_offset - p.response_slope * scales.midpoint
    total = 0.0
    for trial in trials:
        value = values[trial.state]
        mean = intercept + p.response_slope * value
        total += compute_log_normal(trial.response, mean, p.response_sd)
        error = trial.outcome - value
        if signals is not None:
            signals.append({"value": value, "predictionError": error})
        values[trial.state] += (p.alpha if error > 0 else p.alpha_loss) * error
    return total


def run_change_point(p, trials, scales, signals=None):
    belief = scales.initial_value
    tau = 0.5
    total = 0.0
    for trial in trials:
        total += compute_log_normal(trial.response, belief, p.response_sd)
        noise = (p.noise_scale * trial.outcome_sd) ** 2
        delta = trial.outcome - belief
        density = exp(compute_log_normal(delta, 0, sqrt(noise + noise * tau / (1 - tau))))
        omega = 1 / (1 + density * (1 - p.hazard_rate) * scales.range / p.hazard_rate)
        rate = tau + omega * (1 - tau)
        if signals is not None:
            signals.append(
                {"value": belief, "predictionError": delta, "uncertainty": tau}
                | {"changePointProbability": omega, "learningRate": rate}
            )
        # The variance of a mixture of the posteriors with and without a change point.
        gap = trial.outcome - (belief + tau * delta)
        variance = omega * noise + (1 - omega) * tau * noise + omega * (1 - omega) * gap**2
        belief += rate * delta
        tau = variance / (variance + noise)
    return total


REFERENCE_LOOPS = {
    "pearce_hall": run_pearce_hall,
    "kalman": run_kalman,
    "hmm": run_hmm,
    "hgf": run_hgf,
    "two_step": run_two_step,
    "rl_ddm": run_rl_ddm,
    "rlwm": run_rlwm,
    "pvl_delta": run_pvl_delta,
    "orl": run_orl,
    "prospect": run_prospect,
    "hyperbolic": run_hyperbolic,
    "pavlovian": run_pavlovian,
    "change_point": run_change_point,
}
