import numpy as np

from nccr.analysis.evaluation.headlines import headlines
from nccr.training.fitting.report import share


def at_one_percent(count, rows):
    return {"0.01": share(np.arange(rows) < count)}


def adaptive(attacker, name, fooled, evaded):
    success, evaded = share(np.arange(20) < fooled), at_one_percent(evaded, 20)
    return {"attacker": attacker, "name": name, "success": success, "evaded": evaded}


def test_each_is_the_worst_and_a_failed_attack_is_no_credit_to_the_detector():
    def named(*counts):
        return [
            {"name": f"of {rows}", "auroc": {"value": 1}, "flagged": at_one_percent(count, rows)}
            for count, rows in counts
        ]

    held_out, attack, alarms, model, bundle = headlines(
        {
            "fpr": 0.01,
            "clean": {"flagged": at_one_percent(1, 100)},
            "corruptions": named((1, 100), (30, 50)),
            "attacks": [
                each | {"held_out": each["name"] == "of 100"} for each in named((44, 100), (3, 8))
            ],
            "adaptive": [
                *(adaptive("model", "small", 2, 1), adaptive("model", "large", 12, 12)),
                adaptive("bundle", "small", 0, 0),
            ],
        }
    )
    assert alarms[1:] == ("1.0%", "1% was asked for; 60.0% under of 50")
    assert held_out[1:] == ("44%", "of 100, 44 of 100")
    assert attack[1:] == ("3 of 8", "of 8")
    assert model[1:] == ("0 of 12", "epsilon large, 0 of 12")
    assert bundle[1] == "Not measured"
    assert "never fooled" in bundle[2]
