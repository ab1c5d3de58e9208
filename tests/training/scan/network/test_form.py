import numpy as np
import pytest
from scipy import signal

from nccr.detector.errors import InputError
from nccr.detector.preprocessing.options import Preprocessing
from nccr.toolkit.data.readers.formats import open_source
from nccr.toolkit.data.splits import Selection
from nccr.training.scan.network.form import own_form

NOISE = np.random.default_rng(0).normal(0, 0.1, (8, 2000)).astype(np.float32)
WAVES = signal.lfilter([1], [1, -0.8], NOISE)


def shape_for(x):
    source = open_source(x, "rows", Selection(), labels=False)
    return own_form(source, Preprocessing()).row_shape


@pytest.mark.parametrize(
    ("x", "shape"),
    [
        pytest.param(WAVES[:, :1600], (1600,), id="waveforms whose length is a square"),
        pytest.param((NOISE * 2**15).astype(np.int16), (2000,), id="any 16-bit samples"),
        pytest.param(np.abs(NOISE[:, :1024]), (1, 32, 32), id="flattened grey pictures"),
    ],
)
def test_flat_rows_get_the_network_of_their_modality(x, shape):
    assert shape_for(x) == shape


def test_a_long_embedding_is_not_taken_for_sound():
    with pytest.raises(InputError, match=r"neither pictures nor sound.*int16"):
        shape_for(NOISE)
