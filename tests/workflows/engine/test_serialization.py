import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.record import Record
from putamen.workflows.engine.serialization import read_result, write_result
from putamen.workflows.engine.slurm_client import JobId

SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
VALUES = st.recursive(
    SCALARS,
    lambda items: (
        st.lists(items)
        | st.tuples(items, items)
        | st.dictionaries(st.text() | st.tuples(st.text(), st.integers()), items)
        | st.builds(Record, facts=st.dictionaries(st.text(), items))
    ),
    max_leaves=10,
)
FRAME = pd.DataFrame(
    {
        "float": np.float32([0.1, np.nan, np.inf]),
        "text": ["007", None, "n/a"],
        "objects": pd.Series([("a", 1), None, 2.5], dtype=object),
        "object text": pd.Series(["a", "b", "c"], dtype=object),
        "boolean": pd.array([True, None, False], "boolean"),
        "count": pd.array([1, None, 2**60 + 1], "Int64"),
        "category": pd.Categorical(["b", None, "a"], ["b", "a"], ordered=True),
        "date": pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
        3: [True, False, True],
    }
)


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "result.npz"

    def write_and_read(value):
        write_result(path, value)
        return read_result(path)

    return write_and_read


@given(value=VALUES)
def test_read_result_restores_nested_types_and_order(round_trip, value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        np.arange(6, dtype=np.int16).reshape(2, 3),
        np.array([[("a", 1), None]], object),
        np.array(["a", "bc"]),
        np.float32(0.1),
        np.float64(0.1),
        np.True_,
        JobId("1", "cluster"),
        {"a"},
    ],
    ids=repr,
)
def test_read_result_restores_arrays_scalars_and_named_tuples(round_trip, value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.iloc[:0],
        FRAME.iloc[[2, 2, 0], [0, 0, 1]],
        FRAME.set_index(["text", "boolean"]),
        FRAME.set_index("text")[[]],
        pd.DataFrame(),
    ],
)
def test_read_result_restores_table_dtypes_and_labels(round_trip, frame):
    pd.testing.assert_frame_equal(round_trip(frame), frame, check_exact=True, check_index_type=True)


def test_read_result_restores_series_name_and_index(round_trip):
    series = FRAME.set_index("text")["count"]
    pd.testing.assert_series_equal(round_trip(series), series)


def test_write_result_rejects_a_value_that_is_not_data(tmp_path):
    with pytest.raises(TypeError, match="function"):
        write_result(tmp_path / "result.npz", [print])


@pytest.mark.parametrize(
    "tree",
    [
        ["record", "pathlib", "Path", ["dict"]],
        ["record", "putamen.workflows.engine.serialization", "Path", ["dict"]],
        ["record", "putamen.pipeline.io.record", "get_record_path", ["dict"]],
        ["record", "putamen.pipeline.io.record", "Record", ["dict", ["tuple", "write", 1]]],
        ["array", 0],
        ["unknown"],
    ],
)
def test_read_result_rejects_other_classes_and_pickled_arrays(tmp_path, tree):
    path = tmp_path / "result.npz"
    encoded = np.frombuffer(json.dumps(tree).encode(), np.uint8)
    np.savez(path, np.array([Path()], object), tree=encoded)
    with pytest.raises(InputError, match="not a step's result"):
        read_result(path)


def test_read_result_rejects_a_pickle(tmp_path):
    path = tmp_path / "result.npz"
    path.write_bytes(pickle.dumps([1]))
    with pytest.raises(InputError, match="not a step's result"):
        read_result(path)
