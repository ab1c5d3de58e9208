"""Where a model runs."""

from dataclasses import dataclass
from typing import Annotated

import pydantic

from ..errors import InputError
from ..options import Options, Rule, option, whole

_DEVICE = Rule(
    "auto, cpu, cuda or tensorrt, or name a GPU as cuda:1 does",
    Annotated[str, pydantic.Field(pattern=r"^(auto|cpu|(cuda|tensorrt)(:[0-9]{1,3})?)$")],
    "auto|cpu|cuda[:N]|tensorrt[:N]",
)


@dataclass(frozen=True)
class RuntimeOptions(Options):
    """The device and the threads that sessions use."""

    device: str = option("auto", _DEVICE, "Where the model runs. Only auto falls back to the CPU.")
    threads: int | None = option(
        None,
        whole(1),
        "CPU threads for each model. Lower it on a shared machine. "
        "[default: all, within a container's CPU limit]",
    )
    spinning: bool = True
    """Whether threads spin between a run's nodes. That is quicker, but takes whole cores."""
    cuda_graphs: bool = False
    bind_on_cpu: bool = False
    """Treat a CPU as a GPU is treated. That is no faster, but it tests the GPU's code."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cuda_graphs and not self.device.startswith("cuda"):
            raise InputError(f"CUDA graphs need device cuda, not {self.device}; add --device cuda")
