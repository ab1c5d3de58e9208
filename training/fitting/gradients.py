"""Find out whether a model can be attacked here, without needing torch to ask."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from ...detector.batch import Batch
from ...detector.graph.load import Model
from ...detector.probe.run import Probe, ProbePlan
from ...toolkit.data.domain import Domain

if TYPE_CHECKING:
    from ...toolkit.attacks.base import Victim

TRAIN_EXTRA = "install nccr with its train extra, as pip install '.[train]' does in a clone"


def missing_packages(*names: str) -> str | None:
    """Say which of these packages of the `train` extra are missing, and how to get them."""
    missing = [name for name in names if find_spec(name) is None]
    return f"{' and '.join(missing)} cannot be found; {TRAIN_EXTRA}" if missing else None


def find_victim(
    model: Model, plan: ProbePlan, probe: Probe, domain: Domain, sample: Batch
) -> "Victim | str":
    """The model with gradients, or the reason why there are none.

    The interpreter must match the probe's logits on `sample`.
    """
    if problem := missing_packages("torch", "foolbox"):
        return problem
    import torch

    from ...toolkit.attacks.base import Victim
    from ...toolkit.autodiff.device import on_best_device
    from ...toolkit.autodiff.network import Network
    from ...toolkit.autodiff.ops import NoGradientsError

    def build(device: torch.device) -> Network:
        network = Network(model, plan.model_spec, batched=plan.route.batched, device=device)
        network.verify(sample, probe.read(sample).logits)
        return network

    try:
        return Victim(on_best_device(build, probe.target), domain, probe.target)
    except NoGradientsError as error:
        return str(error)
