import numpy as np

from nccr.detector.graph.editor import GraphEditor


def test_a_new_name_is_unused_even_after_nodes_were_removed():
    first = GraphEditor.empty()
    names = [first.add("Neg", first.constant(np.zeros(1))) for _ in range(5)]
    kept = {tensor.name for tensor in first.graph.initializer}
    del first.graph.node[:]
    second = GraphEditor(first.model)
    assert not kept & {second.constant(np.zeros(1)) for _ in names}
