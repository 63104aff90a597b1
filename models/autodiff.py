"""Forward-mode automatic differentiation in numba, by dual numbers.

A dual number is a SIMD vector: lane 0 holds a value, and each other lane its derivative by one
parameter. Arithmetic, comparisons and the scalar functions of ``math`` and NumPy are defined on it,
so code written for floats also computes derivatives when it is given dual numbers.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float64, int64, types
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    overload,
    register_model,
    type_callable,
)

_REAL_TYPES = (types.Float, types.Integer, types.Boolean)
_FLAGS = ("contract",)


class Dual(types.Type):
    """The numba type of a value with ``width - 1`` derivatives."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"dual{width}")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, _REAL_TYPES) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, _REAL_TYPES) else None


@register_model(Dual)
class _DualModel(models.PrimitiveModel):
    def __init__(self, manager: Any, dual_type: Dual) -> None:
        super().__init__(manager, dual_type, ir.VectorType(ir.DoubleType(), dual_type.width))


def _get_lane_index(lane: int) -> Any:
    return ir.Constant(ir.IntType(32), lane)


def _fill_vector(width: int, number: float) -> Any:
    return ir.Constant(ir.VectorType(ir.DoubleType(), width), [number] * width)


def _extract_value(context: Any, builder: Any, operand: Any, operand_type: Any) -> Any:
    if isinstance(operand_type, Dual):
        return builder.extract_element(operand, _get_lane_index(0))
    return context.cast(builder, operand, operand_type, float64)


def _extract_values(context: Any, builder: Any, signature: Any, operands: Any) -> list[Any]:
    pairs = zip(operands, signature.args, strict=True)
    return [_extract_value(context, builder, *pair) for pair in pairs]


def _scale_vector(builder: Any, vector: Any, factor: Any) -> Any:
    width = vector.type.count
    first = builder.insert_element(vector, factor, _get_lane_index(0))
    mask = ir.Constant(ir.VectorType(ir.IntType(32), width), [0] * width)
    return builder.fmul(vector, builder.shuffle_vector(first, first, mask), flags=_FLAGS)


def _cast_to_dual(context: Any, builder: Any, source_type: Any, dual_type: Dual, value: Any) -> Any:
    number = context.cast(builder, value, source_type, float64)
    return builder.insert_element(_fill_vector(dual_type.width, 0.0), number, _get_lane_index(0))


def _promote_operands(context: Any, builder: Any, signature: Any, operands: Any) -> list[Any]:
    pairs = zip(operands, signature.args, strict=True)
    return [context.cast(builder, *pair, signature.return_type) for pair in pairs]


def _register_overload(
    functions: tuple[Any, ...], arity: int, lower: Any, result_type: Any = None
) -> None:
    """Register ``lower`` for calls of ``functions`` that have a dual number among the operands."""

    def infer_type(*operands: Any) -> Any:
        duals = {operand for operand in operands if isinstance(operand, Dual)}
        if len(duals) == 1 and all(isinstance(item, (Dual, *_REAL_TYPES)) for item in operands):
            return result_type or duals.pop()
        return None

    # numba reads the typer's parameter list.
    typer = (lambda x: infer_type(x)) if arity == 1 else (lambda x, y: infer_type(x, y))
    patterns: list[tuple[Any, ...]] = [(Dual,) * arity]
    if arity == 2:
        patterns += [pair for real in _REAL_TYPES for pair in ((Dual, real), (real, Dual))]
    for function in functions:
        type_callable(function)(lambda context: typer)
        for pattern in patterns:
            lower_builtin(function, *pattern)(lower)


