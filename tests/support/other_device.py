"""A second torch device where there is no GPU. It computes on the CPU, but will not mix with it."""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

ELSEWHERE = torch.device("meta")


class _Away(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        made = cls._make_wrapper_subclass(
            cls, values.shape, values.stride(), dtype=values.dtype, device=ELSEWHERE
        )
        made.real_values = values
        return made

    def tolist(self):
        return self.real_values.tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        raise AssertionError("used outside other_device()")


class _Ops(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        away = any(isinstance(tensor, _Away) for tensor in tensors)
        # As on a GPU, a single number may come from the CPU.
        if away and any(not isinstance(tensor, _Away) and tensor.ndim for tensor in tensors):
            raise RuntimeError(f"{op} was given tensors on two devices")
        if kwargs.get("device"):
            away, kwargs["device"] = kwargs["device"] == ELSEWHERE, "cpu"
        args, kwargs = tree_map_only(_Away, lambda t: t.real_values, (args, kwargs))
        results = op(*args, **kwargs)
        return tree_map_only(torch.Tensor, _Away, results) if away else results


class _Literals(TorchFunctionMode):
    """For this device, `torch.tensor` would drop its values before any op saw them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function is torch.tensor and kwargs.get("device") == ELSEWHERE:
            return function(*args, **kwargs | {"device": "cpu"}).to(ELSEWHERE)
        return function(*args, **kwargs)


@contextmanager
def other_device():
    with _Ops(), _Literals():
        yield ELSEWHERE
