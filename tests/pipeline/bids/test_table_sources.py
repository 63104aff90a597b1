"""Directories and workbooks give the same dataset as a single table."""

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bids import parse_test_study, write_events
from support.events import simulate_table

from putamen.pipeline.bids.dataset import read_choice_table
from putamen.pipeline.bids.table_sources import is_table_source
from putamen.pipeline.errors import InputError
from putamen.pipeline.io import workbooks
from putamen.pipeline.io.file_labels import create_file_labels

TABLE = simulate_table(3, 24)
PARTS = {
    number: rows.drop(columns="participant_id") for number, rows in TABLE.groupby("participant_id")
}


def read_source(path, rules=""):
    text = f'task = "x"\n[decisions]\nchoice = "choice"\noutcome = "outcome"\n{rules}'
    return read_choice_table(path, parse_test_study(text))


def write_files(directory, tables):
    for name, table in tables.items():
        path = directory / name
        path.parent.mkdir(exist_ok=True)
        if path.suffix == ".xlsx":
            table.to_excel(path, index=False)
        else:
            table.to_csv(path, index=False)


def write_sheets(path, tables):
    with pd.ExcelWriter(path) as writer:
        for name, table in tables.items():
            table.to_excel(writer, sheet_name=name, index=False)
    return path


def assert_equals_table(dataset, label="sub-{}"):
    decisions = dataset.decisions
    assert (
        decisions["participant_id"].tolist() == TABLE["participant_id"].map(label.format).tolist()
    )
    assert decisions["choice"].tolist() == TABLE["choice"].tolist()
    assert decisions["outcome"].tolist() == TABLE["outcome"].tolist()


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("sub-0{0}.csv", "sub-0{}"),
        ("sub-0{0}_task-x_beh.csv", "sub-0{}"),
        ("bandit_P{0}.CSV", "sub-P{}"),
        ("subject-{0}.xlsx", "sub-{}"),
        ("{0}_bandit_2024-03-1{0}_10h1{0}.05.123.csv", "sub-{}"),
        ("{0}_bandit_2024_Mar_1{0}_101{0}.csv", "sub-{}"),
        ("P{0}/choices.csv", "sub-P{}"),
        ("被试{0}.csv", "sub-BeiShi{}"),
    ],
)
def test_read_choice_table_labels_participants_from_file_names(tmp_path, name, label):
    write_files(tmp_path, {name.format(number): rows for number, rows in PARTS.items()})
    assert is_table_source(tmp_path)
    assert_equals_table(read_source(tmp_path), label)


def test_read_choice_table_prefers_participant_column_to_file_name(tmp_path):
    write_files(
        tmp_path,
        {f"log{9 - number}.csv": rows.assign(subject=number) for number, rows in PARTS.items()},
    )
    assert_equals_table(read_choice_table(tmp_path))


def split_halves(first_name, second_name):
    return {
        name.format(number): half.assign(trial=range(12))
        for number, rows in PARTS.items()
        for name, half in ((first_name, rows[:12]), (second_name, rows[12:]))
    }


def test_read_choice_table_orders_runs_by_file_name_number(tmp_path):
    write_files(tmp_path, split_halves("{}_run2.csv", "{}_run10.csv"))
    dataset = read_source(tmp_path)
    assert_equals_table(dataset)
    assert dataset.decisions["run"].nunique() == 6


def test_read_choice_table_requires_pattern_and_order_for_ambiguous_names(tmp_path):
    write_files(tmp_path, split_halves("{}_pre.csv", "{}_post.csv"))
    pattern = 'file_name = "{participant}_{session}"\n'
    with pytest.raises(InputError, match=r"1_post.csv: .*decisions.file_name"):
        read_source(tmp_path)
    with pytest.raises(InputError, match="nothing says which came first"):
        read_source(tmp_path, pattern)
    assert_equals_table(read_source(tmp_path, pattern + 'order = ["pre", "post"]'))


@pytest.mark.parametrize("columns", [["trial", "choice", "outcome"], ["choice", "outcome"]])
def test_read_choice_table_rejects_two_files_of_one_run(tmp_path, columns):
    names = ["sub-1.csv", "sub-2.csv", "sub-2 (copy).csv"]
    write_files(tmp_path, {name: PARTS[number][columns] for number, name in enumerate(names, 1)})
    with pytest.raises(InputError, match=r"sub-2.*csv, line 2: .*first in .*sub-2"):
        read_source(tmp_path)


