"""The `epiform` program. A small command is mostly imports, so this process is set up for them."""

import gc
import sys
from typing import Any

from epiform.cli.main import main


def launch() -> int:
    """Run the command line in a process of its own."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if not any(word.startswith("--scheduler") for word in sys.argv):
        # xarray and numba import these whenever they can, and None makes that import fail.
        unused: dict[str, Any] = dict.fromkeys(("dask", "distributed", "cffi", "yaml"))
        sys.modules.update(unused)
    status = main()
    gc.freeze()  # spares the collection at exit
    return status
