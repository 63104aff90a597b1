from functools import partial

import numpy as np
import pytest
from support.error_rates import compute_rate_limit
from support.group_nulls import NULLS, flip_signs, measure_false_positive_rate, split_sample

from putamen.pipeline.config.group import GroupSection

pytestmark = pytest.mark.slow

SETTINGS = GroupSection(permutations=119)


@pytest.mark.parametrize(
    "name", ["12 participants, 2 covariates", "26 participants, half missing", "5 v 25, SD 3:1"]
)
def test_run_familywise_test_controls_false_positives_in_simulated_nulls(name):
    rate = measure_false_positive_rate(NULLS[name], SETTINGS, 200, np.random.default_rng(0))
    assert rate <= compute_rate_limit(200, 5)


@pytest.mark.parametrize("create_null", [flip_signs, partial(split_sample, first=8)])
def test_run_familywise_test_controls_false_positives_in_real_images(real_data, create_null):
    rng = np.random.default_rng(0)
    rate = measure_false_positive_rate(partial(create_null, data=real_data), SETTINGS, 25, rng)
    assert rate <= compute_rate_limit(25, 5)
