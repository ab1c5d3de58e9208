import re
from pathlib import Path

from PIL import Image

import nccr
from tests.support.processes import run_nccr
from tests.support.reviews import reviewing


def test_the_demo_finds_the_poison_and_catches_attacks_and_the_trigger_over_grpc(tmp_path):
    printed = run_nccr("demo", "-o", tmp_path).stdout
    table = re.findall(r"^(\S.*?) {2,}(\d+) +([\d.]+)%", printed, re.MULTILINE)
    flagged = {name: float(percent) for name, sent, percent in table if int(sent) >= 50}

    assert flagged["Clean"] < 3.5
    assert min(flagged["FGSM 0.2"], flagged["Backdoor trigger"]) > 85
    # Its scores crowd the threshold, and each processor trains a slightly different model.
    assert flagged["PGD 0.2"] > 65
    assert flagged["EOT 0.2"] > 65
    assert Image.open(tmp_path / "examples.png").width > 1000
    assert nccr.load(tmp_path / "digits.nccr").fpr == 0.01
    assert "training set says: poisoned" in printed
    found, planted, mistaken = map(
        int, re.search(r"out (\d+) of the (\d+).*?(\d+)", printed).groups()
    )
    assert found >= 0.95 * planted > 20 * mistaken
    assert "Poisoned" in (tmp_path / "scan" / "index.html").read_text(encoding="utf-8")
    assert "It says: backdoored, to class 0" in printed
    left, accuracy = re.search(
        r"repair the backdoor works on ([\d.]+)%.*?([\d.]+)%", printed
    ).groups()
    assert float(left) < 10
    assert float(accuracy) > 92
    bundle, quarantine = map(Path, re.search(r" review (.*)", printed)[1].split())
    with reviewing(bundle, quarantine) as review:
        assert int(re.search(r"(\d+) rows with a shared mark", review.text())[1]) > 400
    suggested = re.search(r" check (.*)", printed)[1].split()
    assert "atypical" in run_nccr("check", *suggested).stdout