def _lower_sum(instruction: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        left, right = _promote_operands(context, builder, signature, operands)
        return getattr(builder, instruction)(left, right, flags=_FLAGS)

    return lower


def _apply_chain_rule(builder: Any, value: Any, terms: list[Any]) -> Any:
    total = terms[0] if len(terms) == 1 else builder.fadd(*terms, flags=_FLAGS)
    return builder.insert_element(total, value, _get_lane_index(0))


def _scale_dual_operands(builder: Any, signature: Any, operands: Any, partials: Any) -> list[Any]:
    return [
        _scale_vector(builder, operand, partial)
        for operand, operand_type, partial in zip(operands, signature.args, partials, strict=True)
        if isinstance(operand_type, Dual)
    ]


def _lower_product(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    left, right = _extract_values(context, builder, signature, operands)
    terms = _scale_dual_operands(builder, signature, operands, (right, left))
    if len(terms) == 1:
        return terms[0]
    return _apply_chain_rule(builder, builder.fmul(left, right), terms)


def _lower_quotient(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    left, right = _extract_values(context, builder, signature, operands)
    value = builder.fdiv(left, right)
    inverse = builder.fdiv(ir.Constant(ir.DoubleType(), 1.0), right)
    partials = (inverse, builder.fneg(builder.fmul(value, inverse)))
    terms = _scale_dual_operands(builder, signature, operands, partials)
    return _apply_chain_rule(builder, value, terms)


def _lower_comparison(symbol: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        return compare(symbol, *_extract_values(context, builder, signature, operands))

    return lower


def _lower_extremum(symbol: str) -> Any:
    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        left, right = _extract_values(context, builder, signature, operands)
        first, second = _promote_operands(context, builder, signature, operands)
        return builder.select(builder.fcmp_ordered(symbol, right, left), second, first)

    return lower


def _lower_differentiable(rule: Callable[..., tuple[float, ...]]) -> Any:
    """``rule`` returns a function's value, and its partial derivative by each operand."""

    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        values = _extract_values(context, builder, signature, operands)
        rule_signature = types.UniTuple(float64, len(values) + 1)(*[float64] * len(values))
        result = context.compile_internal(builder, rule, rule_signature, values)
        value, *partials = (builder.extract_value(result, i) for i in range(len(values) + 1))
        terms = _scale_dual_operands(builder, signature, operands, partials)
        return _apply_chain_rule(builder, value, terms)

    return lower


def _lower_piecewise_constant(function: Callable[[float], Any]) -> Any:
    def lower(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        values = _extract_values(context, builder, signature, operands)
        return context.compile_internal(
            builder, lambda x: function(x), signature.return_type(float64), values
        )

    return lower


# An infinite partial derivative would turn the zero derivatives in other lanes into NaN, so the
# rules give 0 at such a point.
def _differentiate_exp(x: float) -> tuple[float, float]:
    value = math.exp(x)
    return value, value if value < math.inf else 0.0


def _differentiate_sqrt(x: float) -> tuple[float, float]:
    value = math.sqrt(x)
    return value, 0.5 / value if value > 0 else 0.0


def _differentiate_tanh(x: float) -> tuple[float, float]:
    value = math.tanh(x)
    return value, 1 - value * value


def _differentiate_power(base: float, exponent: float) -> tuple[float, float, float]:
    value = base**exponent
    by_base = exponent * value / base if base != 0 else 1.0 * (exponent == 1)
    return value, by_base, value * math.log(base) if base > 0 else 0.0


def _differentiate_log_add_exp(x: float, y: float) -> tuple[float, float, float]:
    value = np.logaddexp(x, y)
    return value, math.exp(x - value), math.exp(y - value)


_DERIVATIVE_RULES: dict[tuple[Any, ...], Callable[..., tuple[float, ...]]] = {
    (operator.neg,): lambda x: (-x, -1.0),
    (operator.pos, float): lambda x: (x, 1.0),
    (abs, math.fabs, np.abs): lambda x: (abs(x), math.copysign(1.0, x)),
    (math.exp, np.exp): _differentiate_exp,
    (math.expm1, np.expm1): lambda x: (math.expm1(x), math.exp(x)),
    (math.log, np.log): lambda x: (math.log(x), np.divide(1.0, x)),
    (math.log2, np.log2): lambda x: (math.log2(x), np.divide(1 / math.log(2), x)),
    (math.log10, np.log10): lambda x: (math.log10(x), np.divide(1 / math.log(10), x)),
    (math.log1p, np.log1p): lambda x: (math.log1p(x), np.divide(1.0, 1 + x)),
    (math.sqrt, np.sqrt): _differentiate_sqrt,
    (math.tanh, np.tanh): _differentiate_tanh,
    (math.sin, np.sin): lambda x: (math.sin(x), math.cos(x)),
    (math.cos, np.cos): lambda x: (math.cos(x), -math.sin(x)),
    (math.erf,): lambda x: (math.erf(x), 2 / math.sqrt(math.pi) * math.exp(-x * x)),
    (math.erfc,): lambda x: (math.erfc(x), -2 / math.sqrt(math.pi) * math.exp(-x * x)),
    (operator.pow, operator.ipow, pow, math.pow, np.power): _differentiate_power,
    (np.logaddexp,): _differentiate_log_add_exp,
}
_PIECEWISE_CONSTANT = {
    types.boolean: (bool, operator.not_, math.isnan, math.isinf, math.isfinite, np.isnan),
    int64: (int, round, math.floor, math.ceil),
    float64: (np.sign, np.floor, np.ceil),
}
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


def _register_operations() -> None:
    for real_type in _REAL_TYPES:
        lower_cast(real_type, Dual)(_cast_to_dual)
    _register_overload((operator.add, operator.iadd), 2, _lower_sum("fadd"))
    _register_overload((operator.sub, operator.isub), 2, _lower_sum("fsub"))
    _register_overload((operator.mul, operator.imul), 2, _lower_product)
    _register_overload((operator.truediv, operator.itruediv), 2, _lower_quotient)
    _register_overload((min, np.minimum), 2, _lower_extremum("<"))
    _register_overload((max, np.maximum), 2, _lower_extremum(">"))
    for symbol, comparison in _COMPARISONS.items():
        _register_overload((comparison,), 2, _lower_comparison(symbol), types.boolean)
    for functions, rule in _DERIVATIVE_RULES.items():
        _register_overload(functions, rule.__code__.co_argcount, _lower_differentiable(rule))
    for result_type, functions in _PIECEWISE_CONSTANT.items():
        for function in functions:
            _register_overload((function,), 1, _lower_piecewise_constant(function), result_type)


_register_operations()


@intrinsic(prefer_literal=True)
def view_as_duals(typing_context: Any, array_type: Any, width_type: Any) -> Any:
    """View a contiguous float array of shape (n, width) as n dual numbers."""
    # LLVM would otherwise assume that each vector is aligned to its whole size.
    view_type = types.Array(Dual(width_type.literal_value), 1, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        source = context.make_array(array_type)(context, builder, operands[0])
        view = context.make_array(view_type)(context, builder)
        item_size = context.get_constant(types.intp, 8 * width_type.literal_value)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=[builder.extract_value(source.shape, 0)],
            strides=[item_size],
            itemsize=item_size,
            meminfo=None,
        )
        return view._getvalue()

    return view_type(array_type, width_type), generate


@intrinsic(prefer_literal=True)
def create_variable(typing_context: Any, value_type: Any, lane_type: Any, width_type: Any) -> Any:
    """Return a dual number of ``width`` lanes, whose derivative is 1 in ``lane`` and else 0."""
    dual_type = Dual(width_type.literal_value)

    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        constant = _cast_to_dual(context, builder, value_type, dual_type, operands[0])
        return builder.insert_element(constant, ir.Constant(ir.DoubleType(), 1.0), operands[1])

    return dual_type(value_type, lane_type, width_type), generate


@intrinsic
def _extract_lane(typing_context: Any, dual_type: Any, lane_type: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.extract_element(*operands)

    return float64(dual_type, int64), generate


def get_lane(number: Any, lane: int) -> float:
    """Return the value (lane 0) or a derivative of a dual number. A float's derivatives are 0."""
    return float(number) if lane == 0 else 0.0


@overload(get_lane, strict=False, jit_options={"forceinline": True, "no_cfunc_wrapper": True})
def _select_get_lane(number: Any, lane: Any) -> Any:
    if isinstance(number, Dual):
        return lambda number, lane: _extract_lane(number, lane)
    return lambda number, lane: float(number) if lane == 0 else 0.0
