"""Generation of the loop that calls a model's functions at each decision.

The names of parameters, latent variables, inputs and signals differ between models, and numba needs
them in the source. One loop serves dual numbers, compiled floats and the Python interpreter.
"""

import math
from collections import namedtuple
from collections.abc import Callable, Iterator
from textwrap import indent
from typing import Any

from putamen.models.autodiff import get_lane
from putamen.models.base import Gaussian, Latent, LearningModel, Softmax, Trial, Wiener
from putamen.models.kernel import layout

_INDEX_MASK = 2**40 - 1
"""A masked index is known not to be negative, so the compiler drops its wraparound test."""
_AFTER_CHOICE_FIELDS = ("choice", "outcome", "response")
_TRIAL_FIELDS = {
    "state": "codes[t, STATE] & INDEX_MASK",
    "options": "trials.options[t, :option_count]",
    "choice": "trials.options[t, chosen] & INDEX_MASK",
    "outcome": "trials.numbers[t, OUTCOME]",
    "response": "trials.numbers[t, RESPONSE]",
    "stage": "codes[t, STAGE]",
    "first_state": "codes[t, FIRST_STATE]",
    "first_choice": "codes[t, FIRST_CHOICE]",
    "state_count": "codes[t, STATE_COUNT]",
} | {name: f"trials.constants[{index}]" for index, name in enumerate(Trial._fields[-4:])}

_LOOP = """
def run_trials(trials, values, latents, option_inputs, outputs, signals, start, stop, mode):
    codes = trials.codes
    parameters = Parameters({parameters})
    offset = 0
{allocate_latents}
    state = State({latents})
    for step in range(stop - start):
        i = step & INDEX_MASK
        t = (start + step) & INDEX_MASK
        chosen = codes[t, CHOSEN] & INDEX_MASK
        option_count = 2 if IS_BINARY else codes[t, OPTION_COUNT]
        for k in range({option_input_count}):
            for position in range(option_count):
                option = trials.options[t, position] & INDEX_MASK
                option_inputs[k, option] = trials.option_inputs[t, position, k]
        before = TrialBeforeChoice({before_fields})
        trial = Trial({trial_fields})
        if mode & PREDICT:
            if codes[t, STARTS_BLOCK]:
{initialize_latents}
{predict}
        if mode & RECORD_SIGNALS:
            value = get_lane({chosen_value}, 0)
            signals[0, i] = value
            best = math.nan
            for position in range(option_count):
                if position != chosen:
                    value = get_lane({position_value}, 0)
                    best = best if best > value else value
            signals[1, i] = best
            for k in range(2, signals.shape[0]):
                signals[k, i] = math.nan
{compute_signals}
        if mode & UPDATE and not math.isnan(trial.outcome):
{update}
"""
_ALLOCATE_LATENT = """\
shape = ({shape},)
offset_{index}, size_{index} = offset, {size}
latent_{index} = latents[offset : offset + size_{index}].reshape(shape)
offset += size_{index}
"""
_INITIALIZE_LATENT = """\
initial_{index} = {initial}
for k in range(size_{index}):
    latents[offset_{index} + k] = initial_{index}
"""
_STORE = """\
for lane in range(WIDTH):
    outputs[lane, {row}, i] = get_lane({value}, lane)
"""
_PREDICT_SOFTMAX = """\
reference = predict(parameters, state, before, trials.options[t, chosen] & INDEX_MASK)
for k in range(1 if IS_BINARY else outputs.shape[1]):
    difference = 0.0
    if k + 1 < option_count:
        option = trials.options[t, k + (k >= chosen)] & INDEX_MASK
        difference = predict(parameters, state, before, option) - reference
""" + indent(_STORE.format(row="k", value="difference"), " " * 4)
_RULE_INPUTS = {Wiener: ("drift", "boundary", "non_decision_time"), Gaussian: ("mean", "sd")}


def get_model_functions(model: LearningModel) -> dict[str, Callable[..., Any]]:
    """Return each of the model's functions under its name in the loop."""
    functions: dict[str, Any] = {
        "predict": model.choice_rule.predict,
        "update": model.update,
        "compute_value": model.value,
    }
    functions |= {f"initialize_{name}": latent.initial for name, latent in model.state.items()}
    functions |= {f"signal_{name}": signal.compute for name, signal in model.own_signals.items()}
    return {name: function for name, function in functions.items() if callable(function)}


def get_signal_names(model: LearningModel) -> list[str]:
    """Return the rows of ``KernelBuffers.signals``."""
    return ["value", "unchosenValue", *model.signals]


def compute_latent_size(model: LearningModel, state_count: int, option_count: int) -> int:
    """Return the number of elements in all the model's latent variables."""
    lengths: dict[Any, int] = {"state": state_count, "option": option_count}
    shapes = (latent.shape for latent in model.state.values())
    return sum(math.prod(int(lengths.get(axis, axis)) for axis in shape) for shape in shapes)


def _get_trial_fields(model: LearningModel) -> dict[str, str]:
    inputs = {name: f"trials.numbers[t, FIRST_INPUT + {k}]" for k, name in enumerate(model.inputs)}
    by_option = {name: f"option_inputs[{k}]" for k, name in enumerate(model.option_inputs)}
    return _TRIAL_FIELDS | inputs | by_option


