"""A bundle that has been loaded and warmed for serving."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...detector.batch import Batch
from ...detector.bundle.store import bundle_id
from ...detector.detector import blame_the_rows, bundle_of, check_rows, load_detector
from ...detector.preprocessing.decoding import FileDecoder
from ...detector.preprocessing.pictures import PictureForm
from ...detector.probe.run import BareModel, Outputs
from ...detector.runtime.session import GraphError
from ...detector.tensors import as_sent
from ..options import ServeOptions
from .agreement import spread_of


class LoadedBundle:
    """One version of a model's bundle. A reload makes a new one, and never changes this one."""

    def __init__(self, path: Path, options: ServeOptions) -> None:
        self.id = bundle_id(path)
        self.detector = load_detector(path, options.runtime)
        contents = bundle_of(self.detector)
        plan, rows = contents.probe, contents.self_test.rows
        self.spec, self.is_table = plan.model_spec, contents.table is not None
        self.logit_spread = float(np.median(spread_of(check_rows(self.detector, rows).logits)))
        """How far apart a row's logits usually lie: the median over the bundle's test rows."""
        self.decoder = FileDecoder(contents, plain=True)
        self.labels = contents.class_names or [str(index) for index in range(self.spec.classes)]
        self.picture = None
        """How the model takes pictures. Sizes that it leaves open are those of the fit."""
        if self.spec.input.axis == 0 and len(self.spec.input.row_shape) == 3:
            fitted = replace(self.spec.input, row_shape=rows.x.shape[1:])
            self.picture = PictureForm.of(fitted, ())
        self._bare = None
        if options.fails_open and not options.upstream:
            self._bare = BareModel(plan.model, plan.weights, self.spec, options.runtime)
            if plan.route.batched:
                self._bare.try_batches(rows)
            self._bare.warm(rows[:1])

    @property
    def signature(self) -> str:
        """Everything about the model that clients depend on, in words."""
        spec = self.spec
        inputs, outputs = (", ".join(map(str, own)) for own in (as_sent(spec.inputs), spec.outputs))
        return f"{inputs} to {outputs}, with {spec.classes} classes in {spec.class_output}"

    def run_bare(self, batch: Batch) -> Outputs:
        """Answer without a verdict. Only a sidecar that fails open and has no upstream does so."""
        assert self._bare
        try:
            return self._bare.run(batch)
        except GraphError as error:
            blame_the_rows(error, batch, self.spec)
            raise
