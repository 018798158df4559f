"""What the compiled kernels of both engines share: their options, and aligned memory."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core.compiler import Compiler
from numpy.typing import DTypeLike, NDArray

VECTOR_BYTES = 32


class _Disjoint(Compiler):
    """Promise, like C's `restrict`, that what is written through one argument no other reaches."""

    def define_pipelines(self) -> list[Any]:
        self.state.flags.noalias = True
        return super().define_pipelines()


# For kernels that allocate nothing, so that counting references to their arrays can be off.
OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
# Quicker to compile, but a call from Python would crash: for private kernels only.
INNER = OPTIONS | {"no_cpython_wrapper": True}
INLINE = INNER | {"forceinline": True}
# For loops over short rows, where checking that the arrays do not overlap costs as much as the row.
DISJOINT = INNER | {"pipeline_class": _Disjoint}


def aligned(*shape: int, dtype: DTypeLike = float, allocate: Callable = np.zeros) -> NDArray[Any]:
    """Return an array that starts on a vector's boundary, where the processor loads it fastest."""
    size = math.prod(shape)
    block = allocate(size + VECTOR_BYTES, dtype)
    skip = -block.__array_interface__["data"][0] % VECTOR_BYTES // block.itemsize
    return block[skip : skip + size].reshape(shape)
