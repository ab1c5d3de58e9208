"""What all heads share."""

from abc import ABC, abstractmethod
from importlib import import_module
from pkgutil import iter_modules
from typing import ClassVar

from ..features import Features
from ..graph.symbols import Symbol


class Head(ABC):
    """A frozen dataclass of NumPy arrays, which scores rows from their features."""

    reason: ClassVar[str]
    """What a row is called when this head flags it: "adversarial" or "atypical"."""
    stored_as: ClassVar[tuple[str, ...]] = ()
    """The name that a bundle gives to each field's array, in the fields' order."""
    resolution: ClassVar[float] = 0.0
    """Scores that differ by less than this say nothing, however closely the clean rows' lie."""

    @abstractmethod
    def score(self, features: Features) -> Symbol:
        """[rows, 1], where higher is stranger. A row's score must not depend on other rows."""

    @classmethod
    def kind(cls) -> str:
        return cls.__module__.rpartition(".")[2]


def head_kinds() -> dict[str, type[Head]]:
    """Every head of this package, by its kind."""
    for module in iter_modules(import_module(__package__).__path__):
        import_module(f"{__package__}.{module.name}")
    return {head.kind(): head for head in Head.__subclasses__()}
