"""Find out whether a model can be attacked here, without needing torch to ask."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from ...detector.batch import Batch
from ...detector.graph.load import Model
from ...detector.probe.run import ProbePlan
from ...detector.tensors import Array
from ..data.domain import Domain

if TYPE_CHECKING:
    from ..attacks.base import Victim

TRAIN_EXTRA = "install nccr with its train extra, as pip install '.[train]' does in a clone"


def missing_packages(*names: str) -> str | None:
    """Say which of these packages of the `train` extra are missing, and how to get them."""
    missing = [name for name in names if find_spec(name) is None]
    return f"{' and '.join(missing)} cannot be found; {TRAIN_EXTRA}" if missing else None


def find_victim(
    model: Model, plan: ProbePlan, domain: Domain, sample: Batch, logits: Array
) -> "Victim | str":
    """The model with gradients, or the reason why there are none.

    `logits` is onnxruntime's answer to `sample`, which the interpreter must match.
    """
    if problem := missing_packages("torch", "foolbox"):
        return problem
    from ..attacks.base import Victim
    from ..autodiff.network import Network
    from ..autodiff.ops import NoGradientsError

    try:
        network = Network(model, plan.anatomy, batched=plan.route.batched)
        network.verify(sample, logits)
    except NoGradientsError as error:
        return str(error)
    return Victim(network, domain)
