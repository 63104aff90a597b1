import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from putamen.pipeline.io.images import Grid
from putamen.pipeline.io.output_paths import OutputPaths
from putamen.pipeline.io.writers import (
    create_nifti,
    read_output_table,
    write_atomically,
    write_image,
    write_table,
    write_text,
    write_volumes,
)


def test_write_table_escapes_formulas_and_round_trips(tmp_path):
    choices = ["=1+1", "-1", "+a", "@b", "'=c", "007", "-1e3"]
    table = pd.DataFrame({"choice": choices, "=x": -1.5, "learner": True})
    lines = write_table(tmp_path / "t.tsv", table).read_text().splitlines()
    assert lines[0] == "choice\t'=x\tlearner"
    assert [line.split("\t")[0] for line in lines[1:]] == [
        "'=1+1",
        "-1",
        "'+a",
        "'@b",
        "''=c",
        "007",
        "-1e3",
    ]
    assert lines[1].endswith("\t-1.5\ttrue")
    pd.testing.assert_frame_equal(read_output_table(tmp_path / "t.tsv"), table)


def test_write_atomically_keeps_old_file_on_failure(tmp_path):
    path = write_text(tmp_path / "a.txt", "old")
    with pytest.raises(OSError, match="full"), write_atomically(path) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


def test_write_volumes_writes_valid_nifti(tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 4, 5, 6)).astype(np.float32)
    values[0] = 0
    voxels = np.flatnonzero(values[..., 0].ravel(order="F"))
    grid = Grid((3, 4, 5), np.diag([2.0, -3, 4, 1]))
    rows = values.reshape(-1, 6, order="F")[voxels].T
    image = nib.load(write_volumes(tmp_path / "a.nii.gz", rows, 6, voxels, grid))
    assert np.array_equal(image.get_fdata(), values)
    assert grid.matches(Grid.from_image(image))


@pytest.mark.parametrize(
    ("codes", "expected"), [((4, 4), (4, 4)), ((2, 0), (2, 0)), ((4, 1), (4, 4)), ((0, 1), (1, 1))]
)
def test_create_nifti_keeps_input_xform_codes(tmp_path, codes, expected):
    affine = nib.affines.from_matvec(np.diag([-2.0, 3, 4]), [10, -20, 30])
    source = nib.Nifti1Image(np.zeros((3, 4, 5), np.float32), affine)
    source.set_sform(affine, codes[0])
    source.set_qform(affine, codes[1])
    grid = Grid.from_image(source)
    for path in (
        write_image(tmp_path / "map.nii.gz", create_nifti(source.get_fdata(), grid)),
        write_volumes(tmp_path / "series.nii.gz", [np.ones(1)], 1, np.array([0]), grid),
    ):
        header = nib.load(path).header
        assert (header["sform_code"], header["qform_code"]) == expected
        assert np.allclose(header.get_sform(), affine)
        assert np.allclose(header.get_qform(), affine)


def test_output_paths_include_session_directory(tmp_path):
    outputs = OutputPaths(tmp_path, "maze", "MNI")
    image = outputs.get_run_image_path("sub-01_ses-pre_task-maze_run-2", "choice", "betaseries")
    assert image.parent == tmp_path / "sub-01" / "ses-pre" / "func"
    table = outputs.get_run_table_path("sub-01_task-maze_run-2", "joint", "design")
    assert table.parent == tmp_path / "sub-01" / "func"
