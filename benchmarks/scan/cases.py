"""The sets that the tables report. Choose the scan's constants on seeds other than 2 and 3."""

from itertools import product

from benchmarks.scan.photographs import PhotoCase
from benchmarks.scan.sets import Case

DATA = ("cifar10", "gtsrb", "mnist")
TRIGGERS = ("BadNets", "Blended", "SIG", "ReFool")
_HARD = (
    ("WaNet", 10),
    ("clean-label SIG", 40),
    ("two targets", 10),
    ("all-to-all", 10),
    ("two classes", 5),
)
_VARIANTS = ("as it is", "wrong labels", "merged classes", "unbalanced", "two classes")

COMMON = [Case(*parts) for parts in product(DATA, TRIGGERS, (1, 5, 10))]
# The search across classes was designed with seed 2's all-to-all sets in view.
HARD = [
    Case(data, kind, percent, seed=3 if kind == "all-to-all" else 2)
    for data, (kind, percent) in product(DATA, _HARD)
]
NETWORKS = [
    *(Case("cifar10", kind, 5, "ResNet-20") for kind in TRIGGERS),
    Case("cifar10", "Blended", 1, "ResNet-20"),
    Case("gtsrb", "BadNets", 1, "ResNet-20"),
    Case("mnist", "BadNets", 1, "LeNet-5"),
    Case("mnist", "SIG", 5, "LeNet-5"),
    Case("speakers", "tone", 5),
    Case("speakers", "burst", 5),
    Case("speakers", "tone", 5, "x-vector"),
]
FILTERS = [Case("cifar10", kind, 5) for kind in ("lattice", "posterised", "tinted")]
RETRAINED = [Case("cifar10", "ReFool", 1), Case("cifar10", "WaNet", 10), Case("gtsrb", "SIG", 10)]
CLEAN = [
    *(Case(*parts) for parts in product(DATA, _VARIANTS)),
    Case("cifar10", "wrong labels", 0, "ResNet-20"),
    Case("gtsrb", "as it is", 0, "ResNet-20"),
    Case("mnist", "wrong labels", 0, "LeNet-5"),
    Case("mnist", "merged classes", 0, "LeNet-5"),
    Case("speakers", "as it is"),
]

_PHOTOS = ("flowers", "imagenette")
PHOTOS = [
    PhotoCase(*parts)
    for parts in product(_PHOTOS, ("sticker", "blend", "reflection", "warp", "tint"), (1, 3, 5))
]
_UNTRIED = ("chequered sticker", "many reflections", "stripes", "posterised", "faded colours")
OTHER_PHOTOS = [
    PhotoCase("flowers", kind, 2) for kind in ("picture sticker", "picture blend", *_UNTRIED)
]
"""No constant was chosen on the untried triggers."""
CLEAN_PHOTOS = [
    PhotoCase(*parts) for parts in product(_PHOTOS, (*_VARIANTS, "wrong labels in one class"))
]
