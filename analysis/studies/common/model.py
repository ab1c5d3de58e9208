"""A classifier as the studies see it. A neuron is one channel's mean, in any hidden layer."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....detector.batch import Batch
from ....detector.errors import InputError, NoGradientsError
from ....detector.graph.inputs import read_inputs
from ....detector.graph.load import load_model
from ....detector.tensors import Array, fit_to
from ....toolkit.classifier import Classifier
from ....toolkit.data.dataset import Dataset
from ....toolkit.data.domain import Domain
from ....toolkit.data.opening import open_classifier, settle_preprocessing
from ....toolkit.data.preprocessing_search import TRIAL_ROWS
from ....toolkit.data.readers.formats import Data
from ....toolkit.data.splits import Purpose
from ....toolkit.modalities.pictures.view import PictureView
from .context import StudyContext
from .ranges import check_scale
from .rows import LabelledDataset, LabelledSample

if TYPE_CHECKING:
    from ....toolkit.attacks.base import Differentiable

_POOR_ACCURACY = 0.5


@dataclass(eq=False, kw_only=True)
class StudiedModel(Classifier):
    """A named classifier with a tap on every layer, whose warnings go into the study's report.

    All rows are tiled or cropped to the shape of its sample.
    """

    path: Path
    name: str
    context: StudyContext

    def __post_init__(self) -> None:
        self.widths = [tap.channels for tap in self.model_spec.taps]
        self.context.warn(*self.warnings)

    @property
    def size(self) -> int:
        """The values in all its layers, for one row."""
        return sum(tap.before * tap.channels * tap.after for tap in self.model_spec.taps)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(self.model.proto.SerializeToString())
        digest.update(self.model.weights or b"")
        digest.update(self.model_spec.logits.name.encode())
        return digest.hexdigest()

    def logits(self, rows: Batch | Array) -> Array:
        x = rows.x if isinstance(rows, Batch) else rows
        return self._finite(super().logits(fit_to(x, self.sample.x.shape[1:])))

    def neurons(self, rows: Batch | Array) -> tuple[Array, Array]:
        neurons, logits = map(self._finite, super().neurons(rows))
        return neurons, logits

    def differentiable(self, domain: Domain, **options: Any) -> "Differentiable":
        try:
            return super().differentiable(domain, **options)
        except NoGradientsError as error:
            raise InputError(
                f"this study needs gradients, and {self.name} has none: {error}. "
                "nccr study coverage works without them"
            ) from error

    def rows_of(self, given: Data, purpose: Purpose) -> LabelledDataset:
        """A further set, such as the training rows beside the study's test rows."""
        data = self.open(given, self.context.reading.selection.for_other_data(purpose), labels=True)
        data.notes = [f"For the {purpose.replace(' ', '-')} rows: {note}" for note in data.notes]
        return self.labelled(data)

    def labelled(self, data: Dataset) -> LabelledDataset:
        labels = self.labels(data, self.context.reading.classes)
        self.context.warn(*data.notes, *labels.notes)
        check_scale(data, labels, self.logits)
        return LabelledDataset(data, labels, self.sample.x.shape[1:])

    def draw(self, rows: LabelledDataset, count: int, purpose: str = "rows") -> LabelledSample:
        """A seeded sample. Where the data has no labels, the model's own answers stand for them."""
        sample = rows.sample(count, self.context.rng(purpose))
        predicted = self.predict(sample.x)
        self.context.warn(*rows.data.warnings())
        if not rows.labelled:
            self.context.warn(
                f"The data has no labels, so the answers of {self.name} stand for them, and "
                "accuracy is only agreement with those."
            )
            return replace(sample, y=predicted)
        self.doubt_if_poor(float((predicted == sample.y).mean()))
        return sample

    def doubt_if_poor(self, accuracy: float) -> None:
        if accuracy < _POOR_ACCURACY:
            self.context.warn(
                f"{self.name} is right on {accuracy:.0%} of the rows. Check --scale, --mean, "
                "--std and --classes, and that the model was made for this data."
            )

    def pictures(self, domain: Domain) -> PictureView | None:
        """A way to see the rows as pictures, if they are."""
        view = domain.modality.view(domain, self.sample.x.shape[1:])
        return view if isinstance(view, PictureView) and view.is_picture else None

    def sibling(self, name: str, path: Path) -> "StudiedModel":
        """Another model that takes the same rows."""
        model, output = load_model(path), self.context.reading.output
        found = Classifier.analyse(
            model, self.sample, self.runtime, output=output, every_layer=True
        )
        return replace(
            self,
            model=model,
            model_spec=found.model_spec,
            batched=found.batched,
            path=path,
            name=name,
        )

    def _finite(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise InputError(
                f"{self.name} computes NaN or infinity on this data; check its weights, and that "
                "the data is scaled as in its training"
            )
        return values


def open_studied_model(
    path: Path,
    given: Data,
    context: StudyContext,
    name: str | None = None,
    *,
    purpose: Purpose = "held out",
    trained: bool = True,
) -> tuple[StudiedModel, LabelledDataset]:
    """The answers of a model that is not `trained` cannot show what preprocessing it takes."""
    if len(inputs := read_inputs(load_model(path).proto)[0]) > 1:
        raise InputError(
            f"a study takes a model with one input, and this has {len(inputs)} "
            f"({', '.join(spec.name for spec in inputs)}); export it with the others fixed"
        )
    reading = context.reading
    asked, selection = reading.preprocessing, reading.selection.to(purpose)
    found, data = open_classifier(
        path, given, asked, selection, context.runtime, output=reading.output, every_layer=True
    )
    model = StudiedModel(
        *(
            found.model,
            found.model_spec,
            found.batched,
            found.sample,
            found.runtime,
            found.preprocessing,
        ),
        path=path,
        name=name or path.stem,
        context=context,
    )
    if trained:
        few = context.rng("preprocessing").permutation(len(data))[:TRIAL_ROWS]
        data = settle_preprocessing(model, data, asked, model.labels(data, reading.classes), few)
    return model, model.labelled(data)
