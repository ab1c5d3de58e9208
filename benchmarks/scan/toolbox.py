"""The scanners of the Adversarial Robustness Toolbox, which must be installed apart."""

import numpy as np
from art.defences.detector.poison import ActivationDefence, SpectralSignatureDefense
from art.estimators.classification import PyTorchClassifier
from torch import nn

from nccr.detector.tensors import Array


def toolbox_suspects(method: str, activations: Array, y: Array) -> Array:
    """ART takes no ONNX model. It gets the last hidden layer, through a network that is empty."""
    classes = int(y.max()) + 1
    network = PyTorchClassifier(
        nn.Sequential(nn.Identity()), nn.CrossEntropyLoss(), activations.shape[1:], classes
    )
    np.random.seed(0)  # ART takes no seed.
    if method == "ART activation clustering":
        defence = ActivationDefence(network, activations, np.eye(classes)[y])
        # Its default takes a cluster from every class. "silhouette-scores" takes the same ones as
        # this, but raises IndexError where it would spare one.
        _, clean = defence.detect_poison(cluster_analysis="relative-size")
    else:
        spectral = SpectralSignatureDefense(network, activations, y, expected_pp_poison=0.05)
        _, clean = spectral.detect_poison()
    suspects: Array = np.asarray(clean) == 0
    return suspects
