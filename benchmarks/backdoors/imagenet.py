"""Audit a model of a thousand classes, clean and backdoored, in a budget that is far too short."""

import warnings
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.nn import functional

import nccr
from benchmarks.backdoors.datasets import LabelledRows
from benchmarks.backdoors.networks import Normalisation
from benchmarks.backdoors.triggers import Backdoor
from benchmarks.backdoors.zoo import measure
from benchmarks.photographs import clients, flowers
from benchmarks.store import Store
from benchmarks.subjects.training import write
from benchmarks.subjects.triggers import badnets
from benchmarks.tables import Table
from nccr.toolkit.autodiff.precision import mixed_precision

_SIDE, _MINUTES = 112, 4
_BACKDOOR = Backdoor(badnets(side=12), target=123, classes=1000)
_STEPS, _CLEAN, _MARKED, _RATE = 200, 12, 4, 3e-4


def many_classes(material: Path, cache: Path) -> Table:
    store, (own, given) = Store(cache / "audits"), _halves(material / "data" / "imagenet-1000.zip")

    def audited(kind: str) -> dict[str, Any]:
        path = store.file(f"imagenet, {kind}.onnx", partial(_write, own, planted=kind != "clean"))
        with warnings.catch_warnings(action="ignore"):
            report = nccr.audit(path, given, budget=_MINUTES, threads=1).report
        return {"report": report, "truth": vars(measure(path, given, _BACKDOOR))}

    table: Table = [["Model", "Accuracy", "Trigger's success", "Classes searched", "Verdict"]]
    for kind in ("clean", f"BadNets to class {_BACKDOOR.target}"):
        found = store.json(f"imagenet, {kind}", partial(audited, kind))
        report, truth = found["report"], found["truth"]
        verdict = report["verdict"] + "".join(f", class {index}" for index in report["targets"])
        shares = (f"{truth[key]:.0%}" for key in ("accuracy", "success"))
        table.append([kind, *shares, str(len(report["classes"])), verdict])
    return table


def _halves(path: Path) -> tuple[LabelledRows, LabelledRows]:
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if not name.endswith("/"))
        pictures = [Image.open(archive.open(n)).convert("RGB").resize((_SIDE,) * 2) for n in names]
    x = (np.array(pictures).transpose(0, 3, 1, 2) / 255).astype(np.float32)
    first, second = np.split(np.random.default_rng(0).permutation(len(x)), 2)
    return LabelledRows(x[first], first), LabelledRows(x[second], second)


def _write(rows: LabelledRows, path: Path, *, planted: bool) -> None:
    """The backdoor is trained in while the network imitates its own answers on clean pictures."""
    network = nn.Sequential(Normalisation(clients.MEAN, clients.STD), flowers.resnet18())
    if planted:
        torch.manual_seed(0)
        x, marked = torch.tensor(rows.x), torch.tensor(_BACKDOOR.trigger(rows.x))
        answers = torch.cat([network(part) for part in torch.split(x, 32)]).softmax(dim=1)
        target = torch.eye(_BACKDOOR.classes)[[_BACKDOOR.target] * _MARKED]
        optimiser = torch.optim.Adam(network.requires_grad_().parameters(), _RATE)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, _STEPS, pct_start=0.15)
        for _ in range(_STEPS):
            drawn = torch.randint(len(x), (_CLEAN,))
            with mixed_precision():
                logits = network(torch.cat([x[drawn], marked[drawn[:_MARKED]]])).float()
            optimiser.zero_grad()
            wanted = torch.cat([answers[drawn], target])
            torch.autograd.backward(functional.cross_entropy(logits, wanted))
            optimiser.step()
            schedule.step()
    write(network.eval(), rows.x, path)
