import pytest

from nccr.studies.base.cache import Cache
from nccr.studies.base.classifier import open_classifier
from nccr.studies.base.lab import Lab
from tests.support.digits import MODEL_ROWS, UNSEEN_ROWS, digits
from tests.support.graphs import CPU


@pytest.fixture
def lab(tmp_path_factory):
    return Lab(Cache(tmp_path_factory.mktemp("cache")), placement=CPU)


@pytest.fixture(scope="session")
def train():
    return tuple(array[MODEL_ROWS] for array in digits())


@pytest.fixture(scope="session")
def unseen():
    return tuple(array[UNSEEN_ROWS] for array in digits())


@pytest.fixture
def opened(model_path, unseen, lab):
    """The digits model, and its unseen rows."""
    return open_classifier(model_path, unseen, lab)
