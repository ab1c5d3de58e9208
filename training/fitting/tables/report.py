"""What `fit` says of a table: how its attacks were made, and where no detector can help."""

from collections.abc import Iterable, Sequence

import numpy as np

from ....detector.calibration import Calibration, Scored, rows_needed
from ....toolkit.data.table_survey import TableSurvey
from ....toolkit.lists import first_few
from ..attack_results import AttackResult
from ..report import ROWS_TO_JUDGE, Judge, Report

ANY_CLASS = "between any classes"
FEW_ROWS = "Few rows set the threshold of"

_MOSTLY = 0.5
_CLASSES_TO_NAME, _ATTACKS_TO_NAME, _FIELDS_TO_NAME = 4, 3, 8


def table_report(survey: TableSurvey, names: Sequence[str], others: Iterable[str]) -> Report:
    """`names` are the classes', and `others` those of the inputs that are not guarded."""
    table = survey.columns
    return {
        "guarded": table.names[~table.is_category].tolist(),
        "categories": [*table.names[table.is_category].tolist(), *others],
        "common_class": survey.common_class,
        "common_name": names[survey.common_class],
    }


def fields_report(survey: TableSurvey, attacked: Sequence[AttackResult], judge: Judge) -> Report:
    """The share of the edits to one field that was caught, by the field's name."""
    return {
        str(survey.columns.names[column]): judge.flagged(each.successes[each.fields == column])
        for each in attacked
        if each.fields is not None
        for column in np.unique(each.fields)
    }


def field_warnings(fields: Report) -> list[str]:
    """An attacker edits the field that passes, so the mean over all fields would flatter."""
    judged = {name: each for name, each in fields.items() if each["rows"] >= ROWS_TO_JUDGE}
    passing = [
        f"{name} ({each['count']} of {each['rows']} caught)"
        for name, each in sorted(judged.items(), key=lambda f: f[1]["count"] / f[1]["rows"])
        if each["count"] < _MOSTLY * each["rows"]
    ]
    return [
        "An edit to one of these fields can fool the model, and mostly passes: "
        f"{first_few(passing, _FIELDS_TO_NAME)}. Fields that were seldom tried may pass too."
    ] * bool(passing)


def passing_warnings(attacks: Sequence[Report]) -> list[str]:
    aimed = [attack for attack in attacks if not attack["name"].endswith(ANY_CLASS)]
    judged = [attack for attack in aimed if attack["caught"]["rows"] >= ROWS_TO_JUDGE]
    if attacks and not judged:
        return [
            "Too few attacks on the rarer classes succeeded to measure them, and those are the "
            "ones that matter. Give more rows of those classes, or a larger --epsilon."
        ]
    passing = [
        f"{attack['name']} ({caught['count']} of {caught['rows']} caught)"
        for attack in judged
        if (caught := attack["caught"])["count"] < _MOSTLY * caught["rows"]
    ]
    return [
        f"These attacks mostly pass: {first_few(passing, _ATTACKS_TO_NAME, '; ')}. A small "
        "change to a row of this table often gives a row that an honest client could send, and no "
        "detector can tell the two apart. Verify the fields that clients can change."
    ] * bool(passing)


def rare_class_warnings(clean: Scored, calibration: Calibration, names: Sequence[str]) -> list[str]:
    """`clean` are the rows that set the thresholds."""
    counts, needed = np.bincount(clean.classes), rows_needed(calibration.fpr)
    few = [
        f"'{names[index] if names else index}' ({count})"
        for index, count in enumerate(counts)
        if 0 < count < needed
    ]
    return [
        f"{FEW_ROWS} class {first_few(few, _CLASSES_TO_NAME)}, where the rate needs {needed}, so "
        "the false alarms of such a class are only an estimate. Give more rows of it."
    ] * bool(few)
