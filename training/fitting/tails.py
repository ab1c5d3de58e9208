"""Put the heads' scores on one continuous scale.

Ranking each head and then ranking the smallest rank would lose most of the power to ties.
"""

from math import log

import numpy as np

from ...detector.features import Features
from ...detector.heads.base import Head
from ...detector.scorer import ScaledHead

_TAIL_SHARE, _MIN_TAIL_ROWS = 0.05, 8
# With fewer, one head's scale is often so far off that it takes most of the false alarms.
_STEADY_TAIL_ROWS, _MOST_TAIL_SHARE = 20, 0.25
# Relative parts of the false-alarm rate. One head covers nearly all attacks, and another all
# triggers. The rest stand behind them.
_WEIGHTS = {"attack": 6.0, "profile": 3.0}


def scale_head(name: str, head: Head, clean: Features) -> ScaledHead:
    """Fit an exponential tail, so that a clean row passes `t` with a chance near `weight / e**t`.

    `clean` must not have trained the head, which scores its own training rows too low.
    """
    scores = np.sort(head.score(clean).astype(np.float64))
    steady = min(_STEADY_TAIL_ROWS, int(_MOST_TAIL_SHARE * len(scores)))
    count = max(round(_TAIL_SHARE * len(scores)), steady, _MIN_TAIL_ROWS)
    edge = scores[-count - 1]
    # A quantised model's top scores can all tie.
    scale = float((scores[-count:] - edge).mean()) or float(scores.std()) or 1.0
    start = edge - scale * log(_WEIGHTS.get(name, 1.0) * len(scores) / count)
    return ScaledHead(name, head, float(start), scale)
