import json

import numpy as np
import pytest

from npudriver.program import Tensor
from npusim import Error
from npusim.inputs.labels import read_labels
from npusim.inputs.samples import Samples, labelled_table_of

NAMES = ["tench, Tinca tinca", "goldfish", "café owl"]
INPUT = Tensor("x", (1, 2), np.dtype(np.int8))


def lines(pattern, first=0):
    return "".join(pattern.format(number, name) + "\n" for number, name in enumerate(NAMES, first))


LABEL_FILES = {
    "plain": lines("{1}"),
    "Windows": "\ufeff" + lines("{1} \r") + "\r\n",
    "no last line end": lines("{1}").rstrip(),
    "numbered": lines("{:4}  {}"),
    "colons": lines("{}:{}"),
    "from one": lines("{}. {}", 1),
    "out of order": "".join(reversed(lines("{}\t{}").splitlines(keepends=True))),
    "spreadsheet": "index,name\n" + lines('"{}","{}",'),
    "spreadsheet with a title": "Fish,\n,\nid,name\n" + lines("{}.0,{}") + ",\n,\n",
    "names first": "Name;Class ID\n" + lines("{1};{0}"),
    "more columns": "index,mid,display_name,note\n" + lines('{0},/m/0{0},"{1}",checked'),
    "synsets": lines("n{:08} {}"),
    "list": json.dumps(NAMES),
    "Keras": json.dumps({number: [f"n{number:08}", name] for number, name in enumerate(NAMES)}),
    "Python": repr(dict(enumerate(NAMES))),
}


def labels_of(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(tmp_path / "labels.txt")


@pytest.mark.parametrize("form", LABEL_FILES)
def test_label_files_as_people_have_them(tmp_path, form):
    labels = labels_of(tmp_path, LABEL_FILES[form])
    assert labels.names == NAMES
    assert [labels.positions_of(word) for word in ("Tench", "cafe\u0301_owl", "carp")] == [[0], [2], []]


@pytest.mark.parametrize("names", [["5 euros", "10 euros"], ["1", "0"], ["[noise]", "yes"], [",", ";", "a"]])
def test_names_that_look_like_something_else_stay_names(tmp_path, names):
    assert labels_of(tmp_path, "\n".join(names)).names == names


def test_an_exact_name_comes_before_a_loose_one(tmp_path):
    labels = labels_of(tmp_path, "a\nA\nn02012849 crane\nn03126707 crane\n")
    assert [labels.positions_of(word) for word in ("A", "crane", "n03126707")] == [[1], [2, 3], [3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "names no class"),
        ("cat\ndog\n".encode("utf-16"), "not UTF-8"),
        ('["cat", "dog"', "not a whole one"),
        ('{"0": "cat", "2": "dog"}', "none left out"),
        ('["cat", None]', "has no name"),
        ("id,name\n0,cat\n1,\n", "has no name"),
        ("id,name\n0,cat\n2,dog\n", "none left out"),
        pytest.param(f"['cat', 0x{'f' * 5000}]", "not a whole one", id="a vast number"),
        ("id,path,label\n0,a.bin,cat\n1,b.bin,dog\n", "give it as --input"),
        ("a.bin,10,2\nb.bin,10,1\n", "give it as --input"),
    ],
)
def test_a_bad_label_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(Error, match=cause):
        labels_of(tmp_path, text)


def test_a_json_file_is_never_read_as_lines(tmp_path):
    (tmp_path / "labels.json").write_text('// two classes\n["cat", "dog"]\n')
    with pytest.raises(Error, match=r"line 1 .* no comments"):
        read_labels(tmp_path / "labels.json")


def samples_of(tmp_path, text, name="set.csv"):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/b.bin").write_bytes(b"\1\2")
    (tmp_path / "in/a.bin").write_bytes(b"\3\xff")
    (tmp_path / name).write_bytes(text.encode())
    return Samples([INPUT], tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("set.csv", "in/b.bin,7\nin/a.bin,4\n"),
        ("y_labels.csv", "in/b.bin, 12, 7\nin/a.bin, 12, 4\n"),
        ("set.csv", '\ufeffTest set, March\r\n\r\nClass;File;Note\r\n7;"in\\b.bin";a, b\r\n;;\r\n4;in\\a.bin;\r\n'),
        ("pandas.csv", ",path,class_id\n0,in/b.bin,7\n1,in/a.bin,4\n"),
        ("set.tsv", "7\tin/b.bin\n4\tin/a.bin"),
        ("val.txt", "in/b.bin 7\nin/a.bin  4\n"),
        ("values.csv", "label,x,y\n7,1,2\n4,3.0,-1\n"),
        ("values.csv", ";x;y;Label\n0;1;2;7\n1;3;-1;4\n"),
    ],
)
def test_tables_as_people_have_them(tmp_path, name, text):
    samples = samples_of(tmp_path, text, name)
    assert [x.tolist() for [x] in samples] == [[[1, 2]], [[3, -1]]]
    assert [label.word for label in labelled_table_of(samples).labels] == ["7", "4"]


def test_a_list_of_files_is_a_data_set_without_labels(tmp_path):
    samples = samples_of(tmp_path, "in/b.bin\nin/a.bin\n")
    assert (samples.names, labelled_table_of(samples)) == (["in/b.bin", "in/a.bin"], None)


def test_raw_bytes_may_still_be_called_txt(tmp_path):
    assert [x.tolist() for [x] in samples_of(tmp_path, "AB", "raw.txt")] == [[[65, 66]]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "names no input file"),
        ("in/b.bin,7\nin/c.bin,4\n", "line 2: there is no file 'in/c.bin'"),
        ("in/b.bin,7\nin/a.bin,\n", "line 2 has no label"),
        ("in/b.bin,2,0,2560,512\n", "5 columns, and none is headed 'label'"),
        ("file,label\nin/b.bin,tench, Tinca tinca\n", "line 2 has more cells than the header"),
        ("label,x\n7,1\n", "1 columns beside the label where input 'x' .* needs 2"),
        ("label;x;y\n7;1,5;2\n", "line 2: '1,5' is not a number"),
        ("label,x,y\n7,0,255\n", "cannot hold 0 to 255"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(Error, match=cause):
        samples_of(tmp_path, text)
