"""Linear expressions of named terms, which are parsed and never evaluated."""

import ast
import math

MAX_EXPRESSION_LENGTH = 200
_CONSTANT = ""
_EXAMPLE = 'Use names, numbers, + - * / and parentheses, as in "0.5 * (value - unchosenValue)"'

type _Weights = dict[str, float]


def parse_linear_expression(expression: str) -> dict[str, float]:
    """Return the weight of each name in a linear expression.

    Parameters
    ----------
    expression : str
        Such as ``"value - 0.5 * unchosenValue"``.

    Returns
    -------
    dict of str to float
        The non-zero weights, in order of appearance. A constant term is dropped, as it does not
        change a centred regressor.

    Raises
    ------
    ValueError
        If the expression is not linear, or has no name with a non-zero weight.
    """
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise ValueError(
            f"the expression has {len(expression):,} characters, and the limit is "
            f"{MAX_EXPRESSION_LENGTH}"
        )
    text = " ".join(expression.replace("−", "-").replace("–", "-").split())
    try:
        tree = ast.parse(text, mode="eval")
    except SyntaxError as error:
        raise ValueError(f"{expression!r} is not an expression. {_EXAMPLE}") from error
    weights = {
        name: weight
        for name, weight in _collect_weights(tree.body).items()
        if name != _CONSTANT and weight != 0
    }
    if not weights:
        raise ValueError(f"{expression!r} is constant")
    if not all(map(math.isfinite, weights.values())):
        raise ValueError(f"{expression!r} has a weight that is not finite")
    return weights


def _collect_weights(node: ast.expr) -> _Weights:
    match node:
        case ast.Name(id=name):
            return {name: 1.0}
        case ast.Constant(value=int() | float() as number):
            return {_CONSTANT: float(number)}
        case ast.UnaryOp(op=ast.UAdd()):
            return _collect_weights(node.operand)
        case ast.UnaryOp(op=ast.USub()):
            return _scale_weights(_collect_weights(node.operand), -1.0)
        case ast.BinOp():
            left = _collect_weights(node.left)
            weights = _combine_weights(left, _collect_weights(node.right), node.op)
            if weights is not None:
                return weights
    raise ValueError(f"{ast.unparse(node)!r} is not linear in the signals. {_EXAMPLE}")


def _combine_weights(left: _Weights, right: _Weights, operator: ast.operator) -> _Weights | None:
    """Return the result of a binary operation, or None if it is not linear."""
    match operator:
        case ast.Add() | ast.Sub():
            sign = 1.0 if isinstance(operator, ast.Add) else -1.0
            return {name: left.get(name, 0) + sign * right.get(name, 0) for name in left | right}
        case ast.Mult() if left.keys() == {_CONSTANT}:
            return _scale_weights(right, left[_CONSTANT])
        case ast.Mult() if right.keys() == {_CONSTANT}:
            return _scale_weights(left, right[_CONSTANT])
        case ast.Div() if right.keys() == {_CONSTANT} and right[_CONSTANT] != 0:
            return _scale_weights(left, 1 / right[_CONSTANT])
    return None


def _scale_weights(weights: _Weights, factor: float) -> _Weights:
    return {name: factor * weight for name, weight in weights.items()}
