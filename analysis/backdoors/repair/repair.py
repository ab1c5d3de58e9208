"""Run a whole repair: audit the model, unlearn what was found, and audit the result."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from .... import __version__
from ....detector.errors import InputError, NoGradientsError
from ....detector.files import atomic_write
from ....detector.graph.load import load_model
from ....detector.outputs import OutputKind, require_target
from ....detector.probe.model_spec import trace
from ....detector.runtime.devices import choose
from ....detector.runtime.options import RuntimeOptions
from ....detector.tensors import Array
from ....toolkit.autodiff.device import reporting_a_full_gpu
from ....toolkit.data.readers.formats import Data
from ....toolkit.progress import Progress
from ....toolkit.reports.folder import require_apart
from ....toolkit.retraining.weights import put_weights, trainable_weights
from ....training.fitting.budget import TimeBudget
from ..audit.audit import Audit, run_audit
from ..audit.findings import AuditFindings
from ..audit.report import report_of
from ..audit.verdict import named
from ..examined import ExaminedModel, examine
from ..options import RepairOptions
from ..searches.smallest import ANY_OTHER
from .unlearning import Unlearner

MOST_ROWS = 2500

_MARK = "nccr.repaired_by"
"""The key in a repaired file's metadata."""
_CAUTION = (
    "The new model is not proven clean. A repair trains against the searches that an audit runs, "
    "so it can pass with much of a backdoor left, above all of a reflection or a warp. "
    "Test it on any trigger that you know."
)
_FAILED = (
    "The repair has failed: the new model is still backdoored. Try more --steps or more rows, or "
    "get another model."
)
_ENOUGH_ROWS, _TOO_MUCH_LOST, _TOO_MANY_CHANGED = 500, 0.03, 0.05


def repair_model(
    path: Path,
    given: Data,
    target: Path,
    options: RepairOptions,
    runtime: RuntimeOptions,
    progress: Progress,
) -> dict[str, Any]:
    """Write the repaired model to `target`, and return the report."""
    require_target(target, OutputKind("a model from nccr repair", _is_repaired), path, given)
    require_apart([target], [given], "repair")
    _require_changeable(path, options)
    model = examine(path, given, options.audit, runtime, MOST_ROWS, progress)
    if beyond := [index for index in options.targets if index >= model.classes]:
        raise InputError(
            f"--targets names class {beyond[0]}, and the model's are 0 to {model.classes - 1}"
        )
    if misread := model.misread():
        raise InputError(f"a repair on these rows would leave a backdoor in place. {misread}")
    seed = options.audit.seed

    def audited(examined: ExaminedModel, when: str, seed: int) -> Audit:
        def staged(stage: str, done: int, total: int) -> None:
            progress(f"Audit {when}: {stage.lower()}", done, total)

        return run_audit(examined, seed, TimeBudget(options.audit.budget), staged)

    before = audited(model, "before", seed)
    if before.findings is None:
        raise InputError(f"the model cannot be repaired. {before.verdict.reason}")
    targets, unlearnt = _targets(model, before, before.findings, options.targets)
    try:
        with reporting_a_full_gpu(choose(runtime.device)):
            unlearner = Unlearner(model, targets, before.findings.usual_sizes)
            weights = unlearner.train(options.steps, np.random.default_rng(seed), progress)
    except NoGradientsError as error:
        raise InputError(f"the model cannot be trained: {error}") from error

    content = _repaired_file(path, weights)
    with TemporaryDirectory(prefix="nccr-") as folder:  # What is judged is the file itself.
        (written := Path(folder) / "model.onnx").write_bytes(content)
        new = model.with_model(load_model(written, guarded=options.audit.input))
        after = audited(new, "after", seed + 1)
    with atomic_write(target) as file:
        file.write(content)

    held_out = model.held_out
    agreement = float((model.answers == new.answers)[held_out].mean())
    accuracies = model.accuracy(held_out), new.accuracy(held_out)
    return {
        "nccr_version": __version__,
        "targets": [index for index in targets if index != ANY_OTHER],
        "unlearnt": unlearnt,
        **model.described(),
        "held_out_rows": len(held_out),
        "accuracy_before": accuracies[0],
        "accuracy_after": accuracies[1],
        "agreement": agreement,
        "before": report_of(model, before.verdict, before.findings, seed, path, given),
        "after": report_of(new, after.verdict, after.findings, seed + 1, target, given),
        "caution": _FAILED if after.verdict.word == "backdoored" else _CAUTION,
        "warnings": [*_warnings(len(model.rows), *accuracies, agreement), *model.warnings()],
    }


def _require_changeable(path: Path, options: RepairOptions) -> None:
    """Refuse a model whose weights cannot be trained or written back, before the long work."""
    model = load_model(path, guarded=options.audit.input)
    _repaired_file(path, trainable_weights(model, trace(model, options.audit.output)[1]))


def _targets(
    model: ExaminedModel, audit: Audit, findings: AuditFindings, asked: Sequence[int]
) -> tuple[list[int], str]:
    """What to train against, and that in words."""
    if asked:
        return [*dict.fromkeys(asked)], f"Triggers for {named(model, asked)}, as asked."
    if not (targets := list(audit.verdict.targets)):
        first = [next(iter(findings.standings))]
        return first, (
            f"Triggers for {named(model, first)}, which has the highest score. The audit named no "
            "target, so that is a guess. Give --targets if you know one. If you have no reason to "
            "suspect the model, keep the original, which is likely to be more accurate."
        )
    if not findings.above():
        return [ANY_OTHER], "Triggers that send rows to any class but their own."
    return targets, f"Triggers for {named(model, targets)}."


def _repaired_file(path: Path, weights: dict[str, Array]) -> bytes:
    """The user's own file, with these weights inside it."""
    model = onnx.load(path, format="protobuf")
    put_weights(model, weights)
    kept = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, kept | {_MARK: f"nccr {__version__}"})
    return bytes(model.SerializeToString())


def _is_repaired(path: Path) -> bool:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        return False
    return any(entry.key == _MARK for entry in model.metadata_props)


def _warnings(rows: int, before: float | None, after: float | None, agreement: float) -> list[str]:
    found = []
    if rows < _ENOUGH_ROWS:
        found.append(f"There are only {rows} rows. A repair keeps more accuracy with 1,000.")
    if before is not None and after is not None and before - after > _TOO_MUCH_LOST:
        found.append(
            f"Accuracy fell by {100 * (before - after):.1f} points on the rows held out. More "
            "rows, of all classes, would keep more of it."
        )
    if before is None and 1 - agreement > _TOO_MANY_CHANGED:
        found.append(
            f"The new model answers {1 - agreement:.0%} of the rows held out differently. Give "
            "labelled rows to see how much accuracy that costs."
        )
    return found
