import numpy as np
import onnx
import onnxruntime

from nccr.detector.export.writing import export


def assert_export_agrees(detector, feeds, folder):
    """Export a detector, and set the file in plain onnxruntime beside `check` on each feed."""
    exported = export(detector, path := folder / "exported.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for feed in feeds:
        wanted, (*answers, flagged, p_value, reason) = detector.check(feed), session.run(None, feed)
        for got, own in zip(answers, wanted.outputs.values(), strict=True):
            if own.dtype == object:
                assert got.tolist() == own.tolist()
            else:
                np.testing.assert_allclose(got, own, rtol=1e-3, atol=1e-3, strict=True)
        assert flagged.tolist() == wanted.flagged.tolist()
        assert reason.tolist() == wanted.reason.tolist()
        np.testing.assert_allclose(p_value, wanted.p_value, rtol=1e-6)
    return exported
