import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from putamen.pipeline.errors import InputError
from putamen.pipeline.io.tables import MAX_TABLE_BYTES, read_table

CLEAN = "id,cue,gain\n007,café,1.5\n8,NA,\n"
CELLS = {"id": ["007", "8"], "cue": ["café", "NA"], "gain": ["1.5", ""]}


def read_content(tmp_path, content, expected=("id", "gain")):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, expected)


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", "\n,,\n")),
        "Study 1, exported today\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Exported by,someone,today\n" + CLEAN,
        CLEAN.replace("id,cue,gain", " ID ,cue,Gain"),
        CLEAN.replace("8,NA,", "# a remark,,\n8,NA,"),
        CLEAN.replace("8,NA,", "id,cue,gain\n# a remark\n8,NA"),
        '"id","cue","gain"\n"007","café","1.5"\n"8","NA",""',
        ",id,cue,gain\n0,007,café,1.5\n1,8,NA,\n",
        '"id" "cue" "gain"\n"1" "007" "café" 1.5\n"4" "8" "NA" ""\n',
    ],
)
def test_read_table_ignores_encoding_and_layout(content, tmp_path):
    assert read_content(tmp_path, content).to_dict("list") == CELLS


@given(st.text(st.characters(categories=["L"]), min_size=1, max_size=12))
def test_read_table_decodes_valid_utf8(tmp_path_factory, text):
    content = f"id,gain\n1,контроль\n2,{text}\n"
    assert read_content(tmp_path_factory.mktemp("table"), content)["gain"].tolist() == [
        "контроль",
        text,
    ]


@pytest.mark.parametrize(
    "cell",
    [
        '<p style="color: rgb(0, 0, 0);\n top: 0">\nLeft, or right?</p>',
        "a\n\nb",
        "a\n",
        "x" * 200_000,
    ],
    ids=["html", "empty-line", "trailing-newline", "long"],
)
def test_read_table_parses_multiline_quoted_cell(cell, tmp_path):
    quoted = cell.replace('"', '""')
    table = read_content(tmp_path, f'id,page,gain\n1,"{quoted}",5\n2,"{quoted}",6\n')
    assert table["gain"].tolist() == ["5", "6"]
    assert table["page"].tolist() == [cell.strip()] * 2
    assert table.index.tolist() == [2, 3 + cell.count("\n")]


def test_read_table_indexes_rows_by_line_number(tmp_path):
    assert read_content(tmp_path, 'Title\nid,gain\n\n"a\nb",1\nc,2\n').index.tolist() == [4, 6]


def test_read_table_finds_header_without_expected_names(tmp_path):
    assert read_content(tmp_path, "My atlas\nindex\tname\n1\ta, b\n", ()).to_dict("list") == {
        "index": ["1"],
        "name": ["a, b"],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (b"PK\x03\x04\x00\x00\x81\x8d", "not plain text"),
        (CLEAN + "9,x,1,5\n", "line 4: the row has 4 cells and the header 3"),
        ("id,gain\n1,5,a\n2,6,b\n", "either the first or the last column has no name"),
        ('"id","gain"\n"1","5","6"\n"2","6","7"\n', "row.names = FALSE"),
        ("id,gain\n1,0,5\n1,1,5\n", "line 2: the row has 3 cells"),
        (CLEAN + "9,1\n", "line 4: the row has 2 cells"),
        ("id,cue,gain\n1,a,1\n2,b", "line 3: the row has 2 cells"),
        (CLEAN + '9,"x,1\n10,y,1\n', "line 4: a quotation mark"),
        (CLEAN + '9,"x,1\n10,y",1\n', "line 4: a quotation mark"),
        ("id,gain,gain\n1,2,3\n", "two columns are named 'gain'"),
    ],
)
def test_read_table_rejects_malformed_table(content, message, tmp_path):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read_content(tmp_path, content)


def test_read_table_rejects_oversized_file(tmp_path):
    with (path := tmp_path / "large.tsv").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 67,108,864"):
        read_table(path)


TEXT = st.text(st.sampled_from(list("ab1é祸 ,;\t\"'.")), max_size=6)


@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_read_table_round_trips_csv_writer_output(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        numbered = ((index, *row) for index, row in enumerate(rows))
        csv.writer(file, delimiter=separator).writerows([("id", "x", "y"), *numbered])
    assert read_table(path, ["id"])[["x", "y"]].to_numpy().tolist() == [
        [cell.strip() for cell in row] for row in rows
    ]


@given(st.binary(max_size=60) | st.text('id,\t"\n\r;1 ', max_size=60).map(str.encode))
def test_read_table_returns_table_or_input_error_for_any_bytes(tmp_path_factory, content):
    try:
        table = read_content(tmp_path_factory.mktemp("table"), content)
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert table.index.is_monotonic_increasing