def test_read_choice_table_warns_of_skipped_files(tmp_path):
    write_files(tmp_path, {f"{number}.csv": rows for number, rows in PARTS.items()})
    write_files(
        tmp_path, {"4.csv": PARTS[1].head(0), "ages.csv": pd.DataFrame({"id": [1], "age": 9})}
    )
    (tmp_path / "notes.txt").write_text("one, two\nthree, four, five\n")
    (tmp_path / "._1.csv").write_bytes(b"\0\5")
    dataset = read_source(tmp_path)
    assert_equals_table(dataset)
    assert dataset.record.cautions[0].endswith("4.csv, ages.csv, notes.txt.")


def test_read_choice_table_names_file_of_invalid_row(tmp_path):
    tables = PARTS | {2: PARTS[2].astype(str).replace({"outcome": {"1": "win"}})}
    write_files(tmp_path, {f"{number}.csv": rows for number, rows in tables.items()})
    with pytest.raises(InputError, match=r"2\.csv, line \d+: outcome is 'win'"):
        read_source(tmp_path)


def test_read_choice_table_rejects_row_of_totals(tmp_path):
    write_files(tmp_path, {f"{number}.csv": rows for number, rows in PARTS.items()})
    with (tmp_path / "2.csv").open("a") as file:
        file.write("Total,left,1\n")
    with pytest.raises(InputError, match=r"2\.csv, line 26: trial is 'Total'"):
        read_source(tmp_path)


def test_is_table_source_is_false_for_bids_dataset(tmp_path):
    write_files(tmp_path, {"ages.csv": TABLE})
    write_events(tmp_path, "sub-01_ses-1_task-x", TABLE)
    assert not is_table_source(tmp_path)


def test_read_choice_table_finds_sheet_by_columns(tmp_path):
    sheets = {"about": pd.DataFrame({"note": ["pilot"]}), "data": TABLE}
    assert_equals_table(read_source(write_sheets(tmp_path / "a.xlsx", sheets)))


def test_read_choice_table_rejects_ambiguous_sheets(tmp_path):
    path = write_sheets(tmp_path / "a.xlsx", {f"P{number}": rows for number, rows in PARTS.items()})
    with pytest.raises(InputError, match=r"P1, P2, P3 .*decisions.sheet"):
        read_source(path)
    with pytest.raises(InputError, match="no sheet matches"):
        read_source(path, 'sheet = "P4"')
    assert_equals_table(read_source(path, 'sheet = "*"'), "sub-P{}")


def test_read_choice_table_names_workbook_row_number(tmp_path):
    path = tmp_path / "a.xlsx"
    TABLE.assign(page="a\nb").to_excel(path, index=False, startrow=2, startcol=1)
    workbook = openpyxl.load_workbook(path)
    workbook.active["B1"] = "Bandit study"
    workbook.active["E9"] = "#DIV/0!"
    workbook.save(path)
    with pytest.raises(InputError, match=r"a.xlsx, line 9: outcome is '#DIV/0!'"):
        read_source(path)


def test_read_choice_table_reads_text_with_workbook_extension(tmp_path):
    TABLE.to_csv(tmp_path / "a.xls", sep="\t", index=False)
    assert_equals_table(read_source(tmp_path / "a.xls"))


def test_read_choice_table_rejects_damaged_or_oversized_workbook(tmp_path, monkeypatch):
    path = write_sheets(tmp_path / "a.xlsx", {"data": TABLE})
    monkeypatch.setattr(workbooks, "MAX_UNCOMPRESSED_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is 1,000"):
        read_source(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="the workbook cannot be read"):
        read_source(path)


def test_read_choice_table_accepts_labels_in_any_script(read_frame):
    names = {1: "张伟", 2: "章伟", 3: "Иван"}
    table = TABLE.assign(
        participant_id=TABLE["participant_id"].map(names),
        session=["早"] * 12 + ["晚"] * 12 + ["早"] * 48,
        choice=TABLE["choice"].map({"left": "左", "right": "右"}),
    )
    dataset = read_frame(table)
    assert set(dataset.participants["source_id"]) == set(names.values())
    assert dataset.participants["participant_id"].str.fullmatch("sub-[A-Za-z0-9]+").all()
    assert dataset.decisions["run"].nunique() == 4
    assert set(dataset.decisions["choice"]) == {"左", "右"}


@given(st.sets(st.text(max_size=4), max_size=8))
@pytest.mark.slow
def test_create_file_labels_returns_distinct_alphanumeric_labels(texts):
    labels = create_file_labels(texts).values()
    assert len({label.casefold() for label in labels}) == len(texts)
    assert all(label.isascii() and label.isalnum() for label in labels)
