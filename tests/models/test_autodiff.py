import math

import numba
import numpy as np
import pytest

from putamen.models.autodiff import create_variable, get_lane

pytestmark = pytest.mark.slow


def compute_arithmetic(x, y):
    total = 0
    total += x * y - 2 / x + (1 - y) * 3 + -x + True * y
    total *= x / y
    return total - abs(x - 3 * y) + float(y) / 4 + int(5 * x) * x


def compute_functions(x, y):
    total = math.exp(x) + np.exp(-y) + math.log(x) + np.log1p(y) + math.expm1(y) + math.log2(x)
    total += math.sqrt(x) + np.tanh(y) + math.sin(x) * math.cos(y) + math.erf(x) + math.erfc(y)
    return total + x**y + 2**x + y**3 + np.logaddexp(x, y) + math.log10(y)


def compute_branches(x, y):
    first = x if x > y else 0.5
    return first + min(x, y) + max(y, 0.7) * max(0, x) + (x <= 1) * y + (y != x)


def compute_singular_terms(x, y):
    zero = 0 * x
    return zero**y + math.sqrt(zero) + 1 / (1 + np.exp(2000 * y)) + x


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    "function", [compute_arithmetic, compute_functions, compute_branches, compute_singular_terms]
)
def test_dual_numbers_match_finite_differences(function):
    compiled = numba.njit(function)

    @numba.njit
    def differentiate(x, y):
        result = compiled(create_variable(x, 1, 4), create_variable(y, 2, 4))
        return get_lane(result, 0), get_lane(result, 1), get_lane(result, 2), get_lane(result, 3)

    step = 1e-6
    for x, y in np.random.default_rng(0).uniform(0.4, 2, (20, 2)):
        by_x = (function(x + step, y) - function(x - step, y)) / (2 * step)
        by_y = (function(x, y + step) - function(x, y - step)) / (2 * step)
        expected = (function(x, y), by_x, by_y, 0)
        np.testing.assert_allclose(differentiate(x, y), expected, rtol=1e-6, atol=1e-7)
