"""Programs read a scan's files, so later releases may add to them but take nothing away."""

import json
from pathlib import Path

from tests.support.poison import lines_of

STORED = Path(__file__).with_name("scan-format-1")


def fields(value, path=()):
    """Each place in a JSON document, with its type."""
    if value is not None:
        yield path, "number" if type(value) in (int, float) else type(value).__name__
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from fields(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from fields(inner, (*path, "each"))


def test_the_report_has_every_field_of_the_first_format(scanned):
    stored, new = (json.loads((at / "report.json").read_text()) for at in (STORED, scanned[1]))

    assert set(fields(stored)) <= set(fields(new))
    assert new["verdict"] == stored["verdict"]


def test_the_samples_begin_with_the_columns_of_the_first_format(scanned):
    stored, new = (lines_of(at / "samples.csv") for at in (STORED, scanned[1]))

    assert list(new[0])[: len(stored[0])] == list(stored[0])
    assert {line["suspect"] for line in new} == {line["suspect"] for line in stored}
