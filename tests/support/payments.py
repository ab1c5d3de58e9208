"""A made-up table of payments, and scikit-learn models that look for fraud in it."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

GOLDEN = Path(__file__).parents[1] / "golden" / "table" / "format-4-table.nccr"
NUMBERS = ["amount", "fee", "items", "risk", "refunds"]
COLUMNS = [*NUMBERS, "country", "channel"]


def payments(rows, seed=0):
    """The fee is 2% of the amount. One row in seven is a fraud, which is larger and riskier."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(rows) < 1 / 7
    amount = rng.lognormal(3 + fraud, 0.5).round(2)
    return pd.DataFrame(
        {
            "amount": amount,
            "fee": amount / 50,
            "items": rng.poisson(8 + 4 * fraud),
            "risk": rng.normal(2 * fraud),
            "refunds": rng.exponential(5, rows) * (rng.random(rows) < 0.2),
            "country": rng.choice(["de", "fr", "Côte d'Ivoire"], rows),
            "channel": rng.choice([10, 20, 30], rows),
            "label": np.where(fraud, "fraud", "fine"),
        }
    )


def _trained(numbers, categories, x, y):
    columns = [("numbers", StandardScaler(), numbers), ("kinds", OneHotEncoder(), categories)]
    network = MLPClassifier((16, 8), learning_rate_init=0.01, max_iter=30, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(ColumnTransformer(columns), network).fit(x, y)


@cache
def column_model():
    """It has an input for each column, of which one is text and two are int64."""
    frame = payments(1500, seed=9)
    model = _trained(NUMBERS, ["country", "channel"], frame[COLUMNS], frame["label"])
    kinds = {"f": FloatTensorType, "i": Int64TensorType, "O": StringTensorType}
    inputs = [(name, kinds[frame[name].dtype.kind]([None, 1])) for name in COLUMNS]
    return convert_sklearn(model, initial_types=inputs).SerializeToString()


@cache
def matrix_model():
    """It has one input, whose last column is the channel's code."""
    frame = payments(1500, seed=9)
    model = _trained(
        [0, 1, 2, 3, 4], [5], frame[[*NUMBERS, "channel"]].to_numpy("f"), frame["label"]
    )
    inputs = [("row", FloatTensorType([None, 6]))]
    return convert_sklearn(model, initial_types=inputs).SerializeToString()


def as_inputs(frame):
    dtypes = {"f": np.float32, "i": np.int64, "O": object}
    return {name: frame[[name]].to_numpy(dtypes[frame[name].dtype.kind]) for name in COLUMNS}


def with_wrong_fees(frame):
    return frame.assign(fee=frame["fee"] + 0.4)
