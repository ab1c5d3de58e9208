"""Which calls may reach the upstream without a verdict.

A name without a bundle may be an alias of a guarded model, or an ensemble with one. A call that
nccr does not know may be another way to run a model. So outside shadow mode both are refused,
unless `--pass-through` lists them.
"""

from collections.abc import Collection

from ..errors import Status, StatusError
from ..monitoring.log import Log
from ..monitoring.metrics import Metrics
from ..options import ServeOptions

_MAX_NAME = 128


class PassThrough:
    """The rules on calls that no bundle guards, and the count of such calls."""

    def __init__(
        self, guarded: Collection[str], options: ServeOptions, metrics: Metrics, log: Log
    ) -> None:
        self._guarded, self._listed = guarded, options.pass_through
        self._allows_all = options.mode == "shadow"
        self._metrics, self._log = metrics, log

    def admit(self, name: str, *also: str) -> None:
        """Count a call for a model, a service or a path, or raise. `also` are its other names."""
        if any(each in self._listed for each in (name, *also)):
            self._metrics.unguarded["passed_through"].inc()
            return
        name, outcome = name[:_MAX_NAME], "answered" if self._allows_all else "refused"
        self._metrics.unguarded[outcome].inc()
        self._log.warn_throttled(
            "unguarded",
            f"a request for '{name}', which no bundle guards, was {outcome}; "
            "serve a bundle as NAME=BUNDLE, or give --pass-through NAME",
        )
        if not self._allows_all:
            raise StatusError(
                Status.PERMISSION_DENIED,
                f"nccr: no bundle guards '{name}', and --pass-through does not list it",
            )

    def admit_override(self, name: str) -> None:
        """Triton loads a model from a config in the call, which could wrap a guarded model.

        A guarded name needs no check, since its answers are compared with the bundle's.
        """
        if self._allows_all or name in self._guarded:
            return
        self._metrics.unguarded["refused"].inc()
        raise StatusError(
            Status.PERMISSION_DENIED,
            "nccr: a load with a config or files of its own could make a way round the guard; "
            "put them in the model repository, or call the model server itself",
        )
