import pytest

from nccr import InputError
from nccr.toolkit.data.splits import HELD_OUT, TRAINING, Selection
from tests.support.data import opened, rows_of, write_picture

NAMES = ["pets/a 1.png", "pets/é.png"]
CLEAN = "path,label\npets/a 1.png,cat\npets/é.png,dog\n"


@pytest.fixture
def file_list(tmp_path):
    for name in ("pets/a 1.png", "pets/e\u0301.png", "a,b.png"):
        write_picture(tmp_path / name)

    def write(content):
        (tmp_path / "list.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return tmp_path / "list.csv"

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("/", "\\"),
        '"pets/a 1.png" cat\npets/é.png dog\n',
        CLEAN.replace(",", " , ").replace("path", "File Name").replace("label", "CLASS"),
        CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.partition("\n")[2],
        "My pets\n" + CLEAN.partition("\n")[2],
        "sep=;\nPets, May 2026;\n;\n" + CLEAN.replace(",", ";"),
        ',note,"Label","Path"\n0,"a, b",cat,pets/a 1.png\n1,"two\nlines",dog,"pets/é.png"\n',
        "id,photo,animal\n7,pets/a 1.png,cat\n8,pets/é.png,dog",
        "mask,path,label\nm.png,pets/a 1.png,cat\npath,path,label\nm.png,pets/é.png,dog".replace(
            "path,path", "mask,path"
        ),
    ],
)
def test_it_reads_as_a_clean_one_does(file_list, content):
    data = opened(file_list(content))
    assert [data.name(row) for rows, _ in data.scan() for row in rows] == NAMES
    assert (data.labels.tolist(), data.warnings()) == (["cat", "dog"], [])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_refused(file_list, encoding):
    with pytest.raises(InputError, match=r"list\.csv is not UTF-8 text; save it again"):
        opened(file_list(CLEAN.encode(encoding)))


def test_only_an_apostrophe_before_a_formula_is_dropped(file_list):
    content = CLEAN.replace("cat", "'+1").replace("dog", "'90s")
    assert opened(file_list(content)).labels.tolist() == ["+1", "'90s"]


@pytest.mark.parametrize("content", ["a,b.png\n", 'id,path\n1,"a,b.png"\n'])
def test_labels_are_optional(file_list, content):
    assert opened(file_list(content)).labels is None
    assert len(rows_of(file_list(content))) == 1


def test_lines_that_give_no_row_are_named(file_list, tmp_path):
    data = opened(file_list(CLEAN + "IMG_7,cat\ngone.png,cat\npets/a 1,dog\nTotal,4\n"))
    assert sum(len(rows) for rows, _ in data.scan()) == 2
    assert data.skipped == {
        "gone.png": f"there is no {tmp_path / 'gone.png'}",
        "pets/a 1": "not a known kind of image or sound; convert it to PNG or WAV",
        "line 4 of list.csv": "'IMG_7' is no image or sound file",
        "line 7 of list.csv": "'Total' is no image or sound file",
    }
    assert sorted(data.lost) == ["gone.png", "line 4 of list.csv", "pets/a 1"]


@pytest.mark.parametrize("above", ["path,label\n", "photo,animal\n", "My pets\n", ""])
def test_files_of_an_unknown_kind_at_the_top_are_named(file_list, above):
    data = opened(file_list(f"{above}IMG_1.CR2,cat\nIMG_2.CR2,target\n" + CLEAN.partition("\n")[2]))
    assert (list(data.lost), data.labels.tolist()) == (["IMG_1.CR2", "IMG_2.CR2"], ["cat", "dog"])


@pytest.mark.parametrize(
    "content",
    [
        "path,kind,split\na.png,cat,train\nb.png,dog,test\n",
        "path,kind,is_valid\na.png,cat,False\nb.png,dog,True\n",
        "path,kind,is_training_image\na.png,cat,1\nb.png,dog,0\n",
        "path,kind,split\na.png,cat,0\nb.png,dog,2\nc.png,cat,0\n",
        "../set/train/cat/a.png,cat\n../set/test/dog/b.png,dog\n",
    ],
)
def test_a_list_has_its_splits_in_a_column_or_in_its_paths(file_list, content):
    assert set(opened(file_list(content), selection=TRAINING).labels) == {"cat"}
    assert opened(file_list(content), selection=HELD_OUT).labels.tolist() == ["dog"]


@pytest.mark.parametrize("column", ["Breed", 2])
def test_the_label_column_can_be_named(file_list, column):
    data = opened(file_list("path,breed,age\na.png,cat,3\n"), selection=Selection(labels=column))
    assert data.labels.tolist() == ["cat"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("path,breed,age\npets/a 1.png,cat,3\n", r"labels in columns 2 \(breed\) and 3 \(age\)"),
        ("pets/a 1.png,cat,3\n", "labels in columns 2 and 3"),
        ("left,right\na.png,b.png\n", r"file names in columns 1 \(left\) and 2 \(right\)"),
        ("path,label\npets/a 1.png,cat, tabby\n", "line 2 .* more cells than the header"),
        ('path,label\npets/a 1.png,"cat\npets/é.png,dog\n', "quote"),
        ("1,2,3\n4,5,6\n", "has 3 columns of numbers .* give their folder"),
        ("", "names no image or sound file"),
    ],
)
def test_what_is_ambiguous_is_named(file_list, content, message):
    with pytest.raises(InputError, match=message):
        opened(file_list(content))
