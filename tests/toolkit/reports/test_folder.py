import json
from dataclasses import replace

import pytest

import nccr
from nccr import InputError
from nccr.analysis.evaluation.report import EVALUATION
from nccr.analysis.studies.common.folder import STUDY
from nccr.detector.files import FileGroup
from nccr.toolkit.reports.folder import OutputFolder, ReportKind
from nccr.training.scan.output.folder import SCAN

KIND = ReportKind(command="count", format=3, title="nccr count")
PAGE = b"<!doctype html>\n<title>nccr count</title>"


def run(path, kind=KIND, inputs=(), **report):
    with OutputFolder(path, kind, inputs) as folder:
        folder.write(report, PAGE)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_run_replaces_its_own_commands_results_and_no_others(tmp_path):
    run(tmp_path, rows=1)
    run(tmp_path, rows=2)
    with pytest.raises(InputError, match="is not a report from nccr other"):
        run(tmp_path, replace(KIND, command="other"))

    assert contents(tmp_path).keys() == {"index.html", "report.json"}
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.iterdir())
    report = json.loads((tmp_path / "report.json").read_text())
    assert report == {"format": 3, "nccr_version": nccr.__version__, "command": "count", "rows": 2}


@pytest.mark.parametrize(
    ("kind", "report"),
    [
        (SCAN, {"format": 1, "nccr_version": "0.1.0", "verdict": "poisoned"}),
        (EVALUATION, {"format_version": 1, "nccr_version": "0.1.0", "seed": 0}),
        (STUDY, {"format": 1, "nccr": "0.1.0", "study": "fuzz"}),
    ],
)
def test_a_report_that_does_not_name_its_command_is_still_recognised(kind, report, tmp_path):
    (tmp_path / "report.json").write_text(json.dumps(report, indent=2))
    for other in (SCAN, EVALUATION, STUDY):
        if other is not kind:
            with pytest.raises(InputError, match="will not overwrite it"):
                run(tmp_path, other)
    run(tmp_path, kind)


@pytest.mark.parametrize("source", [".", "out", "out/report.json", "out/cache/rows.npz"])
def test_results_may_not_overlap_an_input(source, tmp_path):
    with pytest.raises(InputError, match="which nccr count reads"):
        run(tmp_path / "out", inputs=[tmp_path / source])
    run(tmp_path / "out", inputs=[tmp_path / "out" / "rows.npz", None])


def test_one_command_holds_a_folder_at_a_time(tmp_path):
    with OutputFolder(tmp_path, SCAN):
        for _ in range(2):  # A command that is refused must not break the lock.
            with pytest.raises(InputError, match="another nccr command"):
                run(tmp_path)
    run(tmp_path)


def test_a_failed_write_keeps_the_earlier_results(tmp_path):
    def fail():
        with OutputFolder(tmp_path, KIND) as folder, FileGroup() as files:
            folder.write({"rows": 2}, PAGE, files)
            files.write(tmp_path / "absent" / "rows.csv", b"")

    run(tmp_path, rows=1)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="there is no folder"):
        fail()
    assert contents(tmp_path) == before


def test_the_work_folder_is_private_and_stays_only_if_it_holds_something(tmp_path):
    with OutputFolder(tmp_path / "out", KIND) as folder:
        assert folder.work_folder().stat().st_mode & 0o077 == 0
    assert not (tmp_path / "out").exists()

    with OutputFolder(tmp_path / "out", KIND) as folder:
        work = folder.work_folder()
        for name in ("step", ".nccr-1.partial"):
            (work / name).touch()
    with OutputFolder(tmp_path / "out", KIND) as folder:
        assert contents(folder.work_folder()).keys() == {"step"}

    with OutputFolder(None, KIND) as folder:
        (temporary := folder.work_folder() / "step").touch()
    assert not temporary.exists()
