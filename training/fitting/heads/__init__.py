"""Fit the heads. A new head's fitter goes into `FITTERS`."""

from ....detector.heads.margin import MarginHead
from ....detector.scorer import ATTACK_HEAD, PROFILE_HEAD
from .attack import fit_attack_head
from .base import HeadFitter
from .novelty import fit_novelty_head
from .opinion import fit_opinion_head
from .profile import fit_profile_head

# The attack head covers nearly all attacks, so it gets most of the false alarms. The profile and
# opinion heads find triggers and new attacks, and the others stand behind them. An encoder is
# right far more often than a twin and has no backdoor, so its opinion earns a larger part.
FITTERS = (
    HeadFitter(ATTACK_HEAD, fit_attack_head, weight=12),
    HeadFitter("margin", lambda examples: MarginHead(), clean_pass=True),
    HeadFitter("novelty", fit_novelty_head),
    HeadFitter(PROFILE_HEAD, fit_profile_head, weight=3, clean_pass=True),
    HeadFitter("opinion", fit_opinion_head, weight=3, weight_with_encoder=12),
)
