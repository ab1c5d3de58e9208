import pytest

from nccr.analysis.backdoors.examined import examine
from nccr.analysis.backdoors.options import AuditOptions
from nccr.detector.runtime.options import RuntimeOptions
from nccr.toolkit.progress import silent
from tests.support.backdoors import unseen_digits


@pytest.fixture(scope="session")
def examined(poisoned):
    runtime = RuntimeOptions("cpu", 1)
    return examine(poisoned.model, unseen_digits(), AuditOptions(), runtime, 500, silent)
