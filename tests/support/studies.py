"""Read a study's tidy tables, and build networks small enough to work out on paper."""

import numpy as np

from tests.support.graphs import Graph


def values(report, table, **where):
    records = report["tables"][table]
    return {r["measure"]: r["value"] for r in records if where.items() <= r.items()}


def two_layers(first, second):
    """Relu(x @ first) @ second."""
    first, second = np.array(first, "f"), np.array(second, "f")
    graph = Graph(["n", len(first)])
    return graph.model(graph.op("MatMul", graph.op("Relu", graph.op("MatMul", "x", first)), second))
