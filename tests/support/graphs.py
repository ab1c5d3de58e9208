"""Small ONNX models with random weights, each built around one exporter's habit."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from nccr.detector.batch import Batch
from nccr.detector.graph.load import Model, load_model
from nccr.detector.graph.noisy_copies import Perturbation
from nccr.detector.probe.build import build_probe
from nccr.detector.probe.model_spec import analyse_model
from nccr.detector.runtime.options import RuntimeOptions

CPU = RuntimeOptions("cpu", threads=1)


class Graph:
    """`op` takes tensor names or arrays as inputs, and returns the name of its output."""

    def __init__(self, shape, dtype="float32", opset=17):
        self.shape, self.dtype, self.opset = shape, np.dtype(dtype), opset
        self.nodes, self.weights = [], []
        self._rng = np.random.default_rng(0)

    def random(self, *shape):
        dtype = self.dtype if self.dtype.kind == "f" else np.float32
        return (self._rng.standard_normal(shape) / 3).astype(dtype)

    def op(self, op_type, *inputs, name=None, **attributes):
        names = [value if isinstance(value, str) else self._weight(value) for value in inputs]
        outputs = name if isinstance(name, list) else [name or f"{op_type}_{len(self.nodes)}"]
        self.nodes.append(helper.make_node(op_type, names, outputs, **attributes))
        return outputs[0]

    def dense(self, x, inputs, outputs, name=None):
        product = self.op("MatMul", x, self.random(inputs, outputs))
        return self.op("Add", product, self.random(outputs), name=name)

    def model(self, *outputs, types=None):
        default = helper.np_dtype_to_tensor_dtype(self.random(1).dtype)
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        graph = helper.make_graph(
            self.nodes,
            "test",
            [helper.make_tensor_value_info("x", element, self.shape)],
            [
                helper.make_tensor_value_info(o, (types or {}).get(o, default), None)
                for o in outputs
            ],
            self.weights,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def _weight(self, value):
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return self.weights[-1].name


def cnn(batch="n", opset=17, dtype="float32", flat_shape=None):
    g = Graph([batch, 2, 6, 6], dtype, opset)
    x = g.op("Cast", "x", to=TensorProto.FLOAT) if dtype == "uint8" else "x"
    x = g.op("Relu", g.op("Conv", x, g.random(3, 2, 3, 3)), name="first")
    x = g.op("Relu", g.op("Conv", x, g.random(5, 3, 3, 3)), name="second")
    x = g.op("Reshape", x, flat_shape) if flat_shape else g.op("Flatten", x)
    return g.model(g.dense(x, 20, 4, name="logits"))


def mlp(activation="Relu", classes=3, head=None):
    g = Graph(["n", 6])
    hidden = g.op(activation, g.dense("x", 6, 8), name="hidden")
    logits = g.dense(hidden, 8, classes, name="logits")
    return g.model(g.op(head, logits, name="scores") if head else logits)


def label_first():
    g = Graph(["n", 6])
    logits = g.dense(g.op("Relu", g.dense("x", 6, 8)), 8, 3, name="logits")
    scores = g.op("Softmax", logits, name="scores")
    label = g.op("ArgMax", scores, axis=1, keepdims=0, name="label")
    return g.model(label, scores, types={label: TensorProto.INT64})


def channels_last():
    g = Graph(["n", 6, 6, 2])
    x = g.op("Conv", g.op("Transpose", "x", perm=[0, 3, 1, 2]), g.random(5, 2, 3, 3))
    x = g.op("Relu", g.op("Transpose", x, perm=[0, 2, 3, 1]), name="hidden")
    return g.model(g.dense(g.op("Flatten", x), 80, 3, name="logits"))


def shares_a_scale(batch="n"):
    """Dynamic quantisation: each row's answer depends on the others in its batch."""
    g = Graph([batch, 6])
    g.op("DynamicQuantizeLinear", g.dense("x", 6, 8), name=["q", "scale", "zero"])
    hidden = g.op("Relu", g.op("DequantizeLinear", "q", "scale", "zero"), name="hidden")
    return g.model(g.dense(hidden, 8, 3, name="logits"))


def baked_token():
    """A class token with a batch of 1, which no Reshape patch can free."""
    g = Graph([1, 4, 6])
    x = g.op("Concat", g.random(1, 1, 6), "x", axis=1)
    hidden = g.op("Tanh", g.dense(x, 6, 8), name="hidden")
    pooled = g.op("ReduceMean", g.dense(hidden, 8, 7), axes=[1], keepdims=0)
    return g.model(g.dense(pooled, 7, 3, name="logits"))


def rows_for(model, count=6, seed=1):
    tensor = model.graph.input[0].type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    values = np.random.default_rng(seed).random(
        (count, *(d.dim_value for d in tensor.shape.dim[1:]))
    )
    return (values * (1 if dtype.kind == "f" else 255)).astype(dtype)


def run_bare(model, x, outputs=None):
    """Plain onnxruntime, one row at a time."""
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    spec = session.get_inputs()[0]
    batch = spec.shape[0] if isinstance(spec.shape[0], int) else 1
    calls = [session.run(outputs, {spec.name: np.repeat(row[None], batch, 0)}) for row in x]
    return [np.stack([call[i][0] for call in calls]) for i in range(len(calls[0]))]


def plan_for(model, noise=None, filter=None):
    model = model if isinstance(model, Model) else Model(model)
    sample = Batch(rows_for(model.proto))
    noise = np.full_like(sample.x[:1], 0.05, float) if noise is None else noise
    return build_probe(
        model, analyse_model(model, sample), Perturbation(noise, filter), sample, CPU
    )


def anatomy_of(model, x=None, **options):
    return analyse_model(Model(model), Batch(rows_for(model) if x is None else x), **options)


def saved(model, folder):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def reloaded(model, folder):
    return load_model(saved(model, folder))


def answer_and_statistics(probe, batch):
    return probe.run(batch)[0], probe.read(batch)
