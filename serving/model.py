"""One served model: a request in, a response out."""

from ..detector.batch import Batch
from ..detector.detector import Detector, as_the_model_gives, bundle_of, check_rows
from ..detector.errors import InputError
from ..detector.result import Result
from .batcher import Batcher
from .codec import add_output, decode_inputs, reject_parameters
from .metrics import Metrics
from .policy import Policy, verdict_tensors
from .protocol import Message, ModelInferResponse

VERSION = "1"


class ServedModel:
    def __init__(self, name: str, detector: Detector, policy: Policy, metrics: Metrics) -> None:
        bundle = bundle_of(detector)
        self._anatomy = anatomy = bundle.probe.anatomy
        self.name = name
        self.inputs = anatomy.inputs
        self.outputs = (*anatomy.outputs, *policy.outputs)
        self._own_outputs = anatomy.output_names
        self._detector = detector
        self._policy = policy
        self._metrics = metrics
        self._batcher = Batcher(self._check)
        metrics.add_model(name, reasons=sorted(bundle.scorer.reasons), fpr=detector.fpr)

    async def infer(self, request: Message) -> Message:
        batch = decode_inputs(request, self.inputs)
        wanted = self._wanted_outputs(request)
        try:
            result = await self._batcher.submit(batch)
        except BaseException:  # Cancellation too.
            self._metrics.count_unscored(self.name, len(batch))
            raise
        self._metrics.count_verdicts(self.name, result)
        self._policy.enforce(result)

        response = ModelInferResponse(model_name=self.name, model_version=VERSION, id=request.id)
        self._policy.annotate(response, result)
        tensors = verdict_tensors(result) | as_the_model_gives(result, self._anatomy).outputs
        for name in wanted:
            add_output(response, name, tensors[name])
        return response

    async def close(self) -> None:
        await self._batcher.close()

    def _check(self, batch: Batch) -> Result:
        self._metrics.count_batch(self.name, len(batch))
        return check_rows(self._detector, batch)

    def _wanted_outputs(self, request: Message) -> list[str]:
        offered = [spec.name for spec in self.outputs]
        for output in request.outputs:
            if output.name not in offered:
                raise InputError(
                    f"the outputs are {', '.join(offered)}; '{output.name}' is not one of them"
                    + (" (see nccr serve --expose)" if output.name.startswith("nccr_") else "")
                )
            reject_parameters(output)
        return list(dict.fromkeys(output.name for output in request.outputs)) or self._own_outputs
