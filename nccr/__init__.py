"""Flag adversarial and backdoor-triggered inputs to an ONNX classifier.

The names in `__all__` are the whole Python interface. The subpackages are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import study
    from ._api import (
        AuditResult,
        Detector,
        InputError,
        RepairResult,
        Result,
        ScanResult,
        audit,
        fit,
        load,
        repair,
        scan,
    )

__version__ = "0.1.0"
__all__ = [
    "AuditResult",
    "Detector",
    "InputError",
    "RepairResult",
    "Result",
    "ScanResult",
    "audit",
    "fit",
    "load",
    "repair",
    "scan",
    "study",
]


def __getattr__(name: str) -> object:
    # On first use, so that `nccr --help` does not wait for NumPy and onnxruntime.
    if name == "study":
        return import_module(".study", __name__)
    if name in __all__:
        return getattr(import_module("._api", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
