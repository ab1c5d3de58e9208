"""Run a whole scan: open the data, extract features, look for poison, and write the results."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...detector.files import FileGroup
from ...detector.runtime.devices import choose
from ...detector.runtime.options import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.data.readers.formats import Data
from ...toolkit.progress import Progress
from ...toolkit.reports.folder import OutputFolder
from .agreement import Agreement
from .clustering import baselines
from .confirmation.trusted import Trusted, require_other_than
from .features.extraction import Extractor, Shard
from .features.ray_cluster import connected, gpus_for, on_the_head
from .features.shards import Extract, Shards, write_shards
from .findings import Findings
from .method import find_poison
from .options import ScanOptions
from .output.clean_list import kept_rows, write_clean
from .output.folder import MISLABELLED, SAMPLES, SCAN, OutputPaths
from .output.listings import write_mislabelled, write_samples
from .output.report import report_of
from .probed_set import ProbedSet, open_probed_set
from .result import ScanResult
from .verdict import Verdict, verdict_of

_NEITHER = (
    "The rows are neither pictures nor sound. The scan was not made or measured for such data."
)


@dataclass(frozen=True)
class Scan:
    """A finished scan: what it read, what it found, and its report."""

    probed: ProbedSet
    findings: Findings
    report: dict[str, Any]

    def result(self) -> ScanResult:
        data, labels = self.probed.data, self.probed.labels
        rows = np.arange(len(data))
        ids = np.array([data.name(row) for row in rows.tolist()]) if data.has_names else rows
        kept = ids[kept_rows(self.probed, self.findings)]
        return ScanResult(
            keep=kept.astype(int) if np.char.isdecimal(ids.astype(str)).all() else kept,
            verdict=self.report["verdict"],
            reason=self.report["reason"],
            id=ids,
            label=np.array([*labels.names.values(), ""])[labels.indices],
            score=self.findings.scores,
            suspect=self.findings.suspects,
            mislabelled=self.findings.mislabelled,
            report=self.report,
        )


def scan_set(
    given: Data,
    options: ScanOptions,
    paths: OutputPaths,
    runtime: RuntimeOptions,
    progress: Progress,
) -> Scan:
    require_other_than(given, options.trusted)
    with paths.open(given, options.model, options.trusted) as folder:
        work = folder.work_folder()
        with connected(options.ray) if options.ray else nullcontext():
            here = on_the_head(options.ray, runtime)
            on_gpu = bool(gpus_for(runtime)) if options.ray else choose(runtime.device).is_gpu
            probed = open_probed_set(
                given, options, work, here, progress, on_gpu=on_gpu, check=paths.require_form
            )
            trusted = (
                None
                if options.trusted is None
                else Trusted(options.trusted, options.selection, probed)
            )
            extract = _extraction(given, options, probed, runtime, progress)
            shards = write_shards(probed, extract, work, options.seed, progress)
        findings = _run_method(options, probed, shards, trusted, here, progress)
        verdict = _verdict(options, probed, shards, findings)
        report = SCAN.versioned(report_of(given, options, probed, shards, findings, verdict))
        report["warnings"] += trusted.warnings() if trusted else []
        if paths.clean_list and verdict.word == "inconclusive":
            report["warnings"].append(
                f"{paths.clean_list.name} lists rows that the scan could not clear."
            )
        scan = Scan(probed, findings, report)
        _write(scan, folder, paths.clean_list)
    return scan


def _extraction(
    given: Data,
    options: ScanOptions,
    probed: ProbedSet,
    runtime: RuntimeOptions,
    progress: Progress,
) -> Extract:
    if options.ray:
        from .features.ray_extraction import ray_extraction

        return ray_extraction(given, options.selection.to("training"), probed, runtime, progress)
    encoder = probed.encoding.session(runtime)
    extractor = Extractor(probed.data, probed.plan, probed.probe, probed.reduction, encoder)

    def extract(plan: Sequence[Array], known: Collection[str]) -> Iterator[tuple[int, Shard]]:
        return enumerate(extractor(rows, known) for rows in plan)

    return extract


def _run_method(
    options: ScanOptions,
    probed: ProbedSet,
    shards: Shards,
    trusted: Trusted | None,
    runtime: RuntimeOptions,
    progress: Progress,
) -> Findings:
    match options.method:
        case "nccr":
            return find_poison(probed, shards, trusted, options.seed, runtime, progress)
        case "paper":
            return baselines.paper(probed, shards)
        case "activation-clustering":
            return baselines.activation_clustering(probed, shards)
        case "spectral-signatures":
            return baselines.spectral_signatures(probed, shards)
        case "strip":
            return baselines.strip(probed, shards, trusted, options.seed, progress)


def _verdict(
    options: ScanOptions, probed: ProbedSet, shards: Shards, findings: Findings
) -> Verdict:
    """Turn `no evidence` into `inconclusive` if the network could not have seen poison."""
    data, labels, own = probed.data, probed.labels, probed.own_network
    if not (probed.view.is_picture or probed.view.is_sound):
        findings = replace(findings, doubts=[*findings.doubts, _NEITHER])
    if probed.encoding.problem and probed.encoding.of_photographs:
        findings = replace(findings, doubts=[*findings.doubts, probed.encoding.caution()])
    unlisted = data.unlisted_rows
    verdict = verdict_of(findings, labels, unlisted, users_model=own is None)
    if verdict.word != "no evidence":
        return verdict
    doubts = []
    if options.method != "nccr":  # The nccr method has already made this check.
        doubts = Agreement.of(shards, len(labels.names)).unlearnt()
    # If the encoder's head has learnt the labels, they were read rightly and could be checked.
    checked = findings.by_encoder and findings.by_encoder.reliable
    if own and not (doubts or checked):
        doubts = own.doubts()
    return verdict_of(replace(findings, doubts=doubts), labels, unlisted, users_model=own is None)


def _write(scan: Scan, folder: OutputFolder, clean_list: Path | None) -> None:
    """Write the results. If any cannot be written, an earlier scan's all stay as they were."""
    with FileGroup() as files:
        if clean_list:
            scan.report["clean_copy"] = write_clean(files, clean_list, scan.probed, scan.findings)
        if folder.path:
            from .output.page import page_of

            write_samples(files, folder.path / SAMPLES, scan.probed, scan.findings)
            write_mislabelled(files, folder.path / MISLABELLED, scan.probed, scan.findings)
            folder.write(scan.report, page_of(scan.probed, scan.findings, scan.report), files)
