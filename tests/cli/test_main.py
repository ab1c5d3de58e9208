"""What holds for every command."""

import subprocess

import pytest

from tests.support.processes import nccr_command, run_nccr


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-"])
def test_a_closed_stream_changes_no_status_and_no_other_stream(closed):
    def run(*arguments):
        command = ["sh", "-c", f'exec "$@" {closed}', "sh", *nccr_command(*arguments)]
        done = subprocess.run(command, capture_output=True)
        return done.returncode, bool(done.stdout), bool(done.stderr)

    assert run("alerts") == (0, closed != ">&-", False)
    assert run("alerts", "--latency=99") == (2, False, closed != "2>&-")


@pytest.mark.parametrize("greed", ["bytearray(2**60)", "mmap.mmap(-1, 2**60)"])
def test_running_out_of_memory_is_no_fault(greed):
    prelude = (
        "import mmap\nfrom nccr.serving.monitoring.alerts import rule_file\n"
        f"rule_file.rule_file = lambda **_: {greed}"
    )
    assert "memory ran out" in run_nccr("alerts", status=2, prelude=prelude).stderr
