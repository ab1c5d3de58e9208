"""The nulls and thresholds, from the part of the zoo that is kept for them.

`python -m benchmarks.backdoors MATERIAL null thresholds` prints the figures behind them.
"""

from .null import Null

PICTURES = Null(
    searches=("margin", "patch", "pattern", "smooth", "neurons"),
    deviations=(0.52, 0.47, 0.28, 0.41, 0.31),
    correlations=(
        (1.00, 0.62, 0.55, 0.27, 0.12),
        (0.62, 1.00, 0.71, 0.20, 0.14),
        (0.55, 0.71, 1.00, 0.27, 0.19),
        (0.27, 0.20, 0.27, 1.00, 0.13),
        (0.12, 0.14, 0.19, 0.13, 1.00),
    ),
    threshold=3.9,
)
SOUND = Null(
    searches=("margin", "pattern", "neurons"),
    deviations=(1.43, 0.90, 0.19),
    correlations=((1.00, 0.53, -0.03), (0.53, 1.00, 0.03), (-0.03, 0.03, 1.00)),
    threshold=3.1,
)

DOUBT = 0.9
"""A score that reaches this share of the threshold makes the verdict inconclusive."""
FURTHER_TARGET = 1.25
"""A second target must reach this share, since one backdoor unsettles other classes too."""
UNTARGETED = 2
"""How many times smaller than any class's trigger one without a target must be. It was at most
1.0 in every model that has no all-to-all backdoor."""
UNTARGETED_CLASSES = 50
"""With more classes, some wrong one is always near, and the zoo does not say how near."""
