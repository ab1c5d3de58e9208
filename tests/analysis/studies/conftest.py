import pytest

from nccr.analysis.studies.common.cache import Cache
from nccr.analysis.studies.common.context import StudyContext
from nccr.analysis.studies.common.model import open_studied_model
from tests.support.digits import MODEL_ROWS, UNSEEN_ROWS, digits
from tests.support.graphs import CPU


@pytest.fixture
def context(tmp_path_factory):
    return StudyContext(Cache(tmp_path_factory.mktemp("cache")), runtime=CPU)


@pytest.fixture(scope="session")
def train():
    return tuple(array[MODEL_ROWS] for array in digits())


@pytest.fixture(scope="session")
def unseen():
    return tuple(array[UNSEEN_ROWS] for array in digits())


@pytest.fixture
def opened(model_path, unseen, context):
    """The digits model, and its unseen rows."""
    return open_studied_model(model_path, unseen, context)
