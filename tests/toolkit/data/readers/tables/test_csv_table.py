import gzip

import numpy as np
import pytest

from nccr import InputError
from nccr.detector.preprocessing.options import Preprocessing
from nccr.detector.tensors import TensorSpec
from nccr.toolkit.data.dataset import open_dataset
from nccr.toolkit.data.splits import EVERY_ROW, HELD_OUT, Selection
from tests.support.data import opened, rows_of

CLEAN = "amount,items,risk,label\n1234.5,2,-0.25,fine\n7.125,30,0.001,fraud\n80,1,2,fine\n"
ROWS = np.float32([[1234.5, 2, -0.25], [7.125, 30, 0.001], [80, 1, 2]])
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
NAMES = ["amount", "items", "risk"]


@pytest.fixture
def table(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("columns", [(), NAMES])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN.replace("\n", "\r\n").encode("utf-8-sig"),
        GERMAN.replace("1234", "1.234"),
        GERMAN.replace("1234", "1\u00a0234").replace("-", "\u2212"),
        GERMAN.replace(";", "\t"),
        "sep=;\nPayments, May 2026;;;\nExported;2026;;\n;;;\n" + GERMAN.replace("\n", "\n;;;\n\n"),
        CLEAN.replace("1234.5", '"1,234.50"').replace("0.001", "1E-03"),
        'amount,items,risk,label\n"1234,5",2,"-0,25",fine\n"7,125",30,"0,001",fraud\n80,1,2,fine',
        CLEAN.replace(",", " , ").replace("\n", ",,\r"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " "),
        "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
        "".join(f"{'day' if not i else '2026-05-01'},{s}\n" for i, s in enumerate(CLEAN.split())),
        CLEAN.replace("\n80", "\namount,items,risk,label\n80"),
    ],
)
def test_it_reads_as_a_clean_one_does(table, content, columns):
    data = opened(table(content), (3,), columns=columns)
    assert np.array_equal(data.sample(np.arange(3)).x, ROWS)
    assert (len(data), data.labels.tolist()) == (3, ["fine", "fraud", "fine"])
    assert list(data.preprocessing.columns) == NAMES


def test_it_may_be_gzipped_or_lack_a_header(table):
    assert np.array_equal(rows_of(table(gzip.compress(CLEAN.encode()), "t.csv.gz"), (3,)), ROWS)
    bare = opened(table(CLEAN.partition("\n")[2]), (3,))
    assert (len(bare), bare.labels[1], bare.preprocessing.columns) == (3, "fraud", ())


def test_columns_are_matched_by_name_whatever_their_order_and_spelling(table):
    path = table("Risk,note,AMOUNT ,Items\n-0.25,a,1234.5,2\n")
    assert np.array_equal(rows_of(path, (3,), columns=NAMES), ROWS[:1])
    assert "with --labels; unused are: note" in opened(path, (3,), columns=NAMES).notes[0]


def test_each_input_gets_its_own_columns(table):
    inputs = [TensorSpec("numbers", "float32", (2,)), TensorSpec("kinds", "object", (1,))]
    with pytest.raises(InputError, match="list those of each input in turn with --columns"):
        open_dataset(table(CLEAN), inputs, Preprocessing(), EVERY_ROW)
    data = open_dataset(table(CLEAN), inputs, Preprocessing(columns="risk,items,label"), EVERY_ROW)
    batch = data.sample(np.array([1]))
    assert (batch.x.tolist(), batch.others["kinds"].tolist()) == (
        [ROWS[1, :0:-1].tolist()],
        [["fraud"]],
    )


def test_a_split_that_is_left_out_may_have_gaps(table):
    data = opened(table("a,b,split\n1,,train\n3,4,test\n5,6,test\n"), (2,), selection=HELD_OUT)
    assert [data.name(0), data.name(1), data.sample(np.array([0])).x.tolist()] == [
        "1",
        "2",
        [[3, 4]],
    ]


def test_a_table_of_pixels_is_read_as_pictures(table):
    header = ",".join(["label", *(f"pixel{i}" for i in range(64))])
    assert (
        rows_of(table(f"{header}\n7{',255' * 64}\n"), (1, 8, 8)).tolist()
        == np.ones((1, 1, 8, 8)).tolist()
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("30", ""), "line 3 of .* has no value in the column 'items'"),
        (CLEAN.replace("0.001", "n/a"), "line 3 of .* has 'n/a' in the column 'risk'"),
        (CLEAN.replace("0.001", "inf"), "line 3 of .* has 'inf' in the column 'risk'"),
        (CLEAN.replace("30", "3_0"), "line 3 of .* has '3_0' in the column 'items'"),
        ("Title\n\n" + GERMAN.replace("80", "80.25"), "line 6 of .* has '80.25' in the column"),
        (CLEAN + "Total,33\n", "line 5 of .* has 'Total' in the column 'amount'"),
        (CLEAN.replace("80", "1,080"), "line 4 of .* has 5 cells"),
        (CLEAN.replace("fine", '"fine', 1), "a quote on line 2 is never closed"),
        ("a;b;c\n1.234;2;3\n", "'1.234' in the column 'a', and nothing shows whether"),
        ('a,b,c\n"1,234",2,3\n', "'1,234' in the column 'a', and nothing shows whether"),
        ("a,b,c,is_fraud\n1,2,3,0\n", "4 columns of numbers .* as in --labels is_fraud"),
        ("a,b\n1,2\n", "2 columns of numbers .* with --columns"),
        ("a,b,c,class,target\n1,2,3,0,1\n", "labels in class, target; name the column"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("a,b,c\n", "holds no table of numbers"),
        pytest.param("1," * 600_000, "a line of over 1,048,576", id="long line"),
        pytest.param("1," * 20_000, "the limit is 10,000", id="many columns"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(table, content, message):
    with pytest.raises(InputError, match=message):
        opened(table(content), (3,))


def test_the_remedies_work(table):
    data = opened(table("a,b,c,is_fraud\n1,2,3,0\n"), (3,), selection=Selection(labels="is_fraud"))
    assert data.labels.tolist() == ["0"]
    assert rows_of(table("a,b,c\n1.234,2,3\n"), (3,))[0, 0] == np.float32(1.234)
