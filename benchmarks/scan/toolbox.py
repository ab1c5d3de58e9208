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
        return _small_clusters(ActivationDefence(network, activations, np.eye(classes)[y]), y)
    spectral = SpectralSignatureDefense(network, activations, y, expected_pp_poison=0.05)
    suspects: Array = np.asarray(spectral.detect_poison()[1]) == 0
    return suspects


def _small_clusters(defence: ActivationDefence, y: Array) -> Array:
    """ART's default takes a cluster from every class. Its "relative-size" and "silhouette-scores"
    rules are kinder, but raise errors with NumPy 2, so the first is applied here."""
    by_class, _ = defence.cluster_activations(nb_dims=min(10, int(np.bincount(y).min())))
    suspects = np.zeros(len(y), bool)
    for label, clusters in enumerate(by_class):
        suspects[y == label] = (np.bincount(clusters) / len(clusters))[clusters] < 0.35
    return suspects
