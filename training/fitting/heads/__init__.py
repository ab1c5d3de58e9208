"""Fit the heads. A new head's fitter goes into `FITTERS`."""

from ....detector.heads.margin import MarginHead
from .attack import fit_attack_head
from .base import HeadFitter
from .novelty import fit_novelty_head
from .profile import fit_profile_head

# The attack head covers nearly all attacks, and the profile head all triggers, so they get most of
# the false alarms. The others stand behind them.
FITTERS = (
    HeadFitter("attack", fit_attack_head, weight=6),
    HeadFitter("margin", lambda examples: MarginHead(), clean_pass=True),
    HeadFitter("novelty", fit_novelty_head),
    HeadFitter("profile", fit_profile_head, weight=3, clean_pass=True),
)
