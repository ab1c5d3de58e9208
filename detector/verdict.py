"""The outputs that make a probe's graph into the whole detector."""

from .bundle.contents import Bundle
from .graph.symbols import Symbol
from .probe.run import statistic
from .probe.statistics import LayerStatistics, values_in_graph
from .tensors import TensorSpec

P_VALUE, REASON, SCORE = "nccr/p_value", "nccr/reason", "nccr/score"
BY_HEAD, SECOND_CLASS = "nccr/head_scores", "nccr/second_class"
VERDICT = (statistic("logits"), P_VALUE, REASON)
SCREENED = (*VERDICT, SCORE)

# The verdict as clients get it, from the sidecar or from an exported model.
FLAGGED_OUTPUT = TensorSpec("nccr_flagged", "bool", ())
P_VALUE_OUTPUT = TensorSpec("nccr_p_value", "float32", ())
REASON_OUTPUT = TensorSpec("nccr_reason", "object", ())


def verdict_outputs(
    bundle: Bundle, screen: bool, seen: LayerStatistics[Symbol]
) -> dict[str, Symbol]:
    """`REASON` is an index of the scorer's reasons, and holds only for a row that is flagged."""
    scorer = bundle.scorer
    scores = scorer.screen_scores(seen) if screen else scorer.scores(seen)
    reason = scorer.reason(scores, values_in_graph(bundle.probe.model_spec))
    p_value = bundle.calibration.p_values_in_graph(scores.highest, seen.logits, scorer.classes)
    verdict = (seen.logits, p_value, reason, scores.highest, scores.by_head)
    outputs = dict(zip((*SCREENED, BY_HEAD), verdict, strict=True))
    if bundle.probe.opinion and not screen:
        outputs[SECOND_CLASS] = seen.opinion.argmax()
    return outputs
