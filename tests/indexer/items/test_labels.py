"""One table gives the same fields however it was saved, and a doubtful one is refused."""

import csv
import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import BadRequestError
from indexer.items.labels import match_paths, read_labels

TABLE = 'path,brand,size\nshoes/café.jpg,Müller,007\nbag.png,"Acme, Inc.",\n'
FIELDS = {
    "shoes/café.jpg": {"brand": "Müller", "size": "007"},
    "bag.png": {"brand": "Acme, Inc.", "size": None},
}
SEMICOLONS = "path;brand;size\nshoes/café.jpg;Müller;007\nbag.png;Acme, Inc.;\n"


@pytest.fixture
def labels_in(tmp_path):
    def read(content, **options):
        file = tmp_path / "labels.csv"
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(file, **options)

    return read


def fields(labels):
    return {row.name: labels.fields(row) for row in labels.rows}


SAVED = {
    "plain": TABLE,
    "Excel's UTF-8": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "Excel in Germany": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "Excel on an old Mac": TABLE.replace("\n", "\r").encode("mac-roman"),
    "a hint": "sep=;\n" + SEMICOLONS,
    "a title": "Spring catalogue,,\nFile,spring.xlsx\n,,\n" + TABLE,
    "empty rows and columns": TABLE.replace("\n", ",,\n,,,,\n"),
    "spaces": 'path , brand , size\nshoes/café.jpg , Müller , 007\nbag.png, "Acme,\xa0Inc.", \n',
    "row numbers": ',path,brand,size\n0,shoes/café.jpg,Müller,007\n1,bag.png,"Acme, Inc.",\n',
    "two files joined": TABLE.replace("bag.png", "path,brand,size\nbag.png"),
    "another heading": TABLE.replace("path", "File Name"),
    "another language": TABLE.replace("path", "Foto"),
    "zeros kept by a formula": TABLE.replace("007", '="007"'),
}


@pytest.mark.parametrize("how", SAVED)
def test_every_way_of_saving_gives_the_same_fields(labels_in, how):
    assert fields(labels_in(SAVED[how])) == FIELDS


@given(
    st.lists(st.text(st.sampled_from("ab é,;|\t\"\n'"), min_size=1), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_it_reads_what_the_csv_module_writes(labels_in, texts, delimiter, quoting):
    values = {f"{number}.jpg": f"<{text.replace(' ', '_')}>" for number, text in enumerate(texts)}
    table = csv.writer(content := io.StringIO(), delimiter=delimiter, quoting=quoting)
    table.writerows([("path", "note"), *values.items()])
    expected = {name: {"note": value} for name, value in values.items()}
    assert fields(labels_in(content.getvalue())) == expected


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("key,tag\na,x\nb,z\na,y\na,x\n", {}),
        ("key,tag,tag\na,x,y\nb,z\n", {}),
        ('key,tag\na,"[""x"", ""y""]"\nb,z\n', {}),
        ('key,tag\na,"x, y"\nb,z|\n', {"split": ["tag"]}),
        ("id,sku,fields.tag\n1,a,x\n1,a,y\n2,b,z\n", {"column": "SKU"}),
    ],
)
def test_ways_to_write_a_list(labels_in, content, options):
    assert fields(labels_in(content, **options)) == {"a": {"tag": ["x", "y"]}, "b": {"tag": ["z"]}}


def test_another_encoding_can_be_named(labels_in):
    labels = labels_in("path,name\na.jpg,Привет\n".encode("cp1251"), encoding="cp1251")
    assert fields(labels) == {"a.jpg": {"name": "Привет"}}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no header row"),
        ("a.jpg,cat\nb.jpg,dog\n", "no header row"),
        ("path,brand\na.jpg,Acme, Inc.\n", "line 2 has 3 cells"),
        ('path,brand\na.jpg,"Acme\nb.jpg,Zed\n', "line 2 is not valid CSV"),
        (b"PK\3\4...", "workbook"),
    ],
)
def test_a_doubtful_file_is_refused(labels_in, content, words):
    with pytest.raises(BadRequestError, match=words):
        labels_in(content)


def test_names_are_matched_with_paths(labels_in, tmp_path):
    cafe = unicodedata.normalize("NFD", "/photos/2020/café.jpg")
    beside, one, other = f"{tmp_path}/a/1.jpg", "/photos/a/1.jpg", "/photos/b/1.jpg"
    expected = {
        "a/1.jpg": [beside],
        "b\\1.jpg": [other],
        one: [one],
        "1.jpg": [beside, one, other],
        "./2020/café.jpg": [cafe],
        "/b/1.jpg": [],
        "fé.jpg": [],
    }
    labels = labels_in("path,x\n" + "".join(f"{name},1\n" for name in expected))
    assert match_paths(labels, [beside, one, other, cafe]) == expected
