"""Set a real sidecar, and an exported model in MLServer, beside the bare model and `check`."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import tritonclient.grpc as triton

import nccr
from benchmarks.images import load_images
from benchmarks.mlserver.launch import mlserver
from nccr.detector.detector import bundle_of
from nccr.detector.export.writing import export
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.runtime.session import Session
from nccr.detector.tensors import Array
from nccr.serving.client import child_sidecar

ROWS = 4000
CLIENTS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the ONNX file")
    parser.add_argument("bundle", type=Path, help="a bundle fitted on it")
    parser.add_argument("images", type=Path, help=f"an .npz of uint8 images; the last {ROWS} go")
    arguments = parser.parse_args()
    x = load_images(arguments.images)[0][-ROWS:]
    detector = nccr.load(arguments.bundle)
    model_spec = bundle_of(detector).probe.model_spec
    names = [model_spec.class_output, "nccr_flagged", "nccr_p_value"]

    with child_sidecar(arguments.bundle, "--expose=scores") as ready:
        client = triton.InferenceServerClient(ready["grpc"])

        def ask(row: Array) -> list[Array]:
            tensor = triton.InferInput(model_spec.input.name, [1, *row.shape], "FP32")
            tensor.set_data_from_numpy(row[None])
            wanted = [triton.InferRequestedOutput(name) for name in names]
            answer = client.infer(arguments.bundle.stem, [tensor], outputs=wanted)
            return [answer.as_numpy(name) for name in names]

        with ThreadPoolExecutor(CLIENTS) as pool:
            logits, flagged, p_value = map(np.concatenate, zip(*pool.map(ask, x), strict=True))
        page = build_opener(ProxyHandler({})).open(ready["metrics"]).read().decode()

    bare = Session(arguments.model.read_bytes(), RuntimeOptions("cpu"))
    expected = np.concatenate(
        [bare.run({model_spec.input.name: row[None]}, names[:1])[0] for row in x]
    )
    together = detector.check(x)
    alone = np.concatenate([detector.check(row[None]).p_value for row in x])
    print(f"Rows: {len(x)}, flagged by the sidecar: {flagged.sum()}")
    print(f"Largest difference from the bare model: {np.abs(logits - expected).max():.1e}")
    print(f"p-values that differ, alone and in a batch: {(alone != together.p_value).sum()}")
    print(f"p-values that differ at the sidecar: {(p_value != alone.astype(np.float32)).sum()}")
    print(f"Verdicts that differ at the sidecar: {(flagged != together.flagged).sum()}")
    print(*(line for line in page.splitlines() if line.startswith("nccr_inputs_total")), sep="\n")
    exported = _exported_verdicts(detector, x)
    print(f"Verdicts that differ, exported to MLServer: {(exported != together.flagged).sum()}")


def _exported_verdicts(detector: nccr.Detector, x: Array) -> Array:
    name = bundle_of(detector).probe.model_spec.input.name
    with tempfile.TemporaryDirectory() as folder:
        export(detector, path := Path(folder, "guarded.onnx"))
        with mlserver({"guarded": path.read_bytes()}) as server:
            client, found = triton.InferenceServerClient(server.address), []
            for rows in np.array_split(x, len(x) // CLIENTS):
                tensor = triton.InferInput(name, list(rows.shape), "FP32").set_data_from_numpy(rows)
                found.append(client.infer("guarded", [tensor]).as_numpy("nccr_flagged").ravel())
    return np.concatenate(found)


if __name__ == "__main__":
    main()
