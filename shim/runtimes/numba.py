"""Puts numba.c's functions into numba's threading layer. numba.c embeds and runs this script.

A layer is a module whose attributes are the addresses of its C functions. numba reads them once,
after it has imported the layer, and links all compiled code against them.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from python import FILE_NAME, when_imported

FUNCTIONS = (
    "launch_threads",
    "parallel_for",
    "set_num_threads",
    "get_num_threads",
    "get_thread_id",
)


def install(
    wrap: Callable[[int, int, int], tuple[int, ...] | None],
) -> None:
    def replace(layer: Any) -> None:
        if all(isinstance(getattr(layer, name, None), int) for name in FUNCTIONS):
            ours = wrap(layer.launch_threads, layer.parallel_for, layer.get_thread_id) or ()
            vars(layer).update({FUNCTIONS[i]: address for i, address in enumerate(ours)})

    when_imported(f"numba.np.ufunc.{FILE_NAME.partition('.')[0]}", replace)
