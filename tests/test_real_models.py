"""Other people's exports. These tests skip where the models are not at hand."""

import numpy as np
import onnx
import pytest

import nccr
from benchmarks.images import load_images
from nccr.detector.batch import Batch
from nccr.detector.graph.load import load_model
from nccr.detector.probe.run import Probe
from nccr.toolkit.classifier import Classifier
from nccr.toolkit.data.domain import Domain
from tests.support.graphs import CPU, answer_and_statistics, plan_for, rows_for, run_bare

NEURAL = [
    "cifar10-resnet20",
    "wild/cntk_mnist8",
    "wild/dnnv_dronet",
    "wild/eran_convsmall",
    "wild/eran_mlp",
    "wild/onnx2c_atmega",
    "wild/onnx2c_genre",
    "wild/onnx2c_pytorch",
    "wild/rten_external",
    "wild/seedigits",
    "wild/winml_cifar",
    "wild/winml_squeezenet_fp16",
]


@pytest.mark.parametrize("name", NEURAL)
def test_the_probe_and_the_interpreter_answer_as_the_model_does(shared, name):
    path = shared / "models" / f"{name}.onnx"
    model = load_model(path)
    plan = plan_for(model)
    x = rows_for(model.proto, count=3, seed=2)
    outputs, statistics = answer_and_statistics(Probe(plan, CPU), Batch(x))

    assert plan.route.batched
    (expected,) = run_bare(onnx.load(path), x)
    tolerance = 1e-3 if x.dtype == np.float16 else 1e-4
    np.testing.assert_allclose(outputs[plan.model_spec.class_output], expected, atol=tolerance)
    classifier = Classifier.analyse(model, Batch(x), CPU)
    np.testing.assert_array_equal(classifier.predict(Batch(x)), statistics.logits.argmax(axis=1))
    classifier.differentiable(Domain.of(x))  # It raises unless the interpreter's logits agree.


def test_a_tree_ensemble_is_refused(shared):
    with pytest.raises(nccr.InputError, match=r"no hidden neurons.*TreeEnsembleClassifier"):
        plan_for(load_model(shared / "models/wild/onnx2c_trees.onnx"))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_fit_on_a_wild_mnist_model(shared):
    x, y = load_images(shared / "data/mnist-test.npz")
    detector = nccr.fit(shared / "models/wild/cntk_mnist8.onnx", (x[:3000], y[:3000]), seed=0)

    assert 0.003 < detector.check(x[3000:]).flagged.mean() < 0.025
    strongest = [a for a in detector.report["attacks"] if a["name"].startswith("PGD")][-1]
    assert strongest["caught"]["rate"] > 0.95