def _get_before_fields(model: LearningModel) -> dict[str, str]:
    fields = _get_trial_fields(model).items()
    return {name: source for name, source in fields if name not in _AFTER_CHOICE_FIELDS}


def _generate_allocation(index: int, latent: Latent) -> str:
    axes = [
        f"trials.max_{axis}_count" if isinstance(axis, str) else str(axis) for axis in latent.shape
    ]
    return _ALLOCATE_LATENT.format(index=index, shape=", ".join(axes), size=" * ".join(axes))


def _generate_initialization(index: int, name: str, latent: Latent) -> str:
    if callable(latent.initial):
        initial = f"initialize_{name}(parameters, before)"
    elif latent.initial is None:
        initial = "before.initial_value"
    else:
        initial = repr(float(latent.initial))
    return _INITIALIZE_LATENT.format(index=index, initial=initial)


def _generate_prediction(model: LearningModel) -> str:
    if isinstance(model.choice_rule, Softmax):
        return _PREDICT_SOFTMAX
    names = _RULE_INPUTS[type(model.choice_rule)]
    stores = (_STORE.format(row=row, value=name) for row, name in enumerate(names))
    return f"{', '.join(names)} = predict(parameters, state, before)\n" + "".join(stores)


def _generate_value(model: LearningModel, position: str) -> str:
    """Return the expression for the value of the option at ``position``."""
    option = f"trials.options[t, {position}]"
    if model.value:
        return f"compute_value(parameters, state, before, {option})"
    indices: dict[Any, str] = {"state": "before.state", "option": option}
    if model.has_value_latent:
        return f"state.value[{', '.join(indices[axis] for axis in model.state['value'].shape)}]"
    if isinstance(model.choice_rule, Softmax):
        return f"predict(parameters, state, before, {option})"
    return f"(1 - 2 * {position}) * predict(parameters, state, before)[0]"


def _generate_signal_computations(model: LearningModel) -> Iterator[str]:
    for name, signal in model.own_signals.items():
        if signal.compute:
            row = get_signal_names(model).index(name)
            yield f"signals[{row}, i] = get_lane(signal_{name}(parameters, state, trial), 0)\n"


def _generate_update(model: LearningModel) -> Iterator[str]:
    names = [name for name, signal in model.own_signals.items() if not signal.compute]
    if model.update:
        targets = ", ".join(f"returned_{name}" for name in names) or "_"
        yield f"{targets} = update(parameters, state, trial)\n"
    if names:
        yield "if mode & RECORD_SIGNALS:\n"
    for name in names:
        row = get_signal_names(model).index(name)
        yield f"    signals[{row}, i] = get_lane(returned_{name}, 0)\n"


def _indent_block(lines: Any, depth: int) -> str:
    return indent("".join(lines) or "pass", " " * 4 * depth)


def generate_source(model: LearningModel) -> str:
    """Return the source of ``run_trials`` for ``model``."""
    latents = list(enumerate(model.state.items()))
    allocations = (_generate_allocation(index, latent) for index, (_, latent) in latents)
    initializations = (_generate_initialization(index, *item) for index, item in latents)
    return _LOOP.format(
        parameters=", ".join(f"values[{index}]" for index in range(len(model.parameters))),
        allocate_latents=_indent_block(allocations, 1),
        latents=", ".join(f"latent_{index}" for index, _ in latents),
        option_input_count=len(model.option_inputs),
        before_fields=", ".join(_get_before_fields(model).values()),
        trial_fields=", ".join(_get_trial_fields(model).values()),
        initialize_latents=_indent_block(initializations, 4),
        predict=_indent_block(_generate_prediction(model), 3),
        chosen_value=_generate_value(model, "chosen"),
        position_value=_generate_value(model, "position"),
        compute_signals=_indent_block(_generate_signal_computations(model), 3),
        update=_indent_block(_generate_update(model), 3),
    )


def get_tuple_fields(model: LearningModel) -> dict[str, list[str]]:
    """Return the fields of each named tuple that the model's functions receive."""
    return {
        "Parameters": list(model.parameters),
        "State": list(model.state),
        "Trial": list(_get_trial_fields(model)),
        "TrialBeforeChoice": list(_get_before_fields(model)),
    }


def create_trial_loop(
    model: LearningModel, width: int = 1, is_binary: bool = False
) -> Callable[..., None]:
    """Return the model's ``run_trials`` as a Python function that writes ``width`` lanes.

    With ``is_binary``, every decision must have two options; the compiler then unrolls the loops.
    """
    namespace = {name: value for name, value in vars(layout).items() if name.isupper()}
    namespace |= {"__name__": __name__, "math": math, "get_lane": get_lane, "WIDTH": width}
    namespace |= {
        "inf": math.inf,
        "nan": math.nan,
        "INDEX_MASK": _INDEX_MASK,
        "IS_BINARY": is_binary,
    }
    namespace |= {name: namedtuple(name, keys) for name, keys in get_tuple_fields(model).items()}
    namespace |= get_model_functions(model)
    exec(compile(generate_source(model), f"<loop of model {model.name}>", "exec"), namespace)
    return namespace["run_trials"]
