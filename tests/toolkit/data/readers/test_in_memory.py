import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset

from nccr import InputError
from nccr.toolkit.data.splits import TRAINING
from tests.support.data import labelled, opened, picture_bytes, write_picture

WANTED = [("zebra", 0), ("ant", 1), ("zebra", 2), ("ant", 3)]


class Pets(Dataset):
    """As torchvision's sets are."""

    def __init__(self, make):
        self.make, self.classes, self.targets = make, ["zebra", "ant"], [0, 1, 0, 1]

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.make(index), self.targets[index]


@pytest.mark.parametrize(
    "make",
    [
        lambda red: torch.full((3, 4, 4), red / 255),
        lambda red: np.full((8, 8, 3), red, np.uint8),
        lambda red: Image.new("RGB", (5 + red, 9), (red, 0, 0)),
        picture_bytes,
    ],
)
def test_a_torch_data_set(make):
    assert labelled(Pets(make)) == WANTED
    assert labelled(Subset(Pets(make), [3, 0])) == [WANTED[3], WANTED[0]]
    assert opened(Pets(make)).class_order == ["zebra", "ant"]


def test_tensors_in_a_data_set_or_alone():
    x, y = torch.arange(4.0)[:, None].expand(4, 3) / 255, torch.tensor([0, 1, 0, 1])
    assert (
        labelled(TensorDataset(x, y), (3,))
        == labelled((x, y), (3,))
        == [(0, 0), (1, 1), (0, 2), (1, 3)]
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (Pets(lambda _: torch.rand(3, 4, 4)), "without its random augmentation"),
        (Pets(lambda n: torch.zeros(3, 4, 4 + n)), "item 1 .* brings all to one size"),
        (DataLoader(Pets(picture_bytes)), r"give its \.dataset"),
        (iter([1]), "not list_iterator"),
    ],
)
def test_what_cannot_be_read_has_a_remedy(data, message):
    with pytest.raises(InputError, match=message):
        labelled(data)


def test_a_hugging_face_data_set():
    kinds = datasets.ClassLabel(names=["zebra", "ant"])
    images = [Image.new("RGB", (4, 4), (red, 0, 0)) for red in range(4)]
    pets = datasets.Dataset.from_dict({"img": images, "label": [0, 1, 0, 1]}).cast_column(
        "label", kinds
    )
    assert labelled(pets) == WANTED
    assert labelled(pets.select([3, 0])) == [WANTED[3], WANTED[0]]
    both = datasets.DatasetDict(test=pets.select([1]), train=pets)
    assert labelled(both, selection=TRAINING) == WANTED

    def as_tensors(rows):
        return {"pixel_values": [torch.ones(3, 4, 4)] * len(rows["img"]), "label": rows["label"]}

    assert labelled(pets.with_transform(as_tensors))[1] == (1, 255)


def test_a_data_frame_of_numbers_or_of_paths(tmp_path):
    frame = pd.DataFrame({"a": [1 / 255, 2 / 255], "b": [True, False]}, index=[70, 80])
    assert labelled(frame.assign(label=["x", "y"]), (2,)) == [("x", 1), ("y", 2)]
    assert labelled((frame, pd.Series([5, 6])), (2,)) == [("5", 1), ("6", 2)]
    with pytest.raises(InputError, match="row 1 of the data has 'many' in the column 'b'"):
        opened(frame.assign(b=[3, "many"]), (2,))
    write_picture(tmp_path / "a.png", (9, 0, 0))
    assert labelled(pd.DataFrame({"path": [str(tmp_path / "a.png")], "label": ["x"]})) == [("x", 9)]
