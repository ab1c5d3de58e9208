"""A model that the upstream answers for, while the local copy gives the verdict."""

from ..detector.errors import InputError
from ..detector.result import Result
from ..detector.tensors import Array
from .agreement import differing_rows
from .call import Call
from .errors import UnsupportedError
from .guard import Guard
from .policy import VERDICT_OUTPUTS, masked, verdict_tensor
from .protocol.inputs import claimed_rows, decode_inputs, reject_shared_memory
from .protocol.messages import Message, ModelInferResponse
from .protocol.outputs import add_output, read_output, write_output
from .upstream import Upstream
from .watch.witness import Inquiry


class ProxiedModel:
    def __init__(self, guard: Guard, upstream: Upstream) -> None:
        self.guard, self._upstream = guard, upstream
        self._axes = {spec.name: spec.axis for spec in guard.anatomy.outputs}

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

        response: Message = None

        def compare(result: Result) -> None:
            if response is not None:
                self._compare(response, result)

        pending = self._upstream.send("ModelInfer", payload, call)
        try:
            verdict = await guard.scoring.before_answer(inquiry) if inquiry else None
            hidden = guard.policy.rows_to_mask(verdict)
            response = ModelInferResponse.FromString(await self._upstream.receive(pending, call))
        finally:
            pending.cancel()
            if inquiry:
                guard.scoring.after_answer(inquiry, compare)

        if verdict:
            compare(verdict.result)
            if hidden is not None and not self._mask(response, hidden):
                raise guard.policy.refusal(verdict)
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

    def _read(self, request: Message, call: Call) -> Inquiry | None:
        """None for a request that only the upstream may understand, and that goes there unscored.

        Outside shadow mode it is refused, or renaming a tensor would be a way round.
        """
        guard, settings = self.guard, self.guard.settings
        try:
            if settings.mode == "mask":
                for output in request.outputs:
                    reject_shared_memory(output)
            return Inquiry(decode_inputs(request, guard.anatomy.inputs), request.id, call)
        except (InputError, UnsupportedError) as error:
            if settings.mode != "shadow" or not settings.fails_open:
                raise
            guard.metrics.count_unscored(claimed_rows(request), "malformed")
            message = f"a request goes to the upstream unscored: {str(error)[:500]}"
            guard.log.warn_seldom("malformed", message, model=guard.name)
            return None

    def _compare(self, response: Message, result: Result) -> None:
        guard = self.guard
        differing = differing_rows(response, result, guard.anatomy)
        if differing is None:
            guard.metrics.count_compared(len(result), "unknown")
            return
        guard.metrics.count_compared(len(result) - differing, "same")
        if differing:
            guard.metrics.count_compared(differing, "different")
            message = (
                f"the upstream and the bundle's model disagree on {differing} of {len(result)} "
                "rows; if this goes on, fit a bundle on the model that is served"
            )
            guard.log.warn_seldom("disagreement", message, model=guard.name)

    def _mask(self, response: Message, rows: Array) -> bool:
        """False if some output cannot be read, and so cannot be masked."""
        for position, tensor in enumerate(response.outputs):
            value = read_output(response, position)
            if value is None:
                return False
            write_output(response, position, masked(value, rows, self._axes.get(tensor.name, 0)))
        return True
