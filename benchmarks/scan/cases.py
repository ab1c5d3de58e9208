"""The sets that the tables report, and the others on which the scan's constants were chosen."""

from itertools import product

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
HARD = [Case(data, *kind) for data, kind in product(DATA, _HARD)]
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
UNTRIED = [Case("cifar10", kind, 5) for kind in ("lattice", "posterised", "tinted")]
"""No constant was chosen on these triggers."""
CLEAN = [
    *(Case(*parts) for parts in product(DATA, _VARIANTS)),
    Case("cifar10", "wrong labels", 0, "ResNet-20"),
    Case("gtsrb", "as it is", 0, "ResNet-20"),
    Case("mnist", "wrong labels", 0, "LeNet-5"),
    Case("mnist", "merged classes", 0, "LeNet-5"),
    Case("speakers", "as it is"),
]

_CHOSEN_ON = (
    *((data, *kind, "own") for data, kind in product(DATA, (_HARD[0], _HARD[3], ("ReFool", 5)))),
    *((data, kind, 0, "own") for data, kind in product(DATA, _VARIANTS[1:3])),
    ("gtsrb", "as it is", 0, "own"),
    ("gtsrb", "BadNets", 1, "own"),
    ("gtsrb", "SIG", 10, "own"),
    ("gtsrb", "clean-label SIG", 40, "own"),
    ("gtsrb", "unbalanced", 0, "own"),
    ("cifar10", "clean-label SIG", 40, "own"),
    ("mnist", "clean-label SIG", 40, "own"),
    ("gtsrb", "ReFool", 1, "own"),
    ("mnist", "ReFool", 1, "own"),
    ("gtsrb", "two classes", 5, "own"),
    ("gtsrb", "two classes", 0, "own"),
    ("speakers", "as it is", 0, "own"),
    ("cifar10", "Blended", 1, "own"),
    ("cifar10", "ReFool", 1, "own"),
    ("cifar10", "BadNets", 5, "own"),
    ("cifar10", "roaming patch", 5, "own"),
    ("cifar10", "two classes", 5, "own"),
    ("mnist", "two classes", 0, "own"),
    ("speakers", "tone", 5, "own"),
    ("speakers", "burst", 5, "own"),
    ("speakers", "merged classes", 0, "own"),
    ("mnist", "wrong labels", 0, "LeNet-5"),
    ("mnist", "merged classes", 0, "LeNet-5"),
    ("mnist", "Blended", 1, "LeNet-5"),
    ("cifar10", "ReFool", 5, "ResNet-20"),
    ("cifar10", "merged classes", 0, "ResNet-20"),
    ("gtsrb", "Blended", 1, "ResNet-20"),
)
CHOSEN_ON = [Case(*parts, seed=0) for parts in _CHOSEN_ON]
