"""Branches, loops and sequences."""

from onnx import TensorProto, helper

from .common import batched, floats, many


def body(inputs, outputs, *nodes):
    """Each node is its op, its inputs and its output."""
    types = {"i": TensorProto.INT64, "go": TensorProto.BOOL, "again": TensorProto.BOOL}
    inputs, outputs = (
        [
            helper.make_tensor_value_info(
                n, types.get(n, TensorProto.FLOAT), [] if n in types else None
            )
            for n in names
        ]
        for names in (inputs, outputs)
    )
    made = [helper.make_node(op, reads, [output]) for op, reads, output in nodes]
    return helper.make_graph(made, "body", inputs, outputs)


def branch(threshold):
    def build(g, x):
        condition = g.op("Greater", g.op("Size", x), threshold)
        on, off = body([], ["a"], ("Sin", [x], "a")), body([], ["b"], ("Cos", [x], "b"))
        return g.op("If", condition, then_branch=on, else_branch=off)

    return many("If", build)


def loop(g, x):
    nodes = ("Identity", ["go"], "again"), ("Add", ["old", x], "new"), ("Sin", ["new"], "each")
    inner = body(["i", "go", "old"], ["again", "new", "each"], *nodes)
    g.op("Loop", 3, True, x, body=inner, name=["last", "all"])
    return batched(g, g.op("Add", "all", "last"))


def scan(g, x):
    inner = body(
        ["old", "row"], ["new", "each"], ("Add", ["old", "row"], "new"), ("Sin", ["new"], "each")
    )
    layout = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [1]}
    g.op("Scan", floats(1, 7, 6), x, body=inner, num_scan_inputs=1, name=["last", "all"], **layout)
    return g.op("Add", "all", "last")


def sequences(g, x):
    parts = g.op("SplitToSequence", x, axis=1, keepdims=0)
    picked = g.op("SequenceAt", parts, g.op("SequenceLength", g.op("SequenceEmpty")))
    items = g.op(
        "SequenceInsert", g.op("SequenceConstruct", picked), g.op("SequenceAt", parts, -1), 0
    )
    return g.op("ConcatFromSequence", items, axis=1, new_axis=1)


CASES = [
    branch(0),
    branch(1000),
    many("Loop", loop),
    many("Scan", scan),
    many("Sequence", sequences),
]
