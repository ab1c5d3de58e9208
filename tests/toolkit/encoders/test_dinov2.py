import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from nccr.toolkit.encoders.dinov2 import EncoderUnavailableError, dinov2
from tests.support.graphs import run_bare


@pytest.mark.parametrize("eight_bit", [False, True])
def test_views_of_one_photograph_have_like_features_and_another_has_not(eight_bit):
    try:
        encoder = dinov2(126, eight_bit=eight_bit)
    except EncoderUnavailableError as error:
        pytest.skip(f"needs the encoder's weights, and {error}")
    photographs = [Image.fromarray(each) for each in load_sample_images().images]
    views = [
        np.asarray(view.resize((126, 126))) / 255
        for each in photographs
        for view in (
            each,
            each.crop((100, 40, 560, 400)).transpose(Image.Transpose.FLIP_LEFT_RIGHT),
        )
    ]
    x = (np.stack(views) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    likeness = np.corrcoef(run_bare(encoder, x.transpose(0, 3, 1, 2).astype("f"))[0])

    assert min(likeness[0, 1], likeness[2, 3]) > 0.75
    assert likeness[:2, 2:].max() < 0.3


def test_a_download_that_is_not_the_pinned_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "weights").write_bytes(b"something else")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: tmp_path / "weights")
    with pytest.raises(EncoderUnavailableError, match="not the file that nccr was tested with"):
        dinov2(126)


def test_a_failed_download_names_its_cause(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route\nand much more")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(EncoderUnavailableError, match=r"could not be downloaded \(no route\)$"):
        dinov2(126)
