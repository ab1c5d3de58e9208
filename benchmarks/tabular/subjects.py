"""Real tables, each with a scikit-learn network that is trained and exported as a user would."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from nccr.detector.tensors import Array

LABEL = "label"

_CENSUS = (
    "age workclass fnlwgt education education_num marital_status occupation relationship race sex "
    "capital_gain capital_loss hours_per_week native_country"
)


def _fraud(folder: Path) -> pd.DataFrame:
    frame = pd.read_csv(folder / "creditcard.csv")
    return frame.assign(label=np.where(frame.pop("Class"), "fraud", "legitimate"))


def _spam(folder: Path) -> pd.DataFrame:
    with np.load(folder / "35_SpamBase.npz") as arrays:
        frame = pd.DataFrame(arrays["X"]).add_prefix("f")
        return frame.assign(label=np.where(arrays["y"], "spam", "mail"))


def _census(folder: Path) -> pd.DataFrame:
    names = [*_CENSUS.split(), LABEL]
    return pd.read_csv(folder / "adult-train.csv", names=names, skipinitialspace=True)


def _loans(folder: Path) -> pd.DataFrame:
    frame = pd.read_csv(folder / "lending_club.csv", index_col=0).reset_index(drop=True)
    return frame.assign(label=frame.pop("Class"))


def _wine(folder: Path) -> pd.DataFrame:
    frame = pd.read_csv(folder / "winequality-white.csv", header=None).add_prefix("f")
    grades = np.array(["poor", "middling", "good"])
    return frame.assign(label=grades[frame.pop("f11").clip(5, 7) - 5])


TABLES: dict[str, Callable[[Path], pd.DataFrame]] = {
    "Card fraud": _fraud,
    "Spam": _spam,
    "Census income": _census,
    "Loans": _loans,
    "Wine": _wine,
}


class TableSubject:
    """A table in three parts: 30% trains the model, 35% fits the bundle and 35% judges it.

    A table with text gets a model with an input for each column, and any other a single input.
    """

    def __init__(self, frame: pd.DataFrame, seed: int) -> None:
        frame = frame.drop_duplicates().sample(frac=1, random_state=seed).reset_index(drop=True)
        first, second = round(0.3 * len(frame)), round(0.65 * len(frame))
        training, self.fitting, self.judging = frame[:first], frame[first:second], frame[second:]
        self.columns = [name for name in frame.columns if name != LABEL]
        self.numbers = list(frame[self.columns].select_dtypes("number").columns)
        self._texts = [name for name in self.columns if name not in self.numbers]
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        self._encoder = ColumnTransformer(
            [("numbers", StandardScaler(), self.numbers), ("texts", encoder, self._texts)]
        )
        self._network = MLPClassifier((64, 32), max_iter=60, alpha=1e-2, random_state=seed)
        self._pipeline = make_pipeline(self._encoder, self._network)
        with warnings.catch_warnings(action="ignore"):
            self._pipeline.fit(training[self.columns], training[LABEL])
        self.classes = self._network.classes_

    def export(self, path: Path) -> None:
        if not self._texts:
            model = make_pipeline(self._encoder["numbers"], self._network)
            types = [("row", FloatTensorType([None, len(self.columns)]))]
        else:
            kinds = {"f": FloatTensorType, "i": Int64TensorType, "O": StringTensorType}
            model, dtypes = self._pipeline, self.fitting.dtypes
            types = [(name, kinds[dtypes[name].kind]([None, 1])) for name in self.columns]
        path.write_bytes(convert_sklearn(model, initial_types=types).SerializeToString())

    def encoded(self, rows: pd.DataFrame) -> Array:
        """The network's own input, which begins with the standardised numbers."""
        return np.asarray(self._encoder.transform(rows[self.columns]))

    def logits(self, rows: pd.DataFrame) -> Array:
        return self._layers(rows)[-1]

    def gradient(self, rows: pd.DataFrame, target: int) -> Array:
        """Of the target's lead over the best other class, by each column of numbers."""
        *hidden, logits = self._layers(rows)
        rival = np.where(np.arange(len(self.classes)) == target, -np.inf, logits).argmax(axis=1)
        slope = np.eye(len(self.classes))[target] - np.eye(len(self.classes))[rival]
        slope = slope[:, -self._network.n_outputs_ :]
        for weights, below in zip(self._network.coefs_[:0:-1], hidden[::-1], strict=True):
            slope = slope @ weights.T * (below > 0)
        by_input = (slope @ self._network.coefs_[0].T)[:, : len(self.numbers)]
        return np.asarray(by_input / self._encoder["numbers"].scale_)

    def _layers(self, rows: pd.DataFrame) -> list[Array]:
        x, found = self.encoded(rows), []
        for weights, bias in zip(self._network.coefs_, self._network.intercepts_, strict=True):
            found.append(x @ weights + bias)
            x = np.maximum(found[-1], 0)
        if found[-1].shape[1] == 1:
            found[-1] = np.hstack([np.zeros_like(found[-1]), found[-1]])
        return found
