"""A model that the upstream answers for, while the bundle's copy of it gives the verdict."""

from functools import partial

from ...detector.errors import InputError
from ...detector.result import Result
from ..errors import MAX_MESSAGE_CHARACTERS, Status, StatusError, UnsupportedError
from ..records import Caller, ScoredRows, ScoringRequest
from .agreement import differing_rows
from .api import EncodedInputs, InferenceRequest, InferenceResponse, UpstreamAnswer, UpstreamCall
from .context import Probing
from .model import GuardedModel
from .policy import VERDICT_OUTPUTS, RequestVerdict, masked, verdict_tensor
from .tensors import shared_memory_error

_SHARE_OF_CLIENTS_TIME = 0.5


class ProxiedModel(GuardedModel):
    """A model whose requests are scored here while the upstream works on them."""

    async def infer(self, request: InferenceRequest) -> InferenceResponse:
        extras = dict.fromkeys(o.name for o in request.outputs if o.name in VERDICT_OUTPUTS)
        for name in extras:
            self.policy.require_exposed(name)
        upstream = request.upstream
        assert upstream
        rows = await self._read(request, upstream)
        upstream.send(without=extras)
        if rows:
            verdict = await self._guard(rows, upstream)
        else:
            verdict = None
            await upstream.receive()
        count = len(rows.batch) if rows else request.claimed_rows
        outputs = {name: verdict_tensor(name, verdict, count) for name in extras}
        return InferenceResponse(outputs, self.policy.parameters(verdict))

    async def _read(
        self, request: InferenceRequest, upstream: UpstreamCall
    ) -> ScoringRequest | None:
        """Returns None for a request that only the upstream may understand, and that goes unscored.

        Outside shadow mode such a request is refused, or renaming a tensor would evade the guard.
        """
        try:
            for output in request.outputs:
                # The upstream would write the answer where it cannot be held back.
                if output.shared_memory and not self.policy.only_observes:
                    raise shared_memory_error(output.name)
            batch = request.read_inputs(self.spec.inputs)
            if isinstance(batch, EncodedInputs):
                batch = await self._decode(batch, request)
                # The upstream gets the very values that are scored.
                upstream.replace_input(self.spec.input.name, self.spec.input.from_rows(batch.x))
            return ScoringRequest(batch, request.id, request.caller)
        except (InputError, UnsupportedError) as error:
            if request.is_bare_file or not self.policy.only_observes:
                raise
            self.metrics.count_unscored(request.claimed_rows, "malformed")
            cause = str(error)[:MAX_MESSAGE_CHARACTERS]
            message = f"a request goes to the upstream unscored: {cause}"
            self._log.warn_throttled("malformed", message, model=self.name)
            return None

    async def _guard(self, rows: ScoringRequest, upstream: UpstreamCall) -> RequestVerdict | None:
        """Wait for the scores and the answer, and refuse or mask the answer as the policy says."""
        scored = answer = probing = None
        try:
            scored = await self._score_before_answer(rows, self._scoring_seconds(rows.caller))
            hidden = self.policy.rows_to_mask(scored.result) if scored else None
            await upstream.receive()
            if scored or self._options.scoring == "after":
                answer = upstream.read()
        finally:
            upstream.cancel()
            if scored:
                probing = self._accept_if_agreed(answer, rows, scored)
            self._score_after_answer(rows, partial(self._accept_if_agreed, answer))
        if not (scored and answer):
            return None
        if probing is None and not self._options.fails_open:
            raise StatusError(
                Status.FAILED_PRECONDITION,
                "nccr: no verdict, since the upstream's answer is not that of the guarded model; "
                "ask for the version that the bundle was fitted on",
            )
        # Rows are masked even without a verdict, or one row that disagrees would unmask the others.
        if hidden is not None:
            axes = {spec.name: spec.axis for spec in self.spec.outputs}
            for position, (name, value) in enumerate(answer.outputs):
                if value is None:  # What cannot be read cannot be masked.
                    raise self.policy.refusal(scored.result)
                upstream.replace_output(position, masked(value, hidden, axes.get(name, 0)))
        return None if probing is None else await self._verdict(scored, probing)

    def _scoring_seconds(self, caller: Caller) -> float:
        """A sidecar that only observes must not make a client miss the upstream's timely answer.

        In the other modes, heeding the client's deadline would let it choose to go unscored.
        """
        left = caller.time_left()
        if left is not None and self.policy.only_observes:
            return min(self._options.deadline, _SHARE_OF_CLIENTS_TIME * left)
        return self._options.deadline

    def _accept_if_agreed(
        self, answer: UpstreamAnswer | None, rows: ScoringRequest, scored: ScoredRows
    ) -> Probing | None:
        """Count the rows, and give None if they have no verdict.

        `answer` is None if the client gets none, which leaves no doubt.
        """
        if answer is None or self._agrees(answer, scored.result):
            return self._accept(rows, scored)
        # The answer is another model's, but the rows that were flagged are still evidence.
        self.metrics.count_unscored(len(rows.batch), "disagreement")
        action = self.policy.action if self._options.fails_open else "unanswered"
        self._observe(rows, scored, action)
        return None

    def _agrees(self, answer: UpstreamAnswer, result: Result) -> bool:
        differing = differing_rows(answer.outputs, result, self.spec, self.bundle.logit_spread)
        if differing is None:
            self.metrics.compared["unknown"].inc(len(result))
            problem = "the upstream's outputs cannot be compared with those of the bundle's model"
        else:
            self.metrics.compared["same"].inc(len(result) - differing)
            if not differing:
                return True
            self.metrics.compared["different"].inc(differing)
            problem = (
                f"the upstream and the bundle's model disagree on {differing} of {len(result)} rows"
            )
        message = (
            f"{problem}, so the request has no verdict (version '{answer.version[:32]}'); "
            "if this goes on, fit a bundle on the model that is served"
        )
        self._log.warn_throttled("disagreement", message, model=self.name)
        return False
