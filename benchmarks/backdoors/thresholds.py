"""Search the models of the zoo's first part, from which the audit's null is estimated."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.backdoors.members import Member
from nccr.analysis.backdoors.audit.null import Null
from nccr.analysis.backdoors.examined import examine
from nccr.analysis.backdoors.options import AuditOptions
from nccr.analysis.backdoors.searches.searcher import Searcher
from nccr.analysis.backdoors.searches.smallest import ANY_OTHER
from nccr.detector.runtime.options import RuntimeOptions
from nccr.toolkit.progress import silent

_FEWEST_CLASSES, _SHRINKAGE = 5, 0.1


def eases(member: Member) -> dict[str, Any]:
    """Each class's eases, and that of a trigger with no fixed target."""

    def search() -> dict[str, Any]:
        specimen, runtime = member.specimen(), RuntimeOptions("cpu", 1)
        model = examine(specimen.path, specimen.data(), AuditOptions(), runtime, 500, silent)
        searcher, classes = Searcher(model, 0), range(model.classes)
        step = searcher.classes_at_once
        found = [each for i in classes[::step] for each in searcher.search(classes[i : i + step])]
        shape = "pattern" if model.view.is_sound else "patch"
        untargeted = searcher.search_shape(shape, ANY_OTHER).ease[shape]
        return {"classes": [each.ease for each in found], "untargeted": untargeted}

    found: dict[str, Any] = member.results.json(f"{member.name}, eases", search)
    return found


def estimate_null(members: Sequence[Member], searches: Sequence[str]) -> Null:
    """The covariance of all classes but the targets. Each model has the same weight."""
    covariances = []
    for member in members:
        classes, target = eases(member)["classes"], member.measurement().target
        if len(classes) >= _FEWEST_CLASSES and classes[0].keys() == set(searches):
            rest = [
                [each[name] for name in searches] for i, each in enumerate(classes) if i != target
            ]
            covariances.append(np.cov(rest, rowvar=False))
    sizes = np.trace(covariances, axis1=1, axis2=2)
    usual = np.median(sizes) * np.mean(covariances / sizes[:, None, None], axis=0)
    usual += _SHRINKAGE * np.diag(usual.diagonal())
    deviations = np.sqrt(usual.diagonal())
    return Null(searches, deviations.tolist(), (usual / np.outer(deviations, deviations)).tolist())
