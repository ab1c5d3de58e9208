import numpy as np
import pytest
import soundfile

from nccr import InputError
from nccr.detector.preprocessing.sound import PLAIN_SOUND, is_sound
from tests.support.data import opened, rows_of


def tone(rate, seconds=0.25):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)


@pytest.mark.parametrize(
    ("name", "rate", "subtype"),
    [
        ("a.wav", 8000, "PCM_16"),
        ("a.WAV", 44100, "PCM_24"),
        ("a.wav", 22050, "FLOAT"),
        ("a.wav", 4000, "PCM_U8"),
        ("a.flac", 48000, "PCM_16"),
    ],
)
@pytest.mark.parametrize("gains", [[1], [1.5, 0.5]], ids=["mono", "stereo"])
def test_any_rate_and_depth_gives_the_same_wave(tmp_path, name, rate, subtype, gains):
    soundfile.write(tmp_path / name, np.outer(tone(rate), gains), rate, subtype)
    (row,) = rows_of(tmp_path, (2000,), sample_rate=8000)
    np.testing.assert_allclose(row[50:-50], tone(8000)[50:-50], atol=0.02)


def test_the_layout_and_length_come_from_the_model(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.int16([[2, 4], [6, 8], [10, 12]]), 8000)
    for shape, wanted in {
        (1, 5): [[3, 7, 11, 0, 0]],
        (-1, 1): [[3], [7], [11]],
        (2, -1): [[2, 6, 10], [4, 8, 12]],
        (4, 2): [[2, 4], [6, 8], [10, 12], [0, 0]],
    }.items():
        assert rows_of(tmp_path, shape, "int16").tolist() == [wanted]
    with pytest.raises(InputError, match="not the shape of a waveform"):
        opened(tmp_path, (130, 13))


def test_clips_keep_their_lengths_and_a_guessed_rate_is_reported(tmp_path):
    for name, rate, seconds in (("a", 8000, 0.25), ("b", 8000, 0.5), ("c", 16000, 0.5)):
        soundfile.write(tmp_path / f"{name}.wav", tone(rate, seconds), rate)
    soundfile.write(tmp_path / "empty.wav", tone(8000, 0), 8000)
    (tmp_path / "text.wav").write_text("no sound")
    data = opened(tmp_path, (-1,))
    assert [batch.x.shape for _, batch in data.scan()] == [(1, 2000), (2, 4000)]
    assert data.preprocessing.sample_rate == 8000
    assert "taken to be 8000 Hz" in data.warnings()[0]
    assert sorted(data.skipped) == ["empty.wav", "text.wav"]


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.mp3", None), ("a.ogg", None), ("a.opus", "OPUS")]
)
def test_compressed_sound(tmp_path, name, subtype):
    kind = "MP3" if name.endswith("mp3") else "OGG"
    soundfile.write(tmp_path / name, tone(48000), 48000, subtype, format=kind)
    (row,) = rows_of(tmp_path, (2000,), sample_rate=8000)
    assert np.corrcoef(row, tone(8000))[0, 1] > 0.95
    with (tmp_path / name).open("rb") as file:
        assert is_sound(file)
        assert not is_sound(file, PLAIN_SOUND)
