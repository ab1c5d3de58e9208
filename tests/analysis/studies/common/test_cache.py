import numpy as np


def test_a_step_is_made_once_for_each_key_and_again_if_its_file_is_damaged(context):
    made = []

    def step(key):
        return context.cache.step(
            "s", key, lambda: made.append(1) or {"a": key[0] * 2, "b": [None, 1]}
        )

    first = step([np.arange(3)])
    assert (first["a"].tolist(), first["b"]) == ([0, 2, 4], [None, 1])
    step([np.arange(3)])
    assert len(made) == 1
    step([np.arange(3.0)])
    assert len(made) == 2

    for path in context.cache.folder.iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert step([np.arange(3)])["a"].tolist() == [0, 2, 4]
    assert len(made) == 3
