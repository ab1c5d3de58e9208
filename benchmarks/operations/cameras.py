"""The frames of fixed cameras: simulated from single pictures, or real."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.subjects.catalogue import Catalogue
from nccr.detector.bundle.store import read_bundle
from nccr.detector.preprocessing.decoding import FileDecoder
from nccr.detector.tensors import Array

_FRAMES = 1000


def noisy(x: Array, levels: float) -> Array:
    noise = np.random.default_rng(0).normal(0, levels, x.shape)
    rounded: Array = ((255 * x + noise).round().clip(0, 255) / 255).astype(np.float32)
    return rounded


def still(scenes: Array, levels: float, frames: int = _FRAMES) -> Array:
    """So many frames of each scene, one scene after another."""
    return noisy(scenes.repeat(frames, axis=0), levels)


def changing_light(scenes: Array, frames: int = _FRAMES) -> Array:
    light = 1 + 0.25 * np.sin(np.arange(frames * len(scenes)) / 60)
    return noisy(scenes.repeat(frames, axis=0) * light[:, None, None, None], 2)


def video(catalogue: Catalogue, name: str, bundle: Path) -> Array:
    """One of OpenCV's sample videos, as JPEG frames with the bundle's preprocessing."""
    source = catalogue.material / "data" / f"{name}.avi"
    with tempfile.TemporaryDirectory() as folder:
        frames = ["-fps_mode", "passthrough", "-q:v", "3", f"{folder}/%05d.jpg"]
        subprocess.run(["ffmpeg", "-v", "error", "-i", source, *frames], check=True)
        return FileDecoder(read_bundle(bundle)).rows(sorted(Path(folder).iterdir()))
