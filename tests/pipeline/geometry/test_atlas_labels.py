import pytest

from putamen.pipeline.errors import InputError
from putamen.pipeline.geometry.atlas_labels import read_labels

FORMATS = {
    "bids": "index\tname\tcolor\n1\tLeft Put\t#ff0000\n2\tCa 2\t#00ff00\n",
    "spreadsheet": '\ufeffName;Volume;ID\r\n"Left Put";30;1\r\n;;\r\nCa 2;40;2\r\n',
    "titled": "My atlas\n\nindex,name\n1,Left Put\n2,Ca 2\n",
    "headless": "1,Left Put\n2.0,Ca 2\n",
    "freesurfer": '# colours\n0 Unknown 0 0 0 0\n1  Left Put  9 8 7 0\n2  "Ca 2"  1 2 3 0\n',
    "workbench": "Left Put\n1 144 246 45 255\nCa 2\n2 34 165 59 255\n",
    "names": "Left Put\nCa 2\n\n",
    "background first": "Background\nLeft Put\nCa 2",
    "one column": "name\nLeft Put\nCa 2",
}


@pytest.mark.parametrize("text", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_read_labels_supports_every_format(tmp_path, text, encoding):
    path = tmp_path / "labels.txt"
    path.write_text(text if encoding == "utf-8" else text.lstrip("\ufeff"), encoding=encoding)
    assert read_labels(path, 2) == {1: "Left Put", 2: "Ca 2"}


@pytest.mark.parametrize("text", ["", "Title\na\nb", "1 a\n1 b\n", "name,colour\na,red\nb,blue\n"])
def test_read_labels_rejects_invalid_file(tmp_path, text):
    path = tmp_path / "labels.csv"
    path.write_text(text)
    with pytest.raises(InputError, match=r"labels\.csv"):
        read_labels(path, 2)
