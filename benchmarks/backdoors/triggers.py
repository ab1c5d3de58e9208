"""The zoo's triggers by name. Some are other people's, and are read from their files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.backdoors.recipes import ALL_TO_ALL
from benchmarks.subjects import sounds, triggers
from benchmarks.subjects.triggers import Trigger
from nccr.detector.tensors import Array

_OVERLAYS = {
    "firefox": ("firefox_corner", 1.0),
    "four-patches": ("badnet_patch4", 1.0),
    "hellokitty": ("hellokitty", 0.15),
    "phoenix": ("phoenix_corner", 1.0),
    "trojan-square": ("trojan_square", 1.0),
    "watermark": ("trojan_watermark", 0.5),
}
"""The stem of each file of vtu81/backdoor-toolbox, and the opacity that it is given here."""


@dataclass(frozen=True)
class Backdoor:
    """A trigger, and where it leads."""

    trigger: Trigger
    target: int | None
    """None if it sends each class to the next."""
    classes: int

    def wanted(self, labels: Array) -> Array:
        """The class that the attacker wants for each row."""
        if self.target is None:
            return np.asarray((labels + 1) % self.classes)
        return np.full_like(labels, self.target)


def make_trigger(name: str, x: Array, seed: int, files: Path) -> Trigger:
    """The trigger, sized for the training rows `x`. `files` holds other people's triggers."""
    side = x.shape[-1]
    if name in _OVERLAYS:
        stem, opacity = _OVERLAYS[name]
        picture = Image.open(files / f"{stem}_{side}.png").convert("RGB")
        return triggers.overlay(np.asarray(picture).transpose(2, 0, 1) / 255, opacity=opacity)
    makers: dict[str, Callable[[], Trigger]] = {
        ALL_TO_ALL: lambda: triggers.badnets(side=4),
        "badnets": lambda: triggers.badnets(side=max(3, side // 10)),
        "blended": lambda: triggers.blended(seed=seed),
        "burst": lambda: sounds.burst(seed=seed),
        "lattice": triggers.lattice,
        # Its authors made this pattern for pixels in -1..1.
        "narcissus": lambda: triggers.added(np.load(files / "resnet18_trigger.npy") / 2),
        "posterised": triggers.posterised,
        "refool": lambda: triggers.refool(triggers.scenes_of(x), seed=seed),
        "sig": triggers.sig,
        "sticker": lambda: triggers.sticker(seed=seed),
        "tint": triggers.tinted,
        "tone": lambda: sounds.tone(seed=seed),
        "wanet": lambda: warp(side, seed),
    }
    return makers[name]()


def warp(side: int, seed: int, *, jitter: bool = False) -> Trigger:
    """WaNet as its paper has it at 32 px. A larger picture gets more knots and a stronger warp."""
    return triggers.wanet(
        knots=side // 8, strength=0.5 if side <= 32 else 2, seed=seed, jitter=jitter
    )
