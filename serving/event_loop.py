"""Run the sidecar's event loop."""

import asyncio
import gc
import sys
import warnings
from collections.abc import Coroutine


def run(main: Coroutine[None, None, None]) -> None:
    warnings.filterwarnings("ignore", module=r"PIL\.")  # It remarks on clients' odd pictures.
    if sys.platform == "win32":
        asyncio.run(main)
    else:
        import uvloop

        uvloop.run(main)


def settle_memory() -> None:
    """Call it once all is loaded. A full collection would stall requests to walk through that."""
    gc.collect()
    gc.freeze()
