"""Picture and sound files in requests."""

import base64
import io
import json
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from PIL import Image

import nccr
from nccr.detector.preprocessing.decoding import FileDecoder
from tests.support.files import as_levels, encoded, png
from tests.support.graphs import saved
from tests.support.sidecars import refusal, running
from tests.support.web import INFER, call, triton_client, triton_infer
from tests.test_odd_signatures import any_length


def files(*contents):
    return np.array(contents, object)


@pytest.fixture(scope="module")
def served(golden_path):
    with running({"digits": golden_path}, http_port=0, max_message_mib=1) as sidecar:
        yield sidecar


def test_files_get_the_verdicts_of_their_arrays_in_every_form(served, golden, mixed):
    x = as_levels(mixed)
    wanted, contents, names = golden.check(x), files(*map(png, x)), ("logits", "nccr_flagged")
    assert 0 < wanted.flagged.sum() < len(x)
    texts = files(*(base64.encodebytes(content).decode() for content in contents))
    with triton_client(served.url) as client:
        answers = [
            served.infer(contents, *names),
            served.infer(contents[:, None], *names),
            triton_infer(client, contents, *names),
            triton_infer(client, texts, *names, binary=False),
        ]
    for answer in answers:
        np.testing.assert_allclose(answer.as_numpy("logits"), wanted.logits, atol=1e-4)
        assert answer.as_numpy("nccr_flagged").tolist() == wanted.flagged.tolist()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_sends_a_large_colour_jpeg_by_itself(served, golden, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(600, 800, 3), dtype=np.uint8)
    (path := tmp_path / "photo.jpg").write_bytes(encoded(pixels, "JPEG"))
    command = [
        "curl",
        "-sS",
        "--noproxy",
        "*",
        "-H",
        "Content-Type: image/jpeg",
        "-H",
        "Expect: 100-continue",
    ]
    url = f"{served.url}{INFER}?classification=1"
    answer = json.loads(subprocess.check_output([*command, "--data-binary", f"@{path}", url]))
    wanted = golden.check(path)
    assert answer["outputs"][0]["data"][0].split(":")[1] == str(wanted.prediction[0])
    assert answer["parameters"]["nccr_reason"] == wanted.reason[0]


def bomb():
    Image.new("1", (20_000, 20_000)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda good: b"", "file 1"),
        (lambda good: good[:60], "file 1"),
        (lambda good: b"/etc/hostname", "file 1"),
        (lambda good: encoded(np.zeros((8, 8), np.uint8), "TIFF"), "JPEG"),
        (lambda good: b"RIFF0000WAVE", "no sound files"),
        (lambda good: bomb(), "pixels"),
    ],
)
def test_a_bad_file_is_named(served, clean, make, message):
    good = png(clean[0])
    code, text = refusal(served.infer, files(good, make(good)))
    assert code == "INVALID_ARGUMENT"
    assert message in text


def test_small_files_may_not_swell_past_the_message_limit(served, clean):
    tiny = encoded(np.zeros((1, 1), np.uint8))
    served.infer(files(*[tiny] * 10))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FileDecoder, "row", lambda *_: np.zeros((1, 1, 256, 256), "f"))
        assert refusal(served.infer, files(*[tiny] * 10))[0] == "RESOURCE_EXHAUSTED"


def test_a_slow_file_holds_up_neither_tensors_nor_other_files(served, clean, monkeypatch):
    real, entered, release = FileDecoder.row, threading.Event(), threading.Event()
    slow, quick = (png(row) for row in clean[:2])

    def row(decoder, file, number):
        if file == slow:
            entered.set()
            release.wait(60)
        return real(decoder, file, number)

    monkeypatch.setattr(FileDecoder, "row", row)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(served.infer, files(slow, slow, slow))
        assert entered.wait(60)
        served.infer(clean, client_timeout=30)
        served.infer(files(quick), client_timeout=30)
        assert not waiting.done()
        release.set()
        assert waiting.result().as_numpy("logits").shape == (3, 10)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("no_gradients")
def test_a_wav_file_is_resampled_as_at_fit(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.1, (120, 1, 400)).astype("f")
    detector = nccr.fit(saved(any_length(), tmp_path), x, 0.1, sample_rate=8000)
    soundfile.write(path := tmp_path / "clip.wav", rng.normal(0, 0.1, (1000, 2)), 16_000)
    with running({"digits": detector}, http_port=0) as sidecar:
        bare = call(sidecar.url, body=path.read_bytes(), headers={"Content-Type": "audio/wav"})
        answer = sidecar.infer(files(path.read_bytes()), name="x")
    assert answer.as_numpy("frames").shape == (1, 4, 500 - 6)
    for got in (bare.output("logits"), answer.as_numpy("logits")[0]):
        np.testing.assert_allclose(got, detector.check(path).logits[0], atol=1e-5)
