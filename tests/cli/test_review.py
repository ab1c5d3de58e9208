import json
import signal
import subprocess
from contextlib import suppress

import numpy as np

from tests.support.processes import WITHOUT_TRAIN_EXTRA, nccr_command, run_nccr
from tests.support.reviews import Review, quarantined


def test_it_serves_without_torch_until_it_is_interrupted(golden_path, adversarial, tmp_path):
    quarantined(tmp_path / "digits", adversarial[:3])
    # A job that was started in the background inherits SIGINT as ignored.
    prelude = (
        f"{WITHOUT_TRAIN_EXTRA}\nimport signal\nsignal.signal(2, signal.default_int_handler)\n"
    )
    command = nccr_command("review", golden_path, tmp_path, "--json", prelude=prelude)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            ready = json.loads(process.stdout.readline())
            assert (ready["rows"], ready["url"][:17]) == (3, "http://127.0.0.1:")
            assert Review(ready["url"]).get("flag-0.png").body.startswith(b"\x89PNG")
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            process.kill()
    assert process.returncode == 0


def test_the_wrong_bundle_or_folder_is_refused(golden_path, tmp_path):
    assert "is no folder" in run_nccr("review", golden_path, tmp_path / "x", status=2).stderr
    quarantined(tmp_path, np.zeros((1, 3, 32, 32), np.float32))
    assert "bundle that flagged" in run_nccr("review", golden_path, tmp_path, status=2).stderr
