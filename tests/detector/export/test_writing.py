import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import tritonclient.grpc as triton

import nccr
from benchmarks.mlserver.launch import PROGRAM, mlserver
from nccr import InputError
from nccr.detector.detector import Detector, bundle_of
from nccr.detector.export import writing
from nccr.detector.export.writing import export
from nccr.detector.probe.run import Route
from tests.conftest import GOLDEN
from tests.support import graphs
from tests.support.exports import assert_export_agrees
from tests.support.processes import run_nccr
from tests.support.sidecars import infer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("*.nccr")), ids=lambda path: path.stem)
def test_every_stored_bundle_gives_its_own_verdicts(path, tmp_path):
    detector, stored = nccr.load(path, device="cpu"), np.load(path.with_suffix(".npz"))
    guarded, *others = (spec.name for spec in bundle_of(detector).probe.model_spec.inputs)
    whole = {guarded: stored["x"], **{name: stored[name] for name in others}}
    flagged = detector.check(whole).flagged
    assert 0 < flagged.sum() < len(flagged)
    parts = (slice(None), [0], np.flatnonzero(~flagged)[:2], np.flatnonzero(flagged)[:1])
    feeds = [{name: value[rows] for name, value in whole.items()} for rows in parts]
    assert assert_export_agrees(detector, feeds, tmp_path).takes_batches


@pytest.mark.usefixtures("no_gradients")
@pytest.mark.parametrize(
    ("model", "takes_batches"),
    [
        (graphs.cnn(batch=1, opset=8), True),
        (graphs.cnn(dtype="float16"), True),
        (graphs.label_first(), True),
        (graphs.shares_a_scale(), False),
        (graphs.shares_a_scale(batch=4), False),
    ],
)
def test_models_of_other_kinds(model, takes_batches, tmp_path, monkeypatch):
    monkeypatch.setattr("nccr.detector.graph.weights.SEPARATE_FROM_BYTES", 0)
    monkeypatch.setattr("nccr.detector.graph.weights._INLINE_BYTES", 100)
    detector = nccr.fit(graphs.saved(model, tmp_path), graphs.rows_for(model, 100), 0.1, seed=0)
    x = graphs.rows_for(model, 6, seed=5)
    feeds = [{"x": x}] if takes_batches else [{"x": row[None]} for row in x]
    assert assert_export_agrees(detector, feeds, tmp_path).takes_batches == takes_batches


def test_a_model_that_answers_beside_its_probe(golden, mixed, tmp_path):
    bundle = bundle_of(golden)
    plan = replace(bundle.probe, route=Route(batched=True, answers=False))
    detector = Detector(replace(bundle, probe=plan), graphs.CPU)
    feeds = [{"image": row[None]} for row in mixed[::5]]
    assert not assert_export_agrees(detector, feeds, tmp_path).takes_batches


@pytest.mark.parametrize("name", ["format-3", "format-4"])
def test_nan_and_infinity_are_flagged_and_spoil_no_other_row(name, clean, tmp_path):
    detector = nccr.load(GOLDEN / f"{name}.nccr")
    export(detector, tmp_path / "model.onnx")
    x = clean[~detector.check(clean).flagged][:4].copy()
    x[:3, 0, 3, 3] = np.nan, np.inf, -np.inf
    session = onnxruntime.InferenceSession(
        tmp_path / "model.onnx", providers=["CPUExecutionProvider"]
    )
    assert session.run(["nccr_flagged"], {"image": x})[0].tolist() == [True, True, True, False]


def test_each_weight_is_stored_once(tmp_path):
    export(nccr.load(GOLDEN / "format-4.nccr"), tmp_path / "model.onnx")
    stored = onnx.load(tmp_path / "model.onnx").graph.initializer
    large = [tensor.raw_data for tensor in stored if len(tensor.raw_data) > 500]
    assert len(large) == len(set(large)) > 3


def test_a_file_that_disagrees_or_is_too_large_is_not_written(golden, tmp_path, monkeypatch):
    real = writing.check_rows

    def contrary(detector, rows):
        result = real(detector, rows)
        return replace(result, flagged=~result.flagged)

    monkeypatch.setattr(writing, "check_rows", contrary)
    with pytest.raises(InputError, match="its verdicts would change"):
        export(golden, tmp_path / "model.onnx")
    monkeypatch.setattr(writing, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="at most 2 GiB"):
        export(golden, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_the_command_keeps_the_secret_and_spares_the_original(
    golden_path, golden_rows, model_path, tmp_path
):
    target = tmp_path / "guarded.onnx"
    assert "as secret as the bundle" in run_nccr("export", golden_path, "-o", target).stdout
    assert target.stat().st_mode & 0o777 == 0o600
    done = run_nccr("export", golden_path, "-o", target, "--reason-codes", "--json")
    session = onnxruntime.InferenceSession(target, providers=["CPUExecutionProvider"])
    reasons = json.loads(session.get_modelmeta().custom_metadata_map["nccr_reasons"])
    assert reasons == json.loads(done.stdout)["reasons"]
    (codes,) = session.run(["nccr_reason"], {"image": golden_rows["x"]})
    assert [reasons[code] for code in codes] == golden_rows["reason"].tolist()
    before = model_path.read_bytes()
    assert (
        "will not overwrite" in run_nccr("export", golden_path, "-o", model_path, status=2).stderr
    )
    assert model_path.read_bytes() == before


@pytest.mark.skipif(not PROGRAM.exists(), reason="needs scripts/setup-mlserver")
def test_mlserver_serves_it_with_the_same_verdicts(mixed, tmp_path):
    detector = nccr.load(GOLDEN / "format-4.nccr")
    export(detector, tmp_path / "model.onnx")
    with (
        mlserver({"digits": (tmp_path / "model.onnx").read_bytes()}) as server,
        triton.InferenceServerClient(server.address) as client,
    ):
        answer = infer(client, mixed)
    wanted = detector.check(mixed)
    assert answer.as_numpy("nccr_flagged").ravel().tolist() == wanted.flagged.tolist()
    assert answer.as_numpy("nccr_reason").ravel().astype(str).tolist() == wanted.reason.tolist()
    np.testing.assert_allclose(answer.as_numpy("nccr_p_value").ravel(), wanted.p_value, rtol=1e-6)
