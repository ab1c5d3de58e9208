"""A second opinion from a frozen encoder, with a linear head that imitates the model."""

import numpy as np
from onnx import compose, helper
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import cross_val_predict

from ....detector.errors import InputError
from ....detector.graph.editor import GraphEditor
from ....detector.graph.symbols import Symbol, append
from ....detector.probe.calls import GraphRunner
from ....detector.probe.opinion import OPINION, SecondOpinion
from ....detector.runtime.session import GraphError
from ....detector.tensors import FREE, Array
from ....toolkit.encoders import dinov2
from ....toolkit.encoders.encoder import MEAN, STD, Encoder
from ....toolkit.progress import Progress
from ..preparation import FitSetup

_SIDE = 9 * dinov2.PATCH
"""At 168 px it caught a few more attacks on flowers in a hundred, at 1.6 times the cost."""
_PENALTIES = np.logspace(0, 4, 9)
_FEATURES = "nccr/features"


def opinion_encoder(name: str) -> Encoder:
    return Encoder.named(name, _SIDE)


def fit_encoder_opinion(
    encoder: Encoder, setup: FitSetup, logits: Array, progress: Progress
) -> tuple[SecondOpinion, float]:
    """`logits` are the model's, of the training rows, so no labels are needed.

    Also returns how well it agrees with the model on rows that were left out, as Cohen's kappa.
    """
    editor = _joined(encoder, setup)
    features = _encode(editor, encoder, setup, progress)
    mean, spread = features.mean(axis=0), features.std()
    standard = (features - mean) / spread
    head = RidgeCV(_PENALTIES).fit(standard, logits)
    left_out = cross_val_predict(Ridge(head.alpha_), standard, logits)
    agreement = _kappa(logits.argmax(axis=1), left_out.argmax(axis=1))

    weights = head.coef_ / spread
    del editor.graph.output[:]
    append(
        editor, {OPINION: Symbol.named(_FEATURES).linear(weights, head.intercept_ - weights @ mean)}
    )
    batched = setup.classifier.batched
    return SecondOpinion(encoder.name, batched, editor.model.SerializeToString()), agreement


def _kappa(classes: Array, others: Array) -> float:
    """The share of rows on which they agree, from 0 at chance to 1."""
    chance = np.mean((np.bincount(others, minlength=classes.max() + 1) / len(others))[classes])
    return float((np.mean(classes == others) - chance) / max(1 - chance, 1e-9))


def _encode(editor: GraphEditor, encoder: Encoder, setup: FitSetup, progress: Progress) -> Array:
    classifier, rows, stage = setup.classifier, setup.split.training, "Fitting the second opinion"
    graph, parts = editor.model.SerializeToString(), list[Array]()
    try:
        runner = GraphRunner(
            graph, None, classifier.model_spec, classifier.runtime, batched=classifier.batched
        )
        for batch in setup.data.batches(rows):
            progress(stage, sum(map(len, parts)), len(rows))
            parts += runner.run(batch, [_FEATURES])
    except GraphError as error:
        raise InputError(
            f"the encoder {encoder.name} cannot run on these pictures ({error})"
        ) from error
    progress(stage, len(rows), len(rows))
    features = np.concatenate(parts).astype(float)
    if not (np.isfinite(features).all() and features.std(axis=0).any()):
        raise InputError(
            f"the encoder {encoder.name} gives NaN, or the same features for every picture"
        )
    return features


def _joined(encoder: Encoder, setup: FitSetup) -> GraphEditor:
    """The encoder, with the model's inputs in front of it and one vector for each row behind."""
    editor = GraphEditor(compose.add_prefix(encoder.graph, "encoder/"))
    graph = editor.graph
    own_nodes, own_input, own_output = list(graph.node), graph.input[0], graph.output[0]
    dtype, own_name = own_input.type.tensor_type.elem_type, own_input.name
    rank, features = (
        len(own_output.type.tensor_type.shape.dim),
        Symbol.named(own_output.name).cast(),
    )
    for part in (graph.node, graph.input, graph.value_info):
        del part[:]
    for spec in setup.classifier.model_spec.inputs:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(spec.dtype))
        graph.input.append(helper.make_tensor_value_info(spec.name, kind, None))
    append(editor, {own_name: _pictures(encoder.size, setup).apply("Cast", to=dtype)})
    graph.node.extend(own_nodes)
    if rank in (3, 4):  # Tokens, or a feature map.
        features = features.apply("ReduceMean", axes=[1] if rank == 3 else [2, 3])
    del graph.output[:]
    append(editor, {_FEATURES: features.reshape(0, -1)})
    return editor


def _pictures(size: tuple[int, int], setup: FitSetup) -> Symbol:
    """The model's rows, as the encoder takes them."""
    spec, domain = setup.classifier.model_spec.input, setup.domain
    x, shape = Symbol.named(spec.name).cast(), setup.trial.x.shape
    if spec.axis is None:
        x = x.apply("Reshape", np.array([1, *(n if n != FREE else -1 for n in spec.row_shape)]))
    if domain.modality.channel_axis != 1:
        x = x.apply("Transpose", perm=[0, 3, 1, 2])
    # Resize would skip pixels of a far larger picture, so those are averaged first.
    sides = [shape[axis] for axis in domain.modality.spatial_axes(shape)]
    if (step := int(min(np.divide(sides, size)) / 1.2)) > 1:
        x = x.apply("AveragePool", kernel_shape=[step] * 2, strides=[step] * 2)
    rows_and_channels = x.apply("Shape").slice(0, 2, axis=0)
    sizes = rows_and_channels.apply("Concat", np.array(size), axis=0)
    x = x.apply("Resize", np.zeros(0), np.zeros(0), sizes, mode="linear")
    # One small convolution takes the model's values to 0..1, orders the colours and normalises.
    channels = shape[domain.modality.channel_axis or 1]
    low, span = (np.broadcast_to(v.ravel(), channels) for v in (domain.low, domain.span))
    order = [0, 0, 0] if channels < 3 else [2, 1, 0] if setup.data.preprocessing.bgr else [0, 1, 2]
    kernel = np.eye(channels)[order] / span / STD[:, None]
    return x.apply("Conv", kernel[..., None, None], -kernel @ low - MEAN / STD)
