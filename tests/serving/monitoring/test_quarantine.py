import csv
import errno
import os
import shutil
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import nccr
from nccr.detector import quarantined
from nccr.toolkit.data.opening import open_for_bundle
from tests.support.processes import run_nccr
from tests.support.sidecars import eventually, running

GOLDEN = Path(__file__).parents[2] / "golden" / "quarantine-1"


def test_check_reads_it_and_agrees_with_the_log(golden_path, mixed, tmp_path, logged):
    with running({"digits": golden_path}, quarantine=tmp_path / "q") as sidecar:
        sidecar.infer(mixed)
        sidecar.infer(mixed)
    lines = [line for line in logged()[0] if line["quarantine"]]
    done = run_nccr("check", golden_path, tmp_path / "q", "-o", tmp_path / "out.csv")
    assert "Most rows were flagged" not in done.stderr
    with (tmp_path / "out.csv").open() as file:
        found = {row["id"]: (row["reason"], float(row["p_value"])) for row in csv.DictReader(file)}
    assert found == {line["quarantine"]: (line["reason"], line["p_value"]) for line in lines}
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "q/digits").iterdir()} == {0o600}


def test_the_first_format_still_opens(golden):
    rows = np.concatenate([batch.x for _, batch in open_for_bundle(golden, GOLDEN).scan()])
    stored = [np.load(path)["image"] for path in sorted(GOLDEN.iterdir())]
    np.testing.assert_array_equal(rows, np.concatenate(stored), strict=True)


def test_files_that_are_damaged_newer_or_gone_are_named(golden, clean, tmp_path, monkeypatch):
    folder = shutil.copytree(GOLDEN, tmp_path / "q")
    cut, newer, gone = (folder / quarantined.file_name(datetime.now(UTC), c * 16) for c in "abc")
    monkeypatch.setattr(quarantined, "FORMAT_VERSION", 2)
    with newer.open("wb") as file:
        quarantined.write_row(file, {"image": clean[:1]}, {})
    cut.write_bytes(newer.read_bytes()[:200])
    gone.touch()
    data = open_for_bundle(golden, folder)
    gone.unlink()
    assert sum(len(rows) for rows, _ in data.scan()) == 2
    for path, cause in ((cut, "damaged"), (newer, "upgrade nccr"), (gone, "removed")):
        assert cause in data.skipped[path.name]


def test_it_keeps_the_newest_within_its_size_across_restarts(golden_path, mixed, tmp_path, logged):
    (tmp_path / "digits").mkdir()
    (tmp_path / "digits" / "notes.txt").write_text("mine")
    for x in np.array_split(mixed[::-1], 2):
        with running({"digits": golden_path}, quarantine=tmp_path, quarantine_mib=3 / 256) as s:
            s.infer(np.ascontiguousarray(x * np.float32(255)))
    newest = [line["quarantine"] for line in logged()[0]][-3:]
    assert sorted(path.name for path in (tmp_path / "digits").iterdir()) == [*newest, "notes.txt"]


def test_rows_expire_with_no_traffic(golden_path, tmp_path):
    (tmp_path / "digits").mkdir()
    hour, now = timedelta(hours=1), datetime.now(UTC)
    times = (now - 2 * hour, now - hour + timedelta(seconds=1), now)
    paths = [tmp_path / "digits" / quarantined.file_name(when, "0" * 16) for when in times]
    for path in paths:
        path.touch()
    with running({"digits": golden_path}, quarantine=tmp_path, quarantine_hours=1):
        eventually(lambda: [path.exists() for path in paths] == [False, False, True])


def test_a_full_disk_drops_rows_and_nothing_else(
    golden_path, adversarial, tmp_path, monkeypatch, logged
):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with running({"digits": golden_path}, quarantine=tmp_path) as sidecar:
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            assert (
                sidecar.infer(adversarial[:3]).get_response().parameters["nccr_flagged"].bool_param
            )
            eventually(lambda: sidecar.metric("nccr_quarantine_rows_total", outcome="dropped") == 3)
        sidecar.infer(adversarial[3:4])
    (kept,) = (tmp_path / "digits").iterdir()
    findings, (warning,) = logged()
    assert [line["quarantine"] for line in findings] == [None, None, None, kept.name]
    assert "No space left" in warning["message"]


def test_a_hung_disk_costs_the_rows_behind_it_their_files_and_not_their_lines(
    golden_path, adversarial, tmp_path, monkeypatch, logged
):
    release = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda descriptor: release.wait(60))
    monkeypatch.setattr("nccr.serving.monitoring.quarantine._FLUSH_SECONDS", 0.1)
    monkeypatch.setattr("nccr.serving.monitoring.quarantine.MAX_PENDING_QUARANTINE_BYTES", 2 * 4096)
    with running({"digits": golden_path}, quarantine=tmp_path) as sidecar:
        sidecar.infer(adversarial[:4])
    release.set()
    lines = sorted((line["row"], line["quarantine"]) for line in logged()[0])
    assert lines == [(row, None) for row in range(4)]


def test_a_name_stays_inside_and_several_models_are_told_apart(golden, adversarial, tmp_path):
    with running({"..": golden, "../a": golden}, quarantine=tmp_path / "q") as sidecar:
        for model in ("..", "../a"):
            sidecar.infer(adversarial[:1], model=model)
    assert [path.name for path in tmp_path.iterdir()] == ["q"]
    assert len(list(tmp_path.glob("q/*/*.npz"))) == 2
    with pytest.raises(nccr.InputError, match="several models"):
        open_for_bundle(golden, tmp_path / "q")


def test_a_folder_that_cannot_be_made_stops_the_start(golden_path):
    with (
        pytest.raises(nccr.InputError, match="cannot keep a quarantine"),
        running({"digits": golden_path}, quarantine=golden_path),
    ):
        pass
