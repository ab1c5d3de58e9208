"""A model that the upstream answers for, while the local copy gives the verdict."""

from functools import partial

from ...detector.errors import InputError
from ...detector.result import Result
from ...detector.tensors import Array
from ..errors import DisagreementError, UnsupportedError
from ..grpc.protocol.inputs import claimed_rows, decode_inputs, reject_shared_memory
from ..grpc.protocol.messages import Message, ModelInferResponse
from ..grpc.protocol.outputs import add_output, read_output, write_output
from ..grpc.upstream import Upstream
from ..guard import Guard
from ..monitoring.traffic import Inquiry, Scored
from ..records import Call
from .agreement import differing_rows
from .model import Verdict
from .policy import VERDICT_OUTPUTS, masked, verdict_tensor


class ProxiedModel:
    def __init__(self, guard: Guard, upstream: Upstream) -> None:
        self.guard, self._upstream = guard, upstream
        self._axes = {spec.name: spec.axis for spec in guard.model_spec.outputs}

    async def infer(self, request: Message, payload: bytes, call: Call) -> Message:
        guard = self.guard
        extras = list(dict.fromkeys(o.name for o in request.outputs if o.name in VERDICT_OUTPUTS))
        for name in extras:
            guard.policy.require_exposed(name)
        inquiry = self._read(request, call)
        own = [output for output in request.outputs if output.name not in VERDICT_OUTPUTS]
        if extras:
            del request.outputs[:]
            request.outputs.extend(own)
            payload = request.SerializeToString()

        response, verdict = await self._ask(inquiry, payload, call)
        answer = response
        if extras and not own:  # Asked for nothing, the upstream has given everything.
            answer = ModelInferResponse(
                model_name=response.model_name, model_version=response.model_version, id=response.id
            )
        guard.policy.annotate(answer, verdict)
        rows = len(inquiry.batch) if inquiry else claimed_rows(request)
        for name in extras:
            add_output(answer, name, verdict_tensor(name, verdict, rows))
        return answer

    async def _ask(
        self, inquiry: Inquiry | None, payload: bytes, call: Call
    ) -> tuple[Message, Verdict | None]:
        """The upstream's answer as the policy leaves it, and the verdict if that is about it."""
        scoring, settings = self.guard.scoring, self.guard.settings
        response: Message = None
        scored = verdict = None
        pending = self._upstream.send("ModelInfer", payload, call)
        try:
            scored = await scoring.score(inquiry) if inquiry else None
            if scored and settings.mode == "enforce" and scored.result.flagged.any():
                raise self.guard.policy.refusal(scored.result)
            response = ModelInferResponse.FromString(await self._upstream.receive(pending, call))
        finally:
            pending.cancel()
            if inquiry:
                settle = partial(self._settle, response)
                verdict = settle(inquiry, scored) if scored else None
                scoring.after_answer(inquiry, settle)
        if not scored:
            return response, None
        if not (verdict or settings.fails_open):
            raise DisagreementError(
                "nccr: no verdict, since the upstream's answer is not that of the guarded model; "
                "ask for the version that the bundle was fitted on"
            )
        # Even without a verdict, or one row that disagrees would unmask the others.
        flagged = scored.result.flagged
        if settings.mode == "mask" and flagged.any() and not self._mask(response, flagged):
            raise self.guard.policy.refusal(scored.result)
        return response, verdict

    def _settle(self, response: Message, inquiry: Inquiry, scored: Scored) -> Verdict | None:
        """Count the rows. `response` is None if the client gets none."""
        if response is None or self._agrees(response, scored.result):
            return self.guard.scoring.accept(inquiry, scored)
        self.guard.scoring.set_aside(inquiry, scored)
        return None

    def _read(self, request: Message, call: Call) -> Inquiry | None:
        """None for a request that only the upstream may understand, and that goes there unscored.

        Outside shadow mode it is refused, or renaming a tensor would be a way round.
        """
        guard, settings = self.guard, self.guard.settings
        lenient = settings.mode == "shadow" and settings.fails_open
        try:
            if not lenient:  # The upstream would write the answer where it cannot be held back.
                for output in request.outputs:
                    reject_shared_memory(output)
            return Inquiry(decode_inputs(request, guard.model_spec.inputs), request.id, call)
        except (InputError, UnsupportedError) as error:
            if not lenient:
                raise
            guard.metrics.count_unscored(claimed_rows(request), "malformed")
            message = f"a request goes to the upstream unscored: {str(error)[:500]}"
            guard.log.warn_seldom("malformed", message, model=guard.name)
            return None

    def _agrees(self, response: Message, result: Result) -> bool:
        guard = self.guard
        differing = differing_rows(
            response, result, guard.model_spec, guard.slot.engine.logit_spread
        )
        if differing is None:
            guard.metrics.count_compared(len(result), "unknown")
            problem = "the upstream's outputs cannot be compared with those of the bundle's model"
        else:
            guard.metrics.count_compared(len(result) - differing, "same")
            if not differing:
                return True
            guard.metrics.count_compared(differing, "different")
            problem = (
                f"the upstream and the bundle's model disagree on {differing} of {len(result)} rows"
            )
        message = (
            f"{problem}, so the request has no verdict (version '{response.model_version[:32]}'); "
            "if this goes on, fit a bundle on the model that is served"
        )
        guard.log.warn_seldom("disagreement", message, model=guard.name)
        return False

    def _mask(self, response: Message, rows: Array) -> bool:
        """False if some output cannot be read, and so cannot be masked."""
        for position, tensor in enumerate(response.outputs):
            value = read_output(response, position)
            if value is None:
                return False
            write_output(response, position, masked(value, rows, self._axes.get(tensor.name, 0)))
        return True
