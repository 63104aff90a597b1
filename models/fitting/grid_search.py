"""Starting points from a grid over the nonlinear parameters.

With those held, the likelihood is concave in the linear parameters (beta, biases and the like), and
the model needs to run only once. So they are optimised at each node, at little cost.
"""

import itertools
import math
from functools import cache

import numpy as np

from putamen.models.arrays import Floats, Ints, Mask
from putamen.models.base import Softmax
from putamen.models.fitting.optimizer import maximize_objective
from putamen.models.fitting.transforms import create_identity_transform
from putamen.models.instance import ModelInstance
from putamen.models.parameters import LEARNING_RATE

type _Axes = tuple[tuple[float, ...], ...]

_TOLERANCE = 0.02
_TARGET_NODE_COUNT = 2000
_MAX_NODE_COUNT = 10_000
_MAX_DEFICIT = 10.0
"""A node whose log likelihood is further than this below the best is not a start."""
# Starts for each axis: at local maxima of the grid, and at good nodes that may flank a ridge.
_MAXIMA_PER_AXIS = 4
_FLANKS_PER_AXIS = 3


def _count_nodes(axes: _Axes) -> int:
    return math.prod(max(len(axis), 1) for axis in axes)


def select_grid_axes(instance: ModelInstance) -> _Axes | None:
    """Return each free parameter's grid, empty if it is linear; None if no grid search applies.

    Among many parameters, only every second or fourth value of a learning rate is a node.
    """
    parameters = instance.free_parameters
    if not isinstance(instance.definition.choice_rule, Softmax):
        return None
    if not all(parameter.grid or parameter.linear for parameter in parameters):
        return None
    grids = [parameter.grid for parameter in parameters]
    for stride in (1, 2, 4):
        axes = tuple(grid[::stride] if grid == LEARNING_RATE.grid else grid for grid in grids)
        if _count_nodes(axes) <= _TARGET_NODE_COUNT:
            break
    if instance.model.definition is None:
        return axes
    return (
        axes if _count_nodes(axes) <= _MAX_NODE_COUNT and instance.is_linear_as_declared else None
    )


@cache
def build_grid(axes: _Axes) -> tuple[Floats, Ints]:
    """Return the nodes (NaN along empty axes), each adjacent to the last, and their neighbours."""
    path: list[tuple[int, ...]] = [()]
    for axis in axes:
        steps = range(max(len(axis), 1))
        path = [(*node, i) for index, node in enumerate(path) for i in steps[:: (-1) ** index]]
    nodes = [
        [axis[i] if axis else np.nan for axis, i in zip(axes, node, strict=True)] for node in path
    ]
    indices = {node: index for index, node in enumerate(path)}
    moves = list(itertools.product([j for j, axis in enumerate(axes) if axis], (-1, 1)))
    neighbours = [
        [indices.get((*node[:j], node[j] + move, *node[j + 1 :]), index) for j, move in moves]
        for index, node in enumerate(path)
    ]
    return np.array(nodes, float), np.array(neighbours, np.int64)


def rank_values(values: Floats, margin: float) -> tuple[Ints, Mask]:
    """Return each row's descending order, and which entries are ``margin`` below the previous."""
    order = np.argsort(-values, axis=1, kind="stable")
    descending = np.take_along_axis(values, order, axis=1)
    is_distinct = np.ones(values.shape, bool)
    is_distinct[:, 1:] = descending[:, 1:] < descending[:, :-1] - margin
    return order, is_distinct


def _select_highest(values: Floats, is_candidate: Mask, count: int) -> Mask:
    """Mark the ``count`` highest candidates of each row. A plateau counts once."""
    order, is_distinct = rank_values(np.where(is_candidate, values, -np.inf), 1e-7)
    is_selected = np.empty(values.shape, bool)
    is_leading = is_distinct & (is_distinct.cumsum(axis=1) <= count)
    np.put_along_axis(is_selected, order, is_leading, axis=1)
    return is_selected & is_candidate


def find_grid_starts(
    instance: ModelInstance, axes: _Axes, participants: Ints
) -> tuple[Ints, Floats]:
    """Return the participant and the unscaled parameters of each start; at least one for each."""
    nodes, neighbours = build_grid(axes)
    starts = np.tile(nodes, (len(participants), 1, 1))
    transform = create_identity_transform(instance)
    starts[:, 0] = np.clip(np.nan_to_num(nodes[0]), transform.lower, transform.upper)
    row_participants = participants.repeat(len(nodes))
    is_held = ~np.isnan(nodes[0])
    rows = starts.reshape(len(row_participants), is_held.size)
    results = maximize_objective(
        instance, transform, rows, _TOLERANCE, participants=row_participants, is_held=is_held
    )
    values = results.sum(axis=0).reshape(len(participants), -1)

    is_near_best = values >= values.max(axis=1, keepdims=True) - _MAX_DEFICIT
    is_maximum = is_near_best.copy()
    for neighbour in neighbours.T:
        is_maximum &= values >= values[:, neighbour]
    axis_count = int(is_held.sum())
    is_start = _select_highest(values, is_maximum, max(1, _MAXIMA_PER_AXIS * axis_count))
    is_start |= _select_highest(values, is_near_best & ~is_maximum, _FLANKS_PER_AXIS * axis_count)
    return row_participants[is_start.ravel()], starts[is_start]
